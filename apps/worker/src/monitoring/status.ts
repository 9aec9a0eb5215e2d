import { hostname } from 'node:os';
import { Inject, Injectable } from '@nestjs/common';
import { systemClock as clock } from '#common';
import { isUnfinished, JobTracker } from '#jobs';
import { LiveSettings } from '../config/live-settings';
import { Lifecycle } from '../config/lifecycle';
import type { Diagnosis } from './diagnosis/diagnoser';
import {
  type DeadLetterSummary,
  type Dependency,
  isPaused,
  sumOverShards,
} from './diagnosis/state';
import { Health } from './health';
import { Monitor } from './monitor';

/** Unfinished jobs are listed first, and are all shown. Of the others, only the latest few are. */
const MOST_ENDED_JOBS = 5;

/** The keys that are named here may hold device ids or the text of messages. No other key may. */
export interface StatusReport extends Record<string, unknown> {
  readonly conditions: Diagnosis['conditions'];
  readonly dependencies: readonly Dependency[];
  readonly deadLetters: readonly DeadLetterSummary[];
  readonly jobsProblem: string | undefined;
}

/** Gives what the page draws. It changes with the page, so other programs should use `/metrics`. */
@Injectable()
export class Status {
  constructor(
    @Inject(Health) private readonly health: Health,
    @Inject(Monitor) private readonly monitor: Monitor,
    @Inject(JobTracker) private readonly jobs: JobTracker,
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
  ) {}

  report(): StatusReport {
    const stopping = this.lifecycle.stopping.aborted;
    const { latest, events, history } = this.monitor;
    // Sampling ends when the shutdown begins, but the page still shows the drain.
    const state = stopping ? this.health.state() : latest.state;
    const settings = this.live.current;
    // The page must not wait for an InfluxDB that hangs, so the next report shows what this reads.
    if (!stopping) void this.jobs.list();
    const { known } = this.jobs;
    const jobs = known.slice(0, known.filter(isUnfinished).length + MOST_ENDED_JOBS);
    return {
      ...latest.diagnosis,
      nowMs: clock.wallMs(),
      uptimeMs: process.uptime() * 1000,
      host: hostname(),
      subscription: settings.PUBSUB_SUBSCRIPTION,
      influxBucket: settings.INFLUXDB_BUCKET,
      role: state.role,
      usesStandby: settings.STANDBY,
      stopping,
      paused: isPaused(state),
      configuredRate: sumOverShards(state, (shard) => shard.rate),
      // With no cap this is infinite, which JSON gives as null.
      backfillRate: sumOverShards(state, (shard) => shard.backfillRate),
      pointsAwaitingRollups: sumOverShards(state, (shard) => shard.pointsAwaitingRollups),
      fleetWorkers: state.fleet?.workers,
      capacityPoints: state.capacityPoints,
      lanes: state.lanes,
      outcomes: state.outcomes,
      sinceLastMessageMs: state.sinceLastMessageMs,
      dependencies: state.dependencies,
      deadLetters: events.latestDeadLetters,
      jobs,
      jobsLeftOut: known.length - jobs.length,
      jobsProblem: this.jobs.problem,
      history: history.columns(clock.monotonicMs()),
    };
  }
}
