import { lowerBound, type Rows, type Run } from '#readings';
import { type Slice, splitBy } from '#storage';

export const allRowsOf = (run: Run): Slice => ({ run, from: 0, to: run.minutes.length });

const rowsWhere = (slice: Slice, test: (row: number) => boolean): Slice[] =>
  splitBy(slice, test).flatMap(({ part, passed }) => (passed ? [part] : []));

/** A copy of a run with only some of its minutes. */
export function rowsOf({ series, minutes, values }: Run, wanted: ReadonlySet<number>): Run {
  const width = values.length / minutes.length;
  return {
    series,
    minutes: minutes.filter((minute) => wanted.has(minute)),
    values: values.filter((_, at) => wanted.has(minutes[Math.floor(at / width)])),
  };
}

/** The rows of a run that `before` lacks, or has with other values. */
export function changedRows(run: Run, before: Rows | undefined): Slice[] {
  const width = run.values.length / run.minutes.length;
  return rowsWhere(allRowsOf(run), (row) => {
    const old = lowerBound(before?.minutes ?? [], run.minutes[row]);
    if (before?.minutes[old] !== run.minutes[row]) return true;
    return run.values.slice(row * width, (row + 1) * width).some((value, column) => {
      const was = before.values[old * width + column];
      // `Object.is` finds two NaNs equal, and `===` the two zeros.
      return value !== was && !Object.is(value, was);
    });
  });
}
