import type { JobSummary } from '#jobs';
import type { WorkerState } from '../health';
import type { Backlog } from './backlog-watch';
import {
  isPaused,
  limitOf,
  sumOverShards,
  totalLimitOf,
  unwrittenIn,
  unwrittenPoints,
} from './figures';

/** An age that falls more slowly than this may be standing still. */
const LEAST_CATCH_UP = 0.05;
/** An outflow above this share of the limit is taken for jitter, which would make the time wobble. */
const HELD_BACK_SHARE = 2 / 3;

export interface Drain {
  readonly ms: number;
  /** More is known to wait than could be counted. */
  readonly atLeast: boolean;
  readonly basis: 'held' | 'jobs' | 'arrivals';
}

function heldMsOf(state: WorkerState, outflow: number | undefined): number {
  const { lanes, shards } = state;
  const atLimit = (points: number): number =>
    points / sumOverShards(state, (shard) => limitOf(shard, state));
  if (isPaused(state)) return atLimit(unwrittenIn(lanes.live)) * 1000;
  // Points that wait undecoded have no shard yet, so each shard is taken to get an equal part.
  const waiting = (lanes.live.waitingPoints + lanes.backfill.waitingPoints) / shards.length;
  const seconds = shards.map((shard) => (shard.queuedPoints + waiting) / limitOf(shard, state));
  const atCap = unwrittenIn(lanes.backfill) / sumOverShards(state, (shard) => shard.backfillRate);
  // The latency target, the read rate or a full core can keep the outflow under every set rate.
  const heldBack = outflow && outflow < totalLimitOf(state) * HELD_BACK_SHARE;
  const atOutflow = heldBack ? unwrittenPoints(state) / outflow : 0;
  return Math.max(...seconds, atCap, atOutflow) * 1000;
}

/** Takes the longest of three estimates: by what is held, by the jobs' totals, and by what arrives. */
export function drainOf(
  state: WorkerState,
  backlogs: readonly Backlog[],
  jobs: readonly JobSummary[],
  outflow: number | undefined,
): Drain {
  // A job without a total stays `running` for a while after its last message.
  const holdsBackfill = state.lanes.backfill.oldestAgeMs > 0;
  const running = jobs.filter(
    (job) => job.state === 'running' && (holdsBackfill || job.messagesTotal !== null),
  );
  const etas = isPaused(state) ? [] : running.flatMap(({ etaSeconds }) => etaSeconds ?? []);
  const catchUps = backlogs.flatMap(({ ageMs, slope = 0 }) =>
    slope <= -LEAST_CATCH_UP ? ageMs / -slope : [],
  );
  const estimates: Omit<Drain, 'atLeast'>[] = [
    { basis: 'held', ms: heldMsOf(state, outflow) },
    // Each job's time is at its equal share, which grows as others end. So all end after the mean.
    {
      basis: 'jobs',
      ms: etas.reduce((sum, seconds) => sum + (seconds * 1000) / running.length, 0),
    },
    { basis: 'arrivals', ms: Math.max(0, ...catchUps) },
  ];
  const longest = estimates.reduce((a, b) => (b.ms > a.ms ? b : a));

  const allJobsTimed = etas.length > 0 && etas.length === running.length;
  const uncounted =
    catchUps.length < backlogs.length ||
    running.some((job) => job.messagesTotal !== null && job.etaSeconds === null) ||
    // Other workers take a part of the leak rate, and hold points of their own.
    (longest.basis === 'held' && longest.ms > 0 && (state.fleet?.workers ?? 1) > 1);
  return { ...longest, atLeast: uncounted && !allJobsTimed };
}
