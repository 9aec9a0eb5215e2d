import type { LaneStats, ShardStats } from '#pipeline';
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

/** The points of a lane that the worker holds and has yet to write. */
export const unwrittenIn = (lane: LaneStats): number => lane.queuedPoints + lane.waitingPoints;

/** Paused backfill is left out, since it is not meant to move. */
export const unwrittenPoints = (state: WorkerState): number =>
  unwrittenIn(state.lanes.live) + (isPaused(state) ? 0 : unwrittenIn(state.lanes.backfill));
