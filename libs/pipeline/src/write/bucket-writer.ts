import type { Allowance, BackfillLimit, Bucket } from '#leaky-bucket';
import {
  type Batch,
  type BatchWriter,
  type Connection,
  pointsIn,
  type SliceOf,
  type Store,
} from '#storage';
import type { HeldRun } from '../model/held-message';

/**
 * What may await InfluxDB's reply at one time. It is counted in points, so a server that answers
 * late gets more small writes at once and keeps the leak rate, but is never handed more work.
 */
const MOST_POINTS_IN_FLIGHT = 20_000;
/** This includes writes that are paused, such as one that timed out and may still land. */
const MOST_OPEN_WRITES = 32;
/** A few points wait this long for more, since small requests cost InfluxDB several times as much. */
const LINGER_MS = 250;

export interface BucketWriterOptions extends Required<
  Pick<Batch<HeldRun>, 'onWritten' | 'onReply'>
> {
  readonly bucket: Bucket<HeldRun>;
  readonly allowance: Allowance;
  readonly backfillLimit: BackfillLimit;
  readonly batchWriter: BatchWriter;
  readonly store: Store;
  readonly connection: Connection;
  /** Tells whether no more points will come for now, so that there is nothing to linger for. */
  readonly isBackedUp: () => boolean;
  readonly onIdle: () => void;
  readonly onError: (error: unknown) => void;
}

/** Lets the bucket leak into InfluxDB as allowance comes in. Time drives it, never a message. */
export class BucketWriter {
  openWrites = 0;
  private pointsInFlight = 0;
  private stopped = false;
  private filledAtMs = 0;
  private progressAtMs = 0;
  private waiter: { readonly isOver: () => boolean; readonly resume: () => void } | undefined;

  constructor(private readonly options: BucketWriterOptions) {}

  /** How long writes have been open without any point being written. */
  get stalledMs(): number {
    return this.openWrites > 0 ? this.nowMs() - this.progressAtMs : 0;
  }

  /** Backfill waits for its limit, so no hurry would bring more of it. */
  get holdsBackfill(): boolean {
    return this.options.bucket.pointsIn('backfill') > 0 && this.options.backfillLimit.isSet;
  }

  get isIdle(): boolean {
    return this.openWrites === 0 && this.isQuiet;
  }

  private get isQuiet(): boolean {
    const { bucket } = this.options;
    return (this.holdsBackfill ? bucket.pointsIn('live') : bucket.points) === 0;
  }

  private get backfillRoom(): number {
    return this.options.backfillLimit.roomFor(this.options.bucket.readyIn('backfill'));
  }

  private get sendablePoints(): number {
    return this.options.bucket.readyIn('live') + this.backfillRoom;
  }

  add(run: HeldRun): void {
    if (this.isQuiet) this.filledAtMs = this.nowMs();
    this.options.bucket.add(run);
    this.wake();
  }

  start(): void {
    this.leak().catch(this.options.onError);
  }

  /** Starts no more writes. Those that are open go on. */
  stop(): void {
    this.stopped = true;
    this.wake();
  }

  /** Call this when something that the writer may be waiting for has changed. */
  wake(): void {
    if (this.waiter?.isOver()) this.waiter.resume();
  }

  private async leak(): Promise<void> {
    const { bucket, allowance, batchWriter, store, connection } = this.options;
    for (;;) {
      await this.until(() => this.sendablePoints > 0 && this.mayOpenWrite());
      await this.linger();
      // All other waiting comes before the grant, which must be used the moment it is given.
      await connection.whenOpen(batchWriter.purpose);
      await store.horizon(0);
      await store.whenWritable?.();
      if (this.isStopped()) return;
      if (this.sendablePoints === 0) continue;
      const granted = await allowance.acquire(
        bucket.demand(batchWriter.largestRequest, this.backfillRoom),
        connection.signal,
      );
      if (this.isStopped()) return;
      if (connection.isOpen(batchWriter.purpose) && this.sendablePoints > 0) {
        this.write(bucket.take(granted, this.backfillRoom)).catch(this.options.onError);
      }
    }
  }

  private async linger(): Promise<void> {
    const { bucket, allowance, batchWriter, connection, isBackedUp } = this.options;
    const enough = Math.min(allowance.largestGrant * 0.8, batchWriter.largestRequest);
    const leftMs = this.filledAtMs + LINGER_MS - this.nowMs();
    if (leftMs <= 0) return;
    const cancel = connection.clock.after(leftMs, () => this.waiter?.resume());
    await this.until(() =>
      this.holdsBackfill
        ? bucket.readyIn('live') >= enough || this.backfillRoom > 0
        : bucket.readyPoints >= enough || isBackedUp(),
    );
    cancel();
  }

  private async write(slices: SliceOf<HeldRun>[]): Promise<void> {
    const { bucket, allowance, backfillLimit, batchWriter, connection, onWritten, onReply } =
      this.options;
    if (this.openWrites++ === 0) this.progressAtMs = this.nowMs();
    const points = pointsIn(slices);
    this.pointsInFlight += points;
    const backfill = pointsIn(slices.filter(({ run }) => run.lane === 'backfill'));
    backfillLimit.started(backfill);
    // The first request was granted already. Each retry needs a grant of its own.
    let granted = points;
    await batchWriter.deliver({
      slices,
      permit: (wanted) => {
        const permitted = Math.min(granted, wanted);
        granted = 0;
        const demand = { live: 0, backfill: 0, [slices[0].run.lane]: wanted };
        return permitted > 0
          ? Promise.resolve(permitted)
          : allowance.acquire(demand, connection.signal);
      },
      onWritten: (written, fault) => {
        this.progressAtMs = this.nowMs();
        onWritten(written, fault);
      },
      onReply: (sent, verdict, elapsedMs) => {
        if (backfill > 0 && verdict.kind === 'stored') backfillLimit.answered(backfill, elapsedMs);
        onReply(sent, verdict, elapsedMs);
      },
      onPause: (paused) => {
        this.pointsInFlight += paused ? -points : points;
        this.wake();
      },
    });
    bucket.release(slices);
    this.pointsInFlight -= points;
    backfillLimit.ended(backfill);
    this.openWrites--;
    this.wake();
    if (this.openWrites === 0) this.options.onIdle();
  }

  private mayOpenWrite(): boolean {
    const { allowance, batchWriter } = this.options;
    const nextPoints = Math.min(allowance.largestGrant, batchWriter.largestRequest);
    return (
      this.openWrites < MOST_OPEN_WRITES &&
      this.pointsInFlight + nextPoints <= MOST_POINTS_IN_FLIGHT
    );
  }

  private until(condition: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const resume = (): void => {
        this.waiter = undefined;
        resolve();
      };
      this.waiter = { isOver: () => this.stopped || condition(), resume };
      this.wake();
    });
  }

  /** TypeScript would take a plain field to be unchanged across an `await`. */
  private isStopped(): boolean {
    return this.stopped;
  }

  private nowMs(): number {
    return this.options.connection.clock.monotonicMs();
  }
}
