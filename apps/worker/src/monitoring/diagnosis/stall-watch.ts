import { isPaused, limitOf, sumOverShards, type WorkerState } from './state';

/** The time for this many points is allowed for, since at a very low rate a grant is slow to come. */
const GRACE_POINTS = 100;

/** Notices when the pipeline's counts of work have stopped rising. */
export class StallWatch {
  private work = NaN;
  private movedAtMs = 0;

  /** How long held points have stood still with no outage, pause or low rate to explain it. */
  stalledMs(state: WorkerState, nowMs: number): number {
    const { shards, lanes, dependencies } = state;
    const work = sumOverShards(state, (s) => s.pointsSent + s.rollupsWritten + s.seriesRead);
    const holding = lanes.live.heldPoints + (isPaused(state) ? 0 : lanes.backfill.heldPoints) > 0;
    const inOutage = dependencies.some(({ problem, optional }) => problem && !optional);
    if (work !== this.work || inOutage || !holding) this.movedAtMs = nowMs;
    this.work = work;
    const rates = shards.flatMap((s) => [limitOf(s, state), s.backfillRate || Infinity]);
    return Math.max(0, nowMs - this.movedAtMs - (GRACE_POINTS / Math.min(...rates)) * 1000);
  }
}
