import { Inject, Injectable } from '@nestjs/common';
import type { Clock } from '#common';
import type { AllowanceState } from '#fleet';
import type { PipelineStats } from '#pipeline';
import type { Subscriber } from '#pubsub';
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

/** The worker at one moment, from which the metrics and the status page are made. */
export interface WorkerState extends PipelineStats {
  readonly dependencies: readonly Dependency[];
  readonly subscribers: readonly Subscriber[];
  readonly fleet: AllowanceState | undefined;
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

  state(): WorkerState {
    const { stats } = this.ingest.pipeline;
    const { subscribers } = this.subscriptions;
    const { INFLUXDB_SHARDS, PUBSUB_SPILLWAY_TOPIC } = this.live.current;
    const dependencies: Dependency[] = [
      ...stats.shards.map(({ name, problems }) => ({
        name: INFLUXDB_SHARDS ? `influxdb/${name}` : 'influxdb',
        problem: problems.join('; ') || this.nodes.problemOf(name),
      })),
      ...subscribers.map(({ problem }, index) => ({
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
    return { ...stats, dependencies, subscribers, fleet };
  }

  /** Lists what makes the worker unready. */
  down(): Dependency[] {
    if (this.lifecycle.stopping.aborted) return [{ name: 'worker', problem: 'Stopping' }];
    return this.state().dependencies.filter(({ problem, optional }) => problem && !optional);
  }

  /** Whether points are held and nothing is down, yet InfluxDB has had no request for too long. */
  stalled(): boolean {
    const state = this.state();
    const inOutage = state.dependencies.some(({ problem }) => problem);
    return this.stallWatch.stalled(state, inOutage, this.clock.monotonicMs());
  }
}
