import type { Field } from './layout';
import { numberAt, type RowValue } from './series';

/**
 * Makes one value of a field's readings within a minute, by the field's function. The readings are
 * in order of time. With none it is NaN, and a sum that is too large to be exact is infinite.
 */
export function foldMinute({ fn, int }: Field, readings: readonly RowValue[]): RowValue {
  if (fn === 'last') return readings.at(-1) ?? NaN;
  let result = NaN;
  const count = readings.length;
  for (let at = 0; at < count; at++) {
    const value = numberAt(readings, at);
    if (at === 0) result = value;
    else if (fn === 'sum' || fn === 'mean') result += value;
    else if (fn === 'min') result = Math.min(result, value);
    else if (fn === 'max') result = Math.max(result, value);
    else result = value;
  }
  // A minute is stored with its field's type, so the mean of integers is rounded.
  if (fn === 'mean') result = int ? Math.round(result / count) : result / count;
  return Math.abs(result) > (int ? Number.MAX_SAFE_INTEGER : Number.MAX_VALUE) ? Infinity : result;
}
