import type { Series } from '#readings';

/** A step of a register that is not simply booked, or that is booked and may be wrong. */
export const STEP_KINDS = [
  'unbooked-rise',
  'passed-over',
  'fall',
  'above-max',
  'wrap',
  'reset',
  'surge',
  'counter-rule',
  'only-zeros',
  'carried-in',
  'unheld-step',
  'double-rise',
  'unchecked',
] as const;
export type StepKind = (typeof STEP_KINDS)[number];

/** Where something was found: in which series, and at or from which minute. */
export interface Place {
  readonly series: Series;
  readonly minute: number;
}

/** What became of a register's use from `previousMinute` to `minute`. */
export interface StepEvent extends Place {
  readonly kind: StepKind;
  readonly field: number;
  readonly previousMinute: number;
  /** What was booked or left out, as the kind says. It is NaN where the minutes have expired. */
  readonly amount: number;
  /** How many readings were passed over. */
  readonly readings?: number;
  /** The series on the other side of a change of tags. */
  readonly other?: Series;
}

/** Minutes of one device that two series both hold. */
export interface TwoSeries extends Place {
  readonly kind: 'two-series';
  readonly other: Series;
  lastMinute: number;
  minutes: number;
  /** The number is not exact, as only some of the minutes, or only their rollups, were compared. */
  readonly estimate?: 'at least' | 'about';
  /** The tags that tell the two apart. */
  readonly tagKeys: readonly string[];
  /** `TAG_KEYS` lists them all, so they may be channels, such as phases. */
  readonly declared: boolean;
  /** They are not known to be channels, so the device's total may count those minutes twice. */
  doubled: boolean;
}

/** Readings that are stored at a time which a clock tells before it is set. */
export interface UnsetClock extends Place {
  readonly kind: 'unset-clock';
  readonly readings: number;
}

/** Something in the stored readings for which a total may be wrong, although its rollups are right. */
export type Event = StepEvent | TwoSeries | UnsetClock;

/** The series whose totals an event puts in doubt. */
export const seriesOf = (event: Event): Series[] =>
  'other' in event && event.other ? [event.series, event.other] : [event.series];
