import { hostname } from 'node:os';
import { Inject, Injectable } from '@nestjs/common';
import type { Clock } from '#common';
import type { PipelineStats, ShardStats } from '#pipeline';
import { Allowances } from '../../ingest/allowances';
import { type Dependency, Health } from '../health';
import { Lifecycle } from '../../lifecycle';
import { LiveSettings } from '../../config/live-settings';
import { type DeadLetterTally, Tally } from '../metrics/tally';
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
  /** The latest first. */
  readonly deadLetters: readonly DeadLetterTally[];
  readonly history: Columns;
}

/** Looks at the pipeline once a second. However many pages are open, they share that look. */
@Injectable()
export class Status {
  private readonly history = new History();
  private stats: PipelineStats;

  constructor(
    @Inject(IngestService) private readonly ingest: IngestService,
    @Inject(Health) private readonly health: Health,
    @Inject(Allowances) private readonly allowances: Allowances,
    @Inject(Tally) private readonly tally: Tally,
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Inject(CLOCK) private readonly clock: Clock,
  ) {
    this.stats = this.look();
  }

  report(): Report {
    const { stats } = this;
    const settings = this.live.current;
    const failing = stats.shards.some((s) => s.problems.length > 0);
    return {
      nowMs: this.clock.wallMs(),
      uptimeMs: process.uptime() * 1000,
      host: hostname(),
      subscription: settings.PUBSUB_SUBSCRIPTION,
      influxBucket: settings.INFLUXDB_BUCKET,
      stopping: this.lifecycle.stopping.aborted,
      discardNotices: discardNotices(settings),
      discardedReadings: stats.unsampledReadings + stats.tooOldReadings,
      configuredRate: this.total(stats, (s) => s.rate),
      drainMs: failing ? undefined : this.drainMsOf(stats),
      fleetWorkers: this.allowances.fleetState?.workers,
      capacityPoints: stats.capacityPoints,
      lanes: stats.lanes,
      outcomes: stats.outcomes,
      sinceLastMessageMs: stats.sinceLastMessageMs,
      dependencies: this.health.dependencies(stats),
      deadLetters: [...this.tally.deadLetters.values()].sort((a, b) => b.atMs - a.atMs),
      history: this.history.columns(this.clock.monotonicMs()),
    };
  }

  private look(): PipelineStats {
    const { stats } = this.ingest.pipeline;
    this.history.add({
      atMs: this.clock.monotonicMs(),
      pointsIn: stats.pointsIn.live + stats.pointsIn.backfill,
      pointsOut: this.total(stats, (s) => s.pointsStored),
      limit: this.total(stats, (s) => this.limitOf(s)),
      live: stats.lanes.live.heldPoints,
      backfill: stats.lanes.backfill.heldPoints,
    });
    if (!this.lifecycle.stopping.aborted)
      this.clock.after(STEP_MS, () => (this.stats = this.look()));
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

  private total({ shards }: PipelineStats, read: (shard: ShardStats) => number): number {
    return shards.reduce((sum, shard) => sum + read(shard), 0);
  }
}
