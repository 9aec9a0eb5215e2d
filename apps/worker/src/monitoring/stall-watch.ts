import type { PipelineStats } from '#pipeline';

/** This is longer than any flush interval or request can be. */
const STALL_AFTER_MS = 15 * 60_000;
/** The time for this many points is added, since at a very low rate a grant is slow to come. */
const GRACE_POINTS = 100;

/** Notices when the pipeline's counts of work have stopped rising. */
export class StallWatch {
  private work = NaN;
  private movedAtMs = 0;

  stalled({ shards, lanes }: PipelineStats, inOutage: boolean, nowMs: number): boolean {
    const work = shards.reduce((n, s) => n + s.pointsSent + s.rollupsWritten + s.seriesRead, 0);
    const holding = lanes.live.heldPoints + lanes.backfill.heldPoints > 0;
    if (work !== this.work || inOutage || !holding) this.movedAtMs = nowMs;
    this.work = work;
    const slowest = Math.min(...shards.map(({ effectiveRate }) => effectiveRate));
    return nowMs - this.movedAtMs > STALL_AFTER_MS + (GRACE_POINTS / slowest) * 1000;
  }
}
