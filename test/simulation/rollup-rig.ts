import { LocalAllowance } from '#leaky-bucket';
import { createLayout, type Fault, type LayoutOptions, type Run } from '#readings';
import { Cache, RollupBatcher, RollupWriter } from '#rollup';
import { BatchWriter, Connection, type Slice } from '#storage';
import { MemoryStore } from './memory-store';
import { FakeClock } from '../support/fake-clock';

/** The minute at which a `FakeClock` starts: noon, UTC. */
export const NOON = Date.UTC(2026, 6, 1, 12) / 60_000;

/** Consecutive minutes of one device. */
export function runOf(first: number, rows: (number | number[])[], deviceId = 'a'): Run {
  return {
    series: { deviceId, key: `device_id=${deviceId}` },
    minutes: rows.map((_, row) => first + row),
    values: rows.flat(),
  };
}

export const whole = (run: Run): Slice => ({ run, from: 0, to: run.minutes.length });

interface RigOptions extends LayoutOptions {
  readonly batchPoints?: number;
  readonly cacheBytes?: number;
  /** Another rig, whose clock and database this one shares as a second writer. */
  readonly beside?: RollupRig;
}

/** The rollup library, wired as a worker wires it, for that library's own specs. */
export class RollupRig {
  readonly clock: FakeClock;
  readonly store: MemoryStore;
  readonly connection: Connection;
  readonly batchWriter: BatchWriter;
  readonly rollupWriter: RollupWriter;
  readonly batcher: RollupBatcher<Run>;
  readonly rolledUp: { slice: Slice; fault: Fault | undefined }[] = [];

  constructor({ batchPoints = 1, cacheBytes = 1e6, beside, ...options }: RigOptions = {}) {
    const layout = createLayout(options);
    const clock = (this.clock = beside?.clock ?? new FakeClock());
    this.store = new MemoryStore(clock, beside?.store.database, beside ? 'second' : 'first');
    this.store.fields = layout.fields;
    this.connection = new Connection({
      clock,
      signal: new AbortController().signal,
      random: () => 1,
    });
    const cache = new Cache(layout, cacheBytes);
    const shared = {
      layout,
      store: this.store,
      connection: this.connection,
      cache,
      settleMs: 30_000,
    };
    this.batchWriter = new BatchWriter(0, shared);
    this.rollupWriter = new RollupWriter({
      ...shared,
      readAllowance: new LocalAllowance(clock, 2500, 0.2),
    });
    this.batcher = new RollupBatcher({
      layout,
      rollupWriter: this.rollupWriter,
      clock,
      batchPoints,
      flushIntervalMs: 1000,
      onRolledUp: (slice, fault) => this.rolledUp.push({ slice, fault }),
      onError: (error) => {
        throw error;
      },
    });
  }

  get reads(): number {
    return this.store.requests.filter(({ spans }) => spans.length > 0).length;
  }

  /** Moves the clock until some work has ended. */
  async through(work: Promise<unknown>): Promise<void> {
    let done = false;
    const ended = work.finally(() => (done = true));
    if (!(await this.clock.advanceUntil(() => done, 600_000))) throw new Error('It never ended');
    await ended;
  }

  /** Writes minutes and hands them to the batcher. */
  write(...slices: Slice[]): Promise<void> {
    return this.through(
      this.batchWriter.deliver({ slices, onWritten: (done) => this.batcher.add(done) }),
    );
  }

  /** Writes minutes and waits for their rollups. */
  async roll(...runs: Run[]): Promise<void> {
    await this.write(...runs.map(whole));
    await this.clock.advanceUntil(() => this.batcher.idle, 600_000);
  }

  rollup(start: number, tier = 1, deviceId = 'a'): number[] | undefined {
    return this.store.database.get(tier, `device_id=${deviceId}`, start);
  }
}
