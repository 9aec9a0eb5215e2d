import { Inject, Injectable } from '@nestjs/common';
import type { Clock } from '#common';
import type { PipelineStats } from '#pipeline';
import { Allowances } from '../ingest/allowances';
import { InfluxNodes } from '../influx/influx-nodes';
import { Lifecycle } from '../lifecycle';
import { LiveSettings } from '../config/live-settings';
import { StallWatch } from './stall-watch';
import { CLOCK } from '../tokens';
import { IngestService } from '../ingest/ingest.service';
import { Subscriptions } from '../pubsub/subscriptions';

export interface Dependency {
  readonly name: string;
  /** Undefined while it is up. */
  readonly problem: string | undefined;
  /** The worker does its job without it. */
  readonly optional?: true;
}

/** Tells which dependencies are down, and whether a restart would help. */
@Injectable()
export class Health {
  private readonly stallWatch = new StallWatch();

  constructor(
    @Inject(IngestService) private readonly ingest: IngestService,
    @Inject(Subscriptions) private readonly subscriptions: Subscriptions,
    @Inject(InfluxNodes) private readonly nodes: InfluxNodes,
    @Inject(Allowances) private readonly allowances: Allowances,
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Inject(CLOCK) private readonly clock: Clock,
  ) {}

  dependencies(stats: PipelineStats = this.ingest.pipeline.stats): Dependency[] {
    const { INFLUXDB_SHARDS, PUBSUB_SPILLWAY_TOPIC } = this.live.current;
    const dependencies: Dependency[] = [
      ...stats.shards.map(({ name, problems }) => ({
        name: INFLUXDB_SHARDS ? `influxdb/${name}` : 'influxdb',
        problem: problems.join('; ') || this.nodes.problemOf(name),
      })),
      ...this.subscriptions.subscribers.map(({ problem }, index) => ({
        name: index === 0 ? 'subscription' : 'backfill-subscription',
        problem,
      })),
      { name: 'dead-letters', problem: stats.deadLetterProblem },
    ];
    if (PUBSUB_SPILLWAY_TOPIC)
      dependencies.push({ name: 'spillway', problem: stats.spillwayProblem });
    const fleet = this.allowances.fleetState;
    if (fleet) {
      const away = `Redis is away; this worker keeps to ${Math.round(fleet.share * 100)}% of the leak rate`;
      dependencies.push({
        name: 'redis',
        problem: fleet.connected ? undefined : away,
        optional: true,
      });
    }
    return dependencies;
  }

  /** Lists what makes the worker unready. */
  down(): Dependency[] {
    if (this.lifecycle.stopping.aborted) return [{ name: 'worker', problem: 'Stopping' }];
    return this.dependencies().filter(({ problem, optional }) => problem && !optional);
  }

  /** Whether points are held and nothing is down, yet InfluxDB has had no request for too long. */
  stalled(): boolean {
    const { stats } = this.ingest.pipeline;
    const inOutage = this.dependencies(stats).some(({ problem }) => problem);
    return this.stallWatch.stalled(stats, inOutage, this.clock.monotonicMs());
  }
}
