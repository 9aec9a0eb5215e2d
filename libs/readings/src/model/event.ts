import type { Series } from './series';

/** What a register did, and what the event's `amount` then is. */
export const REGISTER_EVENT_KINDS = [
  /** Readings left its course and returned. The amount is how far off they were. */
  'passed-over',
  /** A step spans more than `REGISTER_MAX_GAP`, and is unbooked. It is 0 if the reading before has expired. */
  'gap',
  /** A step exceeds the field's `max`, and is unbooked. */
  'above-max',
  /** It jumped by over half its value, far beyond its pace. The jump is unbooked. */
  'surge',
  /** It fell and stayed there. The amount is that change, and nothing was booked. */
  'fall',
  /** It started again from zero. The amount was booked. */
  'reset',
  /** Its dial passed `wraps`. The amount was booked. */
  'wrap',
] as const;

/** A minute of a sum that the journal cannot decide. The amount is what the other answer would add. */
export const JOURNAL_EVENT_KINDS = [
  /** A lone reading replaced others, while the minutes around it were left alone. */
  'replaced',
  /** Two sendings alternate throughout the minute, and both were counted. */
  'interleaved',
] as const;

/** A kind is stored as its place in this list, so a new one goes at the very end. */
export const EVENT_KINDS = [
  ...REGISTER_EVENT_KINDS,
  ...JOURNAL_EVENT_KINDS,
  /** A window before `CLOSED_BEFORE` was left as it is. The amount is what would change. */
  'closed',
  /** An earlier release noted a register's odd reading, and a migration could not judge it anew. */
  'unchecked',
  /** A span of a sum was sent again as one reading. The amount is what its other readings add. */
  'resent-total',
] as const;
export type EventKind = (typeof EVENT_KINDS)[number];

export const isOfRegister = (kind: EventKind): boolean =>
  REGISTER_EVENT_KINDS.some((own) => own === kind);
export const isOfJournal = (kind: EventKind): boolean =>
  JOURNAL_EVENT_KINDS.some((own) => own === kind);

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
