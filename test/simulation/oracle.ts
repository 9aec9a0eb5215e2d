import type { Field, Layout } from '#readings';
import { registerSteps } from './register-oracle';

// What the manual says a rollup is, worked out from the minutes alone for every tier. It shares no
// code with the rollup library.

type Minutes = ReadonlyMap<number, readonly number[]>;

/** One series' rollups by window start, with their values in the stored order. */
export function expectedRollups(
  minutes: Minutes,
  { fields, registerGapMinutes, timestampMarks }: Layout,
  startOf: (minute: number) => number,
): Map<number, number[]> {
  const ascending = [...minutes.keys()].sort((a, b) => a - b);
  const samples = fields.map((options, field) => {
    const read = ascending
      .map((minute) => ({ minute, value: minutes.get(minute)![field] }))
      .filter(({ value }) => !Number.isNaN(value));
    if (options.fn !== 'register') return read;
    const shift = timestampMarks === 'end' ? 0 : 1;
    const steps = registerSteps(read, options, registerGapMinutes);
    return steps.map(({ minute, value }) => ({ minute: minute - shift, value }));
  });
  const rollups = new Map<number, number[]>();
  for (const start of new Set(
    [...ascending, ...samples.flat().map(({ minute }) => minute)].map(startOf),
  )) {
    const inside = samples.map((all) =>
      all.filter(({ minute }) => startOf(minute) === start).map(({ value }) => value),
    );
    rollups.set(start, [
      ...fields.map(({ fn }, field) => (inside[field].length > 0 ? FOLD[fn](inside[field]) : NaN)),
      ...inside
        .filter((_, field) => fields[field].fn === 'mean')
        .map(({ length }) => length || NaN),
      ascending.filter((minute) => startOf(minute) === start).length,
    ]);
  }
  return rollups;
}

const sum = (values: number[]): number => values.reduce((a, b) => a + b);

export const FOLD: Record<Field['fn'], (values: number[]) => number> = {
  sum,
  register: sum,
  mean: (values) => sum(values) / values.length,
  min: (values) => Math.min(...values),
  max: (values) => Math.max(...values),
  last: (values) => values[values.length - 1],
};

export function sameValues(
  a: readonly number[] | undefined,
  b: readonly number[] | undefined,
): boolean {
  if (!a || a.length !== b?.length) return false;
  return a.every((x, at) => Object.is(x, b[at]) || Math.abs(x - b[at]) <= 1e-9 * Math.abs(x));
}
