import { status } from '@grpc/grpc-js';
import { Backlog, type Entry } from './backlog';
import { type Filter, parseFilter } from './filter';
import { Leases } from './leases';
import { Stream, type StreamCall, type StreamRequest } from './stream';
import type { LeaseOptions, Message, Received, SubscriptionConfig } from './types';

const RESPONSE_MESSAGES = 1000;
const RESPONSE_BYTES = 1 << 20;
/** The longest that the hosted service has been seen to give. */
const ACK_ID_BYTES = 196;
const QUIET_STREAM_MS = 75_000;

export class Subscription {
  readonly streams = new Set<Stream>();
  /** `delivered` includes redeliveries. `acked` leaves out acks of what was already acked. */
  readonly counts = {
    delivered: 0,
    acked: 0,
    nacked: 0,
    extended: 0,
    lapsed: 0,
    deadLettered: 0,
    streamsOpened: 0,
  };
  /** The highest attempt at which any message was delivered. */
  mostAttempts = 0;
  /** This many unary pulls come back empty before each one that looks for messages. */
  emptyPulls = 1;
  /** Called as each ack arrives. */
  onAck: ((message: Message) => void) | undefined;
  /** Called as each message is sent, with the number of that delivery from 1. */
  onDeliver: ((message: Message, delivery: number) => void) | undefined;
  /** Only a message's newest ack id acks it: the least that the hosted service promises. */
  strictAckIds = false;

  private readonly unacked = new Backlog();
  private readonly leases = new Leases();
  private readonly filter: Filter;
  private forcedResponseSize: number | undefined;
  private pumpIsDue = false;
  private unaryPulls = 0;

  constructor(
    public config: SubscriptionConfig,
    private readonly options: LeaseOptions,
    private readonly forward: (topic: string, message: Message) => void,
  ) {
    this.filter = parseFilter(config.filter ?? '');
  }

  /** Messages that are not acked, delivered or not. */
  get backlog(): number {
    return this.unacked.entries.size;
  }

  /** Messages that are under a lease. */
  get outstanding(): number {
    return this.leases.all.size;
  }

  /** The messages that are not acked, without delivering them. */
  peek(): Message[] {
    return [...this.unacked.entries.values()].map(({ message }) => message);
  }

  /** Also brings back a message that was acked, under the same id. */
  add(message: Message): void {
    if (!this.filter(message.attributes)) return;
    this.unacked.add(message, this.config.enableMessageOrdering === true);
    this.pumpSoon();
  }

  /** Fault: ends the open streams with this status. */
  endStreams(code: status = status.UNAVAILABLE, details?: string): void {
    for (const stream of this.streams) stream.end(code, details);
  }

  /** Fault: the open streams go silent. One that is opened later works. */
  muteStreams(): void {
    for (const stream of this.streams) stream.muted = true;
  }

  /** Fault: sends all there is, in responses of this many messages. `false` ends the fault. */
  ignoreFlowControl(responseSize: number | false = 500): void {
    this.forcedResponseSize = responseSize || undefined;
    this.pumpSoon();
  }

  /** Fault: every lease, or this many, run out now. The service allows itself that at any time. */
  lapseLeases(count = Infinity): void {
    this.lapse([...this.leases.all.keys()].slice(0, count));
  }

  /** Fault: sends each open stream a copy of all it holds, whatever its flow control. */
  redeliverCopies(): void {
    for (const stream of this.streams) {
      const copies = [...stream.held].map((entry) => this.deliver(entry, stream));
      stream.send(copies, this.config);
    }
  }

  open(call: StreamCall, first: StreamRequest): Stream {
    const stream = new Stream(call, first, () => {
      const leaseMs = this.options.closedStreamLeaseMs;
      if (!this.streams.delete(stream) || leaseMs === undefined) return;
      for (const entry of stream.held) this.leases.extend(entry, leaseMs);
    });
    this.streams.add(stream);
    this.counts.streamsOpened++;
    call.on('drain', () => this.pumpSoon());
    this.pumpSoon();
    return stream;
  }

  /** Counts a unary pull, and says whether it is to come back empty although messages may wait. */
  answersEmpty(): boolean {
    return ++this.unaryPulls % (this.emptyPulls + 1) !== 0;
  }

  pull(maxMessages: number, stream?: Stream): Received[] {
    const batch: Received[] = [];
    const forced = stream && this.forcedResponseSize;
    const most = forced ?? Math.min(maxMessages, RESPONSE_MESSAGES);
    let bytes = 0;
    this.unacked.lease(
      () =>
        batch.length < most &&
        (forced !== undefined || (bytes < RESPONSE_BYTES && stream?.hasRoom !== false)),
      (entry) => {
        bytes += entry.message.data.length;
        batch.push(this.deliver(entry, stream));
      },
    );
    return batch;
  }

  /** Returns false for an id that has expired. */
  ack(ackId: string): boolean {
    const { entry, current } = this.find(ackId);
    if (!entry) return true;
    if (!current && (this.strictAckIds || this.config.enableExactlyOnceDelivery)) return false;
    this.leases.end(entry);
    this.unacked.remove(entry);
    this.counts.acked++;
    this.onAck?.(entry.message);
    this.pumpSoon();
    return true;
  }

  /** Zero seconds is a nack. Returns false for an id that has expired. */
  modifyDeadline(ackId: string, seconds: number): boolean {
    const { entry, current } = this.find(ackId);
    if (!entry || !current) return false;
    this.counts[seconds === 0 ? 'nacked' : 'extended']++;
    if (seconds === 0) this.giveBack(entry);
    else this.leases.extend(entry, this.leaseMs(seconds));
    return true;
  }

  sweep(): void {
    this.lapse(this.leases.due());
    const quietSinceMs = performance.now() - (this.options.quietStreamMs ?? QUIET_STREAM_MS);
    for (const stream of this.streams) {
      if (stream.heardAtMs < quietSinceMs) stream.end(status.UNAVAILABLE, 'The stream was idle.');
    }
  }

  private lapse(entries: Entry[]): void {
    for (const entry of entries) {
      if (entry.state !== 'leased') continue;
      this.counts.lapsed++;
      this.giveBack(entry);
    }
  }

  private giveBack(entry: Entry): void {
    const policy = this.config.deadLetterPolicy;
    if (policy && entry.attempt >= policy.maxDeliveryAttempts!) {
      this.counts.deadLettered++;
      this.leases.end(entry);
      this.unacked.remove(entry);
      this.forward(policy.deadLetterTopic, entry.message);
    } else {
      entry.attempt++;
      for (const returned of this.unacked.giveBack(entry)) this.leases.end(returned);
    }
    this.pumpSoon();
  }

  private deliver(entry: Entry, stream: Stream | undefined): Received {
    const { message } = entry;
    const delivery = ++entry.deliveries;
    this.mostAttempts = Math.max(this.mostAttempts, entry.attempt);
    const seconds = stream?.deadlineSeconds ?? this.config.ackDeadlineSeconds!;
    this.leases.grant(entry, stream, this.leaseMs(seconds));
    this.counts.delivered++;
    this.onDeliver?.(message, delivery);
    const deliveryAttempt = this.config.deadLetterPolicy ? entry.attempt : 0;
    const ackId = `${message.messageId}:${delivery}:`.padEnd(ACK_ID_BYTES, 'x');
    return { ackId, message, deliveryAttempt };
  }

  private find(ackId: string): { entry: Entry | undefined; current: boolean } {
    const [messageId, delivery] = ackId.split(':', 2);
    const entry = this.unacked.entries.get(messageId);
    return { entry, current: entry?.state === 'leased' && entry.deliveries === Number(delivery) };
  }

  private leaseMs(seconds: number): number {
    return Math.min(seconds * 1000, this.options.maxLeaseMs ?? Infinity);
  }

  /** One response a turn of the event loop, to each stream in turn. */
  private pumpSoon(): void {
    if (this.pumpIsDue || this.streams.size === 0) return;
    this.pumpIsDue = true;
    setImmediate(() => {
      this.pumpIsDue = false;
      for (const stream of this.streams) {
        const batch = stream.writable ? this.pull(Infinity, stream) : [];
        if (batch.length === 0) continue;
        stream.send(batch, this.config);
        this.streams.delete(stream);
        this.streams.add(stream);
        this.pumpSoon();
        return;
      }
    });
  }
}
