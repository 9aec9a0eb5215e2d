import type { Lane, QueuedRun } from '#leaky-bucket';
import type { Decoded, Fault, RawMessage, Run, Series } from '#readings';
import type { Delivery } from './ports';
import type { Outcome } from './stats';

const MOST_FAULTS = 10;

/** A message between its receipt and its ack. */
export class HeldMessage {
  /** The latest copy of the message, which is the one to ack or nack. */
  lease: Delivery;
  /** What a mapping made of it: a body in Sluice's own form, or else the final result. */
  mapped: RawMessage | Decoded | undefined = undefined;
  lane: Lane;
  step: 'decoding' | 'waiting' | 'writing' | 'settling' = 'decoding';
  /** The spillway has a copy, so this worker need not store it. */
  spilled = false;
  spillInFlight = false;
  /** How many points it has, and the memory that they take once decoded. */
  points = 0;
  decodedBytes = 0;
  /** How many of its points are not yet stored and rolled up. */
  pointsLeft = 0;
  /** The memory that it takes besides its body while it waits for room. */
  waitingBytes = 0;
  /** How it ends unless it is spilled or has a fault. */
  outcome: Outcome = 'stored';
  faults: Fault[] | undefined = undefined;
  /** The shards that it has points for. They are noted only where a shard's outage can spill it. */
  shards: ReadonlySet<string> | undefined = undefined;
  private resume: (() => void) | undefined = undefined;

  constructor(
    readonly delivery: Delivery,
    /** Messages are numbered in the order of their receipt. */
    readonly sequence: number,
    readonly receivedAtMs: number,
  ) {
    this.lease = delivery;
    this.lane = delivery.source === 'backfill' ? 'backfill' : 'live';
  }

  /**
   * When it entered Pub/Sub. A spilled message keeps its first time, since Sluice delayed it. A
   * replayed recording does not, or last month's live messages would count as live today.
   */
  get queuedAtMs(): number {
    return this.delivery.spilled ? this.delivery.publishTimeMs : this.delivery.sentAtMs;
  }

  /** Resolves at the next `wake`. The caller then checks again what it is waiting for. */
  sleep(): Promise<void> {
    return new Promise((resolve) => (this.resume = resolve));
  }

  wake(): void {
    this.resume?.();
    this.resume = undefined;
  }

  /** Lets a redelivered copy take over the lease, so that nothing is queued twice. */
  renewLease(copy: Delivery): void {
    copy.dropBody();
    this.lease.abandon();
    this.lease = copy;
  }

  startWriting({ points, faults, skipped, unsampled, tooOld }: Decoded): void {
    this.step = 'writing';
    this.mapped = undefined;
    this.pointsLeft = points;
    for (const fault of faults) this.addFault(fault);
    if (skipped) this.outcome = 'skipped';
    else if (points === 0) this.outcome = unsampled + tooOld > 0 ? 'discarded' : 'empty';
  }

  addFault(fault: Fault): void {
    this.faults ??= [];
    const known = this.faults.some(({ detail }) => detail === fault.detail);
    if (!known && this.faults.length < MOST_FAULTS) this.faults.push(fault);
  }
}

/** One series' readings from one message, on their way through the bucket. */
export class HeldRun implements Run, QueuedRun {
  readonly series: Series;
  readonly minutes: number[];
  readonly values: number[];
  readonly deviceId: string;
  readonly lane: Lane;
  readonly points: number;
  taken = 0;
  next: this | undefined = undefined;

  constructor(
    readonly message: HeldMessage,
    { series, minutes, values }: Run,
  ) {
    this.series = series;
    this.minutes = minutes;
    this.values = values;
    this.deviceId = series.deviceId;
    this.lane = message.lane;
    this.points = minutes.length;
  }

  get publishedAtMs(): number {
    return this.message.delivery.publishTimeMs;
  }
}
