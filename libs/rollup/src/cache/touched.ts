import type { Series, Windows } from '#readings';
import type { Slice } from '#storage';

export interface TouchedSeries {
  readonly series: Series;
  /** The starts of its windows, in any order and perhaps repeated. */
  readonly starts: number[];
  /** The last changed row of the tier below, if that was just computed. */
  lastRow?: number | undefined;
}

export interface Task extends TouchedSeries {
  /** Windows that were computed before, and are to be checked although none of their rows changed. */
  readonly extraStarts?: readonly number[];
}

/** The windows of one tier that are to be rolled up, by series key. */
export class Touched extends Map<string, TouchedSeries> {
  add(series: Series, start: number): TouchedSeries {
    let entry = this.get(series.key);
    if (entry) entry.starts.push(start);
    else this.set(series.key, (entry = { series, starts: [start], lastRow: undefined }));
    return entry;
  }

  /** Adds the windows that hold some rows of the tier below. There must be at least one row. */
  addRows({ run, from, to }: Slice, windows: Windows): TouchedSeries {
    const entry = this.add(run.series, windows.start(run.minutes[from]));
    for (let row = from + 1, end = windows.end(run.minutes[from]); row < to; row++) {
      if (run.minutes[row] < end) continue;
      entry.starts.push(windows.start(run.minutes[row]));
      end = windows.end(run.minutes[row]);
    }
    return entry;
  }
}

export function sortedUnique(starts: number[]): number[] {
  for (let at = 1; at < starts.length; at++) {
    if (starts[at - 1] >= starts[at]) return [...new Set(starts)].sort((a, b) => a - b);
  }
  return starts;
}
