import { hostname } from 'node:os';
import { Inject, Injectable } from '@nestjs/common';
import type { Clock } from '#common';
import type { ShardStats } from '#pipeline';
import { Health, type WorkerState } from '../health';
import { Lifecycle } from '../../lifecycle';
import { LiveSettings } from '../../config/live-settings';
import { Metrics } from '../metrics/metrics';
import { discardNotices } from '../../config/pipeline-settings';
import { CLOCK } from '../../tokens';
import { History } from './history';

const STEP_MS = 1000;

const sumOverShards = ({ shards }: WorkerState, read: (shard: ShardStats) => number): number =>
  shards.reduce((sum, shard) => sum + read(shard), 0);

/** Gives the points a second that this worker may send to a shard. */
function limitOf({ rate, effectiveRate }: ShardStats, { fleet }: WorkerState): number {
  return fleet && !fleet.connected ? Math.min(effectiveRate, rate * fleet.share) : effectiveRate;
}

/** This is undefined while requests to InfluxDB are failing. */
function drainMsOf(state: WorkerState): number | undefined {
  const { lanes, shards } = state;
  if (shards.some(({ problems }) => problems.length > 0)) return undefined;
  // Points that wait undecoded have no shard yet, so each shard is taken to get an equal part.
  const waiting = (lanes.live.waitingPoints + lanes.backfill.waitingPoints) / shards.length;
  return Math.max(...shards.map((s) => (s.queuedPoints + waiting) / limitOf(s, state))) * 1000;
}

/** Samples the pipeline once a second, so that more open pages cost it nothing more. */
@Injectable()
export class Status {
  private readonly history = new History();
  private state: WorkerState;
  private cancelSample?: () => void;

  constructor(
    @Inject(Health) private readonly health: Health,
    @Inject(Metrics) private readonly metrics: Metrics,
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Inject(CLOCK) private readonly clock: Clock,
  ) {
    this.state = this.sample();
    lifecycle.stopping.addEventListener('abort', () => this.cancelSample?.());
  }

  /** Gives what the page draws. It changes with the page, so other programs should use `/metrics`. */
  report(): Record<string, unknown> {
    const stopping = this.lifecycle.stopping.aborted;
    // Sampling ends when the shutdown begins, but the page still shows the drain.
    const state = stopping ? this.health.state() : this.state;
    const settings = this.live.current;
    return {
      nowMs: this.clock.wallMs(),
      uptimeMs: process.uptime() * 1000,
      host: hostname(),
      subscription: settings.PUBSUB_SUBSCRIPTION,
      influxBucket: settings.INFLUXDB_BUCKET,
      stopping,
      discardNotices: discardNotices(settings),
      discardedReadings: state.unsampledReadings + state.tooOldReadings,
      cautions: Object.values(state.cautions),
      configuredRate: sumOverShards(state, (s) => s.rate),
      drainMs: drainMsOf(state),
      fleetWorkers: state.fleet?.workers,
      capacityPoints: state.capacityPoints,
      lanes: state.lanes,
      outcomes: state.outcomes,
      sinceLastMessageMs: state.sinceLastMessageMs,
      dependencies: state.dependencies,
      deadLetters: [...this.metrics.events.deadLetters.values()].sort((a, b) => b.atMs - a.atMs),
      history: this.history.columns(this.clock.monotonicMs()),
    };
  }

  private sample(): WorkerState {
    const state = this.health.state();
    this.history.add({
      atMs: this.clock.monotonicMs(),
      pointsIn: state.pointsIn.live + state.pointsIn.backfill,
      pointsOut: sumOverShards(state, (s) => s.pointsStored),
      limit: sumOverShards(state, (s) => limitOf(s, state)),
      live: state.lanes.live.heldPoints,
      backfill: state.lanes.backfill.heldPoints,
    });
    this.cancelSample = this.clock.after(STEP_MS, () => (this.state = this.sample()));
    return state;
  }
}
