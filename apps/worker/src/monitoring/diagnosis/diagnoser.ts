import type { Clock } from '#common';
import type { JobSummary } from '#jobs';
import type { Source } from '#pipeline';
import type { WorkerState } from '../health';
import type { DeadLetterSummary } from '../metrics/pipeline-events';
import { StallWatch } from '../stall-watch';
import { type Backlog, BacklogWatch } from './backlog-watch';
import { CONDITIONS, type Finding, type Severity } from './conditions';
import { type Drain, drainOf } from './drain';
import { isPaused, sumOverShards, totalLimitOf, unwrittenPoints } from './figures';
import { Recent } from './recent';

/** One burst makes the points that wait jump once, so they must grow in each of three such steps. */
const GROWTH_STEP_MS = 3000;
/** Less work than this is the usual traffic between two writes. */
const LEAST_BACKLOG_SECONDS = 2;
/** The outflow is measured over this long, once points have waited throughout. */
const OUTFLOW_MS = 10_000;
/** What last happened longer ago than this is only a notice. The alerts clear after the same time. */
const RECENT_MS = 30 * 60_000;

/** The worker at one moment. */
export interface Observation {
  readonly state: WorkerState;
  readonly jobs: readonly JobSummary[];
  readonly latestDeadLetter: DeadLetterSummary | undefined;
  readonly settings: {
    readonly flushIntervalMs: number;
    readonly hasLatencyTarget: boolean;
    readonly discardNotices: readonly string[];
  };
}

/** An observation, with what only a series of them can show. Conditions are found in these. */
export interface Signs extends Observation {
  readonly wallMs: number;
  /** InfluxDB or Pub/Sub is down, which explains any lag. */
  readonly halted: boolean;
  readonly stalledMs: number;
  readonly backlogs: Readonly<Partial<Record<Source, Backlog>>>;
  readonly liveLagMs: number;
  readonly drain: Drain;
  /** How fast the unwritten points grow, if they do so steadily, or else 0. */
  readonly growthPerSecond: number;
  /** What has happened since a message was last stored. */
  readonly sinceStored: {
    readonly ms: number;
    readonly deadLetters: number;
    readonly skipped: number;
  };
  readonly failedAcks: Counter;
  readonly registerEvents: Counter;
  readonly closedWindows: Counter;
}

export interface FoundCondition extends Finding {
  readonly name: string;
  readonly title: string;
  readonly severity: Severity;
  /** It has not happened for a while, but what it did to the totals remains. */
  readonly past: boolean;
}

export interface Diagnosis extends Pick<Signs, 'backlogs' | 'liveLagMs' | 'drain' | 'halted'> {
  /** The gravest comes first. */
  readonly conditions: readonly FoundCondition[];
}

/** A count, and when it last rose by the wall clock. */
class Counter {
  count = 0;
  atMs = -Infinity;

  see(count: number, wallMs: number): this {
    if (count > this.count) this.atMs = wallMs;
    this.count = count;
    return this;
  }
}

/** Tells what is wrong with the worker. It needs an observation about once a second. */
export class Diagnoser {
  private readonly stallWatch = new StallWatch();
  private readonly backlogWatches = [new BacklogWatch(), new BacklogWatch()];
  private readonly unwritten = new Recent(3 * GROWTH_STEP_MS);
  private storedWhileBusy = new Recent(OUTFLOW_MS);
  private readonly failedAcks = new Counter();
  private readonly registerEvents = new Counter();
  private readonly closedWindows = new Counter();
  private lastStored: { atMs: number; stored: number; deadLetters: number; skipped: number };

  constructor(private readonly clock: Clock) {
    this.lastStored = { atMs: clock.monotonicMs(), stored: 0, deadLetters: 0, skipped: 0 };
  }

  diagnose(observation: Observation): Diagnosis {
    const signs = this.signsOf(observation);
    const found = CONDITIONS.flatMap(({ find, ...condition }) => {
      const finding = find(signs);
      if (!finding) return [];
      const past = signs.wallMs - (finding.atMs ?? Infinity) > RECENT_MS;
      return {
        ...condition,
        ...finding,
        past,
        severity: past ? 'notice' : condition.severity,
      } as const;
    });
    const { backlogs, liveLagMs, drain, halted } = signs;
    const conditions = found.sort((a, b) => Number(a.past) - Number(b.past));
    return { conditions, backlogs, liveLagMs, drain, halted };
  }

  private signsOf(observation: Observation): Signs {
    const { state, jobs } = observation;
    const [nowMs, wallMs] = [this.clock.monotonicMs(), this.clock.wallMs()];
    const [main, backfill] = state.subscribers.map((subscriber, index) =>
      this.backlogWatches[index].look(subscriber, nowMs, wallMs),
    );
    const backlogs = { main, backfill: isPaused(state) ? undefined : backfill };
    const failedAcks = state.subscribers.reduce((sum, each) => sum + each.failedAcks, 0);
    const registerEvents = sumOverShards(state, (shard) =>
      Object.values(shard.registerEvents).reduce((sum, count) => sum + count, 0),
    );
    return {
      ...observation,
      wallMs,
      halted: state.dependencies.some(
        ({ name, problem }) => problem && /^(influxdb|subscription)/.test(name),
      ),
      stalledMs: this.stallWatch.stalledMs(state, nowMs),
      backlogs,
      liveLagMs: Math.max(state.lanes.live.oldestPublishAgeMs, main?.ageMs ?? 0),
      drain: drainOf(
        state,
        Object.values(backlogs).filter((backlog) => !!backlog),
        jobs,
        this.outflowOf(state, nowMs),
      ),
      growthPerSecond: this.growthOf(state, nowMs),
      sinceStored: this.sinceStored(state, nowMs),
      failedAcks: this.failedAcks.see(failedAcks, wallMs),
      registerEvents: this.registerEvents.see(registerEvents, wallMs),
      closedWindows: this.closedWindows.see(
        sumOverShards(state, (shard) => shard.closedWindows),
        wallMs,
      ),
    };
  }

  /** The points a second that are written while there are more to write. */
  private outflowOf(state: WorkerState, nowMs: number): number | undefined {
    if (unwrittenPoints(state) <= totalLimitOf(state))
      this.storedWhileBusy = new Recent(OUTFLOW_MS);
    const stored = sumOverShards(state, (shard) => shard.pointsStored);
    this.storedWhileBusy.add(nowMs, stored);
    const { atMs, value } = this.storedWhileBusy.oldest;
    return nowMs - atMs >= OUTFLOW_MS ? ((stored - value) / (nowMs - atMs)) * 1000 : undefined;
  }

  private growthOf(state: WorkerState, nowMs: number): number {
    this.unwritten.add(nowMs, unwrittenPoints(state));
    const [a, b, c, d] = [3, 2, 1, 0].map((steps) =>
      this.unwritten.at(nowMs - steps * GROWTH_STEP_MS),
    );
    const grows = a < b && b < c && c < d && d > totalLimitOf(state) * LEAST_BACKLOG_SECONDS;
    return grows ? ((d - a) / (3 * GROWTH_STEP_MS)) * 1000 : 0;
  }

  private sinceStored({ outcomes }: WorkerState, nowMs: number): Signs['sinceStored'] {
    const { stored, skipped, 'dead-lettered': deadLetters } = outcomes;
    if (stored > this.lastStored.stored)
      this.lastStored = { atMs: nowMs, stored, deadLetters, skipped };
    return {
      ms: nowMs - this.lastStored.atMs,
      deadLetters: deadLetters - this.lastStored.deadLetters,
      skipped: skipped - this.lastStored.skipped,
    };
  }
}
