import type { Layout, Rows } from '#readings';
import type { RegisterReading } from '#storage';

/** A register that falls by more than this share has been reset. */
const LARGEST_FALL = 0.1 * (1 + 1e-9);

/** Rows `from` up to `to` of the tier below, which are all that one window holds. */
export interface WindowRows {
  readonly rows: Rows;
  readonly from: number;
  readonly to: number;
  /** For the first tier's registers, by field: the last reading before the window that is not 0. */
  readonly previous?: readonly (RegisterReading | undefined)[];
  readonly onReset?: (minute: number) => void;
}

/** A register's reading counts unless it is missing or the glitch value 0. */
export const counts = (value: number): boolean => value !== 0 && !Number.isNaN(value);

/**
 * One rollup's values, in the order of its tier's columns. A field that no row has is NaN. One that
 * overflows a float, or is an integer past what is exact, is infinite.
 */
export function rollUp(layout: Layout, tier: number, window: WindowRows): number[] {
  const { rows, from, to } = window;
  const { values } = rows;
  const width = layout.resolutions[tier - 1].columns.length;
  const { columns } = layout.resolutions[tier];
  const result = new Array<number>(columns.length).fill(NaN);
  let countColumn = layout.fields.length;

  for (let field = 0; field < layout.fields.length; field++) {
    const { fn } = layout.fields[field];
    const limit = columns[field].int ? Number.MAX_SAFE_INTEGER : Number.MAX_VALUE;
    if (fn === 'counter' && tier === 1) {
      result[field] = rise(layout, field, window, limit);
      continue;
    }
    let total = NaN;
    let weights = 0;
    for (let row = from; row < to; row++) {
      let value = values[row * width + field];
      if (Number.isNaN(value)) continue;
      // Another program's rollup may have no count; it then weighs as one minute.
      const weight = fn === 'mean' && tier > 1 ? values[row * width + countColumn] || 1 : 1;
      value *= weight;
      if (weights === 0 || fn === 'last') total = value;
      else if (fn === 'min') total = Math.min(total, value);
      else if (fn === 'max') total = Math.max(total, value);
      else total += value;
      weights += weight;
      if (Math.abs(total) > limit) {
        total = Infinity;
        break;
      }
    }
    result[field] = fn === 'mean' ? total / weights : total;
    if (fn === 'mean') result[countColumn++] = weights || NaN;
  }

  let samples = 0;
  for (let row = from; row < to; row++) {
    samples += tier === 1 ? 1 : values[row * width + width - 1] || 0;
  }
  result[columns.length - 1] = samples;
  return result;
}

function rise(layout: Layout, field: number, window: WindowRows, limit: number): number {
  const { minutes, values } = window.rows;
  const width = layout.fields.length;
  let previousMinute = window.previous?.[field]?.minute ?? -Infinity;
  let previousValue = window.previous?.[field]?.value ?? NaN;
  let total = NaN;
  for (let row = window.from; row < window.to; row++) {
    const value = values[row * width + field];
    if (Number.isNaN(value)) continue;
    total ||= 0;
    if (!counts(value)) continue;
    if (minutes[row] - previousMinute <= layout.registerGapMinutes) {
      const reset = previousValue - value > Math.abs(previousValue) * LARGEST_FALL;
      if (reset) window.onReset?.(minutes[row]);
      total += reset ? value : value - previousValue;
      if (Math.abs(total) > limit) return Infinity;
    }
    previousMinute = minutes[row];
    previousValue = value;
  }
  return total;
}
