import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { type Log, systemClock as clock } from '#common';
import { spillwayOf } from '#config';
import type { Delivery, Source } from '#pipeline';
import { type Client, isProbe, Subscriber, TopicSpillway } from '#pubsub';
import { LiveSettings } from '../config/live-settings';
import { flowControlOf } from '../config/pipeline-settings';
import { InfluxNodes } from '../influx/influx-nodes';
import { LOG, PUBSUB_CLIENT } from '../config/tokens';

/** The main subscription, the backfill subscription, and the spillway that leads to the latter. */
@Injectable()
export class Subscriptions implements OnApplicationShutdown {
  readonly main: Subscriber;
  readonly backfill: Subscriber;
  /** It is undefined if only a backfill subscription is named. */
  readonly spillway: TopicSpillway | undefined;
  private readonly stopping = new AbortController();
  private receive: ((delivery: Delivery) => void) | undefined;

  constructor(
    @Inject(PUBSUB_CLIENT) private readonly client: Client,
    @Inject(LiveSettings) settings: LiveSettings,
    @Inject(InfluxNodes) record: InfluxNodes,
    @Inject(LOG) log: Log,
  ) {
    const subscriberOf = (name: string, source: Source, optional = false): Subscriber =>
      new Subscriber({
        client,
        name,
        source,
        optional,
        ackDeadlineSeconds: settings.current.PUBSUB_ACK_DEADLINE_SECONDS,
        flowControl: () => flowControlOf(settings.current),
        onDelivery: (delivery) => this.deliver(delivery),
        log,
        clock,
      });
    const { topic, subscription, isDefault } = spillwayOf(settings.current);
    this.main = subscriberOf(settings.current.PUBSUB_SUBSCRIPTION, 'main');
    const backfill = (this.backfill = subscriberOf(subscription, 'backfill', isDefault));
    if (topic !== undefined) {
      this.spillway = new TopicSpillway({ client, topic, backfill, record, clock });
    }
  }

  /** The main subscription's comes first. */
  get subscribers(): readonly Subscriber[] {
    return [this.main, this.backfill];
  }

  start(receive: (delivery: Delivery) => void): void {
    if (!this.receive) void this.spillway?.watch(this.stopping.signal);
    this.receive = receive;
    for (const subscriber of this.subscribers) subscriber.start();
  }

  /** Takes no more messages until the next `start`. What is held can still be acked or spilled. */
  pause(): void {
    for (const subscriber of this.subscribers) subscriber.pause();
  }

  stopReceiving(): void {
    this.stopping.abort();
    for (const subscriber of this.subscribers) subscriber.stopReceiving();
  }

  /** Sends the last acks and nacks. It never rejects. */
  async close(timeoutMs: number): Promise<void> {
    await Promise.all(this.subscribers.map((subscriber) => subscriber.close(timeoutMs)));
  }

  /** The close is not awaited, because it waits for a connection that may never come. */
  onApplicationShutdown(): void {
    this.client.close().catch(() => undefined);
  }

  private deliver(delivery: Delivery): void {
    if (delivery.source === 'backfill') this.spillway?.see(delivery);
    if (isProbe(delivery)) delivery.ack();
    else this.receive?.(delivery);
  }
}
