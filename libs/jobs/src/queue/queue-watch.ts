import type { Clock } from '#common';
import type { Lane } from '#leaky-bucket';
import type { PipelineStats, Source } from '#pipeline';
import type { Outlook } from '#storage';
import { sumOf } from '../tally';
import type { JobTracker } from '../tracker';
import { type Arrivals, type Backlog, BacklogWatch } from './backlog-watch';
import { forecast } from './forecast';
import { type JobLeft, jobsLeft, unwrittenIn } from './jobs-left';
import { LiveTraffic } from './live-traffic';
import { MinuteTrend } from './minute-trend';
import { Recent } from './recent';

/** The outflow is measured over this long, once points have waited throughout. */
const OUTFLOW_MS = 10_000;
/** An outflow above this share of the limit is taken for jitter, which would make the time wobble. */
const HELD_BACK_SHARE = 2 / 3;

/** The worker at one moment. */
export interface QueueSigns {
  readonly stats: Pick<PipelineStats, 'lanes' | 'pointsIn' | 'shards'>;
  /** The main subscription's comes first. */
  readonly subscribers: readonly Arrivals[];
  readonly hasSpillway: boolean;
  /** This worker's part of each shard's leak rate, which is less than 1 if Redis shares it out. */
  readonly rateShare: number;
  /** InfluxDB or Pub/Sub is down. */
  readonly halted: boolean;
  /** A standby has no part in any job. */
  readonly standsBy?: boolean;
}

export interface Drain {
  readonly ms: number;
  /** More is known to wait than anything counts. */
  readonly atLeast: boolean;
  /** The points that are thought to be still in Pub/Sub. */
  readonly pointsToCome: number;
}

export interface QueueView {
  readonly drain: Drain;
  readonly backlogs: Readonly<Partial<Record<Source, Backlog>>>;
  readonly liveLagMs: number;
  /** There is no spillway, and backfill fills the main subscription. */
  readonly liveIsBehind: boolean;
  readonly fallsBehind: boolean;
}

/**
 * The emulator can send many times the flow control. Later jobs then wait until that excess has
 * gone, just as if it were still in Pub/Sub.
 */
function withinFlowControl(job: JobLeft, subscribers: readonly Arrivals[]): JobLeft {
  if (job.isBehind) return job;
  const heldPoints =
    job.heldPoints / Math.max(1, ...subscribers.map((each) => each.heldShare ?? 0));
  return { ...job, heldPoints, pointsToCome: job.pointsToCome + job.heldPoints - heldPoints };
}

/**
 * Describes the queue to the model, and gives each job its outlook. It needs a look about once a
 * second. Workers that share a subscription are taken to be alike, so each models its own part.
 */
export class QueueWatch {
  private readonly backlogWatches = [new BacklogWatch(), new BacklogWatch()];
  private readonly traffic = new LiveTraffic();
  private readonly trends: Record<Lane, MinuteTrend>;
  private storedWhileBusy = new Recent(OUTFLOW_MS);

  constructor(
    private readonly jobs: JobTracker,
    private readonly clock: Clock,
  ) {
    this.trends = { live: new MinuteTrend(clock), backfill: new MinuteTrend(clock) };
  }

  look(signs: QueueSigns): QueueView {
    const { lanes, pointsIn, shards } = signs.stats;
    const wallMs = this.clock.wallMs();
    const [main, backfill] = signs.subscribers.map((arrivals, index) =>
      this.backlogWatches[index].look(arrivals, wallMs),
    );
    const backfillRate = sumOf(shards, (shard) => shard.backfillRate);
    const isPaused = backfillRate === 0;
    const backlogs = { main, backfill: isPaused ? undefined : backfill };
    const [liveHeld, backfillHeld] = [unwrittenIn(lanes.live), unwrittenIn(lanes.backfill)];
    const backfillFillsMain = !!main && backfillHeld > liveHeld && !signs.hasSpillway;

    this.traffic.see(pointsIn.live, wallMs - (main?.ageMs ?? 0));
    const live = this.traffic.expected(wallMs);
    const liveToCome = main ? live.waiting : 0;
    const jobs = signs.standsBy ? [] : jobsLeft(this.jobs, lanes.backfill, !!backfill);
    const rate = this.rateOf(signs, backfillRate, liveHeld + (isPaused ? 0 : backfillHeld));
    const { seconds, secondsByJob } = forecast({
      rate,
      backfillRate,
      livePoints: liveHeld + liveToCome,
      liveAhead: live.ahead,
      liveIsBehind: backfillFillsMain,
      jobs: jobs.map((job) => withinFlowControl(job, signs.subscribers)),
    });

    // A backlog is counted by live traffic's pattern, by its jobs' totals, or by what was spilled.
    const lacksTotal = jobs.some((job) => job.heldPoints > 0 && !job.isBehind && !job.hasTotal);
    const mainIsCounted = !main || liveToCome > 0 || (backfillHeld > liveHeld && !lacksTotal);
    const spillwayIsCounted = !backlogs.backfill || jobs.some((job) => job.isSpilled);
    const backfillIsCounted = !lacksTotal || (!backfillFillsMain && spillwayIsCounted);

    const outlookOf = (job: JobLeft): [string, Outlook] => {
      if (isPaused || signs.halted) return [job.id, { state: 'paused', seconds: null }];
      const state = job.isBehind && job.heldPoints === 0 ? 'queued' : 'running';
      const isTimed = job.hasTotal || (mainIsCounted && backfillIsCounted);
      return [job.id, { state, seconds: (isTimed ? secondsByJob.get(job.id) : null) ?? null }];
    };
    this.jobs.setOutlooks(new Map(jobs.map(outlookOf)));

    const backfillToCome = isPaused ? 0 : sumOf(jobs, (job) => job.pointsToCome);
    const backfillLeft = isPaused ? 0 : backfillHeld + backfillToCome;
    const points = liveHeld + liveToCome + backfillLeft;
    const fullestShard = Math.max(...shards.map((shard) => shard.queuedPoints / shard.rate));
    const ends = Number.isFinite(seconds);
    const liveLagMs = Math.max(lanes.live.oldestPublishAgeMs, main?.ageMs ?? 0);
    const backfillLagMs = isPaused ? 0 : lanes.backfill.oldestPublishAgeMs;
    // Live data that waits behind backfill is late through no fault of the rate.
    this.trends.live.see(backfillFillsMain ? 0 : liveLagMs, liveHeld);
    this.trends.backfill.see(backfillLagMs, backfillLeft);
    return {
      drain: {
        ms: Math.max(ends ? seconds : points / rate, isPaused ? 0 : fullestShard) * 1000,
        atLeast: !ends || !mainIsCounted || (!isPaused && !backfillIsCounted),
        pointsToCome: liveToCome + backfillToCome,
      },
      backlogs,
      liveLagMs,
      liveIsBehind: backfillFillsMain,
      fallsBehind:
        this.trends.live.fallsBehind(rate) ||
        this.trends.backfill.fallsBehind(Math.min(rate, backfillRate)),
    };
  }

  /**
   * The points a second that the worker can write. That is the leak rate, unless the read rate or a
   * full core has kept it well under that. A slowdown is left out, since it ends within seconds.
   */
  private rateOf({ stats, rateShare, halted }: QueueSigns, cap: number, waiting: number): number {
    const nowMs = this.clock.monotonicMs();
    const limit = sumOf(stats.shards, (shard) => shard.rate) * rateShare;
    const isSlowed = stats.shards.some((shard) => shard.effectiveRate < shard.rate);
    if (halted || isSlowed || waiting <= limit) this.storedWhileBusy = new Recent(OUTFLOW_MS);
    const stored = sumOf(stats.shards, (shard) => shard.pointsStored);
    this.storedWhileBusy.add(nowMs, stored);
    const { atMs, value } = this.storedWhileBusy.oldest;
    if (nowMs - atMs < OUTFLOW_MS || stored === value) return limit;
    const outflow = ((stored - value) / (nowMs - atMs)) * 1000;
    return outflow < Math.min(limit, cap || limit) * HELD_BACK_SHARE ? outflow : limit;
  }
}
