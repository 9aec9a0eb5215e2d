import type { Role } from '#control';
import type { AllowanceState } from '#fleet';
import type { PipelineStats, ShardStats } from '#pipeline';
import type { Subscriber } from '#pubsub';
import type { Fault } from '#readings';

export interface Dependency {
  readonly name: string;
  /** Undefined while it is up. */
  readonly problem: string | undefined;
  /** The worker does its job without it. */
  readonly optional?: true;
  /** It neither answers nor refuses. */
  readonly hanging?: boolean;
  /** It is not up yet, but nothing has failed. */
  readonly starting?: true;
}

/** The worker at one moment, from which the metrics and the status page are made. */
export interface WorkerState extends PipelineStats {
  readonly role: Role;
  readonly dependencies: readonly Dependency[];
  readonly subscribers: readonly Subscriber[];
  readonly fleet: AllowanceState | undefined;
}

/** The number of dead letters with one reason, and the latest of them. */
export interface DeadLetterSummary extends Fault {
  readonly count: number;
  readonly messageId: string;
  readonly atMs: number;
}

export const sumOverShards = (
  { shards }: Pick<WorkerState, 'shards'>,
  read: (shard: ShardStats) => number,
): number => shards.reduce((sum, shard) => sum + read(shard), 0);

/** Gives the points a second that this worker may send to a shard. */
export function limitOf({ rate, effectiveRate }: ShardStats, { fleet }: WorkerState): number {
  return fleet && !fleet.connected ? Math.min(effectiveRate, rate * fleet.share) : effectiveRate;
}

export const totalLimitOf = (state: WorkerState): number =>
  sumOverShards(state, (shard) => limitOf(shard, state));

export const isPaused = ({ shards }: Pick<WorkerState, 'shards'>): boolean =>
  shards.some(({ backfillRate }) => backfillRate === 0);

/** This worker's part of a leak rate that Redis shares out. */
export function rateShareOf({ fleet }: WorkerState): number {
  if (!fleet) return 1;
  return fleet.connected ? 1 / Math.max(1, fleet.workers ?? 1) : fleet.share;
}
