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

/** A lane's unwritten points in the worker and in Pub/Sub, and the age of the oldest. */
type Waiting = Readonly<Record<'held' | 'toCome' | 'lagMs', number>>;

/** Paused backfill is no part of the queue. */
const NOTHING: Waiting = { held: 0, toCome: 0, lagMs: 0 };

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
    const [main, spillway] = signs.subscribers.map((arrivals, index) =>
      this.backlogWatches[index].look(arrivals, wallMs),
    );
    const jobs = signs.standsBy ? [] : jobsLeft(this.jobs, lanes.backfill, !!spillway);
    const backfillRate = sumOf(shards, (shard) => shard.backfillRate);
    const isPaused = backfillRate === 0;

    this.traffic.see(pointsIn.live, wallMs - (main?.ageMs ?? 0));
    const expected = this.traffic.expected(wallMs);
    const live: Waiting = {
      held: unwrittenIn(lanes.live),
      toCome: main ? expected.waiting : 0,
      lagMs: Math.max(lanes.live.oldestPublishAgeMs, main?.ageMs ?? 0),
    };
    const backfill: Waiting = isPaused
      ? NOTHING
      : {
          held: unwrittenIn(lanes.backfill),
          toCome: sumOf(jobs, (job) => job.pointsToCome),
          lagMs: lanes.backfill.oldestPublishAgeMs,
        };
    const isMostlyBackfill = unwrittenIn(lanes.backfill) > live.held;
    const liveIsBehind = !!main && isMostlyBackfill && !signs.hasSpillway;
    // Live data that waits behind backfill is late through no fault of the rate.
    this.trends.live.see(liveIsBehind ? 0 : live.lagMs, live.held);
    this.trends.backfill.see(backfill.lagMs, backfill.held + backfill.toCome);

    const [held, pointsToCome] = [live.held + backfill.held, live.toCome + backfill.toCome];
    const rate = this.rateOf(signs, backfillRate, held);
    const { seconds, secondsByJob } = forecast({
      rate,
      backfillRate,
      livePoints: live.held + live.toCome,
      liveAhead: expected.ahead,
      liveIsBehind,
      jobs: jobs.map((job) => withinFlowControl(job, signs.subscribers)),
    });

    // A backlog is counted by live traffic's pattern, by its jobs' totals, or by what was spilled.
    const lacksTotal = jobs.some((job) => job.heldPoints > 0 && !job.isBehind && !job.hasTotal);
    const mainIsCounted = !main || live.toCome > 0 || (isMostlyBackfill && !lacksTotal);
    const spillwayIsCounted = !spillway || jobs.some((job) => job.isSpilled);
    const backfillIsCounted = isPaused || !lacksTotal || (!liveIsBehind && spillwayIsCounted);
    const isCounted = mainIsCounted && backfillIsCounted;

    const outlookOf = (job: JobLeft): Outlook => {
      if (isPaused || signs.halted) return { state: 'paused', seconds: null };
      const state = job.isBehind && job.heldPoints === 0 ? 'queued' : 'running';
      const secondsLeft = job.hasTotal || isCounted ? secondsByJob.get(job.id) : undefined;
      return { state, seconds: secondsLeft ?? null };
    };
    this.jobs.setOutlooks(new Map(jobs.map((job) => [job.id, outlookOf(job)])));

    const ends = Number.isFinite(seconds);
    // The model pools the shards' rates, but each shard can write only its own points.
    const fullestShard = isPaused ? 0 : Math.max(...shards.map((s) => s.queuedPoints / s.rate));
    const ms = Math.max(ends ? seconds : (held + pointsToCome) / rate, fullestShard) * 1000;
    return {
      drain: { ms, atLeast: !ends || !isCounted, pointsToCome },
      backlogs: { main, backfill: isPaused ? undefined : spillway },
      liveLagMs: live.lagMs,
      liveIsBehind,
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
