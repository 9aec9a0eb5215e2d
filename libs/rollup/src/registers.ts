import type { Layout, Rows } from '#readings';
import type { RegisterReading } from '#storage';

/** A register that falls by more than this share has been reset. The margin absorbs rounding. */
const LARGEST_FALL = 0.1 * (1 + 1e-9);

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

/** Rows `from` up to `to` of the tier below, which are all that one window holds. */
export interface WindowRows {
  readonly rows: Rows;
  readonly from: number;
  readonly to: number;
  /** Where each register stood before the window. Only rollups of minutes use this. */
  readonly previous?: PreviousReadings;
  readonly onRegisterEvent?: (event: RegisterEvent) => void;
}

/** The indexes of the fields that are registers. */
export const registerFields = ({ fields }: Layout): number[] =>
  fields.flatMap(({ fn }, field) => (fn === 'counter' ? [field] : []));

/** The row of a register's first or last reading among rows `from` up to `to`, or -1. */
export function findReadingRow(
  { minutes, values }: Rows,
  field: number,
  end: 'first' | 'last',
  from: number,
  to: number,
): number {
  const width = values.length / minutes.length;
  const step = end === 'first' ? 1 : -1;
  for (let row = step > 0 ? from : to - 1; row >= from && row < to; row += step) {
    // NaN is a missing value, and 0 is what meters report by mistake. Neither is a reading.
    if (values[row * width + field]) return row;
  }
  return -1;
}

/** The last reading of each of `fields` before a row of minutes, or else the one in `earlier`. */
export function readingsBefore(
  rows: Rows,
  row: number,
  fields: readonly number[],
  earlier: PreviousReadings = [],
): PreviousReadings {
  const width = rows.values.length / rows.minutes.length;
  const readings = [...earlier];
  for (const field of fields) {
    const at = findReadingRow(rows, field, 'last', 0, row);
    if (at >= 0)
      readings[field] = { minute: rows.minutes[at], value: rows.values[at * width + field] };
  }
  return readings;
}

/** How far a register rose in a window of minutes: NaN with no value, and Infinity past `limit`. */
export function riseOf(layout: Layout, field: number, window: WindowRows, limit: number): number {
  const { minutes, values } = window.rows;
  const width = layout.fields.length;
  let previousMinute = window.previous?.[field]?.minute ?? -Infinity;
  let previousValue = window.previous?.[field]?.value ?? NaN;
  let total = NaN;
  for (let row = window.from; row < window.to; row++) {
    const value = values[row * width + field];
    if (Number.isNaN(value)) continue;
    total ||= 0;
    if (value === 0) continue;
    const minute = minutes[row];
    const reset = previousValue - value > Math.abs(previousValue) * LARGEST_FALL;
    const rise = reset ? value : value - previousValue;
    const booked = minute - previousMinute <= layout.registerGapMinutes;
    if (booked) total = Math.abs(total + rise) > limit ? Infinity : total + rise;
    if (reset || !booked) {
      const kind = booked ? 'reset' : previousMinute === -Infinity ? 'first' : 'gap';
      window.onRegisterEvent?.({ kind, field, minute, previousMinute, rise });
    }
    previousMinute = minute;
    previousValue = value;
  }
  return total;
}
