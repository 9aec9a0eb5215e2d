/**
 * Why a total may not be what the meter used, and what an event's `amount` is then.
 *
 * - `passed-over`: readings left the register's course and returned. It is the farthest of them.
 * - `gap`: a step spans more than `REGISTER_MAX_GAP`. It is the change that was left unbooked.
 * - `above-max`: a step exceeds the field's `max`. It is the change that was left unbooked.
 * - `fall`: a fall stayed, or zeros ended, at a value that is no plausible step from zero. Nothing
 *   was booked. It is the new value.
 * - `reset`: the register started again from zero. It is the new value, which was booked.
 * - `wrap`: the dial passed `wraps`. It is what was booked.
 * - `surge`: a step at over a hundred times the usual pace. It is what was booked.
 * - `counter`: `register` would book otherwise. It is how much more `counter` booked.
 */
export const METER_EVENT_KINDS = [
  'passed-over',
  'gap',
  'above-max',
  'fall',
  'reset',
  'wrap',
  'surge',
  'counter',
] as const;

export type MeterEventKind = (typeof METER_EVENT_KINDS)[number];

export type MeterEventCounts = Record<MeterEventKind, number>;

export interface MeterEvent {
  readonly kind: MeterEventKind;
  readonly field: number;
  /** The reading's minute and value. Of several that were passed over, it is the first. */
  readonly minute: number;
  readonly value: number;
  /** The reading that the step starts from. After zeros at a series' start, it is the last zero. */
  readonly previousMinute: number;
  readonly previousValue: number;
  /** For `passed-over`, the minute at which the register was back. Otherwise it is `minute`. */
  readonly lastMinute: number;
  /** How many readings were passed over. It is 1 for every other kind. */
  readonly readings: number;
  readonly amount: number;
}
