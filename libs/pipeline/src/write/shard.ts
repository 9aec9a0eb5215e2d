import { setMaxListeners } from 'node:events';
import { sleep, ThrottledLog } from '#common';
import {
  type Allowance,
  BackfillLimit,
  type BackfillTuning,
  Bucket,
  LocalAllowance,
  Slowdown,
} from '#leaky-bucket';
import { baseTierOf, type Fault, hasComputedTiers, type Layout } from '#readings';
import { Cache, RollupBatcher, RollupWriter } from '#rollup';
import {
  BatchWriter,
  Connection,
  type Failure,
  pointsIn,
  type SliceOf,
  type Store,
} from '#storage';
import type { Context } from '../model/context';
import type { HeldRun } from '../model/held-message';
import { BucketWriter } from './bucket-writer';
import type { ShardStats } from '../model/stats';

/** A shard counts as down when its requests have failed or hung for this long. */
const DOWN_AFTER_MS = 2000;
const IDLE_LOOK_MS = 1000;
const READ_BURST_SECONDS = 0.2;
/**
 * With a journal, a batch of rollups writes the minutes too. It starts at this much of the leak rate,
 * so that they reach InfluxDB as evenly as the journal does.
 */
const MINUTE_BATCH = { seconds: 0.1, fewestPoints: 20 };
/** A shorter run costs about as little to read back from the journal after it is written. */
const FEWEST_POINTS_TO_READ_FIRST = 30;
const RUNS_PER_READ = 50;
/** Five minutes make one rollup, so such a batch writes about half of a latency window. */
const WINDOWS_PER_ROLLUP_BATCH = 2.5;

/** One InfluxDB node. */
export interface ShardPorts {
  readonly name: string;
  readonly store: Store;
  readonly allowance: Allowance;
}

/** The settings that can change while the worker runs. */
export interface Tuning extends BackfillTuning {
  readonly rate: number;
  readonly batchPoints: number;
  /** No rollup is written of a window that ends by this minute. */
  readonly closedBeforeMinute?: number | undefined;
}

export interface ShardSettings extends Tuning {
  readonly layout: Layout;
  readonly flushIntervalMs: number;
  readonly readRate: number;
  readonly settleMs: number;
  readonly cacheBytes: number;
}

export interface ShardListener {
  readonly isBackedUp: () => boolean;
  /** Is told when some readings are stored, or InfluxDB has refused them for good. */
  readonly onWritten: (slice: SliceOf<HeldRun>, fault?: Fault) => void;
  /** Is told when all the rollups of some readings are stored, or one is refused for good. */
  readonly onRolledUp: (slice: SliceOf<HeldRun>, fault?: Fault) => void;
}

/** Writes one InfluxDB node's share of the bucket: readings at the leak rate, and then their rollups. */
export class Shard {
  readonly connection: Connection;
  readonly bucket = new Bucket<HeldRun>();
  private readonly cache: Cache;
  private readonly writer: BucketWriter;
  private readonly rollupWriter: RollupWriter;
  private readonly batcher: RollupBatcher<HeldRun> | undefined;
  private readonly slowdown: Slowdown;
  private readonly backfillLimit: BackfillLimit;
  private readonly throttledLog: ThrottledLog;
  private readonly aborter = new AbortController();
  private readonly retries = { unavailable: 0, overloaded: 0, 'timed-out': 0, misconfigured: 0 };
  private readonly hasJournal: boolean;
  /** Backfill whose slots in the journal are read before it enters the bucket. */
  private readonly unread: HeldRun[] = [];
  private tuning: Tuning;
  private idleRecovery: Promise<void> | undefined;
  private pointsAwaitingRollups = 0;
  private pointsSent = 0;
  private pointsStored = 0;
  private failingSinceMs = Infinity;

  private readonly onError = (error: unknown): void => {
    if (!this.aborter.signal.aborted) this.context.onFatal(error);
  };

  constructor(
    private readonly ports: ShardPorts,
    settings: ShardSettings,
    private readonly context: Context,
    private readonly listener: ShardListener,
  ) {
    const { store, allowance } = ports;
    const { layout, batchPoints, flushIntervalMs, readRate, settleMs, cacheBytes } = settings;
    const { clock, log, random } = context;
    const { signal } = this.aborter;
    const { onError } = this;
    this.hasJournal = layout.journal !== undefined;
    setMaxListeners(0, signal);
    this.tuning = settings;
    this.backfillLimit = new BackfillLimit(clock, () => this.writer.wake());
    this.throttledLog = new ThrottledLog(log, clock);
    this.slowdown = new Slowdown(allowance, clock);
    this.connection = new Connection({
      clock,
      signal,
      random,
      onFailure: (failure, purpose) => this.failed(failure, purpose),
      onSuccess: (_purpose, recovered) => {
        if (recovered && !this.connection.isFailing) this.recovered();
      },
    });
    this.cache = new Cache(layout, cacheBytes);
    const shared = { layout, store, connection: this.connection, cache: this.cache, settleMs };
    const readAllowance = new LocalAllowance(clock, readRate, READ_BURST_SECONDS);
    this.rollupWriter = new RollupWriter({ ...shared, readAllowance });
    if (hasComputedTiers(layout)) {
      this.batcher = new RollupBatcher({
        layout,
        rollupWriter: this.rollupWriter,
        clock,
        batchPoints,
        flushIntervalMs,
        laneOf: ({ lane }) => lane,
        onRolledUp: (slice, fault) => {
          this.pointsAwaitingRollups -= slice.to - slice.from;
          listener.onRolledUp(slice, fault);
        },
        onError,
      });
    }
    this.writer = new BucketWriter({
      bucket: this.bucket,
      allowance,
      backfillLimit: this.backfillLimit,
      batchWriter: new BatchWriter(baseTierOf(layout), shared),
      store,
      connection: this.connection,
      isBackedUp: listener.isBackedUp,
      onWritten: (slices, fault) => this.written(slices, fault),
      onReply: (points, { kind }, elapsedMs) => {
        this.pointsSent += points;
        if (kind === 'stored') this.slowdown.succeeded();
        context.observer?.wrote(ports.name, elapsedMs);
      },
      onIdle: () => {
        if (listener.isBackedUp()) this.hurry();
      },
      onError,
    });
    this.applyTuning();
  }

  get name(): string {
    return this.ports.name;
  }

  get isDown(): boolean {
    const failingMs = this.context.clock.monotonicMs() - this.failingSinceMs;
    return Math.max(failingMs, this.writer.stalledMs) > DOWN_AFTER_MS;
  }

  /** Tells whether no write is open and every written minute has its rollups. */
  get isIdle(): boolean {
    return this.writer.openWrites === 0 && (this.batcher?.idle ?? true);
  }

  get stats(): ShardStats {
    const { rate } = this.tuning;
    return {
      ...this.rollupWriter.stats,
      name: this.ports.name,
      rate,
      effectiveRate: rate * this.slowdown.share,
      backfillRate: this.backfillLimit.cap,
      pointsAwaitingRollups: this.pointsAwaitingRollups,
      queuedPoints: this.bucket.points,
      pointsSent: this.pointsSent,
      pointsStored: this.pointsStored,
      retries: { ...this.retries },
      problems: [...new Set(this.connection.failures.map(({ detail }) => detail))],
    };
  }

  /** Waits for InfluxDB for as long as it is away. Nothing is written before this. */
  async start(): Promise<void> {
    if (this.batcher) await this.rollupWriter.start();
    this.writer.start();
  }

  tune(tuning: Tuning): void {
    this.tuning = tuning;
    this.ports.allowance.setRate(tuning.rate);
    this.applyTuning();
  }

  /** Puts a run into the bucket, from which it is written in its turn. */
  add(run: HeldRun): void {
    if (this.batcher) run.series = this.cache.entryOf(run.series);
    // Short runs of backfill queue behind those that are being read, which keeps a device's order.
    const isNext = this.unread.length === 0 && !isWorthReadingFirst(run);
    if (!this.hasJournal || run.lane === 'live' || isNext) {
      this.writer.add(run);
    } else if (this.unread.push(run) === 1) {
      this.readThenAdd().catch(this.onError);
    }
  }

  /** Ends a run where it has got to. What it has written is still rolled up. */
  cutShort(run: HeldRun): void {
    run.cutShort = true;
    if (run.written === run.taken) this.batcher?.endRun(run, run.written);
  }

  /** Stops waiting for fuller batches. When only acks can bring more points, none would fill. */
  hurry(): void {
    this.writer.wake();
    if (this.bucket.points + this.unread.length === 0 && this.writer.openWrites === 0)
      this.batcher?.flush();
  }

  flush(): void {
    this.batcher?.flush();
  }

  /** Starts no more writes of minutes. Those that are open go on, and are rolled up. */
  stopWriting(): void {
    this.writer.stop();
    if (this.batcher) this.batcher.rate = Infinity;
  }

  abort(): void {
    this.stopWriting();
    this.aborter.abort();
    // No request can be made any more, so this only clears the batcher's timer.
    this.batcher?.flush();
  }

  private applyTuning(): void {
    const { tuning } = this;
    this.backfillLimit.tune(tuning);
    this.rollupWriter.closedBefore = tuning.closedBeforeMinute ?? -Infinity;
    if (this.batcher) this.batcher.rate = tuning.rate;
  }

  private get pointsPerRollupBatch(): number {
    const { rate, batchPoints } = this.tuning;
    const evenFlow = Math.max(rate * MINUTE_BATCH.seconds, MINUTE_BATCH.fewestPoints);
    // A write of rollups has to meet the latency target too.
    const inTime = this.backfillLimit.windowPoints * WINDOWS_PER_ROLLUP_BATCH;
    return Math.min(batchPoints, inTime, this.hasJournal ? evenFlow : Infinity);
  }

  private async readThenAdd(): Promise<void> {
    const { unread } = this;
    while (unread.length > 0) {
      const toRead: HeldRun[] = [];
      let count = 0;
      for (; count < unread.length && toRead.length < RUNS_PER_READ; count++) {
        if (isWorthReadingFirst(unread[count])) toRead.push(unread[count]);
      }
      await this.rollupWriter.readBeforeWrite(toRead);
      for (const run of unread.splice(0, count)) this.writer.add(run);
    }
  }

  /** Refused points are rolled up too, because InfluxDB may have stored them all the same. */
  private written(slices: readonly SliceOf<HeldRun>[], fault?: Fault): void {
    const { batcher, listener } = this;
    const points = pointsIn(slices);
    if (!fault) this.pointsStored += points;
    for (const slice of slices) {
      slice.run.written = slice.to;
      listener.onWritten(slice, fault);
    }
    if (!batcher) {
      for (const slice of slices) listener.onRolledUp(slice);
      return;
    }
    this.pointsAwaitingRollups += points;
    batcher.batchPoints = this.pointsPerRollupBatch;
    batcher.add(slices);
    for (const { run, to } of slices) if (run.cutShort && to === run.taken) batcher.endRun(run, to);
  }

  private failed({ kind, detail }: Failure, purpose: string): void {
    this.retries[kind]++;
    this.failingSinceMs = Math.min(this.failingSinceMs, this.context.clock.monotonicMs());
    if (kind === 'overloaded' || kind === 'timed-out') {
      this.slowdown.overloaded(this.tuning.rate);
      this.idleRecovery ??= this.recoverWhileIdle().catch(this.onError);
    }
    const facts = { shard: this.ports.name, kind, request: purpose };
    this.throttledLog.warn(kind, facts, `Holding messages and retrying: ${detail}`);
  }

  /** An idle shard gets no good replies, so its slowdown would otherwise never end. */
  private async recoverWhileIdle(): Promise<void> {
    do {
      await sleep(this.context.clock, IDLE_LOOK_MS, this.aborter.signal);
      if (this.writer.isIdle && !this.connection.isFailing) this.slowdown.succeeded();
    } while (this.slowdown.share < 1);
    this.idleRecovery = undefined;
  }

  private recovered(): void {
    if (this.context.clock.monotonicMs() - this.failingSinceMs > DOWN_AFTER_MS) {
      this.context.log.info({ shard: this.ports.name }, 'InfluxDB is taking requests again');
    }
    this.failingSinceMs = Infinity;
  }
}

const isWorthReadingFirst = ({ points, cutShort }: HeldRun): boolean =>
  points >= FEWEST_POINTS_TO_READ_FIRST && !cutShort;
