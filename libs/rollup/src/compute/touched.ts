import type { Series, Windows } from '#readings';
import type { Slice } from '#storage';

export interface TouchedSeries {
  readonly series: Series;
  /** The starts of its windows, in any order and perhaps repeated. */
  readonly starts: number[];
}

export interface Task extends TouchedSeries {
  /** Windows that were computed before, and are to be checked although none of their rows changed. */
  readonly extraStarts?: readonly number[];
}

/** The windows of one tier that are to be rolled up, by series key. */
export class Touched extends Map<string, TouchedSeries> {
  add(series: Series, start: number): void {
    const entry = this.get(series.key);
    if (entry) entry.starts.push(start);
    else this.set(series.key, { series, starts: [start] });
  }

  /** Adds the windows that hold some rows of the tier below. */
  addRows({ run, from, to }: Slice, windows: Windows): void {
    if (from >= to) return;
    this.add(run.series, windows.start(run.minutes[from]));
    // Most slices of live readings have one row, and need no second look-up.
    const starts = to - from > 1 ? this.get(run.series.key)?.starts : undefined;
    for (let row = from + 1, end = windows.end(run.minutes[from]); row < to; row++) {
      if (run.minutes[row] < end) continue;
      starts?.push(windows.start(run.minutes[row]));
      end = windows.end(run.minutes[row]);
    }
  }
}

export function sortedUnique(starts: number[]): number[] {
  if (starts.every((start, index) => index === 0 || starts[index - 1] < start)) return starts;
  return [...new Set(starts)].sort((a, b) => a - b);
}
