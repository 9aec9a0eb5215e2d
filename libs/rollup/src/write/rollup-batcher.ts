import type { Clock } from '#common';
import type { Lane } from '#leaky-bucket';
import { type Fault, type Layout, lowerBound, type Run, Windows } from '#readings';
import type { SliceOf } from '#storage';
import type { Touched } from '../cache/touched';
import type { RefusedWindow } from './event-writer';
import { type RollupBatch, RollupQueue } from './rollup-queue';
import type { RollupWriter } from './rollup-writer';

/** Backfill whose rollups have fallen behind catches up this much faster than it is written. */
const CATCH_UP = 1.25;

export interface RollupBatcherOptions<R extends Run> {
  readonly layout: Layout;
  readonly rollupWriter: RollupWriter;
  readonly clock: Clock;
  readonly batchPoints: number;
  readonly flushIntervalMs: number;
  /** Without this, all runs are live. */
  readonly laneOf?: (run: R) => Lane;
  /** Called once for every row, when all its rollups are stored or one is refused for good. */
  readonly onRolledUp: (slice: SliceOf<R>, fault?: Fault) => void;
  readonly onError: (error: unknown) => void;
}

/**
 * Gathers each lane's written rows into batches, by size or by time, and has them rolled up. A batch
 * of backfill goes in short steps, and a live batch that is due runs between two of them. Only one
 * step runs at a time, so a series that both lanes touch is as exact as any other.
 */
export class RollupBatcher<R extends Run> {
  batchPoints: number;
  /** The points a second at which rows are written, to which backfill's batches are paced. */
  rate = Infinity;
  /** The shortest windows that are longer than a minute, if there are any. */
  private readonly windows: Windows;
  private readonly queues: Record<Lane, RollupQueue<R>>;
  private lastBackfill = { startMs: 0, points: 0, tookMs: 0, usualMs: 0 };
  private cancelPause: (() => void) | undefined;
  private running = false;

  constructor(private readonly options: RollupBatcherOptions<R>) {
    const { layout, rollupWriter, clock, flushIntervalMs } = options;
    this.batchPoints = options.batchPoints;
    this.windows = new Windows(layout.resolutions.at(1)?.minutes ?? 1, layout.zone);
    const queue = (): RollupQueue<R> =>
      new RollupQueue(rollupWriter.firstWindows, clock, flushIntervalMs, () => this.start());
    this.queues = { live: queue(), backfill: queue() };
  }

  get idle(): boolean {
    return !this.running && this.queues.live.points + this.queues.backfill.points === 0;
  }

  /** Takes rows whose write has ended, stored or refused. Each run's rows must come in order. */
  add(written: readonly SliceOf<R>[]): void {
    for (const slice of written) {
      // If a run's next rows belong to the same window, it waits for them, which saves a read.
      const { run } = slice;
      const from = this.windowEdge(run, slice.from);
      const to = this.windowEdge(run, slice.to);
      this.enqueue(from === slice.from && to === slice.to ? slice : { run, from, to });
    }
    for (const queue of Object.values(this.queues)) {
      if (queue.points >= this.batchPoints) queue.flush();
    }
  }

  /** Takes the rows that wait for the rest of their window, in a run that ends early at row `end`. */
  endRun(run: R, end: number): void {
    this.enqueue({ run, from: this.windowEdge(run, end), to: end });
  }

  /** Waits no longer for fuller batches. */
  flush(): void {
    this.queues.live.flush();
    this.queues.backfill.flush();
  }

  private enqueue(slice: SliceOf<R>): void {
    if (slice.from < slice.to) this.queues[this.options.laneOf?.(slice.run) ?? 'live'].add(slice);
  }

  private start(): void {
    if (!this.running) this.runBatches().catch(this.options.onError);
  }

  private async runBatches(): Promise<void> {
    const { live, backfill } = this.queues;
    const backfillMayStart = (): boolean => backfill.isDue && this.pauseMs() <= 0;
    this.cancelPause?.();
    this.running = true;
    while (live.isDue || backfillMayStart()) {
      await this.rollLive();
      if (backfillMayStart()) await this.rollBackfill();
    }
    this.running = false;
    if (backfill.isDue)
      this.cancelPause = this.options.clock.after(this.pauseMs(), () => this.start());
  }

  /** How long backfill must still wait, so that InfluxDB gets no lump after a delay. */
  private pauseMs(): number {
    const { startMs, points } = this.lastBackfill;
    const endMs = startMs + (1000 * points) / (this.rate * CATCH_UP);
    return Math.floor(endMs - this.options.clock.monotonicMs());
  }

  private async rollLive(interrupted?: Touched): Promise<void> {
    const { live } = this.queues;
    if (live.isDue) await this.roll(live.takeAll(), interrupted);
  }

  private async rollBackfill(): Promise<void> {
    const { clock } = this.options;
    const last = this.lastBackfill;
    // A batch holds what is written while one runs, or a distant server could not keep up.
    const arriving = last.usualMs > 0 ? (last.usualMs / 1000) * this.rate * CATCH_UP : 0;
    const batch = this.queues.backfill.take(Math.max(this.batchPoints, arriving));
    const startMs = clock.monotonicMs();
    await this.roll(batch, undefined, () => this.rollLive(batch.touched));
    const tookMs = clock.monotonicMs() - startMs;
    // The shorter of the last two times is the usual one, so that a single stall does not count.
    const usualMs = Math.min(tookMs, last.tookMs);
    this.lastBackfill = { startMs, points: batch.points, tookMs, usualMs };
  }

  private async roll(
    { slices, touched }: RollupBatch<R>,
    interrupted: Touched | undefined,
    betweenSteps?: () => Promise<void>,
  ): Promise<void> {
    const { live, backfill } = this.queues;
    const earliestIn = (windows: Touched | undefined, key: string): number =>
      windows?.get(key)?.starts.reduce((a, b) => Math.min(a, b)) ?? Infinity;
    const nextStartOf = (key: string): number =>
      Math.min(
        earliestIn(live.upcoming, key),
        earliestIn(backfill.upcoming, key),
        earliestIn(interrupted, key),
      );
    const refused = await this.options.rollupWriter.roll(
      touched,
      this.options.layout.journal ? 0 : 1,
      { nextStartOf, betweenSteps },
    );
    const faultOf = faultsOfSlices(slices, refused);
    for (const slice of slices) this.options.onRolledUp(slice, faultOf.get(slice));
  }

  /** Moves a row back to the first of its window, unless it is at either end of its run. */
  private windowEdge({ minutes }: R, row: number): number {
    if (row === 0 || row === minutes.length) return row;
    return lowerBound(minutes, this.windows.start(minutes[row]));
  }
}

/**
 * Gives the fault of each refused window to the slices that have a row in it. If none has, the
 * window changed through a register's earlier reading, and the last slice before it gets the fault.
 */
function faultsOfSlices<S extends SliceOf<Run>>(
  slices: readonly S[],
  refused: readonly RefusedWindow[],
): Map<S, Fault> {
  const faults = new Map<S, Fault>();
  const bySeries = new Map(refused.map(({ series }): [string, S[]] => [series.key, []]));
  for (const slice of slices) bySeries.get(slice.run.series.key)?.push(slice);
  for (const { series, from, to, fault } of refused) {
    const candidates = bySeries.get(series.key) ?? [];
    const lastBeforeEnd = candidates.map(({ run, ...rows }) => {
      const row = Math.min(lowerBound(run.minutes, to), rows.to) - 1;
      return row >= rows.from ? run.minutes[row] : -Infinity;
    });
    const latest = lastBeforeEnd.reduce((a, b) => Math.max(a, b));
    const threshold = Math.min(from, latest);
    candidates.forEach((slice, index) => {
      if (lastBeforeEnd[index] >= threshold && !faults.has(slice)) faults.set(slice, fault);
    });
  }
  return faults;
}
