import type { Reading } from './reading';

/** Two rows of one minute are sure to meet if they are no further apart than this. */
export const REMEMBERED_ROWS = 100_000;

/** Groups rows, which are in order of time, by their minute or second. */
export function groupsOf(rows: readonly Reading[], spanMs: number): Reading[][] {
  const groups: Reading[][] = [];
  let endMs = -Infinity;
  for (const row of rows) {
    if (row.ms < endMs) groups[groups.length - 1].push(row);
    else groups.push([row]);
    endMs = (Math.floor(row.ms / spanMs) + 1) * spanMs;
  }
  return groups;
}

/**
 * Holds the latest rows, and gives the older ones to `take`: a series at a time, with the rows of
 * each span together. A worker can fold a minute's readings only if one message has them all.
 */
export async function* gathered<T>(
  batches: AsyncIterable<readonly Reading[]>,
  spanMs: number,
  take: (spans: Reading[][]) => T[],
  rememberedRows = REMEMBERED_ROWS,
): AsyncGenerator<T[]> {
  const held = new Map<string, Reading[]>();
  const releaseUpTo = (lastLine: number): T[] =>
    [...held].flatMap(([series, rows]) => {
      rows.sort((a, b) => a.ms - b.ms);
      // Nothing after the span of the last old row can be old, so those rows are not looked at.
      const lastOldMs = rows.findLast(({ line }) => line <= lastLine)?.ms ?? -Infinity;
      const end = rows.findLastIndex(({ ms }) => ms < lastOldMs + spanMs) + 1;
      const recent = rows.splice(end);
      const old: Reading[][] = [];
      for (const span of groupsOf(rows, spanMs)) {
        if (span.every(({ line }) => line <= lastLine)) old.push(span);
        else for (const row of span) recent.push(row);
      }
      if (recent.length > 0) held.set(series, recent);
      else held.delete(series);
      return take(old);
    });

  let count = 0;
  let previousLine = 0;
  for await (const readings of batches) {
    for (const reading of readings) {
      const rows = held.get(reading.series);
      if (rows) rows.push(reading);
      else held.set(reading.series, [reading]);
      if (++count % rememberedRows !== 0) continue;
      if (count > rememberedRows) yield releaseUpTo(previousLine);
      // A mapping's row gives several readings, and some of this line's may be still to come.
      previousLine = reading.line - 1;
    }
  }
  yield releaseUpTo(Infinity);
}
