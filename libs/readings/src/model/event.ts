import type { Series } from './series';

/**
 * Why a total may not be what the meter used, and what the event's `amount` then is.
 *
 * Of a register:
 * - `passed-over`: readings left its course and returned. The amount is how far off they were.
 * - `gap`: a step spans more than `REGISTER_MAX_GAP`. The amount was left unbooked. It is 0,
 *   for unknown, if the reading before has expired.
 * - `above-max`: a step exceeds the field's `max`. The amount was left unbooked.
 * - `surge`: it jumped by over half its value, far beyond its pace. The amount was left unbooked.
 * - `fall`: it fell and stayed there. The amount is that change, and nothing was booked.
 * - `reset`: it started again from zero. The amount was booked.
 * - `wrap`: its dial passed `wraps`. The amount was booked.
 *
 * Of a sum, whose minute the journal cannot decide. The amount is what the other reading of the
 * journal would add to the minute:
 * - `replaced`: a lone reading replaced others, while the minutes around it were left alone.
 * - `interleaved`: two sendings alternate throughout the minute, and both were counted.
 *
 * Of a sum with any journal:
 * - `resent-total`: a span was sent again as one reading. The amount is what its other readings add.
 *
 * Of any field:
 * - `closed`: a window before `CLOSED_BEFORE` was left as it is. The amount is what would change.
 * - `unchecked`: an earlier release noted a register's odd reading here, and a migration could not
 *   judge it anew. The amount is 0, for unknown.
 *
 * A kind is stored as its place in this list, so a new one goes at the end.
 */
export const EVENT_KINDS = [
  'passed-over',
  'gap',
  'above-max',
  'surge',
  'fall',
  'reset',
  'wrap',
  'replaced',
  'interleaved',
  'closed',
  'unchecked',
  'resent-total',
] as const;
export type EventKind = (typeof EVENT_KINDS)[number];

/** Something in a series' readings for which its total may be wrong, although its rollups are right. */
export interface MeterEvent {
  readonly kind: EventKind;
  readonly series: Series;
  /** An index of the layout's fields. */
  readonly field: number;
  /**
   * The minute of the reading. Of several that were passed over, it is the first. For `closed`, it
   * is the window's start.
   */
  readonly minute: number;
  /** The use that is in doubt lies from this minute up to `to`. */
  readonly from: number;
  readonly to: number;
  readonly amount: number;
  /** How many readings were passed over. It is 1 for every other kind. */
  readonly readings: number;
}
