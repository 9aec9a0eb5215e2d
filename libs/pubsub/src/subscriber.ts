import { backoffMs, type Clock, type Log, sleep, SluiceError, ThrottledLog } from '#common';
import type { Delivery, FlowControl, Source } from '#pipeline';
import { AckSender, type LeaseChange } from './ack-sender';
import { type Client, fullName, openChannel } from './client';
import { StreamDelivery } from './delivery';
import { explain, explained, Status, statusOf, within } from './errors';
import { Amount, Leases } from './leases';
import { type PullResponse, Stream } from './stream';

export interface SubscriberOptions {
  readonly client: Client;
  /** Short or full. */
  readonly name: string;
  readonly source: Source;
  readonly ackDeadlineSeconds: number;
  /** Asked before each stream opens. */
  readonly flowControl: () => FlowControl;
  readonly onDelivery: (delivery: Delivery) => void;
  readonly log: Log;
  readonly clock: Clock;
  /** A stream that has room and brings nothing for this long is replaced. */
  readonly silenceLimitMs?: number;
}

/** Just over a minute, so that a replacement does not coincide with a meter's next message. */
const SILENCE_LIMIT_MS = 70_000;
const CONNECT_TIMEOUT_MS = 3000;
/** How often an open stream is reviewed. */
const REVIEW_MS = 500;
/** The server does not confirm a stream, so one counts as accepted once it has lasted this long. */
const ACCEPTED_AFTER_MS = { atFirst: 500, afterFailure: 2000 };
/** How often a full worker looks for room, and how often it asks whether Pub/Sub is still there. */
const WHILE_FULL_MS = { look: 50, probe: 10_000 };
/** The share of the limit that is worth a new stream. */
const WORTH_A_STREAM = 0.25;
/** The least that is taken from a server that sends more than it was asked for. */
const LEAST_CEILING = new Amount(2000, 16 * 1024 * 1024);
const ROLE = 'roles/pubsub.subscriber';

/** The service ends healthy streams with these from time to time. */
const ROUTINE_ENDS: readonly (number | undefined)[] = [Status.unavailable, Status.deadlineExceeded];

/** What the subscriber knows of the stream that is open. */
interface Intake {
  readonly stream: Stream;
  readonly limit: Amount;
  /** Messages past this are nacked. A server that honours flow control does not reach it. */
  readonly ceiling: Amount;
  readonly maxLeaseSeconds: number;
  /** When it last brought a message, or had no room for one. */
  busyAtMs: number;
  /** Once one message is nacked the rest are too, or an ordering key's messages would swap. */
  refusing: boolean;
}

/**
 * Receives from one subscription for as long as there is room, whatever happens to its streams.
 * Whatever is handed over counts against the flow control, and keeps its lease, until it is settled.
 */
export class Subscriber {
  readonly name: string;
  /** Acks whose first call failed. Each comes back as a redelivery unless a retry succeeds. */
  failedAcks = 0;
  streamsOpened = 0;
  /** How often Pub/Sub has said that the subscription does not exist. */
  timesMissing = 0;
  /** What is down and what to do about it. Undefined while it answers, however idle or full. */
  problem: string | undefined;

  private readonly sender: AckSender;
  private readonly leases: Leases;
  private readonly callLog: ThrottledLog;
  private outageLog: ThrottledLog;
  private intake: Intake | undefined;
  /** The last stream brought more than it was asked for, as the emulator's do. */
  private overran = false;
  private failures = 0;
  /** The latest time at which the subscription is known to have existed. */
  private existedAtMs = -Infinity;
  private started = false;
  private readonly stopping = new AbortController();
  private closing: Promise<void> | undefined;

  constructor(private readonly options: SubscriberOptions) {
    const { client, name, ackDeadlineSeconds, clock, log } = options;
    this.name = fullName(client, 'subscriptions', name);
    this.problem = `Connecting to ${this.name}`;
    this.callLog = new ThrottledLog(log, clock);
    this.outageLog = new ThrottledLog(log, clock);
    this.sender = new AckSender({
      client,
      subscription: this.name,
      ackDeadlineSeconds,
      clock,
      onAnswer: (sentAtMs) => (this.existedAtMs = Math.max(this.existedAtMs, sentAtMs)),
      onFailure: (change, messages, error) => this.noteFailedCall(change, messages, error),
    });
    this.leases = new Leases(this.sender, ackDeadlineSeconds * 1000, clock);
  }

  private get stopped(): boolean {
    return this.stopping.signal.aborted;
  }

  start(): void {
    if (!this.started) void this.keepReceiving();
    this.started = true;
  }

  /**
   * Resolves once the subscription has answered a request that was made after this call, and
   * rejects if it cannot. It needs no right but the one to receive.
   */
  async confirmExists(): Promise<void> {
    const { clock } = this.options;
    const askedAtMs = clock.monotonicMs();
    while (this.existedAtMs < askedAtMs) {
      if (this.problem !== undefined) throw new SluiceError('pubsub-failed', this.problem);
      if (this.leases.all.size > 0) {
        await explained(`reach ${this.name}`, ROLE, this.leases.probe());
      } else {
        // With no lease to extend, the only request that can be made is a new stream.
        if (this.intake && this.intake.stream.openedAtMs < askedAtMs) this.intake.stream.stop();
        await sleep(clock, WHILE_FULL_MS.look);
      }
    }
  }

  /** No delivery follows. Those already made keep their leases and can be acked. */
  stopReceiving(): void {
    this.stopping.abort();
    this.problem = `No longer receiving from ${this.name}`;
    this.intake?.stream.stop();
  }

  /** Sends the acks that are queued and nacks the rest. Never rejects. */
  close(timeoutMs: number): Promise<void> {
    this.stopReceiving();
    return (this.closing ??= this.release(timeoutMs));
  }

  private async release(timeoutMs: number): Promise<void> {
    const settleAll = async (): Promise<void> => {
      // A message that was nacked before the stream had ended could come straight back on it.
      const ended = Promise.resolve(this.intake?.stream.ended);
      await within(timeoutMs / 2, ended).catch(() => undefined);
      this.leases.nackAll();
      await this.sender.flush();
    };
    await within(timeoutMs, settleAll()).catch(() =>
      this.options.log.warn(
        { subscription: this.name },
        'Pub/Sub did not confirm the last acks in time; those messages will come again',
      ),
    );
    this.sender.close();
  }

  private async keepReceiving(): Promise<void> {
    while (!this.stopped) {
      try {
        const flow = this.options.flowControl();
        const limit = new Amount(flow.maxMessages, flow.maxBytes);
        // A server that overruns would overrun a small allowance too, so it waits for a larger one.
        const hasRoom = this.leases.held.shareOf(limit) < (this.overran ? 1 - WORTH_A_STREAM : 1);
        await (hasRoom ? this.receive(limit, flow.maxLeaseSeconds) : this.waitWhileFull());
      } catch (error) {
        this.noteOutage(error);
        await this.pause(backoffMs(this.failures));
      }
    }
  }

  /** Runs one stream to its end. Rejects unless the end was asked for. */
  private async receive(limit: Amount, maxLeaseSeconds: number): Promise<void> {
    const { client, ackDeadlineSeconds, clock } = this.options;
    const channel = await openChannel(client, CONNECT_TIMEOUT_MS);
    if (this.stopped) return;
    const stream = new Stream({
      channel,
      subscription: this.name,
      ackDeadlineSeconds,
      allowance: limit.minus(this.leases.held),
      clock,
      onResponse: (response) => this.handOver(response, intake),
    });
    const ceiling = new Amount(
      Math.max(2 * limit.messages, LEAST_CEILING.messages),
      Math.max(2 * limit.bytes, LEAST_CEILING.bytes),
    );
    const busyAtMs = stream.openedAtMs;
    const intake: Intake = { stream, limit, ceiling, maxLeaseSeconds, busyAtMs, refusing: false };
    this.intake = intake;
    this.overran = false;
    this.streamsOpened++;

    const reviewSoon = (): (() => void) =>
      clock.after(REVIEW_MS, () => {
        cancelReview = reviewSoon();
        if (!stream.stopped) this.review(intake);
      });
    let cancelReview = reviewSoon();
    const error = await stream.ended;
    cancelReview();
    this.intake = undefined;
    if (stream.stopped && statusOf(error) !== Status.notFound) return;
    throw (error as Error | undefined) ?? new SluiceError('pubsub-failed', 'the stream was closed');
  }

  private handOver(response: PullResponse, intake: Intake): void {
    const { stream, limit, ceiling } = intake;
    const { source, clock, onDelivery } = this.options;
    const { held } = this.leases;
    const lease = this.leases.begin(stream, intake.maxLeaseSeconds);
    intake.busyAtMs = clock.monotonicMs();
    if (!stream.stopped) this.noteAnswer(stream.openedAtMs);

    for (const { ackId, message } of response.receivedMessages) {
      intake.refusing ||= this.stopped || held.shareOf(ceiling) >= 1;
      if (intake.refusing) {
        this.sender.queue('nack', ackId, lease.endsAtMs);
        continue;
      }
      const delivery = new StreamDelivery(ackId, message, source, lease);
      try {
        onDelivery(delivery);
      } catch (err) {
        // A nack would bring it straight back.
        delivery.abandon();
        this.callLog.warn('handler', { err }, 'A delivery was not handled');
      }
      // The service stops sending once a limit is reached, so the last message may cross it.
      this.overran ||= held.messages > limit.messages || held.bytes - delivery.bytes >= limit.bytes;
    }
    if (this.overran || intake.refusing) stream.stop();
    // With exactly-once delivery, the service expects a receipt for each message.
    if (response.subscriptionProperties?.exactlyOnceDeliveryEnabled) {
      void this.leases.extend([lease]);
    }
  }

  /** Accepts a stream that has lasted, and stops one that a new stream would do better than. */
  private review(intake: Intake): void {
    const { stream, limit } = intake;
    const { clock, log, silenceLimitMs = SILENCE_LIMIT_MS } = this.options;
    const nowMs = clock.monotonicMs();
    const { atFirst, afterFailure } = ACCEPTED_AFTER_MS;
    if (nowMs - stream.openedAtMs < (this.failures > 0 ? afterFailure : atFirst)) return;
    this.noteAnswer(stream.openedAtMs);

    // A stream cannot use the room that earlier streams' messages free, nor that of postponed ones.
    const heldBefore = this.leases.held.minus(stream.held);
    const unusable = limit.minus(heldBefore).minus(stream.allowance);
    const isSmall =
      unusable.shareOf(limit) >= WORTH_A_STREAM ||
      stream.postponed.shareOf(stream.allowance) >= WORTH_A_STREAM;
    // A mute stream cannot be told from an idle one, so both are replaced, which harms neither.
    if (stream.held.shareOf(stream.allowance) >= 1) intake.busyAtMs = nowMs;
    const isSilent = nowMs - intake.busyAtMs >= silenceLimitMs;
    if (!isSmall && !isSilent) return;
    log.debug({ subscription: this.name }, `Replacing a ${isSmall ? 'small' : 'silent'} stream`);
    stream.stop();
  }

  /** With no stream open, only a call can show that the subscription is there, or is back. */
  private async waitWhileFull(): Promise<void> {
    const nowMs = this.options.clock.monotonicMs();
    if (this.failures > 0 || nowMs - this.existedAtMs >= WHILE_FULL_MS.probe) {
      await this.leases.probe();
      this.noteAnswer(nowMs);
    }
    await this.pause(WHILE_FULL_MS.look);
  }

  /** Ends early when the subscriber stops. */
  private pause(delayMs: number): Promise<void> {
    return sleep(this.options.clock, delayMs, this.stopping.signal).catch(() => undefined);
  }

  private noteAnswer(askedAtMs: number): void {
    this.existedAtMs = Math.max(this.existedAtMs, askedAtMs);
    this.failures = 0;
    if (this.problem === undefined || this.stopped) return;
    const { log, clock } = this.options;
    this.problem = undefined;
    this.outageLog = new ThrottledLog(log, clock);
    log.info({ subscription: this.name }, 'Receiving from Pub/Sub');
  }

  private noteOutage(error: unknown): void {
    if (statusOf(error) === Status.notFound) this.timesMissing++;
    const isRoutine = ++this.failures === 1 && ROUTINE_ENDS.includes(statusOf(error));
    if (isRoutine || this.stopped) return;
    this.problem = `Cannot receive from ${this.name}: ${explain(error, ROLE)}`;
    this.outageLog.warn('outage', { subscription: this.name }, this.problem);
  }

  private noteFailedCall(change: LeaseChange, messages: number, error: unknown): void {
    if (change === 'ack') this.failedAcks += messages;
    if (statusOf(error) === Status.notFound) {
      this.noteOutage(error);
      this.intake?.stream.stop();
    }
    const what = change === 'ack' ? 'Acks failed' : 'Leases could not be changed';
    this.callLog.warn(
      what,
      { subscription: this.name, messages, failedAcks: this.failedAcks },
      `${what}, so those messages may come again: ${explain(error, ROLE)}`,
    );
  }
}
