/**
 * A value as it lies in a row. A boolean is 1 or 0, a text is the string itself, and NaN is "none"
 * for every type. A row without text holds only numbers, so V8 keeps it as a plain array of doubles.
 */
export type RowValue = number | string;

/** One of some values, to calculate with. It is NaN if there is none, or if it is a text. */
export function numberAt(values: readonly RowValue[] | undefined, index: number): number {
  const value = values?.[index];
  return typeof value === 'number' ? value : NaN;
}

/** A device id with its tags. */
export interface Series {
  readonly deviceId: string;
  /** The tag set in line protocol, escaped and sorted by key: `device_id=meter-1,site=seoul`. */
  readonly key: string;
}

/**
 * One series' points at one resolution, in columns. Times are epoch minutes, strictly ascending.
 * Row `i` has its values at `i * width` onward, in the resolution's column order.
 */
export interface Rows {
  readonly minutes: number[];
  readonly values: RowValue[];
}

export interface Run extends Rows {
  readonly series: Series;
  /** When these readings were first published, which is their version in the journal. */
  readonly publishedAtMs?: number;
  /**
   * Each row's second within its minute. Only readings for a journal whose slots are seconds have
   * them, and a minute is then repeated for each of its rows.
   */
  readonly seconds?: readonly number[];
}

const recentLists: number[][] = Array.from({ length: 16 }, () => [-1]);

/**
 * A list of one minute, which must not be changed. A fleet's live readings are of the same few
 * minutes, so they share their lists, which saves the garbage collector much work.
 */
export function listOfMinute(minute: number): number[] {
  const slot = minute & (recentLists.length - 1);
  if (recentLists[slot][0] !== minute) recentLists[slot] = [minute];
  return recentLists[slot];
}

export const escapeTag = (text: string): string => text.replace(/[,= ]/g, '\\$&');

/** `tags` includes the device tag. Empty values are left out, as InfluxDB has no such tag. */
export function seriesKey(tags: Readonly<Record<string, string>>): string {
  return Object.keys(tags)
    .filter((key) => tags[key] !== '')
    .sort()
    .map((key) => `${escapeTag(key)}=${escapeTag(tags[key])}`)
    .join(',');
}

/** The inverse of `seriesKey`. */
export function tagsOf(key: string): Record<string, string> {
  if (key === '') return {};
  return Object.fromEntries(
    key
      .split(/(?<!\\),/)
      .map((pair) => pair.split(/(?<!\\)=/).map((text) => text.replace(/\\([,= ])/g, '$1'))),
  ) as Record<string, string>;
}

/** The index of the first of `sorted` that is at least `value`. */
export function lowerBound(sorted: readonly number[], value: number): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}
