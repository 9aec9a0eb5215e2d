import { type Layout, lowerBound, type Rows, type Windows } from '#readings';
import type { WindowRows } from '#rollup';

/** One point's values, in the order of its tier's columns. NaN stands for a missing value. */
export type Row = readonly number[];

export function rowAt({ minutes, values }: Rows, index: number): number[] {
  const width = values.length / minutes.length;
  return values.slice(index * width, (index + 1) * width);
}

/** Some rows followed by later ones. */
export function joined(earlier: Rows | undefined, { minutes, values }: Rows): Rows {
  if (!earlier) return { minutes, values };
  return { minutes: earlier.minutes.concat(minutes), values: earlier.values.concat(values) };
}

/** Rows `from` up to `to`. */
export function sliced({ minutes, values }: Rows, from: number, to = minutes.length): Rows {
  const width = values.length / minutes.length || 0;
  return { minutes: minutes.slice(from, to), values: values.slice(from * width, to * width) };
}

/** How many minutes a rollup holds, or 0 if it does not say. */
export const samplesOf = (row: Row | undefined): number => row?.at(-1) || 0;

/** Whether a rollup's column holds its samples or a mean's count, and not a field's value. */
export const isCount = ({ aggregates }: Layout, column: number): boolean =>
  !aggregates.some((aggregate) => aggregate.column === column);

/** The rows under a window, and the rollup that is stored for it. Either may be absent. */
export interface StoredWindow extends WindowRows {
  readonly minute: number;
  readonly stored: Row | undefined;
}

/** Pairs rollups with the rows of a finer tier. A rollup that is off the edges gets no rows. */
export function* pairWindows(windows: Windows, rows: Rows, rollups: Rows): Generator<StoredWindow> {
  for (let from = 0, at = 0; from < rows.minutes.length || at < rollups.minutes.length;) {
    const next = from < rows.minutes.length ? windows.start(rows.minutes[from]) : Infinity;
    const minute = Math.min(next, rollups.minutes.at(at) ?? Infinity);
    const to = minute === next ? lowerBound(rows.minutes, windows.end(minute)) : from;
    const stored = rollups.minutes[at] === minute ? rowAt(rollups, at++) : undefined;
    yield { minute, stored, rows, from, to };
    from = to;
  }
}
