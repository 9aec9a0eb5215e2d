import { isRegister, type Layout, readsZero, type Rows } from '#readings';
import type { RegisterReading } from '#storage';
import { isCounterReset, plainStep } from './steps';

/** By field, each register's last reading before some minute. */
export type PreviousReadings = readonly (RegisterReading | undefined)[];

/** A reading that does not simply add its difference from the one before. */
export interface RegisterEvent {
  /**
   * `first`: no earlier reading is known, so nothing is booked.
   * `gap`: the earlier reading is further back than `REGISTER_MAX_GAP`, so nothing is booked.
   * `reset`: the register started again from zero, so its new value is booked.
   */
  readonly kind: 'first' | 'gap' | 'reset';
  readonly field: number;
  readonly minute: number;
  /** The minute of the earlier reading. It is -Infinity for `first`. */
  readonly previousMinute: number;
  /** What the step booked, or for `gap` would have booked. It is NaN for `first`. */
  readonly rise: number;
}

/** By field and then by row, what each reading of a register books. */
export type Steps = readonly (ArrayLike<number> | undefined)[];

/** Rows `from` up to `to` of the tier below, which are all that one window holds. */
export interface WindowRows {
  readonly rows: Rows;
  readonly from: number;
  readonly to: number;
  /** Where each register stood before the window. Only rollups of minutes use this. */
  readonly previous?: PreviousReadings;
  /**
   * What `bookRegisters` gave for `rows`. It takes the place of `previous`, and a `register` needs
   * it unless every reading in the window simply books its rise.
   */
  readonly steps?: Steps;
  readonly onRegisterEvent?: (event: RegisterEvent) => void;
}

/** The indexes of the fields that are registers. */
export const registerFields = ({ fields }: Layout): number[] =>
  fields.flatMap((field, index) => (isRegister(field) ? [index] : []));

/** The row of a register's first or last reading among rows `from` up to `to`, or -1. */
export function findReadingRow(
  { minutes, values }: Rows,
  field: number,
  end: 'first' | 'last',
  from: number,
  to: number,
  zeroCounts = false,
): number {
  const width = values.length / minutes.length;
  const step = end === 'first' ? 1 : -1;
  for (let row = step > 0 ? from : to - 1; row >= from && row < to; row += step) {
    // NaN is a missing value, and 0 is what meters report by mistake.
    const value = values[row * width + field];
    if (value || (zeroCounts && value === 0)) return row;
  }
  return -1;
}

/** The last reading of each of `fields` before a row of minutes, or else the one in `earlier`. */
export function readingsBefore(
  rows: Rows,
  row: number,
  fields: readonly number[],
  earlier: PreviousReadings = [],
  layout?: Layout,
): PreviousReadings {
  const width = rows.values.length / rows.minutes.length;
  const readings = [...earlier];
  for (const field of fields) {
    const at = findReadingRow(
      rows,
      field,
      'last',
      0,
      row,
      layout && readsZero(layout.fields[field]),
    );
    if (at >= 0)
      readings[field] = { minute: rows.minutes[at], value: rows.values[at * width + field] };
  }
  return readings;
}

/** How far a register rose in a window of minutes: NaN with no value, and Infinity past `limit`. */
export function riseOf(layout: Layout, field: number, window: WindowRows, limit: number): number {
  const { minutes, values } = window.rows;
  const width = layout.fields.length;
  const options = layout.fields[field];
  const zeroCounts = readsZero(options);
  const steps = window.steps?.[field];
  let previousMinute = window.previous?.[field]?.minute ?? -Infinity;
  let previousValue = window.previous?.[field]?.value ?? NaN;
  let total = NaN;
  for (let row = window.from; row < window.to; row++) {
    const value = values[row * width + field];
    if (Number.isNaN(value)) continue;
    total ||= 0;
    if (value === 0 && !zeroCounts) continue;
    const minute = minutes[row];
    const reset = options.fn === 'counter' && isCounterReset(previousValue, value);
    const rise = plainStep(options, previousValue, value, minute - previousMinute);
    const booked = minute - previousMinute <= layout.registerGapMinutes;
    total += steps ? steps[row] : booked ? rise : 0;
    if (Math.abs(total) > limit) total = Infinity;
    if (reset || !booked) {
      const kind = booked ? 'reset' : previousMinute === -Infinity ? 'first' : 'gap';
      window.onRegisterEvent?.({ kind, field, minute, previousMinute, rise });
    }
    previousMinute = minute;
    previousValue = value;
  }
  return total;
}
