import {
  fromRowValue,
  journalPointsOf,
  type Layout,
  lowerBound,
  mergeJournalPoints,
  minutesOfJournal,
  resolveMinute,
  rowsOfMinute,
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

  /** How long after this run's letter the latest one with the same value's place was published. */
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
  /** Stored values are sent as they are, which changes no minute and makes the worker roll up. */
  readonly rollUpAgain: boolean;
  /** The letter was refused since its second held another reading, which it must not replace. */
  readonly sharesSecond?: boolean;
}

/** What InfluxDB has to say about one field of a letter's readings in one minute. */
interface Standing {
  /** It holds what the letter says. */
  readonly agrees: boolean;
  /** It holds another value, and publish times cannot tell which is right. */
  readonly conflicts: boolean;
  /** Sent under the letter's first publish time, the readings would be part of the minute. */
  readonly wouldCount: boolean;
  /** The value that is stored in place of each reading, or NaN. */
  readonly stored: number[];
  /** The journal has this field in this minute. */
  readonly inJournal?: true;
  /** The stored minute is not what its journal gives, as when InfluxDB refused it. */
  readonly isStale?: boolean;
}

/** With no journal point to go by, the stored minute is all that there is to compare with. */
function standingInMinutes(own: number, stored: number, count: number): Standing {
  const isMissing = Number.isNaN(stored);
  return {
    agrees: own === stored,
    conflicts: !isMissing,
    wouldCount: isMissing,
    stored: new Array<number>(count).fill(stored),
  };
}

/** Compares the rows of `piece` that have one field in one minute with what is stored. */
function standingOf(
  piece: Run,
  rows: readonly number[],
  field: number,
  { minutes, journal: points }: Stored,
  { layout: { journal, fields }, sharesSecond }: CompareOptions,
): Standing {
  const width = fields.length;
  const minute = piece.minutes[rows[0]];
  const values = rows.map((row) => piece.values[row * width + field]);
  const at = lowerBound(minutes.minutes, minute);
  const storedMinute = minutes.minutes[at] === minute ? minutes.values[at * width + field] : NaN;
  if (!journal) return standingInMinutes(values[0], storedMinute, 1);

  const own = journalPointsOf(journal, piece, ...rowsOfMinute(piece, minute));
  const [from, to] = rowsOfMinute(points, minute);
  const { counted } = resolveMinute(journal, points, field, from, to);
  if (counted.length === 0) {
    const ownMinute = minutesOfJournal(journal, own).values[field];
    return standingInMinutes(ownMinute, storedMinute, rows.length);
  }
  const times = own.nanoseconds.filter((_, row) => !Number.isNaN(own.values[row * width + field]));
  const rivals = times.map((time) =>
    counted.find((row) => secondOf(journal, points.nanoseconds[row]) === secondOf(journal, time)),
  );
  const stored = rivals.map((row) =>
    row === undefined ? NaN : points.values[row * width + field],
  );
  const versions = rivals.map((row) => (row === undefined ? -1 : points.nanoseconds[row]));
  const isTaken = sharesSecond === true && versions.some((version) => version >= 0);
  const present = {
    minutes: points.minutes.slice(from, to),
    nanoseconds: points.nanoseconds.slice(from, to),
    values: points.values.slice(from * width, to * width),
  };
  const both = mergeJournalPoints(present, own, width);
  const after = resolveMinute(journal, both, field, 0, both.minutes.length).counted;
  return {
    agrees: !isTaken && values.every((value, i) => value === stored[i] && versions[i] >= times[i]),
    // The later write wins a tie, so a retry would undo whatever was published in the same tick.
    conflicts:
      isTaken || values.some((value, i) => value !== stored[i] && versions[i] === times[i]),
    wouldCount: times.every((time) => after.some((row) => both.nanoseconds[row] === time)),
    stored,
    inJournal: true,
    isStale: minutesOfJournal(journal, present).values[field] !== storedMinute,
  };
}

/** Gathers values into one message's readings. */
class Outgoing {
  private readonly readings = new Map<number, Map<string, Value | null>>();

  constructor(private readonly layout: Layout) {}

  add(time: number, field: number, value: number): void {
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
 * Decides what a retry sends of one piece of a dead letter. A field's readings in one minute are sent
 * together or not at all, since one of them alone could be taken for the whole minute.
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
      const valueAt = (row: number): number => piece.values[row * fields.length + field];
      const all = Array.from({ length: to - from }, (_, index) => from + index);
      const rows = all.filter((row) => !Number.isNaN(valueAt(row)));
      if (rows.length === 0) return;
      const standing = standingOf(piece, rows, field, stored, options);
      const leadMs = Math.max(...rows.map((row) => latest.leadMs(piece, row, field)));
      const isLatest = leadMs === 0;
      const send = (message: Outgoing): void => {
        for (const row of rows) message.add(timeOf(piece, row), field, valueAt(row));
        counts.sent += rows.length;
      };
      if (standing.agrees) {
        counts.alreadyStored += rows.length;
      } else if (overwrite && isLatest && (standing.conflicts || !standing.wouldCount)) {
        send(fresh);
        return;
      } else if (!standing.conflicts && (isLatest || leadMs >= tickMs)) {
        send(dated);
        return;
      } else {
        rows.forEach((row, index) =>
          withheld.push({
            series: piece.series.key,
            time: isoOf(timeOf(piece, row)),
            field: column.name,
            value: fromRowValue(column, valueAt(row)),
            stored: fromRowValue(column, standing.stored[index]),
          }),
        );
      }
      // Repeating a stored value must not undo what a later letter overwrites.
      if (!(rollUpAgain || standing.isStale) || (overwrite && !isLatest)) return;
      rows.forEach((row, index) => {
        const time = standing.inJournal ? timeOf(piece, row) : minute * 60;
        if (!Number.isNaN(standing.stored[index])) dated.add(time, field, standing.stored[index]);
      });
    });
  }
  const messages = [dated, fresh].flatMap((outgoing) => {
    const body = outgoing.bodyOf(piece);
    return body ? [{ body, asNew: outgoing === fresh }] : [];
  });
  return { messages, ...counts, withheld };
}
