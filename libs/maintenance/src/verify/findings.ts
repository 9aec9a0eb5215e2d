import { type Event, type Place, STEP_KINDS, type Row } from '#usage';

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
  ...STEP_KINDS,
  'unset-clock',
] as const;
export type FindingKind = (typeof FINDING_KINDS)[number];

/** A rollup that is not the function of its minutes, or a minute that is not its journal's. */
export interface WindowFinding extends Place {
  readonly kind: Exclude<FindingKind, Event['kind']>;
  readonly tier: number;
  readonly stored: Row | undefined;
  readonly expected: Row | undefined;
  /** Why a repair must leave it, although it could compute it. */
  held?: 'closed' | 'expired' | 'off-edge' | 'other-function';
  repaired?: boolean;
  /** Why its repair did not hold. */
  failure?: string;
}

export type Finding = WindowFinding | Event;

export const isAboutWindow = (finding: Finding): finding is WindowFinding => 'tier' in finding;

/** A finding that is not a difference is an event or a note, and the rollups are as they should be. */
export function isDifference(finding: Finding): boolean {
  return finding.kind === 'two-series'
    ? !finding.declared && !finding.estimate
    : isAboutWindow(finding);
}

/** An event puts a total in doubt. Two channels that hold the same minutes are only a note. */
export function isEvent(finding: Finding): boolean {
  return !isDifference(finding) && (finding.kind !== 'two-series' || finding.doubled);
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
