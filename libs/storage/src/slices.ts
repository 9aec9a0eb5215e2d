import type { Run } from '#readings';
import type { Slice } from './store';

/** A slice whose run has a more specific type. */
export interface SliceOf<R extends Run> extends Slice {
  readonly run: R;
}

type Halves<R extends Run> = [SliceOf<R>[], SliceOf<R>[]];

export function pointsIn(slices: readonly Slice[]): number {
  let points = 0;
  for (const { from, to } of slices) points += to - from;
  return points;
}

/** Cuts each slice into the rows before `cutOf(slice)` and the rest. Empty parts are left out. */
export function partition<R extends Run>(
  slices: readonly SliceOf<R>[],
  cutOf: (slice: SliceOf<R>) => number,
): Halves<R> {
  const before: SliceOf<R>[] = [];
  const after: SliceOf<R>[] = [];
  for (const slice of slices) {
    const { run, from, to } = slice;
    const cut = cutOf(slice);
    if (cut >= to) before.push(slice);
    else if (cut <= from) after.push(slice);
    else {
      before.push({ run, from, to: cut });
      after.push({ run, from: cut, to });
    }
  }
  return [before, after];
}

export function splitAfter<R extends Run>(
  slices: readonly SliceOf<R>[],
  points: number,
): Halves<R> {
  let left = points;
  return partition(slices, ({ from, to }) => {
    const cut = from + left;
    left -= to - from;
    return cut;
  });
}

/** Halves a refused request. It cuts between slices if it can, as a fault often affects a whole one. */
export function bisect<R extends Run>(slices: readonly SliceOf<R>[]): Halves<R> {
  if (slices.length === 1) return splitAfter(slices, pointsIn(slices) >> 1);
  return [slices.slice(0, slices.length >> 1), slices.slice(slices.length >> 1)];
}

/** Tests each row once, and cuts the slice wherever the result changes. */
export function splitBy<R extends Run>(
  { run, from, to }: SliceOf<R>,
  test: (row: number) => boolean,
): { part: SliceOf<R>; passed: boolean }[] {
  const parts: { part: { run: R; from: number; to: number }; passed: boolean }[] = [];
  for (let row = from; row < to; row++) {
    const passed = test(row);
    const last = parts.at(-1);
    if (last?.passed === passed) last.part.to++;
    else parts.push({ part: { run, from: row, to: row + 1 }, passed });
  }
  return parts;
}

export function hasValues({ values }: Run, row: number, width: number): boolean {
  for (let index = row * width; index < (row + 1) * width; index++) {
    if (!Number.isNaN(values[index])) return true;
  }
  return false;
}
