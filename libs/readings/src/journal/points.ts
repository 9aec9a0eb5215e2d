// The journal keeps every version of a reading as a point of its own. The version is in the point's
// nanoseconds, so versions sort by publish time and a redelivery overwrites itself. This is a stored
// format, specified in docs/design/journal.md.
import type { Journal } from '../model/layout';
import { lowerBound, type RowValue, type Run } from '../model/series';
import { MS_PER_MINUTE } from '../time/zone';

/**
 * Points of one series' journal, in order of time: by minute, then by slot, and then from the oldest
 * version to the newest. Row `i` has its values at `i * width` onward, and NaN is "none".
 */
export interface JournalPoints {
  /** Each point's epoch minute. A minute is repeated for each point that it holds. */
  readonly minutes: number[];
  /** How far into its minute each point is stored, which tells its slot and its version. */
  readonly nanoseconds: number[];
  readonly values: RowValue[];
}

type Slots = Pick<Journal, 'slotSeconds'>;

/** A reading may be this far ahead of its publish time, so versions start that long before it. */
const HEAD_START_MS = 3_600_000;
export const NS_PER_SECOND = 1e9;

export const noJournalPoints = (): JournalPoints => ({ minutes: [], nanoseconds: [], values: [] });

/** How far into its minute the journal stores one row of a run. */
export function nanosecondsOf({ slotSeconds }: Slots, run: Run, row: number): number {
  const second = run.seconds?.[row] ?? 0;
  const delayMs = (run.publishedAtMs ?? 0) - run.minutes[row] * MS_PER_MINUTE - second * 1000;
  const version = Math.floor(((delayMs + HEAD_START_MS) * slotSeconds) / 1000);
  return second * NS_PER_SECOND + Math.min(Math.max(0, version), slotSeconds * NS_PER_SECOND - 1);
}

/** The second of its minute at which a point's slot starts. */
export const secondOf = ({ slotSeconds }: Slots, nanoseconds: number): number =>
  slotSeconds === 1 ? Math.floor(nanoseconds / NS_PER_SECOND) : 0;

/** How long after the start of its slot a point was published, to within a tick. */
export function delayMsOf(journal: Slots, nanoseconds: number): number {
  const version = nanoseconds - secondOf(journal, nanoseconds) * NS_PER_SECOND;
  return Math.ceil((version * 1000) / journal.slotSeconds) - HEAD_START_MS;
}

/** When a point was read, to its slot, and when it was published, to its tick. */
export function timesOfPoint(
  journal: Slots,
  { minutes, nanoseconds }: JournalPoints,
  row: number,
): { slotMs: number; publishedAtMs: number } {
  const slotMs = minutes[row] * MS_PER_MINUTE + secondOf(journal, nanoseconds[row]) * 1000;
  return { slotMs, publishedAtMs: slotMs + delayMsOf(journal, nanoseconds[row]) };
}

/** The points that the journal stores for some rows of a run. */
export function journalPointsOf(
  journal: Slots,
  run: Run,
  from = 0,
  to = run.minutes.length,
): JournalPoints {
  const width = run.values.length / run.minutes.length;
  const minutes = run.minutes.slice(from, to);
  return {
    minutes,
    nanoseconds: minutes.map((_, index) => nanosecondsOf(journal, run, from + index)),
    values: run.values.slice(from * width, to * width),
  };
}

/**
 * The points of `earlier` as they are once `later` has been written too. Like InfluxDB, it merges
 * two points of one time field by field, and the later write wins.
 */
export function mergeJournalPoints(
  earlier: JournalPoints,
  later: JournalPoints,
  width: number,
): JournalPoints {
  const merged = noJournalPoints();
  const append = ({ minutes, nanoseconds, values }: JournalPoints, row: number): void => {
    merged.minutes.push(minutes[row]);
    merged.nanoseconds.push(nanoseconds[row]);
    for (let at = row * width; at < (row + 1) * width; at++) merged.values.push(values[at]);
  };
  let kept = 0;
  for (let row = 0; row < later.minutes.length; row++) {
    let order = -1;
    while (order < 0 && kept < earlier.minutes.length) {
      order =
        earlier.minutes[kept] - later.minutes[row] ||
        earlier.nanoseconds[kept] - later.nanoseconds[row];
      if (order <= 0) append(earlier, kept++);
    }
    if (order !== 0) {
      append(later, row);
      continue;
    }
    for (let field = 0; field < width; field++) {
      const value = later.values[row * width + field];
      if (!Number.isNaN(value)) merged.values[merged.values.length - width + field] = value;
    }
  }
  while (kept < earlier.minutes.length) append(earlier, kept++);
  return merged;
}

/** The rows that hold one minute's points: from the first up to the one after the last. */
export const rowsOfMinute = (
  { minutes }: Pick<JournalPoints, 'minutes'>,
  minute: number,
): [from: number, to: number] => [lowerBound(minutes, minute), lowerBound(minutes, minute + 1)];
