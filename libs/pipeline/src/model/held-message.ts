import type { Lane, QueuedRun } from '#leaky-bucket';
import type { Decoded, Fault, RawMessage, RowValue, Run, Series } from '#readings';
import type { Job } from './job';
import type { Delivery } from './ports';
import type { Outcome } from './stats';

const MOST_FAULTS = 10;
const NO_RUNS: readonly HeldRun[] = [];

/**
 * Where a message is on its way. One that is `set-aside` has a large body, and waits for the memory
 * to decode it. One that is `waiting` has been decoded once, and waits for room in its lane.
 */
export type Step =
  'received' | 'mapping' | 'set-aside' | 'decoded' | 'waiting' | 'writing' | 'settling';

/**
 * Offers a message to the spiller, and tells whether that took it. If the spill then fails, the
 * message is handed to `otherwise`.
 */
export type Divert = (message: HeldMessage, otherwise: (message: HeldMessage) => void) => boolean;

/** A message between its receipt and its ack. */
export class HeldMessage {
  step: Step = 'received';
  /** The latest copy of the message, which is the one to ack or nack. */
  lease: Delivery;
  lane: Lane;
  /** The job that its attribute names. */
  jobId: string | undefined = undefined;
  /** The job that it is counted in. All backfill has one. */
  job: Job | undefined = undefined;
  /** The mapping thread that it needs, if it needs one. */
  mappingLane: Lane | undefined = undefined;
  /** What a mapping made of it: a body in Sluice's own form, or else the final result. */
  mapped: RawMessage | Decoded | undefined = undefined;
  /** How many points it has. Until it is decoded, this is the size of its job's latest message. */
  points = 0;
  /** The memory that its points take once decoded. */
  decodedBytes = 0;
  /** The shards that it has points for. They are noted only if there are several. */
  shards: ReadonlySet<string> | undefined = undefined;
  /** The part of the bucket's capacity that it takes, while it does. */
  room: Lane | 'reserve' | undefined = undefined;
  /** What it has put into the bucket. */
  runs = NO_RUNS;
  /** How many of its points are not yet stored and rolled up. */
  pointsLeft = 0;
  /** The share of its points whose write has ended. This is noted for backfill only. */
  shareWritten = 0;
  isBeingSpilled = false;
  hasFailedToSpill = false;
  /** How it ends, unless it has a fault. */
  outcome: Outcome = 'stored';
  faults: Fault[] | undefined = undefined;

  constructor(
    readonly delivery: Delivery,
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

  /** No more of it is to be written. */
  get isWithdrawn(): boolean {
    return this.outcome === 'spilled' || this.outcome === 'cancelled';
  }

  /** Lets a redelivered copy take over the lease, so that nothing is queued twice. */
  renewLease(copy: Delivery): void {
    copy.dropBody();
    this.lease.abandon();
    this.lease = copy;
  }

  startWriting({ runs, points, faults, skipped, unsampled, tooOld }: Decoded): void {
    this.step = 'writing';
    this.runs = runs.map((run) => new HeldRun(this, run));
    this.pointsLeft = points;
    for (const fault of faults) this.addFault(fault);
    if (skipped) this.outcome = 'skipped';
    else if (points === 0) this.outcome = unsampled + tooOld > 0 ? 'discarded' : 'empty';
  }

  /** Frees its readings, since it may be held for long while its dead letter cannot be saved. */
  startSettling(): void {
    this.step = 'settling';
    this.runs = NO_RUNS;
  }

  addFault(fault: Fault): void {
    this.faults ??= [];
    const known = this.faults.some(({ detail }) => detail === fault.detail);
    if (!known && this.faults.length < MOST_FAULTS) this.faults.push(fault);
  }
}

/** One series' readings from one message, on their way through the bucket. */
export class HeldRun implements Run, QueuedRun {
  /** Its shard puts the cache's entry here, which stands for the same series. */
  series: Series;
  readonly minutes: number[];
  readonly seconds: readonly number[] | undefined;
  readonly values: RowValue[];
  taken = 0;
  /** How many of the points taken have had their write ended. */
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
  }

  get deviceId(): string {
    return this.series.deviceId;
  }

  get lane(): Lane {
    return this.message.lane;
  }

  get points(): number {
    return this.minutes.length;
  }

  get job(): Job | undefined {
    return this.message.job;
  }

  get publishedAtMs(): number {
    return this.message.delivery.publishTimeMs;
  }

  addFault(fault: Fault): void {
    this.message.addFault({ ...fault, deviceId: this.deviceId });
  }
}
