import { Inject, Injectable } from '@nestjs/common';
import { sleep, systemClock as clock } from '#common';
import type { PipelineStats, ShardStats } from '#pipeline';
import { PAUSE_NEEDS_SPILLWAY, type Subscriber } from '#pubsub';
import { Lifecycle } from '../config/lifecycle';
import { LiveSettings } from '../config/live-settings';
import { InfluxNodes } from '../influx/influx-nodes';
import { Subscriptions } from '../pubsub/subscriptions';
import type { Dependency, WorkerState } from './state';

/** A request that has had no reply for this long counts as an outage, well before it times out. */
const HANGING_AFTER_MS = 3000;
/** While Pub/Sub hangs it is probed more often, so that its return is noticed soon. */
const PROBE_INTERVAL_MS = { usual: 5000, hanging: 1000 };

/** Both adapters give this as their problem until the first attempt has ended. */
const isConnecting = (problem = ''): boolean => problem.startsWith('Connecting to ');

/** Tells which of the services that the worker needs are down, and why. */
@Injectable()
export class Dependencies {
  private pubsubHangs = false;
  private readonly shardHangsSinceMs = new Map<string, number>();

  constructor(
    @Inject(Subscriptions) private readonly subscriptions: Subscriptions,
    @Inject(InfluxNodes) private readonly nodes: InfluxNodes,
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(Lifecycle) lifecycle: Lifecycle,
  ) {
    this.keepProbing(lifecycle.stopping).catch((error: unknown) => lifecycle.fail(error));
  }

  list(state: PipelineStats & Pick<WorkerState, 'role' | 'subscribers' | 'fleet'>): Dependency[] {
    const { fleet } = state;
    // A standby has no connection to Pub/Sub, and needs none to be ready.
    const pulls = state.role === 'active';
    return [
      ...state.shards.map((shard) => this.influx(shard)),
      ...(pulls ? state.subscribers.map((subscriber) => this.subscription(subscriber)) : []),
      { name: 'dead-letters', problem: state.deadLetterProblem },
      pulls && this.spillway(state.spillwayProblem),
      fleet && {
        name: 'redis',
        optional: true,
        problem: fleet.connected
          ? undefined
          : `Redis is away; this worker keeps to ${Math.round(fleet.share * 100)}% of the leak rate`,
      },
    ].filter((dependency) => !!dependency);
  }

  private influx({ name: shard, problems }: ShardStats): Dependency {
    const node = this.nodes.named(shard);
    const { longestWaitMs, url } = node.store.client;
    const name = this.live.current.INFLUXDB_SHARDS ? `influxdb/${shard}` : 'influxdb';
    const problem = problems.join('; ') || node.problem;
    const sinceMs = this.shardHangsSinceMs.get(shard);
    // A hang goes on through the timeouts of its requests, until InfluxDB answers or refuses one.
    const goesOn = sinceMs !== undefined && problem?.includes('did not answer within');
    if (longestWaitMs < HANGING_AFTER_MS && !goesOn) {
      this.shardHangsSinceMs.delete(shard);
      return { name, problem, starting: isConnecting(problem) };
    }
    const startMs = sinceMs ?? clock.monotonicMs() - longestWaitMs;
    this.shardHangsSinceMs.set(shard, startMs);
    const seconds = Math.floor((clock.monotonicMs() - startMs) / 1000);
    const hang = `InfluxDB at ${url} has left requests unanswered for ${seconds} s`;
    return { name, problem: hang, hanging: true };
  }

  private subscription(subscriber: Subscriber): Dependency {
    const name = subscriber === this.subscriptions.main ? 'subscription' : 'backfill-subscription';
    const { problem } = subscriber;
    return problem === undefined && this.pubsubHangs
      ? { name, problem: 'Pub/Sub sends nothing, and does not answer a probe', hanging: true }
      : { name, problem, starting: isConnecting(problem) };
  }

  /** The default spillway need not exist, unless backfill is paused. */
  private spillway(problem: string | undefined): Dependency | undefined {
    const { spillway, backfill } = this.subscriptions;
    const name = 'spillway';
    if (spillway && backfill.presence === 'found') {
      return { name, problem, starting: spillway.starting };
    }
    const isMissed = spillway?.absent && this.live.current.BACKFILL_LEAK_RATE === 0;
    return isMissed
      ? { name, problem: `${PAUSE_NEEDS_SPILLWAY}. Run \`sluice setup\`` }
      : undefined;
  }

  /** A stream on a dead connection looks like an idle one, so Pub/Sub is probed while nothing comes. */
  private async keepProbing(signal: AbortSignal): Promise<never> {
    const { main } = this.subscriptions;
    for (;;) {
      const received = main.messagesReceived;
      await sleep(clock, PROBE_INTERVAL_MS[this.pubsubHangs ? 'hanging' : 'usual'], signal);
      // A subscriber with a problem of its own is trying already, and may have no credentials.
      const isQuiet = (): boolean => main.messagesReceived === received && !main.problem;
      this.pubsubHangs = isQuiet() && !(await main.answers(HANGING_AFTER_MS)) && isQuiet();
    }
  }
}
