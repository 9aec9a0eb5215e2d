// The rules of a register that need no more than a reading and the one before it.
import { type Field, MINUTES_PER_DAY } from '#readings';

/** This margin keeps the rounding of decimals from deciding a comparison. */
const ROUNDING = 1 + 1e-9;

/** A `counter` that falls by more than this share has been reset. */
const LARGEST_FALL = 0.1 * ROUNDING;

const MINUTES_PER_UNIT = { m: 1, h: 60, d: MINUTES_PER_DAY };

/** A step at more than this many times a register's usual pace is reported. */
export const SURGE_FACTOR = 100;

export const isCounterReset = (previous: number, value: number): boolean =>
  previous - value > Math.abs(previous) * LARGEST_FALL;

export const exceedsMax = ({ max }: Field, amount: number, minutes: number): boolean =>
  max !== undefined &&
  Math.abs(amount) > (max.rise * minutes * ROUNDING) / MINUTES_PER_UNIT[max.per];

/** How far a register moved, before that is held against its `max`. */
export function movement({ fn, mode }: Field, previous: number, value: number): number {
  const restarted =
    fn === 'counter' ? isCounterReset(previous, value) : mode === 'resets' && value < previous;
  return restarted ? value : value - previous;
}

/** Whether what a fall books depends on the readings around it. */
export const judgesFalls = ({ fn, mode }: Field): boolean => fn === 'register' && !mode;

/** What a step books by itself. A fall that has yet to be judged books nothing. */
export function plainStep(field: Field, previous: number, value: number, minutes: number): number {
  const amount = movement(field, previous, value);
  return exceedsMax(field, amount, minutes) || (amount < 0 && judgesFalls(field)) ? 0 : amount;
}
