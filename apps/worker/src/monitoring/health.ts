import { Inject, Injectable } from '@nestjs/common';
import { systemClock as clock } from '#common';
import { PAUSE_NEEDS_SPILLWAY } from '#pubsub';
import { Allowances } from '../ingest/allowances';
import { InfluxNodes } from '../influx/influx-nodes';
import { Lifecycle } from '../config/lifecycle';
import { LiveSettings } from '../config/live-settings';
import { PubSubWatch } from './pubsub-watch';
import { StallWatch } from './diagnosis/stall-watch';
import { IngestService } from '../ingest/ingest.service';
import { Standby } from '../ingest/standby';
import { Subscriptions } from '../pubsub/subscriptions';
import type { Dependency, WorkerState } from './diagnosis/state';

/** A request that has had no reply for this long counts as an outage, well before it times out. */
const HANGING_AFTER_MS = 3000;
/** This is longer than any flush interval or request can be. */
const RESTART_AFTER_MS = 15 * 60_000;

type Availability = Omit<Dependency, 'name'>;

const PUBSUB_HANG: Availability = {
  problem: 'Pub/Sub sends nothing, and does not answer a probe',
  hanging: true,
};

/** Both adapters give this as their problem until the first attempt has ended. */
const reported = (problem: string | undefined): Availability =>
  problem?.startsWith('Connecting to ') ? { problem, starting: true } : { problem };

/** Tells which dependencies are down, and whether a restart would help. */
@Injectable()
export class Health {
  private readonly stallWatch = new StallWatch();
  private readonly pubsubWatch: PubSubWatch;
  private readonly hangingSinceMs = new Map<string, number>();

  constructor(
    @Inject(IngestService) private readonly ingest: IngestService,
    @Inject(Subscriptions) private readonly subscriptions: Subscriptions,
    @Inject(InfluxNodes) private readonly nodes: InfluxNodes,
    @Inject(Standby) private readonly standby: Standby,
    @Inject(Allowances) private readonly allowances: Allowances,
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
  ) {
    this.pubsubWatch = new PubSubWatch(subscriptions.main, clock);
    this.pubsubWatch.watch(lifecycle.stopping).catch((error: unknown) => {
      if (!lifecycle.stopping.aborted) lifecycle.fail(error);
    });
  }

  state(): WorkerState {
    const { stats } = this.ingest.pipeline;
    const { backfill, spillway } = this.subscriptions;
    const subscribers = this.subscriptions.subscribers.filter(
      ({ presence }) => presence === 'found',
    );
    const { role } = this.standby;
    // A standby has no connection to Pub/Sub, and needs none to be ready.
    const pulls = role === 'active';
    const { INFLUXDB_SHARDS, BACKFILL_LEAK_RATE } = this.live.current;
    const dependencies: Dependency[] = [
      ...stats.shards.map(({ name, problems }) => ({
        name: INFLUXDB_SHARDS ? `influxdb/${name}` : 'influxdb',
        ...this.influxAvailability(name, problems.join('; ') || this.nodes.named(name).problem),
      })),
      ...(pulls ? subscribers : []).map(({ problem }, index) => ({
        name: index === 0 ? 'subscription' : 'backfill-subscription',
        ...(problem === undefined && this.pubsubWatch.silent ? PUBSUB_HANG : reported(problem)),
      })),
      { name: 'dead-letters', problem: stats.deadLetterProblem },
    ];
    if (pulls && spillway && backfill.presence === 'found') {
      const starting = spillway.starting || undefined;
      dependencies.push({ name: 'spillway', problem: stats.spillwayProblem, starting });
    } else if (pulls && spillway?.absent && BACKFILL_LEAK_RATE === 0) {
      dependencies.push({
        name: 'spillway',
        problem: `${PAUSE_NEEDS_SPILLWAY}. Run \`sluice setup\``,
      });
    }
    const fleet = this.allowances.fleetState;
    if (fleet) {
      const away = `Redis is away; this worker keeps to ${Math.round(fleet.share * 100)}% of the leak rate`;
      dependencies.push({
        name: 'redis',
        problem: fleet.connected ? undefined : away,
        optional: true,
      });
    }
    return { ...stats, role, dependencies, subscribers, fleet };
  }

  /** Lists what makes the worker unready. */
  down(): Dependency[] {
    if (this.lifecycle.stopping.aborted) return [{ name: 'worker', problem: 'Stopping' }];
    return this.state()
      .dependencies.filter(({ problem, optional }) => problem && !optional)
      .map(({ name, problem }) => ({ name, problem }));
  }

  /** Whether points are held and nothing is down, yet InfluxDB has had no request for too long. */
  stalled(): boolean {
    return this.stallWatch.stalledMs(this.state(), clock.monotonicMs()) > RESTART_AFTER_MS;
  }

  /** A hang goes on through the timeouts of its requests, until InfluxDB answers or refuses one. */
  private influxAvailability(shard: string, problem: string | undefined): Availability {
    const client = this.nodes.named(shard).store.client;
    const nowMs = clock.monotonicMs();
    const sinceMs = this.hangingSinceMs.get(shard);
    const goesOn = sinceMs !== undefined && problem?.includes('did not answer within');
    if (client.longestWaitMs < HANGING_AFTER_MS && !goesOn) {
      this.hangingSinceMs.delete(shard);
      return reported(problem);
    }
    const startMs = sinceMs ?? nowMs - client.longestWaitMs;
    this.hangingSinceMs.set(shard, startMs);
    const seconds = Math.floor((nowMs - startMs) / 1000);
    return {
      problem: `InfluxDB at ${client.url} has left requests unanswered for ${seconds} s`,
      hanging: true,
    };
  }
}
