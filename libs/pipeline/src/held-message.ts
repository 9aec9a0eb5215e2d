import type { Lane, QueuedRun } from '#leaky-bucket';
import type { Decoded, Fault, RawMessage, Run, Series } from '#readings';
import type { Job } from './job';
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
  /** The job that its attribute names, and the one that it is counted in. All backfill has the latter. */
  jobId: string | undefined = undefined;
  job: Job | undefined = undefined;
  /** Its job was cancelled, so no more of it is written. */
  cancelled = false;
  /** It belongs to a small job, so others are spilled to make room for it. */
  claimsRoom = false;
  /** No room could be made for it, so it enters a lane that is full. */
  overdraws = false;
  /** What it has put into the bucket. This is noted for backfill only. */
  runs: HeldRun[] | undefined = undefined;
  step: 'decoding' | 'waiting' | 'writing' | 'settling' = 'decoding';
  /** The spillway has a copy, so this worker need not store it. */
  spilled = false;
  spillInFlight = false;
  /** How many points it has, and the memory that they take once decoded. */
  points = 0;
  decodedBytes = 0;
  /** How many of its points are not yet stored and rolled up. */
  pointsLeft = 0;
  /** The share of its points whose write has ended. This is noted for backfill only. */
  shareWritten = 0;
  /** The memory that it takes besides its body while it waits for room. */
  waitingBytes = 0;
  /** How it ends unless it is withdrawn or has a fault. */
  outcome: Outcome = 'stored';
  faults: Fault[] | undefined = undefined;
  /** The shards that it has points for. They are noted only where a shard's outage can spill it. */
  shards: ReadonlySet<string> | undefined = undefined;
  private resume: ((message: HeldMessage) => void) | undefined = undefined;

  constructor(
    readonly delivery: Delivery,
    /** Messages are numbered in the order of their receipt. */
    public sequence: number,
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

  /** It needs no room in the bucket any more. */
  get withdrawn(): boolean {
    return this.spilled || this.cancelled;
  }

  /** Some of its backfill has left the bucket. */
  get started(): boolean {
    return this.runs?.some(({ taken }) => taken > 0) ?? false;
  }

  get result(): Outcome {
    if (this.spilled) return 'spilled';
    return this.cancelled ? 'cancelled' : this.outcome;
  }

  /** Resolves at the next `wake`. The caller then checks again what it is waiting for. */
  sleep(): Promise<unknown> {
    return new Promise((resolve) => this.onWake(resolve));
  }

  /** Has the next `wake`, and only that one, call `resume`. */
  onWake(resume: (message: HeldMessage) => void): void {
    this.resume = resume;
  }

  /** The message may be looked at before this returns, so change it first. */
  wake(): void {
    const { resume } = this;
    this.resume = undefined;
    resume?.(this);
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
    if (this.job) this.runs = [];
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
  readonly seconds: readonly number[] | undefined;
  readonly values: number[];
  readonly deviceId: string;
  readonly lane: Lane;
  readonly points: number;
  taken = 0;
  /** How many of the points taken have had their write ended. This is noted for backfill only. */
  written = 0;
  /** No more of it will be taken. */
  cutShort = false;
  next: this | undefined = undefined;

  constructor(
    readonly message: HeldMessage,
    { series, minutes, seconds, values }: Run,
  ) {
    this.series = series;
    this.minutes = minutes;
    this.seconds = seconds;
    this.values = values;
    this.deviceId = series.deviceId;
    this.lane = message.lane;
    this.points = minutes.length;
  }

  get job(): Job | undefined {
    return this.message.job;
  }

  addFault(fault: Fault): void {
    this.message.addFault({ ...fault, deviceId: this.deviceId });
  }

  firstRows(count: number): HeldRun {
    const { series, minutes, values, points } = this;
    const rows = {
      minutes: minutes.slice(0, count),
      seconds: this.seconds?.slice(0, count),
      values: values.slice(0, (count * values.length) / points),
    };
    return new HeldRun(this.message, { series, ...rows });
  }

  get publishedAtMs(): number {
    return this.message.delivery.publishTimeMs;
  }
}
