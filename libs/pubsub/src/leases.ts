import type { Clock } from '#common';
import type { AckSender, QueuedChange } from './ack-sender';

/** A number of messages and their size, which are the two things that flow control limits. */
export class Amount {
  constructor(
    public messages = 0,
    public bytes = 0,
  ) {}

  add(messages: number, bytes: number): void {
    this.messages += messages;
    this.bytes += bytes;
  }

  minus(other: Amount): Amount {
    return new Amount(this.messages - other.messages, this.bytes - other.bytes);
  }

  /** The part of a limit that this takes up, by whichever of the two measures is greater. */
  shareOf(limit: Amount): number {
    return Math.max(this.messages / limit.messages, this.bytes / limit.bytes);
  }
}

/** What the server counts against one stream's flow control. */
export interface StreamCounts {
  /** The messages that are not yet settled. */
  readonly held: Amount;
  /** The worker has let go of these, but they stay leased for ten minutes. */
  readonly postponed: Amount;
}

export type LeaseEnd = QueuedChange | 'abandon';

/** The messages of one response. They share a deadline, so that little is kept for each. */
export class Lease {
  /** A settled message's entry is undefined. */
  private readonly ackIds: (string | undefined)[] = [];
  private unsettled = 0;
  extending = false;
  /** When Pub/Sub took the oldest of its messages. */
  sentAtMs = Infinity;

  constructor(
    private readonly leases: Leases,
    private readonly stream: StreamCounts | undefined,
    public endsAtMs: number,
    /** The longest lease is counted from this time. */
    public heldSinceMs: number,
  ) {}

  get unsettledIds(): string[] {
    return this.ackIds.filter((ackId) => ackId !== undefined);
  }

  /** Returns the message's index, by which it is settled. */
  hold(ackId: string, bytes: number): number {
    if (this.unsettled++ === 0) this.leases.all.add(this);
    this.leases.held.add(1, bytes);
    this.stream?.held.add(1, bytes);
    return this.ackIds.push(ackId) - 1;
  }

  /** Only a message's first settlement counts. */
  settle(index: number, bytes: number, how: LeaseEnd): void {
    const ackId = this.ackIds[index];
    if (ackId === undefined) return;
    this.ackIds[index] = undefined;
    if (--this.unsettled === 0) this.leases.all.delete(this);
    this.leases.held.add(-1, -bytes);
    this.stream?.held.add(-1, -bytes);
    if (how === 'postpone') this.stream?.postponed.add(1, bytes);
    if (how !== 'abandon') this.leases.sender.queue(how, ackId, this.endsAtMs);
  }

  /** For the close, after which the amounts that are held no longer matter. */
  nackAll(): void {
    for (const index of this.ackIds.keys()) this.settle(index, 0, 'nack');
  }
}

const SWEEPS_PER_DEADLINE = 10;

/** Everything that is outstanding on one subscription, whichever stream brought it. */
export class Leases {
  readonly all = new Set<Lease>();
  readonly held = new Amount();
  private cancelSweep: (() => void) | undefined;

  constructor(
    readonly sender: AckSender,
    private readonly deadlineMs: number,
    private readonly clock: Clock,
    private readonly maxLeaseSeconds: () => number,
  ) {}

  get oldestSentAtMs(): number {
    let oldest = Infinity;
    for (const { sentAtMs } of this.all) oldest = Math.min(oldest, sentAtMs);
    return oldest;
  }

  /** The stream's deadline is the first lease, so no call is needed yet. */
  begin(stream?: StreamCounts): Lease {
    const nowMs = this.clock.monotonicMs();
    this.cancelSweep ??= this.scheduleSweep();
    return new Lease(this, stream, nowMs + this.deadlineMs, nowMs);
  }

  /** If this fails, a later sweep tries again. */
  async extend(leases: readonly Lease[]): Promise<void> {
    const endsAtMs = this.clock.monotonicMs() + this.deadlineMs;
    for (const lease of leases) lease.extending = true;
    const extended = await this.sender.extend(leases.flatMap((lease) => lease.unsettledIds)).then(
      () => true,
      () => false,
    );
    for (const lease of leases) {
      lease.extending = false;
      if (extended) lease.endsAtMs = endsAtMs;
    }
  }

  /** Extends one message's lease, to learn whether the subscription answers. */
  async probe(): Promise<void> {
    for (const lease of this.all) return this.sender.extend(lease.unsettledIds.slice(0, 1));
  }

  nackAll(): void {
    this.cancelSweep?.();
    for (const lease of this.all) lease.nackAll();
  }

  private scheduleSweep(): () => void {
    return this.clock.after(this.deadlineMs / SWEEPS_PER_DEADLINE, () => {
      this.cancelSweep = this.all.size > 0 ? this.scheduleSweep() : undefined;
      const nowMs = this.clock.monotonicMs();
      const longestMs = this.maxLeaseSeconds() * 1000;
      // Time without a limit is not counted, or every lease would lapse when a long pause ends.
      if (longestMs === Infinity) for (const lease of this.all) lease.heldSinceMs = nowMs;
      const isDue = ({ extending, endsAtMs, heldSinceMs }: Lease): boolean =>
        !extending && endsAtMs - nowMs <= this.deadlineMs / 2 && nowMs - heldSinceMs < longestMs;
      void this.extend([...this.all].filter(isDue));
    });
  }
}
