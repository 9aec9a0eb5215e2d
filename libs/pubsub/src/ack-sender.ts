import { backoffMs, type Clock, sleep } from '#common';
import type { Client } from './client';
import { Status, statusOf } from './errors';

const QUEUED_CHANGES = ['ack', 'nack', 'postpone'] as const;

export type QueuedChange = (typeof QUEUED_CHANGES)[number];
export type LeaseChange = QueuedChange | 'extend';
type Batch = Record<QueuedChange, string[]> & { leasesEndAtMs: number };

const emptyBatch = (): Batch => ({ ack: [], nack: [], postpone: [], leasesEndAtMs: 0 });

export interface AckSenderOptions {
  readonly client: Client;
  readonly subscription: string;
  readonly ackDeadlineSeconds: number;
  readonly clock: Clock;
  /** The subscription has answered a call that was sent at this time, so it existed then. */
  readonly onAnswer: (sentAtMs: number) => void;
  /** `messages` counts those for which this is the first failure. */
  readonly onFailure: (change: LeaseChange, messages: number, error: unknown) => void;
}

/** The service refuses a request of over 524,288 bytes. The rest is for the subscription's name. */
const MAX_ACK_ID_BYTES = 520_000;
/**
 * With exactly-once delivery a failure names each ack id in the reply's trailers, and Node ends the
 * whole connection when those pass 64 KB.
 */
const MOST_EXACTLY_ONCE_IDS = 150;
/** An encoded ack id has a tag and a length before it. */
const BYTES_AROUND_ID = 3;
/** How long an ack waits for others to share its call. */
const BATCH_MS = 20;
const LONGEST_LEASE_SECONDS = 600;
/** A call that fails with one of these would fail again. */
const FINAL: readonly (number | undefined)[] = [Status.invalidArgument, Status.notFound];

/** Ack ids are ASCII, so their length is their size. */
function inRequests(ackIds: readonly string[], exactlyOnce: boolean): string[][] {
  const mostIds = exactlyOnce ? MOST_EXACTLY_ONCE_IDS : Infinity;
  const requests: string[][] = [];
  let from = 0;
  let bytes = 0;
  for (let at = 0; at < ackIds.length; at++) {
    const size = ackIds[at].length + BYTES_AROUND_ID;
    bytes += size;
    if (bytes <= MAX_ACK_ID_BYTES && at - from < mostIds) continue;
    requests.push(ackIds.slice(from, at));
    [from, bytes] = [at, size];
  }
  if (from < ackIds.length) requests.push(ackIds.slice(from));
  return requests;
}

/** With exactly-once delivery an error names the ack ids that failed. The others succeeded. */
function verdictsOf(error: unknown): Partial<Record<string, string>> | undefined {
  const { reason, errorInfoMetadata } = error as {
    reason?: string;
    errorInfoMetadata?: Record<string, string>;
  };
  return reason === 'EXACTLY_ONCE_ACKID_FAILURE' ? errorInfoMetadata : undefined;
}

/** Sends one subscription's acks, nacks and extensions, in requests that the service accepts. */
export class AckSender {
  /** Whether the subscription delivers exactly once, which its streams tell. */
  exactlyOnce = false;
  private queued = emptyBatch();
  private cancelBatch: (() => void) | undefined;
  private readonly inFlight = new Set<Promise<void>>();
  private closed = false;

  constructor(private readonly options: AckSenderOptions) {}

  /** The call is retried for as long as a lease in its batch lasts. */
  queue(change: QueuedChange, ackId: string, leaseEndsAtMs: number): void {
    const { queued } = this;
    queued[change].push(ackId);
    if (leaseEndsAtMs > queued.leasesEndAtMs) queued.leasesEndAtMs = leaseEndsAtMs;
    this.cancelBatch ??= this.options.clock.after(BATCH_MS, () => void this.flush());
  }

  /** Sends what is queued, and resolves when every call so far has succeeded or been given up. */
  async flush(): Promise<void> {
    const { queued } = this;
    this.queued = emptyBatch();
    this.cancelBatch?.();
    this.cancelBatch = undefined;
    for (const change of QUEUED_CHANGES) {
      for (const ackIds of inRequests(queued[change], this.exactlyOnce)) {
        const sending = this.sendUntil(queued.leasesEndAtMs, change, ackIds);
        this.inFlight.add(sending);
        void sending.then(() => this.inFlight.delete(sending));
      }
    }
    await Promise.all(this.inFlight);
  }

  /** Makes one attempt. Rejects unless each lease was extended or is beyond saving. */
  async extend(ackIds: readonly string[]): Promise<void> {
    const extend = async (request: string[]): Promise<void> => {
      const failure = await this.send('extend', request);
      if (!failure) return;
      if (verdictsOf(failure.error) && failure.retry.length === 0) return;
      this.options.onFailure('extend', failure.messages, failure.error);
      throw failure.error;
    };
    await Promise.all(inRequests(ackIds, this.exactlyOnce).map(extend));
  }

  /** Ends the retries. */
  close(): void {
    this.closed = true;
  }

  private async sendUntil(endMs: number, change: LeaseChange, ackIds: string[]): Promise<void> {
    const { clock, onFailure } = this.options;
    for (let attempt = 1, left = ackIds; !this.closed; attempt++) {
      const failure = await this.send(change, left);
      if (!failure) return;
      onFailure(change, attempt === 1 ? failure.messages : 0, failure.error);
      left = failure.retry;
      if (left.length === 0 || clock.monotonicMs() >= endMs) return;
      await sleep(clock, backoffMs(attempt));
    }
  }

  private async send(
    change: LeaseChange,
    ackIds: string[],
  ): Promise<{ error: unknown; messages: number; retry: string[] } | undefined> {
    const { client, subscription, ackDeadlineSeconds, clock, onAnswer } = this.options;
    const sentAtMs = clock.monotonicMs();
    // A lease is extended when half of it is left, so this leaves time for a second attempt.
    const options = { timeout: (ackDeadlineSeconds * 1000) / 3 };
    try {
      const api = await client.subscriberApi();
      const request = { subscription, ackIds };
      if (change === 'ack') await api.acknowledge(request, options);
      else {
        const seconds = { nack: 0, extend: ackDeadlineSeconds, postpone: LONGEST_LEASE_SECONDS }[
          change
        ];
        await api.modifyAckDeadline({ ...request, ackDeadlineSeconds: seconds }, options);
      }
      onAnswer(sentAtMs);
      return undefined;
    } catch (error) {
      const verdicts = verdictsOf(error);
      if (!verdicts) {
        const retry = FINAL.includes(statusOf(error)) ? [] : ackIds;
        return { error, messages: ackIds.length, retry };
      }
      onAnswer(sentAtMs);
      const retry = ackIds.filter((id) => verdicts[id]?.startsWith('TRANSIENT'));
      return { error, messages: Object.keys(verdicts).length, retry };
    }
  }
}
