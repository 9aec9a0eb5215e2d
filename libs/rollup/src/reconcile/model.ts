// What `reconcile` takes, and what it gives.
import type { Layout, MeterEvent, Rows, Run, Series, Windows } from '#readings';
import type { Range, StoredRun } from '#storage';
import type { EventChange } from '../compute/findings';
import type { Row, Stamp } from '../compute/rows';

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
  /** The caller deletes the rollups that have other edges, so nothing need be held beside them. */
  readonly deletesOffEdge?: boolean;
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

/** Something that is not stored as it should be. Whoever tries to mend it notes the outcome here. */
interface Difference {
  readonly series: Series;
  readonly minute: number;
  held?: HeldBecause | undefined;
  repaired?: boolean;
  /** Why a write or a repair did not hold. */
  failure?: string | undefined;
}

/** A rollup that is not the function of its minutes, or a minute that is not its journal's. */
export interface WindowFinding extends Difference {
  readonly kind:
    | 'missing-minute'
    | 'wrong-minute'
    | 'missing'
    | 'wrong-values'
    | 'missing-counts'
    | (typeof UNMENDABLE_KINDS)[number];
  readonly tier: number;
  readonly stored: Row | undefined;
  readonly expected: Row | undefined;
}

/** A stored event that the readings do not give, or the reverse. */
export interface EventFinding extends Difference, EventChange {
  readonly kind: 'missing-event' | 'wrong-event';
  readonly tier: 'events';
}

export type Finding = WindowFinding | EventFinding;

const UNMENDABLE_KINDS = ['no-minutes', 'off-edge', 'crowded-minute'] as const;

/** Whether storing what a finding expects would put it right, and is allowed. */
export const isRepairable = ({ kind, held }: Finding): boolean =>
  !held && UNMENDABLE_KINDS.every((other) => other !== kind);

export interface Reconciled {
  readonly series: Series;
  readonly stored: StoredSeries;
  /**
   * By tier, the rows to go by: those that are stored wherever they are right, unknowable or held,
   * and otherwise those that a repair would write. The minutes also reach around the range.
   */
  readonly best: readonly Rows[];
  readonly findings: readonly Finding[];
  /** The windows that can be neither confirmed nor refuted, since what they were made from is gone. */
  readonly unknowable: readonly (Stamp & { readonly stored: Row | undefined })[];
  /** The rollups that reach into the range and are not stamped with a window's start. */
  readonly offEdge: readonly Stamp[];
  /** How many rollups could be judged. */
  readonly judged: number;
  /** The rows of events that note odd readings, which workers rely on, and that are not stored. */
  readonly missingNotes: Run;
  /** A rollup of the minutes in any part of the range, with the steps that are booked there. */
  totalOf(range: Range): Row | undefined;
  /** Whether a reading that the registers need in some part of the range may be gone. */
  registersUnsure(range: Range): boolean;
}
