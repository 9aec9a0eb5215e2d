import type { Series } from '#readings';
import type { Row } from '../scan/rows';

export const FINDING_KINDS = [
  'missing-minute',
  'wrong-minute',
  'missing',
  'wrong-values',
  'missing-counts',
  'no-minutes',
  'off-edge',
  'crowded-minute',
  'two-series',
  'unbooked-rise',
] as const;
export type FindingKind = (typeof FINDING_KINDS)[number];

/** Where a finding is: in which series, and at or from which minute. */
interface Place {
  readonly series: Series;
  readonly minute: number;
}

/** A rollup that is not the function of its minutes, or a minute that is not its journal's. */
export interface WindowFinding extends Place {
  readonly kind: Exclude<FindingKind, 'two-series' | 'unbooked-rise'>;
  readonly tier: number;
  readonly stored: Row | undefined;
  readonly expected: Row | undefined;
  /** Why a repair must leave it, although it could compute it. */
  held?: 'closed' | 'expired' | 'off-edge' | 'other-function';
  repaired?: boolean;
  /** Why its repair did not hold. */
  failure?: string;
}

/** Minutes of one device that two series both hold, so that its total counts them twice. */
export interface TwoSeries extends Place {
  readonly kind: 'two-series';
  readonly other: Series;
  lastMinute: number;
  minutes: number;
  /** The tags that tell the two apart. */
  readonly tagKeys: readonly string[];
  /** `TAG_KEYS` lists them all, so they are taken for channels, such as phases. */
  readonly declared: boolean;
}

/** A register's step over a gap longer than `REGISTER_MAX_GAP`, which no rollup holds. */
export interface UnbookedRise extends Place {
  readonly kind: 'unbooked-rise';
  readonly field: string;
  readonly previousMinute: number;
  readonly rise: number;
}

export type Finding = WindowFinding | TwoSeries | UnbookedRise;

export const isAboutWindow = (finding: Finding): finding is WindowFinding => 'tier' in finding;

/** A finding that is not a difference is a note, and the stored data is as it should be. */
export function isDifference(finding: Finding): boolean {
  return finding.kind === 'two-series' ? !finding.declared : finding.kind !== 'unbooked-rise';
}

const REPAIRABLE: readonly FindingKind[] = [
  'missing-minute',
  'wrong-minute',
  'missing',
  'wrong-values',
  'missing-counts',
];

export function isRepairable({ kind, held }: WindowFinding): boolean {
  return !held && REPAIRABLE.includes(kind);
}

export const windowKey = ({ tier, minute, series }: Place & { tier: number }): string =>
  `${tier} ${minute} ${series.key}`;
