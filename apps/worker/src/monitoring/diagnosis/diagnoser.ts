import type { Clock } from '#common';
import { type JobTracker, QueueWatch } from '#jobs';
import { rateShareOf, sumOverShards, type WorkerState } from './state';
import { StallWatch } from './stall-watch';
import { CONDITIONS, type Finding, type Severity } from './conditions';
import type { Count, Observation, Signs } from './signs';

/** What last happened longer ago than this is only a notice. The alerts clear after the same time. */
const RECENT_MS = 30 * 60_000;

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

class Counter implements Count {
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
  private readonly queueWatch: QueueWatch;
  private readonly failedAcks = new Counter();
  private readonly registerEvents = new Counter();
  private readonly closedWindows = new Counter();
  private lastStored: { atMs: number; stored: number; deadLetters: number; skipped: number };

  constructor(
    jobs: Pick<JobTracker, 'unfinished' | 'setOutlooks'>,
    private readonly clock: Clock,
  ) {
    this.queueWatch = new QueueWatch(jobs, clock);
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
    const { state } = observation;
    const [nowMs, wallMs] = [this.clock.monotonicMs(), this.clock.wallMs()];
    const halted = state.dependencies.some(
      ({ name, problem }) => problem && /^(influxdb|subscription)/.test(name),
    );
    const queue = this.queueWatch.look({
      stats: state,
      subscribers: state.subscribers,
      hasSpillway: state.dependencies.some(({ name }) => name === 'spillway'),
      rateShare: rateShareOf(state),
      halted,
      standsBy: state.role === 'standby',
    });
    const failedAcks = state.subscribers.reduce((sum, each) => sum + each.failedAcks, 0);
    const registerEvents = sumOverShards(state, (shard) =>
      Object.values(shard.registerEvents).reduce((sum, count) => sum + count, 0),
    );
    return {
      ...observation,
      ...queue,
      wallMs,
      halted,
      stalledMs: this.stallWatch.stalledMs(state, nowMs),
      sinceStored: this.sinceStored(state, nowMs),
      failedAcks: this.failedAcks.see(failedAcks, wallMs),
      registerEvents: this.registerEvents.see(registerEvents, wallMs),
      closedWindows: this.closedWindows.see(
        sumOverShards(state, (shard) => shard.closedWindows),
        wallMs,
      ),
    };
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
