import { Inject, Injectable } from '@nestjs/common';
import type { Clock, Log } from '#common';
import type { Delivery, Source } from '#pipeline';
import { type Client, Subscriber, TopicSpillway } from '#pubsub';
import { LiveSettings } from '../config/live-settings';
import { flowControlOf } from '../config/pipeline-settings';
import { CLOCK, LOG, PUBSUB_CLIENT } from '../tokens';

/** The main subscription, the backfill subscription, and the spillway that leads to the latter. */
@Injectable()
export class Subscriptions {
  /** The main subscription's comes first. */
  readonly subscribers: readonly Subscriber[];
  readonly spillway: TopicSpillway | undefined;
  private readonly stopping = new AbortController();
  private receive: ((delivery: Delivery) => void) | undefined;

  constructor(
    @Inject(PUBSUB_CLIENT) client: Client,
    @Inject(LiveSettings) settings: LiveSettings,
    @Inject(LOG) log: Log,
    @Inject(CLOCK) clock: Clock,
  ) {
    const subscriberOf = (name: string, source: Source): Subscriber =>
      new Subscriber({
        client,
        name,
        source,
        ackDeadlineSeconds: settings.current.PUBSUB_ACK_DEADLINE_SECONDS,
        flowControl: () => flowControlOf(settings.current),
        onDelivery: (delivery) => this.receive?.(delivery),
        log,
        clock,
      });
    const { PUBSUB_BACKFILL_SUBSCRIPTION: backfillName, PUBSUB_SPILLWAY_TOPIC: topic } =
      settings.current;
    const main = subscriberOf(settings.current.PUBSUB_SUBSCRIPTION, 'main');
    const backfill = backfillName ? subscriberOf(backfillName, 'backfill') : undefined;
    this.subscribers = backfill ? [main, backfill] : [main];
    this.spillway =
      topic && backfill ? new TopicSpillway({ client, topic, backfill, clock }) : undefined;
  }

  start(receive: (delivery: Delivery) => void): void {
    this.receive = receive;
    for (const subscriber of this.subscribers) subscriber.start();
    void this.spillway?.watch(this.stopping.signal);
  }

  stopReceiving(): void {
    this.stopping.abort();
    for (const subscriber of this.subscribers) subscriber.stopReceiving();
  }

  /** Sends the last acks and nacks. It never rejects. */
  async close(timeoutMs: number): Promise<void> {
    await Promise.all(this.subscribers.map((subscriber) => subscriber.close(timeoutMs)));
  }
}
