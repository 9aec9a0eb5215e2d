import { hostname } from 'node:os';
import { Inject, Injectable } from '@nestjs/common';
import type { Clock } from '#common';
import type { PipelineStats, ShardStats } from '#pipeline';
import { Allowances } from '../../ingest/allowances';
import { type Dependency, Health } from '../health';
import { Lifecycle } from '../../lifecycle';
import { LiveSettings } from '../../config/live-settings';
import { Metrics } from '../metrics/metrics';
import type { DeadLetterSummary } from '../metrics/pipeline-events';
import { discardNotices } from '../../config/pipeline-settings';
import { CLOCK } from '../../tokens';
import { IngestService } from '../../ingest/ingest.service';
import { type Columns, History } from './history';

const STEP_MS = 1000;

/** What the status page draws. It changes with the page; other programs should use `/metrics`. */
export interface Report extends Pick<
  PipelineStats,
  'capacityPoints' | 'lanes' | 'outcomes' | 'sinceLastMessageMs'
> {
  readonly nowMs: number;
  readonly uptimeMs: number;
  readonly host: string;
  readonly subscription: string;
  readonly influxBucket: string;
  readonly stopping: boolean;
  readonly discardNotices: readonly string[];
  readonly discardedReadings: number;
  readonly configuredRate: number;
  /** Undefined while requests to InfluxDB are failing. */
  readonly drainMs: number | undefined;
  readonly fleetWorkers: number | undefined;
  readonly dependencies: readonly Dependency[];
  /** The latest comes first. */
  readonly deadLetters: readonly DeadLetterSummary[];
  readonly history: Columns;
}

const sumOverShards = ({ shards }: PipelineStats, read: (shard: ShardStats) => number): number =>
  shards.reduce((sum, shard) => sum + read(shard), 0);

/** Samples the pipeline once a second, so that more open pages cost it nothing more. */
@Injectable()
export class Status {
  private readonly history = new History();
  private stats: PipelineStats;
  private cancelSample?: () => void;

  constructor(
    @Inject(IngestService) private readonly ingest: IngestService,
    @Inject(Health) private readonly health: Health,
    @Inject(Allowances) private readonly allowances: Allowances,
    @Inject(Metrics) private readonly metrics: Metrics,
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Inject(CLOCK) private readonly clock: Clock,
  ) {
    this.stats = this.sample();
    lifecycle.stopping.addEventListener('abort', () => this.cancelSample?.());
  }

  report(): Report {
    const stopping = this.lifecycle.stopping.aborted;
    // Sampling ends when the shutdown begins, but the page still shows the drain.
    const stats = stopping ? this.ingest.pipeline.stats : this.stats;
    const settings = this.live.current;
    const failing = stats.shards.some((s) => s.problems.length > 0);
    return {
      nowMs: this.clock.wallMs(),
      uptimeMs: process.uptime() * 1000,
      host: hostname(),
      subscription: settings.PUBSUB_SUBSCRIPTION,
      influxBucket: settings.INFLUXDB_BUCKET,
      stopping,
      discardNotices: discardNotices(settings),
      discardedReadings: stats.unsampledReadings + stats.tooOldReadings,
      configuredRate: sumOverShards(stats, (s) => s.rate),
      drainMs: failing ? undefined : this.drainMsOf(stats),
      fleetWorkers: this.allowances.fleetState?.workers,
      capacityPoints: stats.capacityPoints,
      lanes: stats.lanes,
      outcomes: stats.outcomes,
      sinceLastMessageMs: stats.sinceLastMessageMs,
      dependencies: this.health.dependencies(stats),
      deadLetters: [...this.metrics.events.deadLetters.values()].sort((a, b) => b.atMs - a.atMs),
      history: this.history.columns(this.clock.monotonicMs()),
    };
  }

  private sample(): PipelineStats {
    const { stats } = this.ingest.pipeline;
    this.history.add({
      atMs: this.clock.monotonicMs(),
      pointsIn: stats.pointsIn.live + stats.pointsIn.backfill,
      pointsOut: sumOverShards(stats, (s) => s.pointsStored),
      limit: sumOverShards(stats, (s) => this.limitOf(s)),
      live: stats.lanes.live.heldPoints,
      backfill: stats.lanes.backfill.heldPoints,
    });
    this.cancelSample = this.clock.after(STEP_MS, () => (this.stats = this.sample()));
    return stats;
  }

  /** Points that wait undecoded have no shard yet, so each is taken to get an equal part. */
  private drainMsOf({ lanes, shards }: PipelineStats): number {
    const waiting = (lanes.live.waitingPoints + lanes.backfill.waitingPoints) / shards.length;
    return Math.max(...shards.map((s) => (s.queuedPoints + waiting) / this.limitOf(s))) * 1000;
  }

  private limitOf({ rate, effectiveRate }: ShardStats): number {
    const fleet = this.allowances.fleetState;
    return fleet && !fleet.connected ? Math.min(effectiveRate, rate * fleet.share) : effectiveRate;
  }
}
