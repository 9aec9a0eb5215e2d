import type { Run, Series } from '#readings';
import type { Hint } from './booking';

/** The hints that are not in `written`, to which they are added. */
export function unwrittenHints(
  series: Series,
  hints: readonly Hint[],
  written: Set<string>,
): Hint[] {
  return hints.filter(({ field, minute, level }) => {
    const key = `${field} ${minute} ${level} ${series.key}`;
    return !written.has(key) && written.add(key);
  });
}

/** The points of one series' hints, with a column for each of `width` fields. */
export function hintRun(series: Series, hints: readonly Hint[], width: number): Run {
  const run: Run = { series, minutes: [], values: [] };
  for (const { field, minute, level } of hints.toSorted((a, b) => a.minute - b.minute)) {
    if (minute !== run.minutes.at(-1)) {
      run.minutes.push(minute);
      run.values.push(...new Array<number>(width).fill(NaN));
    }
    // Of two hints for one reading, that of a fall is the one to keep.
    run.values[run.values.length - width + field] ||= level;
  }
  return run;
}
