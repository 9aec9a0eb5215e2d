import { listOfMinute, type Series, type Windows } from '#readings';
import type { Slice } from '#storage';

export interface TouchedSeries {
  readonly series: Series;
  /** The starts of its windows, in any order and perhaps repeated. A list of one may be shared. */
  starts: number[];
  /** The last changed row of the tier below, if that was just computed. */
  lastRow?: number | undefined;
}

export interface Task extends TouchedSeries {
  /** Windows that were computed before, and are to be checked although none of their rows changed. */
  readonly extraStarts?: readonly number[];
}

/** The windows of one tier that are to be rolled up, by series key. */
export class Touched extends Map<string, TouchedSeries> {
  add(series: Series, starts: number[]): void {
    const entry = this.get(series.key);
    if (!entry) this.set(series.key, { series, starts, lastRow: undefined });
    else if (entry.starts.length === 1) entry.starts = entry.starts.concat(starts);
    else for (const start of starts) entry.starts.push(start);
  }

  /** Adds the windows that hold some rows of the tier below. */
  addRows(slice: Slice, windows: Windows): void {
    this.add(slice.run.series, windowsOf(slice, windows));
  }
}

/** The starts of the windows that hold some rows. There must be at least one row. */
export function windowsOf({ run: { minutes }, from, to }: Slice, windows: Windows): number[] {
  const first = windows.start(minutes[from]);
  if (minutes[to - 1] < windows.end(first)) return listOfMinute(first);
  if (windows.lengthMinutes === 1) return minutes.slice(from, to);
  const starts = [first];
  for (let row = from + 1, end = windows.end(minutes[from]); row < to; row++) {
    if (minutes[row] < end) continue;
    starts.push(windows.start(minutes[row]));
    end = windows.end(minutes[row]);
  }
  return starts;
}

export function sortedUnique(starts: number[]): number[] {
  for (let at = 1; at < starts.length; at++) {
    if (starts[at - 1] >= starts[at]) return [...new Set(starts)].sort((a, b) => a - b);
  }
  return starts;
}
