import type { ShardStats } from '#pipeline';
import type { WorkerState } from '../health';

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
