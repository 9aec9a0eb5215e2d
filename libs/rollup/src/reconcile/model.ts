// What `reconcile` takes, and what it gives.
import type { Layout, MeterEvent, Rows, Run, Series, Windows } from '#readings';
import type { Range, StoredRun } from '#storage';
import type { Row } from './rows';

/** What one series has stored in a range, and around it as far as registers need. */
export interface StoredSeries {
  readonly series: Series;
  /** The minutes, and then each tier of rollups. */
  readonly tiers: (StoredRun | undefined)[];
  /** What the journal gives, if it was read. */
  journal?: { readonly minutes: Rows; readonly events: MeterEvent[] };
  /** The rows of the tier of events. */
  events?: Run;
  /** Minutes before this may have expired. It is given where the server does not tell its retention. */
  firstMinute?: number;
  /** The start of a window, before all that was read, whose rollup has outlived its minutes. */
  outlivedAt?: number;
}

export interface Rules {
  readonly layout: Layout;
  readonly windows: readonly Windows[];
  /** The windows to judge. Its ends are edges of the coarsest tier. */
  readonly range: Range;
  /** By tier, the oldest minute that retention keeps, or -Infinity. */
  readonly horizons: readonly number[];
  readonly closedBefore: number;
  /** Windows before this minute were made under earlier settings. */
  readonly meaningFrom: number;
  /** No register's step is moved to before this minute. See `bookedAt`. */
  readonly bookingFrom?: number;
  /** The data from `meaningFrom` on is about to get a new meaning. */
  readonly changesMeaning?: boolean;
  /** Fields that have become registers. Their stored values are no steps, and are replaced in any case. */
  readonly newRegisters?: readonly number[];
  /**
   * Where stored steps are known to be out of date. Near lost minutes a step is otherwise kept, as an
   * excursion may have begun among them. Here only one whose earlier reading is gone is kept.
   */
  readonly staleSteps?: Range;
}

/**
 * Why a repair must leave a window, although it has a value for it.
 * - `closed`: it ends by `CLOSED_BEFORE`.
 * - `expired`: it, or a rollup above it, holds minutes that retention has removed.
 * - `fewer`: it was made from more minutes than are stored now.
 * - `off-edge`: its series has rollups with other edges, beside which it would count twice.
 * - `other-function`: the rollups seem to have been made with another function.
 */
export type HeldBecause = 'closed' | 'expired' | 'fewer' | 'off-edge' | 'other-function';

interface Difference<Kind, Value> {
  readonly kind: Kind;
  readonly series: Series;
  readonly minute: number;
  readonly stored: Value | undefined;
  readonly expected: Value | undefined;
  held?: HeldBecause;
}

/** A rollup that is not the function of its minutes, or a minute that is not its journal's. */
export interface WindowFinding extends Difference<WindowKind, Row> {
  readonly tier: number;
}

/** A stored event that the readings do not give, or the reverse. */
export interface EventFinding extends Difference<'missing-event' | 'wrong-event', MeterEvent> {
  readonly tier: 'events';
  readonly field: number;
}

export type Finding = WindowFinding | EventFinding;

const MENDABLE_KINDS = [
  'missing-minute',
  'wrong-minute',
  'missing',
  'wrong-values',
  'missing-counts',
  'missing-event',
  'wrong-event',
] as const;
type WindowKind =
  | Exclude<(typeof MENDABLE_KINDS)[number], EventFinding['kind']>
  | 'no-minutes'
  | 'off-edge'
  | 'crowded-minute';

/** Whether storing what a finding expects would put it right, and is allowed. */
export const isRepairable = ({ kind, held }: Finding): boolean =>
  !held && (MENDABLE_KINDS as readonly string[]).includes(kind);

/** A window that can be neither confirmed nor refuted, since what it was made from is gone. */
export interface UnknowableWindow {
  readonly tier: number;
  readonly minute: number;
  readonly stored: Row | undefined;
}

export interface Reconciled {
  readonly series: Series;
  readonly stored: StoredSeries;
  /**
   * By tier, the rows to go by: those that are stored wherever they are right, unknowable or held,
   * and otherwise those that a repair would write. The minutes also reach around the range.
   */
  readonly best: readonly Rows[];
  readonly findings: readonly Finding[];
  readonly unknowable: readonly UnknowableWindow[];
  /** How many rollups could be judged. */
  readonly judged: number;
  /** The rows of events that note odd readings, which workers rely on, and that are not stored. */
  readonly missingNotes: Run;
  /** A rollup of the minutes in any part of the range, with the steps that are booked there. */
  totalOf(range: Range): Row | undefined;
  /** Whether a reading that the registers need in some part of the range may be gone. */
  registersUnsure(range: Range): boolean;
}
