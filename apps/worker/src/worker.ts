import { Inject, Injectable, Optional } from '@nestjs/common';
import type { Logger } from 'pino';
import { type Clock, sleep } from '#common';
import { closedBeforeOf } from '#config';
import { DeadLetterSender } from '#dead-letters';
import { type Observer, Pipeline, type Source } from '#pipeline';
import { type Client, createClient, Subscriber, TopicSpillway } from '#pubsub';
import { Ring } from '#sharding';
import { Budget } from './budget';
import { InfluxNodes } from './influx-nodes';
import { Lifecycle } from './lifecycle';
import { LiveSettings } from './live-settings';
import {
  decoderMaker,
  discardNotices,
  flowControlOf,
  pipelineSettingsOf,
} from './pipeline-settings';
import { CLOCK, LOG, OBSERVER } from './tokens';

/** How long the first shard to be approved waits for the others before messages are taken. */
const OTHER_SHARDS_MS = 3000;

/**
 * The whole path of a message:
 *
 *     subscriber → decoder → bucket → minutes → rollups → ack
 *                     ↓         ↓
 *              dead letters  spillway
 */
@Injectable()
export class Worker {
  readonly subscribers: readonly Subscriber[];
  readonly pipeline: Pipeline;
  private readonly client: Client;

  constructor(
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(InfluxNodes) private readonly nodes: InfluxNodes,
    @Inject(Budget) budget: Budget,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
    @Inject(LOG) private readonly log: Logger,
    @Inject(CLOCK) private readonly clock: Clock,
    @Optional() @Inject(OBSERVER) observer?: Observer,
  ) {
    const settings = live.current;
    const client = (this.client = createClient(settings));

    // A message arrives on a subscription, and is handed to the pipeline.
    this.subscribers = [this.subscriberOf(settings.PUBSUB_SUBSCRIPTION, 'main')].concat(
      settings.PUBSUB_BACKFILL_SUBSCRIPTION
        ? this.subscriberOf(settings.PUBSUB_BACKFILL_SUBSCRIPTION, 'backfill')
        : [],
    );

    // It is decoded into readings. If any is bad, it will end as a dead letter.
    const decoderWith = decoderMaker(settings, nodes.layout);
    const decoder = decoderWith(closedBeforeOf(settings));
    const deadLetters = new DeadLetterSender({
      client,
      topic: settings.PUBSUB_DEAD_LETTER_TOPIC,
      directory: settings.DEAD_LETTER_DIR,
      maxMb: settings.DEAD_LETTER_MAX_MB,
      log,
      clock,
    });

    // Backfill for which there is no room goes round by the spillway, so that live data can pass.
    const spillway = settings.PUBSUB_SPILLWAY_TOPIC
      ? new TopicSpillway(client, settings.PUBSUB_SPILLWAY_TOPIC)
      : undefined;

    // The readings wait in the bucket of their device's shard, and leak into its store as allowance
    // comes in. What is written is rolled up in batches, and only then is the message acked.
    const ring = new Ring([...nodes.stores.keys()]);
    const shards = [...nodes.stores].map(([name, store]) => ({
      name,
      store,
      allowance: budget.allowanceOf(name),
    }));
    this.pipeline = new Pipeline(
      { decoder, deadLetters, spillway, shards, locate: (deviceId) => ring.locate(deviceId) },
      pipelineSettingsOf(settings, nodes.layout),
      { clock, log, observer, onFatal: (error) => lifecycle.fail(error) },
    );

    live.onReload(() => {
      this.pipeline.decoder = decoderWith(closedBeforeOf(live.current));
      const tuning = pipelineSettingsOf(live.current, nodes.layout);
      for (const shard of this.pipeline.shards.values()) shard.tune(tuning);
    });

    lifecycle.onShutdown(
      () => this.subscribers.forEach((subscriber) => subscriber.stopReceiving()),
      // The last fifth of the time is kept for the acks to reach Pub/Sub.
      (leftMs) => this.pipeline.stop(leftMs * 0.8),
      (leftMs) => Promise.all(this.subscribers.map((s) => s.close(Math.min(leftMs * 0.9, 5000)))),
      () => nodes.close(),
      () => budget.close(),
    );
  }

  start(): void {
    for (const notice of discardNotices(this.live.current)) this.log.warn(notice);
    this.startShardsThenSubscribers().catch((error: unknown) => this.lifecycle.fail(error));
  }

  /** No message is taken until InfluxDB is known to fit; one shard that is away holds up no other. */
  private async startShardsThenSubscribers(): Promise<void> {
    const starts = [...this.nodes.stores].map(async ([name, store]) => {
      const shard = this.pipeline.shard(name);
      await shard.connection.retry('start-up', () => this.nodes.approve(name, store));
      await shard.start();
    });
    const all = Promise.all(starts);
    const some = Promise.any(starts).then(() => sleep(this.clock, OTHER_SHARDS_MS));
    await Promise.race([all, some]);
    if (this.lifecycle.stopping.aborted) return;
    const { rate, capacityPoints, flowControl } = pipelineSettingsOf(
      this.live.current,
      this.nodes.layout,
    );
    this.log.info({ rate, capacityPoints, ...flowControl }, 'Started');
    for (const subscriber of this.subscribers) subscriber.start();
    await all;
  }

  private subscriberOf(name: string, source: Source): Subscriber {
    return new Subscriber({
      client: this.client,
      name,
      source,
      ackDeadlineSeconds: this.live.current.PUBSUB_ACK_DEADLINE_SECONDS,
      flowControl: () => {
        const flow = flowControlOf(this.live.current);
        if (source === 'main') this.pipeline.useFlowControl(flow);
        return flow;
      },
      onDelivery: (delivery) => {
        try {
          this.pipeline.receive(delivery);
        } catch (error) {
          // The message may be half taken in, and only a restart would let go of it.
          this.lifecycle.fail(error);
        }
      },
      log: this.log,
      clock: this.clock,
    });
  }
}
