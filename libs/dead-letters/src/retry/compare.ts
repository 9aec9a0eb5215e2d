import {
  type Field,
  foldMinute,
  fromRowValue,
  type JournalPoints,
  journalPointsOf,
  type Layout,
  lowerBound,
  mergeJournalPoints,
  nanosecondsOf,
  resolveMinute,
  rowsOfMinute,
  type RowValue,
  type Run,
  secondOf,
  tagsOf,
  type Value,
} from '#readings';
import type { Stored } from './stored';

/** A row's time in epoch seconds. */
const timeOf = ({ minutes, seconds }: Run, row: number): number =>
  minutes[row] * 60 + (seconds?.[row] ?? 0);
const isoOf = (seconds: number): string => new Date(seconds * 1000).toISOString();

/** Knows, for each value in any dead letter, when the latest letter that has it was published. */
export class LatestPublishTimes {
  private readonly bySeries = new Map<string, Map<number, number>>();

  constructor(private readonly width: number) {}

  note(run: Run): void {
    const { series, values, publishedAtMs = 0 } = run;
    const times = this.bySeries.get(series.key) ?? new Map<number, number>();
    this.bySeries.set(series.key, times);
    values.forEach((value, at) => {
      const key = timeOf(run, Math.floor(at / this.width)) * this.width + (at % this.width);
      if (!Number.isNaN(value)) times.set(key, Math.max(publishedAtMs, times.get(key) ?? 0));
    });
  }

  /** How long after this run's letter the latest one with the same series, time and field was published. */
  leadMs(run: Run, row: number, field: number): number {
    const latestMs = this.bySeries.get(run.series.key)?.get(timeOf(run, row) * this.width + field);
    return Math.max(0, (latestMs ?? 0) - (run.publishedAtMs ?? 0));
  }
}

/** A dead letter's value that is not sent, although it is not the stored one. */
export interface WithheldValue {
  readonly series: string;
  readonly time: string;
  readonly field: string;
  readonly value: Value | null;
  /** Null if nothing is stored, and a later dead letter has the value to send. */
  readonly stored: Value | null;
}

interface Comparison {
  /** What to send, in Sluice's own form: under the letter's first publish time, or `asNew`. */
  readonly messages: { readonly body: object; readonly asNew: boolean }[];
  readonly sent: number;
  readonly alreadyStored: number;
  readonly withheld: WithheldValue[];
}

interface CompareOptions {
  readonly layout: Layout;
  readonly latest: LatestPublishTimes;
  readonly overwrite: boolean;
  /** A minute with no journal point is sent as it is stored, which makes the worker roll it up. */
  readonly rollUpAgain: boolean;
  /** The letter was refused since its second held another reading, which it must not replace. */
  readonly sharesSecond?: boolean;
}

/** What becomes of one field's readings in one minute, if they are sent under their first publish time. */
interface Outlook {
  /**
   * They would count (`counts`), or yield to a later version (`outdated`). Or else they are not to be
   * sent so, as the minute holds them (`stored`), or publish times cannot tell what is right (`conflict`).
   */
  readonly verdict: 'counts' | 'outdated' | 'stored' | 'conflict';
  /** The value that is stored in place of each reading, or NaN. */
  readonly stored: RowValue[];
  /** The stored minute, if the journal has no point of this field in it, and otherwise NaN. */
  readonly bareMinute: RowValue;
}

/** The journal's points that make one field of one minute, by their time in epoch seconds. */
function countedIn(
  { journal, fields }: Layout,
  points: JournalPoints,
  minute: number,
  field: number,
): Map<number, { nanoseconds: number; value: RowValue }> {
  if (!journal) return new Map();
  const { counted } = resolveMinute(journal, points, field, ...rowsOfMinute(points, minute));
  return new Map(
    counted.map((row) => [
      minute * 60 + secondOf(journal, points.nanoseconds[row]),
      { nanoseconds: points.nanoseconds[row], value: points.values[row * fields.length + field] },
    ]),
  );
}

/** `rows` have the field in one minute. `journalAfter` is the journal once `piece` is in it too. */
function outlookOf(
  piece: Run,
  rows: readonly number[],
  field: number,
  stored: Stored,
  journalAfter: JournalPoints,
  { layout, sharesSecond }: CompareOptions,
): Outlook {
  const { journal, fields } = layout;
  const valueAt = (row: number): RowValue => piece.values[row * fields.length + field];
  const minute = piece.minutes[rows[0]];
  const before = countedIn(layout, stored.journal, minute, field);

  // With JOURNAL=off, or before the journal began, the stored minute is all that there is to go by.
  if (!journal || before.size === 0) {
    const { minutes, values } = stored.minutes;
    const at = lowerBound(minutes, minute);
    const bareMinute = minutes[at] === minute ? values[at * fields.length + field] : NaN;
    const ifStored =
      foldMinute(fields[field], rows.map(valueAt)) === bareMinute ? 'stored' : 'conflict';
    const verdict = Number.isNaN(bareMinute) ? 'counts' : ifStored;
    return { verdict, stored: rows.map(() => bareMinute), bareMinute };
  }

  // The later write wins a tie, so a retry would undo whatever was published in the same tick.
  const conflicts = rows.some((row) => {
    const point = before.get(timeOf(piece, row));
    const ties = point?.nanoseconds === nanosecondsOf(journal, piece, row);
    return point && (sharesSecond === true || (ties && point.value !== valueAt(row)));
  });
  const after = countedIn(layout, journalAfter, minute, field);
  const counts = rows.every((row) => after.get(timeOf(piece, row))?.value === valueAt(row));
  return {
    verdict: conflicts ? 'conflict' : counts ? 'counts' : 'outdated',
    stored: rows.map((row) => before.get(timeOf(piece, row))?.value ?? NaN),
    bareMinute: NaN,
  };
}

interface FieldValue {
  readonly time: number;
  readonly column: Field;
  readonly value: RowValue;
}

/** Makes a message in Sluice's own form. */
function bodyOf({ series }: Run, values: readonly FieldValue[], layout: Layout): object {
  const { fields, deviceTag } = layout;
  // A required field that is not to be sent goes as a gap, or the worker would refuse the reading.
  const gaps = Object.fromEntries(fields.filter((f) => f.required).map(({ name }) => [name, null]));
  const byTime = new Map<number, object>();
  for (const { time, column, value } of values) {
    const reading = { ...(byTime.get(time) ?? gaps), [column.name]: fromRowValue(column, value) };
    byTime.set(time, { ...reading, timestamp: isoOf(time) });
  }
  const tags = Object.fromEntries(
    Object.entries(tagsOf(series.key)).filter(([key]) => key !== deviceTag),
  );
  return { deviceId: series.deviceId, tags, readings: [...byTime.values()] };
}

/**
 * Decides what a retry sends of one piece of a dead letter. The journal puts a value in its place
 * however often it is sent, so only what publish times cannot decide is withheld. A field's readings
 * in one minute are sent together or not at all, since one alone could be taken for the whole minute.
 */
export function compare(piece: Run, stored: Stored, options: CompareOptions): Comparison {
  const { layout, latest, overwrite, rollUpAgain } = options;
  const { fields, journal } = layout;
  // A journal puts two letters in order, unless they were published within one tick.
  const tickMs = journal ? 1000 / journal.slotSeconds : Infinity;
  const journalAfter = journal
    ? mergeJournalPoints(stored.journal, journalPointsOf(journal, piece), fields.length)
    : stored.journal;
  const dated: FieldValue[] = [];
  const fresh: FieldValue[] = [];
  const withheld: WithheldValue[] = [];
  const counts = { sent: 0, alreadyStored: 0 };

  for (const minute of new Set(piece.minutes)) {
    const [from, to] = rowsOfMinute(piece, minute);
    const all = Array.from({ length: to - from }, (_, index) => from + index);
    for (const [field, column] of fields.entries()) {
      const valueAt = (row: number): RowValue => piece.values[row * fields.length + field];
      const rows = all.filter((row) => !Number.isNaN(valueAt(row)));
      if (rows.length === 0) continue;
      const values = rows.map((row) => ({ time: timeOf(piece, row), column, value: valueAt(row) }));
      const outlook = outlookOf(piece, rows, field, stored, journalAfter, options);
      const { verdict, bareMinute } = outlook;
      const leadMs = Math.max(...rows.map((row) => latest.leadMs(piece, row, field)));
      const isLatest = leadMs === 0;
      const asNew = overwrite && isLatest && verdict !== 'counts';

      if (verdict === 'stored') {
        counts.alreadyStored += rows.length;
      } else if (asNew || (verdict !== 'conflict' && (isLatest || leadMs >= tickMs))) {
        (asNew ? fresh : dated).push(...values);
        counts.sent += rows.length;
        continue;
      } else {
        values.forEach(({ time, value }, index) =>
          withheld.push({
            series: piece.series.key,
            time: isoOf(time),
            field: column.name,
            value: fromRowValue(column, value),
            stored: fromRowValue(column, outlook.stored[index]),
          }),
        );
      }
      // Repeating a stored minute must not undo what a later letter overwrites.
      if (rollUpAgain && !Number.isNaN(bareMinute) && (isLatest || !overwrite)) {
        dated.push({ time: minute * 60, column, value: bareMinute });
      }
    }
  }

  const messages = [dated, fresh]
    .filter((values) => values.length > 0)
    .map((values) => ({ body: bodyOf(piece, values, layout), asNew: values === fresh }));
  return { messages, ...counts, withheld };
}
