import { randomUUID } from 'node:crypto';
import { backoffMs, type Clock, type Log, sleep, SluiceError, ThrottledLog } from '#common';
import type { Delivery, FlowControl, Source } from '#pipeline';
import { AckSender, type LeaseChange } from './ack-sender';
import { type Client, fullName, openChannel, readSubscription } from './client';
import { StreamDelivery } from './delivery';
import { explain, explained, lacksRole, Status, statusOf, within } from './errors';
import { Amount, type Lease, Leases } from './leases';
import { readRetentionMs, RetentionWatch } from './retention';
import { type PullResponse, Stream } from './stream';

export interface SubscriberOptions {
  readonly client: Client;
  /** Short or full. */
  readonly name: string;
  readonly source: Source;
  /** It need not exist, nor be open to this account. It is then looked for from time to time. */
  readonly optional?: boolean;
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
const PULL_TIMEOUT_MS = 30_000;
/** How often an open stream is reviewed. */
const REVIEW_MS = 500;
/** The server does not confirm a stream, so one counts as accepted once it has lasted this long. */
const ACCEPTED_AFTER_MS = { atFirst: 500, afterFailure: 2000 };
/** How often a full worker looks for room, and how often it asks whether Pub/Sub is still there. */
const WHILE_FULL_MS = { look: 50, probe: 10_000 };
const WHILE_PAUSED_MS = 200;
/** The share of the limit that is worth a new stream. */
const WORTH_A_STREAM = 0.25;
/** The least that is taken from a server that sends more than it was asked for. */
const LEAST_CEILING = new Amount(2000, 16 * 1024 * 1024);
/**
 * A lease can lapse early, which lets a further message through a full stream. So a server is taken
 * to ignore flow control only once this many times the limit is held.
 */
const OVERRUN = 1.25;
/** How often an optional subscription that is not there is looked for. */
const LOOK_AGAIN_MS = 15_000;
const ROLE = 'roles/pubsub.subscriber';

/** The service ends healthy streams with these from time to time. */
const ROUTINE_ENDS: readonly (number | undefined)[] = [Status.unavailable, Status.deadlineExceeded];

/**
 * Receives from one subscription for as long as there is room, whatever happens to its streams.
 * Whatever is handed over counts against the flow control, and keeps its lease, until it is settled.
 */
export class Subscriber {
  readonly name: string;
  readonly retention: RetentionWatch;
  /** Acks whose first call failed. Each comes back as a redelivery unless a retry succeeds. */
  failedAcks = 0;
  streamsOpened = 0;
  /** How often Pub/Sub has said that the subscription does not exist. */
  timesMissing = 0;
  /** What is down and what to do about it. Undefined while it answers, however idle or full. */
  problem: string | undefined;
  /** Whether an optional subscription is there. Any other counts as found. */
  presence: 'unknown' | 'found' | 'absent';
  /** Its first attempt to connect has not ended. */
  starting = true;
  messagesReceived = 0;
  /** When Pub/Sub took the newest message that it has delivered, by its own clock. */
  newestSentAtMs = 0;

  private readonly clientId = randomUUID();
  private readonly sender: AckSender;
  private readonly leases: Leases;
  private readonly callLog: ThrottledLog;
  private outageLog: ThrottledLog;
  private limit = new Amount();
  private stream: Stream | undefined;
  private pulling: Promise<void> | undefined;
  /** A stream brought more than it was asked for, as the emulator's do, and a backlog remains. */
  private overran = false;
  /** The largest body in the last response, by which the next pull is sized. */
  private largestBytes = 1;
  /** Once a stream's message is nacked its later ones are too, or their order would change. */
  private refusing = false;
  private failures = 0;
  /** The latest time at which the subscription is known to have existed. */
  private existedAtMs = -Infinity;
  private started = false;
  private paused = false;
  private readonly stopping = new AbortController();
  private closing: Promise<void> | undefined;

  constructor(private readonly options: SubscriberOptions) {
    const { client, name, ackDeadlineSeconds, clock, log } = options;
    this.name = fullName(client, 'subscriptions', name);
    this.problem = `Connecting to ${this.name}`;
    this.presence = options.optional ? 'unknown' : 'found';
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
    const maxLeaseSeconds = (): number => options.flowControl().maxLeaseSeconds;
    this.leases = new Leases(this.sender, ackDeadlineSeconds * 1000, clock, maxLeaseSeconds);
    this.retention = new RetentionWatch({
      subscription: this.name,
      oldestSentAtMs: () => this.leases.oldestSentAtMs,
      readRetentionMs: () => readRetentionMs(client, this.name),
      clock,
      log,
    });
  }

  private get stopped(): boolean {
    return this.stopping.signal.aborted;
  }

  /** Pub/Sub sends nothing more until a message is settled, so a backlog may wait there unseen. */
  get full(): boolean {
    const { stream } = this;
    return (stream?.held.shareOf(stream.allowance) ?? this.leases.held.shareOf(this.limit)) >= 1;
  }

  /** The share of the flow control that is in use. It passes 1 if the server ignores the limit. */
  get heldShare(): number {
    return this.leases.held.shareOf(this.limit) || 0;
  }

  get holdsMessages(): boolean {
    return this.leases.held.messages > 0;
  }

  /**
   * Tells whether Pub/Sub answers at all, and a refusal is an answer. Unlike a test of permissions,
   * this request travels on the connection that the stream uses.
   */
  answers(timeoutMs: number): Promise<boolean> {
    return readSubscription(this.options.client, this.name, timeoutMs).then(
      () => true,
      (error: unknown) => !ROUTINE_ENDS.includes(statusOf(error)),
    );
  }

  start(): void {
    this.paused = false;
    if (this.started) return;
    this.started = true;
    void this.keepReceiving();
    void this.retention.watch(this.stopping.signal);
  }

  /**
   * Resolves once the subscription has answered a request that was made after this call, and
   * rejects if it cannot. It needs no right but the one to receive.
   */
  async confirmExists(): Promise<void> {
    if (this.problem !== undefined) throw new SluiceError('pubsub-failed', this.problem);
    // With no lease to extend, a pull is the only request that the subscription must answer.
    const request: Promise<unknown> = this.leases.all.size > 0 ? this.leases.probe() : this.pull(1);
    await explained(`reach ${this.name}`, ROLE, request).catch((error: unknown) => {
      this.noteIfMissing((error as Error).cause);
      throw error;
    });
  }

  /** Asks for no more messages until the next `start`. Those that are held keep their leases. */
  pause(): void {
    this.paused = true;
    this.stream?.stop();
  }

  /** No delivery follows. Those already made keep their leases and can be acked. */
  stopReceiving(): void {
    this.stopping.abort();
    this.problem = `No longer receiving from ${this.name}`;
    this.stream?.stop();
  }

  /** Sends the acks that are queued and nacks the rest. Never rejects. */
  close(timeoutMs: number): Promise<void> {
    this.stopReceiving();
    return (this.closing ??= this.release(timeoutMs));
  }

  private async release(timeoutMs: number): Promise<void> {
    const settleAll = async (): Promise<void> => {
      // A message that was nacked before the stream had ended could come straight back on it.
      const ended = Promise.all([this.stream?.ended, this.pulling?.catch(() => undefined)]);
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
        this.limit = new Amount(flow.maxMessages, flow.maxBytes);
        this.refusing = false;
        if (this.paused) await this.wait(WHILE_PAUSED_MS);
        else if (this.leases.held.shareOf(this.limit) >= 1) await this.waitWhileFull();
        else if (this.overran) await (this.pulling = this.pullWhatFits());
        else await this.runStream();
      } catch (error) {
        this.noteOutage(error);
        await this.wait(this.presence === 'absent' ? LOOK_AGAIN_MS : backoffMs(this.failures));
      }
    }
  }

  /** Runs one stream to its end. Rejects unless the end was asked for. */
  private async runStream(): Promise<void> {
    const { client, ackDeadlineSeconds, clock } = this.options;
    const channel = await openChannel(client, CONNECT_TIMEOUT_MS);
    if (this.stopped || this.paused) return;
    const stream: Stream = new Stream({
      channel,
      subscription: this.name,
      clientId: this.clientId,
      ackDeadlineSeconds,
      allowance: this.limit.minus(this.leases.held),
      clock,
      onResponse: ({ receivedMessages, subscriptionProperties }) => {
        if (!stream.stopped) this.noteAnswer(stream.openedAtMs);
        this.sender.exactlyOnce = subscriptionProperties?.exactlyOnceDeliveryEnabled ?? false;
        const lease = this.leases.begin(stream);
        this.handOver(receivedMessages, lease);
        if (this.overran) stream.stop();
        // With exactly-once delivery, the service expects a receipt for each message.
        if (this.sender.exactlyOnce) void this.leases.extend([lease]);
      },
    });
    this.stream = stream;
    this.streamsOpened++;

    const reviewSoon = (): (() => void) =>
      clock.after(REVIEW_MS, () => {
        cancelReview = reviewSoon();
        if (!stream.stopped) this.review(stream);
      });
    let cancelReview = reviewSoon();
    const error = await stream.ended;
    cancelReview();
    this.stream = undefined;
    if (stream.stopped && statusOf(error) !== Status.notFound) return;
    throw (error as Error | undefined) ?? new SluiceError('pubsub-failed', 'the stream was closed');
  }

  /**
   * A server that has overrun one stream would overrun the next, and each message too many costs
   * memory and a delivery attempt. So the rest of its backlog is taken by pulls that fit the room.
   */
  private async pullWhatFits(): Promise<void> {
    const room = this.limit.minus(this.leases.held);
    const count = await this.pull(
      Math.min(room.messages, Math.ceil(room.bytes / this.largestBytes)),
    );
    this.overran = count > 0;
  }

  /** Hands over what one pull brings, and tells how many messages that was. */
  private async pull(maxMessages: number): Promise<number> {
    const { client, clock } = this.options;
    const askedAtMs = clock.monotonicMs();
    const api = await client.subscriberApi();
    const request = { subscription: this.name, maxMessages, returnImmediately: true };
    const [response] = await api.pull(request, { timeout: PULL_TIMEOUT_MS, retry: null });
    const received = response.receivedMessages as PullResponse['receivedMessages'];
    this.noteAnswer(askedAtMs);
    // The first lease of a pull is the subscription's own, which may be as short as 10 s.
    const lease = this.leases.begin();
    lease.endsAtMs = askedAtMs;
    this.handOver(received, lease);
    void this.leases.extend([lease]);
    return received.length;
  }

  private handOver(received: PullResponse['receivedMessages'], lease: Lease): void {
    const { source, onDelivery } = this.options;
    const { limit } = this;
    const { held } = this.leases;
    // A server that honours flow control stays under this, even when every lease has lapsed.
    const ceiling = new Amount(
      Math.max(2 * limit.messages, LEAST_CEILING.messages),
      Math.max(2 * limit.bytes, LEAST_CEILING.bytes),
    );
    this.largestBytes = 1;
    for (const { ackId, message } of received) {
      this.largestBytes = Math.max(this.largestBytes, message.data.length);
      this.refusing ||= this.stopped || held.shareOf(ceiling) >= 1;
      if (this.refusing) {
        this.sender.queue('nack', ackId, lease.endsAtMs);
        continue;
      }
      const delivery = new StreamDelivery(ackId, message, source, lease);
      this.messagesReceived++;
      lease.sentAtMs = Math.min(lease.sentAtMs, delivery.sentAtMs);
      this.newestSentAtMs = Math.max(this.newestSentAtMs, delivery.sentAtMs);
      try {
        onDelivery(delivery);
      } catch (err) {
        // A nack would bring it straight back.
        delivery.abandon();
        this.callLog.warn('handler', { err }, 'A delivery was not handled');
      }
      // The service stops sending once a limit is reached, so the last message may cross it.
      this.overran ||=
        held.messages - 1 >= OVERRUN * limit.messages ||
        held.bytes - delivery.bytes >= OVERRUN * limit.bytes;
    }
    this.overran ||= this.refusing;
  }

  /** Accepts a stream that has lasted, and stops one that a new stream would do better than. */
  private review(stream: Stream): void {
    const { clock, log, silenceLimitMs = SILENCE_LIMIT_MS } = this.options;
    const nowMs = clock.monotonicMs();
    const { atFirst, afterFailure } = ACCEPTED_AFTER_MS;
    if (nowMs - stream.openedAtMs < (this.failures > 0 ? afterFailure : atFirst)) return;
    this.noteAnswer(stream.openedAtMs);

    // A stream cannot use the room that earlier streams' messages free, nor that of postponed ones.
    const heldBefore = this.leases.held.minus(stream.held);
    const unusable = this.limit.minus(heldBefore).minus(stream.allowance);
    const isSmall =
      unusable.shareOf(this.limit) >= WORTH_A_STREAM ||
      stream.postponed.shareOf(stream.allowance) >= WORTH_A_STREAM;
    // A mute stream cannot be told from an idle one, so both are replaced, which harms neither.
    if (stream.held.shareOf(stream.allowance) >= 1) stream.busyAtMs = nowMs;
    const isSilent = nowMs - stream.busyAtMs >= silenceLimitMs;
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
    await this.wait(WHILE_FULL_MS.look);
  }

  /** Ends early when the subscriber stops. */
  private wait(delayMs: number): Promise<void> {
    return sleep(this.options.clock, delayMs, this.stopping.signal).catch(() => undefined);
  }

  private noteAnswer(askedAtMs: number): void {
    this.existedAtMs = Math.max(this.existedAtMs, askedAtMs);
    this.failures = 0;
    if (this.problem === undefined || this.stopped) return;
    const { log, clock } = this.options;
    this.problem = undefined;
    this.presence = 'found';
    this.starting = false;
    this.outageLog = new ThrottledLog(log, clock);
    log.info({ subscription: this.name }, 'Receiving from Pub/Sub');
  }

  private noteOutage(error: unknown): void {
    if (statusOf(error) === Status.notFound) this.timesMissing++;
    const isRoutine = ++this.failures === 1 && ROUTINE_ENDS.includes(statusOf(error));
    if (isRoutine || this.stopped) return;
    this.starting = false;
    this.problem = `Cannot receive from ${this.name}: ${explain(error, ROLE)}`;
    if (this.presence === 'found') {
      this.outageLog.warn('outage', { subscription: this.name }, this.problem);
    }
    const isNotThere = statusOf(error) === Status.notFound || lacksRole(error);
    if (!this.options.optional || !isNotThere || this.presence === 'absent') return;
    this.presence = 'absent';
    this.options.log.info(
      { subscription: this.name },
      `Working without a spillway. ${this.problem}`,
    );
  }

  /** A call can learn that the subscription is deleted before its stream does. */
  private noteIfMissing(error: unknown): void {
    if (statusOf(error) !== Status.notFound) return;
    this.noteOutage(error);
    this.stream?.stop();
  }

  private noteFailedCall(change: LeaseChange, messages: number, error: unknown): void {
    if (change === 'ack') this.failedAcks += messages;
    this.noteIfMissing(error);
    const what = change === 'ack' ? 'Acks failed' : 'Leases could not be changed';
    this.callLog.warn(
      what,
      { subscription: this.name, messages, failedAcks: this.failedAcks },
      `${what}, so those messages may come again: ${explain(error, ROLE)}`,
    );
  }
}
