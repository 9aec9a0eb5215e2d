import type { Series } from '#readings';

/**
 * `closed`: it ends by `CLOSED_BEFORE`. `no-minutes`: some of its minutes have expired or been
 * deleted. `crowded`: another program has stored several points within one of its minutes.
 */
export type LeftReason = 'closed' | 'no-minutes' | 'crowded';

/** The coarsest windows of one series that are left as they were, from the first to the last. */
export interface LeftWindows {
  readonly series: Series;
  readonly reason: LeftReason;
  readonly from: number;
  to: number;
  windows: number;
}

/** One field of one series, whose stored rollups get other values. */
export interface MovedField {
  readonly series: Series;
  readonly field: string;
  /** The span from the first rollup that changes to the last. */
  from: number;
  to: number;
  /** The values are totals over every rebuilt window. Otherwise they are the first changed rollup's. */
  readonly isTotal: boolean;
  before: number;
  after: number;
}

export interface RebuildSummary {
  devices: number;
  /** Points that are added, rewritten, or deleted for being off their windows' edges. */
  added: number;
  rewritten: number;
  deleted: number;
  readonly moved: MovedField[];
  /** The coarsest windows in which some value has no stored rollup to be compared with. */
  uncompared: number;
  readonly left: LeftWindows[];
}
