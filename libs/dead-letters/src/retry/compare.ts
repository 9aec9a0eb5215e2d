import {
  foldMinute,
  fromRowValue,
  type JournalPoints,
  journalPointsOf,
  type Layout,
  lowerBound,
  mergeJournalPoints,
  nanosecondsOf,
  resolveMinute,
  type Rows,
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

export interface Withheld extends WithheldValue {
  readonly messageId: string;
}

interface Comparison {
  /** What to send, in Sluice's own form: under the letter's first publish time, or `asNew`. */
  readonly messages: { readonly body: object; readonly asNew: boolean }[];
  readonly sent: number;
  readonly alreadyStored: number;
  readonly withheld: WithheldValue[];
}

export interface CompareOptions {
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

/** `rows` are those of `piece` that have the field in one minute. */
function outlookOf(
  piece: Run,
  rows: readonly number[],
  field: number,
  { minutes, journal: points }: Stored,
  { layout: { journal, fields }, sharesSecond }: CompareOptions,
): Outlook {
  const width = fields.length;
  const valueAt = ({ values }: Rows, row: number | undefined): RowValue =>
    row === undefined ? NaN : values[row * width + field];
  const minute = piece.minutes[rows[0]];
  const counted = journal
    ? resolveMinute(journal, points, field, ...rowsOfMinute(points, minute)).counted
    : [];

  // With JOURNAL=off, or before the journal began, the stored minute is all that there is to go by.
  if (!journal || counted.length === 0) {
    const at = lowerBound(minutes.minutes, minute);
    const bareMinute = valueAt(minutes, minutes.minutes[at] === minute ? at : undefined);
    const own = foldMinute(
      fields[field],
      rows.map((row) => valueAt(piece, row)),
    );
    const verdict = Number.isNaN(bareMinute)
      ? 'counts'
      : own === bareMinute
        ? 'stored'
        : 'conflict';
    return { verdict, stored: rows.map(() => bareMinute), bareMinute };
  }

  const inSlotOf = (
    row: number,
    { nanoseconds }: JournalPoints,
    among: number[],
  ): number | undefined =>
    among.find((point) => secondOf(journal, nanoseconds[point]) === (piece.seconds?.[row] ?? 0));
  // The later write wins a tie, so a retry would undo whatever was published in the same tick.
  const conflicts = rows.some((row) => {
    const point = inSlotOf(row, points, counted);
    if (point === undefined) return false;
    const ties = points.nanoseconds[point] === nanosecondsOf(journal, piece, row);
    return sharesSecond === true || (ties && valueAt(points, point) !== valueAt(piece, row));
  });
  const [from, to] = rowsOfMinute(points, minute);
  const before = {
    minutes: points.minutes.slice(from, to),
    nanoseconds: points.nanoseconds.slice(from, to),
    values: points.values.slice(from * width, to * width),
  };
  const after = mergeJournalPoints(
    before,
    journalPointsOf(journal, piece, ...rowsOfMinute(piece, minute)),
    width,
  );
  const winners = resolveMinute(journal, after, field, 0, after.minutes.length).counted;
  const counts = rows.every(
    (row) => valueAt(after, inSlotOf(row, after, winners)) === valueAt(piece, row),
  );
  return {
    verdict: conflicts ? 'conflict' : counts ? 'counts' : 'outdated',
    stored: rows.map((row) => valueAt(points, inSlotOf(row, points, counted))),
    bareMinute: NaN,
  };
}

/** Gathers values into one message's readings. */
class Outgoing {
  private readonly readings = new Map<number, Map<string, Value | null>>();

  constructor(private readonly layout: Layout) {}

  add(time: number, field: number, value: RowValue): void {
    const { fields } = this.layout;
    // A required field that is not to be sent goes as a gap, or the worker would refuse the reading.
    const reading =
      this.readings.get(time) ??
      new Map(fields.filter(({ required }) => required).map(({ name }) => [name, null]));
    this.readings.set(time, reading.set(fields[field].name, fromRowValue(fields[field], value)));
  }

  bodyOf({ series }: Run): object | undefined {
    if (this.readings.size === 0) return undefined;
    const tags = Object.entries(tagsOf(series.key)).filter(
      ([key]) => key !== this.layout.deviceTag,
    );
    const readings = [...this.readings].map(([time, values]) => ({
      ...Object.fromEntries(values),
      timestamp: isoOf(time),
    }));
    return { deviceId: series.deviceId, tags: Object.fromEntries(tags), readings };
  }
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
  const [dated, fresh] = [new Outgoing(layout), new Outgoing(layout)];
  const withheld: WithheldValue[] = [];
  const counts = { sent: 0, alreadyStored: 0 };

  for (const minute of new Set(piece.minutes)) {
    const [from, to] = rowsOfMinute(piece, minute);
    fields.forEach((column, field) => {
      const valueAt = (row: number): RowValue => piece.values[row * fields.length + field];
      const all = Array.from({ length: to - from }, (_, index) => from + index);
      const rows = all.filter((row) => !Number.isNaN(valueAt(row)));
      if (rows.length === 0) return;
      const { verdict, bareMinute, ...outlook } = outlookOf(piece, rows, field, stored, options);
      const leadMs = Math.max(...rows.map((row) => latest.leadMs(piece, row, field)));
      const isLatest = leadMs === 0;
      const asNew = overwrite && isLatest && verdict !== 'counts';

      if (verdict === 'stored') {
        counts.alreadyStored += rows.length;
      } else if (asNew || (verdict !== 'conflict' && (isLatest || leadMs >= tickMs))) {
        for (const row of rows)
          (asNew ? fresh : dated).add(timeOf(piece, row), field, valueAt(row));
        counts.sent += rows.length;
        return;
      } else {
        rows.forEach((row, index) =>
          withheld.push({
            series: piece.series.key,
            time: isoOf(timeOf(piece, row)),
            field: column.name,
            value: fromRowValue(column, valueAt(row)),
            stored: fromRowValue(column, outlook.stored[index]),
          }),
        );
      }
      // Repeating a stored minute must not undo what a later letter overwrites.
      if (rollUpAgain && !Number.isNaN(bareMinute) && (isLatest || !overwrite)) {
        dated.add(minute * 60, field, bareMinute);
      }
    });
  }

  const messages = [dated, fresh].flatMap((outgoing) => {
    const body = outgoing.bodyOf(piece);
    return body ? [{ body, asNew: outgoing === fresh }] : [];
  });
  return { messages, ...counts, withheld };
}
