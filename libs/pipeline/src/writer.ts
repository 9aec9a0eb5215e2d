import type { Allowance, Bucket } from '#leaky-bucket';
import type { Fault } from '#readings';
import { type BatchWriter, type Connection, pointsIn, type SliceOf, type Store } from '#storage';
import type { HeldRun } from './held-message';

const MOST_WRITES_IN_FLIGHT = 4;
/** Includes writes that are set aside, such as one that timed out and may still land. */
const MOST_OPEN_WRITES = 16;
/** How long a few points wait for company: small requests cost InfluxDB several times as much. */
const LINGER_MS = 250;

type Slices = readonly SliceOf<HeldRun>[];

export interface WriterOptions {
  readonly bucket: Bucket<HeldRun>;
  readonly allowance: Allowance;
  readonly batchWriter: BatchWriter;
  readonly store: Store;
  readonly connection: Connection;
  /** No more messages will come until some are acked, so there is nothing to linger for. */
  readonly pressed: () => boolean;
  readonly finished: (slices: Slices, fault?: Fault) => void;
  readonly sent: (points: number, stored: boolean, elapsedMs: number) => void;
  readonly writeEnded: () => void;
  readonly onError: (error: unknown) => void;
}

/** Lets the bucket leak into InfluxDB as allowance comes in. Time drives it, never a message. */
export class Writer {
  openWrites = 0;
  private writesAside = 0;
  private stopped = false;
  private filledAtMs = 0;
  private progressAtMs = 0;
  private waiter: { readonly done: () => boolean; readonly resume: () => void } | undefined;

  constructor(private readonly options: WriterOptions) {}

  /** How long writes have been open with no point finished. */
  get stalledMs(): number {
    return this.openWrites > 0 ? this.nowMs() - this.progressAtMs : 0;
  }

  add(run: HeldRun): void {
    if (this.options.bucket.points === 0) this.filledAtMs = this.nowMs();
    this.options.bucket.add(run);
    this.nudge();
  }

  start(): void {
    this.leak().catch(this.options.onError);
  }

  /** Starts no more writes. Those that are open go on. */
  stop(): void {
    this.stopped = true;
    this.nudge();
  }

  /** Something that the writer may be waiting for has changed. */
  nudge(): void {
    if (this.waiter?.done()) this.waiter.resume();
  }

  private async leak(): Promise<void> {
    const { bucket, allowance, batchWriter, store, connection } = this.options;
    for (;;) {
      await this.until(() => bucket.readyPoints > 0 && this.hasFreeSlot());
      await this.linger();
      // All other waiting comes before the grant, which must be used the moment it is given.
      await connection.whenOpen(batchWriter.purpose);
      await store.horizon(0);
      if (this.isStopped()) return;
      if (bucket.readyPoints === 0) continue;
      const granted = await allowance.acquire(
        bucket.demand(batchWriter.largestRequest),
        connection.signal,
      );
      if (this.isStopped()) return;
      if (connection.isOpen(batchWriter.purpose) && bucket.readyPoints > 0)
        this.write(bucket.take(granted)).catch(this.options.onError);
    }
  }

  private async linger(): Promise<void> {
    const { bucket, allowance, batchWriter, connection, pressed } = this.options;
    const enough = Math.min(allowance.largestGrant * 0.8, batchWriter.largestRequest);
    const leftMs = this.filledAtMs + LINGER_MS - this.nowMs();
    if (leftMs <= 0) return;
    const cancel = connection.clock.after(leftMs, () => this.waiter?.resume());
    await this.until(() => bucket.readyPoints >= enough || pressed());
    cancel();
  }

  private async write(slices: SliceOf<HeldRun>[]): Promise<void> {
    const { bucket, allowance, batchWriter, connection } = this.options;
    // Where both lanes have the same minute, the line that comes last in the request wins.
    if (slices[0].run.lane !== slices[slices.length - 1].run.lane) {
      slices.sort((a, b) => a.run.message.sequence - b.run.message.sequence);
    }
    if (this.openWrites++ === 0) this.progressAtMs = this.nowMs();
    let prepaid = pointsIn(slices);
    await batchWriter.deliver({
      slices,
      permit: (points) => {
        const paid = Math.min(prepaid, points);
        prepaid = 0;
        const demand = { live: 0, backfill: 0, [slices[0].run.lane]: points };
        return paid > 0 ? Promise.resolve(paid) : allowance.acquire(demand, connection.signal);
      },
      finished: (done, fault) => {
        this.progressAtMs = this.nowMs();
        this.options.finished(done, fault);
      },
      sent: (points, { kind }, ms) => this.options.sent(points, kind === 'stored', ms),
      setAside: (aside) => {
        this.writesAside += aside ? 1 : -1;
        this.nudge();
      },
    });
    bucket.release(slices);
    this.openWrites--;
    this.nudge();
    this.options.writeEnded();
  }

  private hasFreeSlot(): boolean {
    const inFlight = this.openWrites - this.writesAside;
    return inFlight < MOST_WRITES_IN_FLIGHT && this.openWrites < MOST_OPEN_WRITES;
  }

  private until(condition: () => boolean): Promise<void> {
    return new Promise((resolve) => {
      const resume = (): void => {
        this.waiter = undefined;
        resolve();
      };
      this.waiter = { done: () => this.stopped || condition(), resume };
      this.nudge();
    });
  }

  private isStopped(): boolean {
    return this.stopped;
  }

  private nowMs(): number {
    return this.options.connection.clock.monotonicMs();
  }
}
