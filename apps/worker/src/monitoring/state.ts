import type { Settings } from '#config';
import type { Role } from '#control';
import type { AllowanceState } from '#fleet';
import type { QueueView } from '#jobs';
import type { PipelineStats, ShardStats } from '#pipeline';
import type { Subscriber } from '#pubsub';
import type { Fault } from '#readings';

export interface Dependency {
  readonly name: string;
  /** It is undefined while the dependency is up. */
  readonly problem: string | undefined;
  /** The worker does its job without it. */
  readonly optional?: boolean;
  /** It neither answers nor refuses. */
  readonly hanging?: boolean;
  /** It is not up yet, but nothing has failed. */
  readonly starting?: boolean;
}

/** The number of dead letters with one reason, and the latest of them. */
export interface DeadLetterSummary extends Fault {
  readonly count: number;
  readonly messageId: string;
  readonly atMs: number;
}

/** The worker at one moment. */
export interface WorkerState extends PipelineStats {
  readonly settings: Settings;
  readonly role: Role;
  readonly dependencies: readonly Dependency[];
  /** The main subscription's comes first. */
  readonly subscribers: readonly Subscriber[];
  readonly fleet: AllowanceState | undefined;
  /** The latest comes first. */
  readonly deadLetters: readonly DeadLetterSummary[];
}

/** The state, with what only a series of states can show. Conditions are found in this. */
export interface Signs extends WorkerState, QueueView {
  /** InfluxDB or Pub/Sub is down, which explains any lag. */
  readonly halted: boolean;
  /** How long held points have stood still, with no outage, pause or low rate to explain it. */
  readonly stalledMs: number;
  /** What has happened since a message was last stored. */
  readonly sinceStored: Readonly<Record<'ms' | 'deadLetters' | 'skipped', number>>;
  /** Whether any worker's dead letters wait to be retried. It is undefined if that is not known. */
  readonly deadLettersWait: boolean | undefined;
}

export const sumOverShards = (
  { shards }: WorkerState,
  read: (shard: ShardStats) => number,
): number => shards.reduce((sum, shard) => sum + read(shard), 0);

/** Gives the points a second that this worker may send to a shard. */
export function limitOf({ rate, effectiveRate }: ShardStats, { fleet }: WorkerState): number {
  return fleet && !fleet.connected ? Math.min(effectiveRate, rate * fleet.share) : effectiveRate;
}

export const totalLimitOf = (state: WorkerState): number =>
  sumOverShards(state, (shard) => limitOf(shard, state));

export const isPaused = ({ shards }: WorkerState): boolean =>
  shards.some(({ backfillRate }) => backfillRate === 0);

/** Gives the dependencies that make the worker unready. */
export const downIn = ({ dependencies }: WorkerState): Dependency[] =>
  dependencies.filter(({ problem, optional }) => problem && !optional);
