import { backoffMs, type Clock, type Log, sparingly } from '#common';
import type { Delivery, FlowControl, Source } from '#pipeline';
import { type Client, fullName } from './client';
import { explain, Status, statusOf, within } from './errors';
import { connect, nackAll, nackUndelivered } from './internals';
import { Stream } from './stream';

export interface SubscriberOptions {
  readonly client: Client;
  /** Short or full. */
  readonly name: string;
  readonly source: Source;
  readonly ackDeadlineSeconds: number;
  /** Asked each time a stream opens. */
  readonly flowControl: () => FlowControl;
  readonly onDelivery: (delivery: Delivery) => void;
  readonly log: Log;
  readonly clock: Clock;
  /** A stream that has room and brings nothing for this long is replaced. */
  readonly silenceLimitMs?: number;
}

/** Just over a minute, so that a replacement does not coincide with a meter's next message. */
const SILENCE_LIMIT_MS = 70_000;
const LOOKS_PER_SILENCE = 10;
const CONNECT_TIMEOUT_MS = 3000;
/** The server does not confirm a stream, so one counts as accepted once it has lasted this long. */
const ACCEPTED_AFTER_MS = { atFirst: 500, afterFailure: 2000 };
const ROLE = 'roles/pubsub.subscriber';

/** The service ends healthy streams with these from time to time. */
const ROUTINE_ENDS: readonly (number | undefined)[] = [Status.unavailable, Status.deadlineExceeded];

/**
 * Keeps one stream open on a subscription, whatever happens to it. Retrying is done here, not left
 * to the client, because there an outage looks like an idle subscription.
 */
export class Subscriber {
  readonly name: string;
  /** Each comes back as a redelivery. */
  failedAcks = 0;
  streamsOpened = 0;

  private current: Stream | undefined;
  /** The current stream, and earlier ones whose messages are still held. */
  private readonly streams = new Set<Stream>();
  private trouble: string | undefined;
  private failures = 0;
  private accepted = false;
  private quietLooks = 0;
  private state: 'new' | 'receiving' | 'stopped' = 'new';
  private closing: Promise<void> | undefined;
  private cancelStep: (() => void) | undefined;
  private cancelLook: (() => void) | undefined;
  private readonly mayLog: Record<'ack' | 'lease' | 'stream' | 'handler', () => boolean>;

  constructor(private readonly options: SubscriberOptions) {
    const { client, name, clock } = options;
    this.name = fullName(client, 'subscriptions', name);
    this.trouble = `Connecting to ${this.name}`;
    this.mayLog = {
      ack: sparingly(clock),
      lease: sparingly(clock),
      stream: sparingly(clock),
      handler: sparingly(clock),
    };
  }

  /** What is down and what to do about it. Undefined while connected, however idle. */
  get problem(): string | undefined {
    return this.trouble;
  }

  start(): void {
    if (this.state !== 'new') return;
    this.state = 'receiving';
    void this.open();
    this.scheduleLook();
  }

  /** No delivery follows. Those already made keep their leases and can be acked. */
  stopReceiving(): void {
    this.state = 'stopped';
    this.trouble = `No longer receiving from ${this.name}`;
    this.cancelLook?.();
    this.retireCurrent();
  }

  /** Sends the acks that are queued and nacks the rest. Never rejects. */
  close(timeoutMs: number): Promise<void> {
    this.stopReceiving();
    return (this.closing ??= this.release(timeoutMs));
  }

  private async release(timeoutMs: number): Promise<void> {
    const streams = [...this.streams];
    for (const { leases } of streams) nackAll(leases);
    try {
      await within(timeoutMs, Promise.all(streams.map((stream) => stream.retire())));
    } catch {
      for (const { leases } of streams) leases.clear();
      this.options.log.warn(
        { subscription: this.name },
        'Pub/Sub did not confirm the last acks in time; those messages will come again',
      );
    }
  }

  private async open(): Promise<void> {
    const { client, source, ackDeadlineSeconds, clock } = this.options;
    try {
      await connect(client, CONNECT_TIMEOUT_MS);
      if (this.state !== 'receiving') return;
      const stream: Stream = new Stream({
        client,
        name: this.name,
        source,
        ackDeadlineSeconds,
        flowControl: this.options.flowControl(),
        onDelivery: (delivery) => this.deliver(delivery, stream),
        onEnd: (error) => {
          if (stream === this.current) this.fail(error);
        },
        onFailure: (request, messages, error) => this.noteFailure(request, messages, error),
      });
      this.current = stream;
      this.streams.add(stream);
      this.streamsOpened++;
      this.accepted = false;
      this.quietLooks = 0;
      const { atFirst, afterFailure } = ACCEPTED_AFTER_MS;
      this.cancelStep = clock.after(this.failures > 0 ? afterFailure : atFirst, () =>
        this.accept(),
      );
    } catch (error) {
      if (this.state === 'receiving') this.fail(error);
    }
  }

  private deliver(delivery: Delivery, stream: Stream): void {
    if (this.state !== 'receiving') {
      delivery.nack();
      return;
    }
    this.quietLooks = 0;
    if (!this.accepted && stream === this.current) this.accept();
    try {
      this.options.onDelivery(delivery);
    } catch (err) {
      // The client would hide the error and keep the lease. A nack would bring it straight back.
      delivery.abandon();
      if (this.mayLog.handler()) this.options.log.error({ err }, 'A delivery was not handled');
    }
  }

  private accept(): void {
    this.cancelStep?.();
    this.accepted = true;
    this.failures = 0;
    if (this.trouble === undefined) return;
    this.trouble = undefined;
    this.options.log.info({ subscription: this.name }, 'Receiving from Pub/Sub');
  }

  private fail(error: unknown): void {
    const { clock, log } = this.options;
    this.retireCurrent();
    this.failures++;
    if (this.failures > 1 || !ROUTINE_ENDS.includes(statusOf(error))) {
      const wasWell = this.trouble === undefined;
      this.trouble = `Cannot receive from ${this.name}: ${explain(error, ROLE)}`;
      if (this.mayLog.stream() || wasWell) log.warn({ subscription: this.name }, this.trouble);
    }
    this.cancelStep = clock.after(backoffMs(this.failures), () => void this.open());
  }

  private retireCurrent(): void {
    const stream = this.current;
    this.current = undefined;
    this.cancelStep?.();
    void stream?.retire().then(() => this.streams.delete(stream));
  }

  private scheduleLook(): void {
    const { clock, silenceLimitMs = SILENCE_LIMIT_MS } = this.options;
    this.cancelLook = clock.after(silenceLimitMs / LOOKS_PER_SILENCE, () => {
      this.lookForSilence();
      this.scheduleLook();
    });
  }

  /** A mute stream cannot be told from an idle one, so both are replaced, which harms neither. */
  private lookForSilence(): void {
    let messages = 0;
    let bytes = 0;
    for (const stream of this.streams) {
      if (stream !== this.current) nackUndelivered(stream.leases);
      messages += stream.leases.size;
      bytes += stream.leases.bytes;
    }
    if (!this.current || !this.accepted) return;
    const { maxMessages, maxBytes } = this.current.flowControl;
    if (messages >= maxMessages || bytes >= maxBytes) this.quietLooks = 0;
    else if (++this.quietLooks > LOOKS_PER_SILENCE) {
      this.options.log.debug({ subscription: this.name }, 'Replacing a silent stream');
      this.retireCurrent();
      void this.open();
    }
  }

  private noteFailure(request: 'ack' | 'lease', messages: number, error: unknown): void {
    if (request === 'ack') this.failedAcks += messages;
    if (!this.mayLog[request]()) return;
    const what = request === 'ack' ? 'Acks failed' : 'Leases could not be changed';
    this.options.log.warn(
      { subscription: this.name, messages, failedAcks: this.failedAcks },
      `${what}, so those messages will come again: ${explain(error, ROLE)}`,
    );
  }
}
