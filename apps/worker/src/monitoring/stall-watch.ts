import type { PipelineStats } from '#pipeline';

/** Longer than the longest flush interval or request. */
const PATIENCE_MS = 15 * 60_000;
/** At a very low rate, shared by a fleet, one point's allowance can be long in coming. */
const PATIENCE_POINTS = 100;

/** Compares one look at the pipeline with the earlier ones. */
export class StallWatch {
  private work = NaN;
  private movedAtMs = 0;

  stalled({ shards, lanes }: PipelineStats, excused: boolean, nowMs: number): boolean {
    const work = shards.reduce((n, s) => n + s.pointsSent + s.rollupsWritten + s.seriesRead, 0);
    const holding = lanes.live.heldPoints + lanes.backfill.heldPoints > 0;
    if (work !== this.work || excused || !holding) this.movedAtMs = nowMs;
    this.work = work;
    const slowest = Math.min(...shards.map(({ effectiveRate }) => effectiveRate));
    return nowMs - this.movedAtMs > PATIENCE_MS + (PATIENCE_POINTS / slowest) * 1000;
  }
}
