import type { Clock } from '#common';
import { type Fault, type Layout, lowerBound, type Run, Windows } from '#readings';
import { pointsIn, type SliceOf } from '#storage';
import type { RefusedWindow } from './event-writer';
import type { RollupWriter } from './rollup-writer';
import { Touched } from '../compute/touched';

/** Urgent rows wait for the batch under way, so its other rows may need a second of reads at most. */
const MOST_BACKFILL_READS = 2500;
/** Rows that lie within this many minutes cost about as much to read as a single row. */
const MINUTES_PER_READ = 20;

export interface RollupBatcherOptions<R extends Run> {
  readonly layout: Layout;
  readonly rollupWriter: RollupWriter;
  readonly clock: Clock;
  readonly batchPoints: number;
  readonly flushIntervalMs: number;
  /** Urgent runs never wait behind a backlog of the others. */
  readonly isUrgent?: (run: R) => boolean;
  /** Called once for every row, when all its rollups are stored or one is refused for good. */
  readonly onRolledUp: (slice: SliceOf<R>, fault?: Fault) => void;
  readonly onError: (error: unknown) => void;
}

/** Gathers written minutes into batches, by size or by time, and rolls up one batch at a time. */
export class RollupBatcher<R extends Run> {
  batchPoints: number;
  /** The lowest tier that is computed, and its windows. */
  private readonly firstTier: number;
  private readonly firstWindows: Windows;
  /** The shortest windows that are longer than a minute, if there are any. */
  private readonly windows: Windows;
  private slices: SliceOf<R>[] = [];
  /** The first window of each waiting slice, from which on the cache should keep its series' rows. */
  private upcoming = new Touched();
  private points = 0;
  private due = false;
  private running = false;
  private cancelTimer: (() => void) | undefined;

  constructor(private readonly options: RollupBatcherOptions<R>) {
    this.batchPoints = options.batchPoints;
    const { resolutions, zone } = options.layout;
    this.windows = new Windows(resolutions.at(1)?.minutes ?? 1, zone);
    this.firstTier = options.layout.journal ? 0 : 1;
    this.firstWindows = options.rollupWriter.firstWindows;
  }

  get idle(): boolean {
    return !this.running && this.slices.length === 0;
  }

  /** Takes rows whose write has ended, stored or refused. Each run's rows must come in order. */
  add(written: readonly SliceOf<R>[]): void {
    for (const { run, from, to } of written) {
      // If a run's next rows belong to the same window, it waits for them, which saves a read.
      this.enqueue({ run, from: this.windowEdge(run, from), to: this.windowEdge(run, to) });
    }
    this.schedule();
  }

  /** Takes the rows that wait for the rest of their window, in a run that ends early at row `end`. */
  endRun(run: R, end: number): void {
    this.enqueue({ run, from: this.windowEdge(run, end), to: end });
    this.schedule();
  }

  private enqueue(slice: SliceOf<R>): void {
    if (slice.from === slice.to) return;
    this.slices.push(slice);
    this.noteUpcoming(slice);
    this.points += slice.to - slice.from;
  }

  private schedule(): void {
    if (this.points >= this.batchPoints) {
      this.flush();
    } else if (this.points > 0 && !this.due) {
      this.cancelTimer ??= this.options.clock.after(this.options.flushIntervalMs, () =>
        this.flush(),
      );
    }
  }

  /** Starts a batch with whatever is waiting, now or as soon as the current one ends. */
  flush(): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    this.due = this.slices.length > 0;
    if (this.due && !this.running) this.runBatches().catch(this.options.onError);
  }

  private async runBatches(): Promise<void> {
    this.running = true;
    while (this.due) {
      const { slices, touched } = this.nextBatch();
      const refused = await this.options.rollupWriter.roll(touched, this.firstTier, this.upcoming);
      const faultOf = faultsOfSlices(slices, refused);
      for (const slice of slices) this.options.onRolledUp(slice, faultOf.get(slice));
    }
    this.running = false;
  }

  private nextBatch(): { slices: SliceOf<R>[]; touched: Touched } {
    const { isUrgent } = this.options;
    const { slices: all, upcoming } = this;
    const slices: SliceOf<R>[] = [];
    const later: SliceOf<R>[] = [];
    let reads = 0;
    for (const slice of all) {
      const { run, from, to } = slice;
      const urgent = isUrgent?.(run) ?? true;
      (urgent || reads < MOST_BACKFILL_READS ? slices : later).push(slice);
      const spanned = (run.minutes[to - 1] - run.minutes[from]) / MINUTES_PER_READ;
      if (!urgent) reads += Math.min(to - from, spanned + 1);
    }
    this.slices = later;
    // Slices of one row each, as live meters send, touch only the windows that are noted already.
    const allNoted = later.length === 0 && this.points === all.length;
    this.upcoming = new Touched();
    for (const slice of later) this.noteUpcoming(slice);
    this.points = pointsIn(later);
    this.due = later.length > 0;
    return { slices, touched: allNoted ? upcoming : this.touchedBy(slices) };
  }

  private noteUpcoming({ run, from }: SliceOf<R>): void {
    this.upcoming.add(run.series, this.firstWindows.start(run.minutes[from]));
  }

  private touchedBy(slices: readonly SliceOf<R>[]): Touched {
    const touched = new Touched();
    for (const slice of slices) touched.addRows(slice, this.firstWindows);
    return touched;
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
