import { setMaxListeners } from 'node:events';
import { type Clock, type Log, ThrottledLog } from '#common';
import { type Allowance, Bucket, LocalAllowance, Slowdown } from '#leaky-bucket';
import type { Fault, Layout } from '#readings';
import { Cache, RollupBatcher, RollupWriter } from '#rollup';
import {
  BatchWriter,
  Connection,
  type Failure,
  pointsIn,
  type SliceOf,
  type Store,
} from '#storage';
import type { HeldRun } from './held-message';
import { overtakeQueued } from './overtaking';
import type { Observer, ShardStats } from './stats';
import { Writer } from './writer';

/** A shard that has got nowhere for this long is down. */
const PATIENCE_MS = 2000;
const READ_BURST_SECONDS = 0.2;

/** One InfluxDB node. */
export interface ShardPorts {
  readonly name: string;
  readonly store: Store;
  readonly allowance: Allowance;
}

/** The settings that can change while the worker runs. */
export interface Tuning {
  readonly rate: number;
  readonly batchPoints: number;
}

export interface ShardSettings extends Tuning {
  readonly layout: Layout;
  readonly flushIntervalMs: number;
  readonly readRate: number;
  readonly settleMs: number;
  readonly cacheBytes: number;
}

export interface Surroundings {
  readonly clock: Clock;
  readonly log: Log;
  readonly random?: () => number;
  observer?: Observer;
  /** A fault in Sluice itself. The process should end; nothing unacked is lost. */
  readonly onFatal: (error: unknown) => void;
}

export interface ShardHooks {
  readonly pressed: () => boolean;
  /** These minutes are confirmed. */
  readonly stored: (slice: SliceOf<HeldRun>) => void;
  /** These minutes and their rollups are stored, or their message has the fault. */
  readonly finished: (slice: SliceOf<HeldRun>) => void;
}

/** The way from the bucket to one node: minutes at the leak rate, then their rollups. */
export class Shard {
  readonly connection: Connection;
  readonly bucket = new Bucket<HeldRun>();
  readonly writer: Writer;
  private readonly rollupWriter: RollupWriter;
  private readonly batcher: RollupBatcher<HeldRun> | undefined;
  private readonly slowdown: Slowdown;
  private readonly throttledLog: ThrottledLog;
  private readonly aborter = new AbortController();
  private readonly retries = { unavailable: 0, overloaded: 0, 'timed-out': 0, misconfigured: 0 };
  private rate: number;
  private pointsSent = 0;
  private pointsStored = 0;
  private troubledSinceMs = Infinity;

  constructor(
    private readonly ports: ShardPorts,
    { layout, rate, batchPoints, flushIntervalMs, readRate, settleMs, cacheBytes }: ShardSettings,
    private readonly around: Surroundings,
    private readonly hooks: ShardHooks,
  ) {
    const { store, allowance } = ports;
    const { clock, log, random } = around;
    const { signal } = this.aborter;
    const onError = (error: unknown): void => {
      if (!signal.aborted) around.onFatal(error);
    };
    setMaxListeners(0, signal);
    this.rate = rate;
    this.throttledLog = new ThrottledLog(log, clock);
    this.slowdown = new Slowdown(allowance, clock);
    this.connection = new Connection({
      clock,
      signal,
      random,
      onFailure: (failure, purpose) => this.failed(failure, purpose),
      onSuccess: (_purpose, recovered) => {
        if (recovered && !this.connection.troubled) this.recovered();
      },
    });
    const shared = {
      layout,
      store,
      connection: this.connection,
      cache: new Cache(layout, cacheBytes),
      settleMs,
    };
    const readAllowance = new LocalAllowance(clock, readRate, READ_BURST_SECONDS);
    this.rollupWriter = new RollupWriter({ ...shared, readAllowance });
    if (layout.resolutions.length > 1) {
      this.batcher = new RollupBatcher({
        layout,
        rollupWriter: this.rollupWriter,
        clock,
        batchPoints,
        flushIntervalMs,
        isUrgent: ({ lane }) => lane === 'live',
        finished: (slice, fault) => {
          if (fault) slice.run.message.addFault(fault);
          hooks.finished(slice);
        },
        onError,
      });
    }
    this.writer = new Writer({
      bucket: this.bucket,
      allowance,
      batchWriter: new BatchWriter(0, shared),
      store,
      connection: this.connection,
      pressed: hooks.pressed,
      finished: (slices, fault) => this.minutesWritten(slices, fault),
      sent: (points, stored, elapsedMs) => {
        this.pointsSent += points;
        if (stored) this.slowdown.coped();
        around.observer?.wrote(ports.name, elapsedMs);
      },
      writeEnded: () => this.hurryIfPressed(),
      onError,
    });
  }

  get name(): string {
    return this.ports.name;
  }

  get down(): boolean {
    const troubledMs = this.around.clock.monotonicMs() - this.troubledSinceMs;
    return Math.max(troubledMs, this.writer.stalledMs) > PATIENCE_MS;
  }

  /** Nothing that was written still lacks its rollup. */
  get idle(): boolean {
    return this.writer.openWrites === 0 && (this.batcher?.idle ?? true);
  }

  get stats(): ShardStats {
    return {
      ...this.rollupWriter.stats,
      name: this.ports.name,
      rate: this.rate,
      effectiveRate: this.rate * this.slowdown.share,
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

  tune({ rate, batchPoints }: Tuning): void {
    this.rate = rate;
    this.ports.allowance.setRate(rate);
    if (this.batcher) this.batcher.batchPoints = batchPoints;
  }

  /** When only acks can bring more points, waiting for a fuller batch would idle the bucket. */
  hurryIfPressed(): void {
    if (!this.hooks.pressed()) return;
    this.writer.nudge();
    if (this.bucket.points === 0 && this.writer.openWrites === 0) this.batcher?.flush();
  }

  flush(): void {
    this.batcher?.flush();
  }

  abort(): void {
    this.writer.stop();
    this.aborter.abort();
    // With the connection gone, this only clears the timer.
    this.batcher?.flush();
  }

  private minutesWritten(slices: readonly SliceOf<HeldRun>[], fault: Fault | undefined): void {
    for (const slice of slices) {
      if (fault) {
        slice.run.message.addFault(fault);
      } else {
        overtakeQueued(this.bucket, slice);
        this.hooks.stored(slice);
      }
    }
    if (!fault) this.pointsStored += pointsIn(slices);
    // Refused points are rolled up too: they may have been stored all the same.
    if (this.batcher) this.batcher.add(slices);
    else for (const slice of slices) this.hooks.finished(slice);
  }

  private failed({ kind, detail }: Failure, purpose: string): void {
    this.retries[kind]++;
    this.troubledSinceMs = Math.min(this.troubledSinceMs, this.around.clock.monotonicMs());
    if (kind === 'overloaded' || kind === 'timed-out') this.slowdown.overloaded(this.rate);
    const facts = { shard: this.ports.name, kind, request: purpose };
    this.throttledLog.warn(kind, facts, `Holding messages and retrying: ${detail}`);
  }

  private recovered(): void {
    if (this.around.clock.monotonicMs() - this.troubledSinceMs > PATIENCE_MS) {
      this.around.log.info({ shard: this.ports.name }, 'InfluxDB is taking requests again');
    }
    this.troubledSinceMs = Infinity;
  }
}
