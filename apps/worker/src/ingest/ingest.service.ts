import {
  type BeforeApplicationShutdown,
  Inject,
  Injectable,
  type OnApplicationBootstrap,
} from '@nestjs/common';
import { type Log, sleep, systemClock as clock } from '#common';
import { JobTracker } from '#jobs';
import { type DeadLetters, Pipeline } from '#pipeline';
import { Ring } from '#control';
import { LiveSettings } from '../config/live-settings';
import { discardNotices, pipelineSettingsOf } from '../config/pipeline-settings';
import { InfluxNodes } from '../influx/influx-nodes';
import { Lifecycle } from '../config/lifecycle';
import type { SluiceOptions } from '../config/options';
import { Subscriptions } from '../pubsub/subscriptions';
import { DEAD_LETTERS, LOG, OPTIONS } from '../config/tokens';
import { Allowances } from './allowances';
import { Decoders } from './decoders';
import { Standby } from './standby';
import { StoredRollups } from './stored-rollups';

/** How long the first shard that is ready waits for the others before messages are taken. */
const OTHER_SHARDS_MS = 3000;
/** The rest of the shutdown's time is kept for the last acks to reach Pub/Sub. */
const DRAIN_SHARE = 0.8;
const LONGEST_CLOSE_MS = 5000;

/** Connects the pipeline to its ports, starts it with the application, and drains it at the end. */
@Injectable()
export class IngestService implements OnApplicationBootstrap, BeforeApplicationShutdown {
  readonly pipeline: Pipeline;
  private readonly storedRollups: StoredRollups | undefined;
  private drained: Promise<void> | undefined;

  constructor(
    @Inject(LiveSettings) private readonly settings: LiveSettings,
    @Inject(Subscriptions) private readonly subscriptions: Subscriptions,
    @Inject(InfluxNodes) private readonly nodes: InfluxNodes,
    @Inject(Standby) private readonly standby: Standby,
    @Inject(DEAD_LETTERS) deadLetters: DeadLetters,
    @Inject(Decoders) decoders: Decoders,
    @Inject(Allowances) allowances: Allowances,
    @Inject(JobTracker) private readonly jobs: JobTracker,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Inject(LOG) private readonly log: Log,
    @Inject(OPTIONS) { onStored }: SluiceOptions,
  ) {
    this.storedRollups = onStored && new StoredRollups(onStored, nodes.layout, log, clock);
    const ring = new Ring(nodes.all.map(({ name }) => name));
    this.pipeline = new Pipeline(
      {
        decoder: decoders.current,
        deadLetters,
        jobs,
        spillway: subscriptions.spillway,
        shards: nodes.all.map(({ name, guarded }) => ({
          name,
          store: this.storedRollups?.watch(guarded) ?? guarded,
          allowance: allowances.of(name),
        })),
        locate: (deviceId) => ring.locate(deviceId),
      },
      pipelineSettingsOf(settings.current, nodes.layout),
      { clock, log, onFatal: (error) => lifecycle.fail(error) },
    );
    // After a fatal error an application may go on running, and must not keep messages from others.
    lifecycle.stopping.addEventListener('abort', () => {
      this.drained = Promise.resolve()
        .then(() => this.drain())
        .catch((error: unknown) => lifecycle.fail(error));
    });
    decoders.onChange = (decoder) => (this.pipeline.decoder = decoder);
    settings.onReload(() => {
      this.pipeline.tune(pipelineSettingsOf(settings.current, nodes.layout));
    });
  }

  /** The start is not awaited, so that health checks are answered while InfluxDB is away. */
  onApplicationBootstrap(): void {
    for (const notice of discardNotices(this.settings.current)) this.log.warn({}, notice);
    this.start().catch((error: unknown) => this.lifecycle.fail(error));
  }

  /** The HTTP server and the connections close only after this hook. */
  async beforeApplicationShutdown(): Promise<void> {
    await this.drained;
  }

  private async drain(): Promise<void> {
    const timeoutMs = this.settings.current.SHUTDOWN_TIMEOUT_SECONDS * 1000;
    const deadlineMs = clock.monotonicMs() + timeoutMs;
    this.subscriptions.stopReceiving();
    const handedOver = this.standby.handOver();
    await this.pipeline
      .stop(timeoutMs * DRAIN_SHARE)
      .catch((error: unknown) => this.lifecycle.fail(error));
    const leftMs = deadlineMs - clock.monotonicMs();
    const closeMs = Math.min(leftMs * 0.9, LONGEST_CLOSE_MS);
    await Promise.all([this.subscriptions.close(closeMs), this.jobs.close(closeMs), handedOver]);
    await this.storedRollups?.finish(Math.max(0, deadlineMs - clock.monotonicMs()));
  }

  /** No message is taken until InfluxDB is known to fit. A shard that is away holds up no other. */
  private async start(): Promise<void> {
    const starts = this.nodes.all.map(async (node) => {
      const shard = this.pipeline.shard(node.name);
      await shard.connection.retry('start-up', () => this.nodes.approve(node));
      await shard.start();
    });
    const all = Promise.all(starts);
    const some = Promise.any(starts).then(() =>
      sleep(clock, OTHER_SHARDS_MS, this.lifecycle.stopping),
    );
    await Promise.race([all, some]);
    if (this.lifecycle.stopping.aborted) return;
    const { rate, capacityPoints, flowControl } = pipelineSettingsOf(
      this.settings.current,
      this.nodes.layout,
    );
    this.log.info({ rate, capacityPoints, ...flowControl }, 'Started');
    this.standby.start((delivery) => this.pipeline.receive(delivery));
    await all;
  }
}
