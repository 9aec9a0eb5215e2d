import type { Clock } from '#common';
import { listOfMinute, type Run, type Windows } from '#readings';
import type { SliceOf } from '#storage';
import { Touched } from '../cache/touched';

/** A batch of backfill is acked as a whole, so it needs about a second of reads at most. */
const MOST_READS = 2500;
/** Rows that lie within this many minutes cost about as much to read as a single row. */
const MINUTES_PER_READ = 20;

export interface RollupBatch<R extends Run> {
  readonly slices: readonly SliceOf<R>[];
  readonly points: number;
  readonly touched: Touched;
}

/** One lane's written rows that wait for their rollups. */
export class RollupQueue<R extends Run> {
  points = 0;
  /** The rows have waited long enough for a fuller batch. */
  isDue = false;
  /** The first window of each waiting slice, from which on the cache should keep its series' rows. */
  upcoming = new Touched();
  private slices: SliceOf<R>[] = [];
  private cancelTimer: (() => void) | undefined;

  constructor(
    private readonly windows: Windows,
    private readonly clock: Clock,
    private readonly flushIntervalMs: number,
    private readonly onDue: () => void,
  ) {}

  add(slice: SliceOf<R>): void {
    const { run, from, to } = slice;
    this.slices.push(slice);
    this.points += to - from;
    this.upcoming.add(run.series, listOfMinute(this.windows.start(run.minutes[from])));
    if (!this.isDue)
      this.cancelTimer ??= this.clock.after(this.flushIntervalMs, () => this.flush());
  }

  flush(): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    this.isDue = this.points > 0;
    if (this.isDue) this.onDue();
  }

  takeAll(): RollupBatch<R> {
    const { slices, points, upcoming } = this;
    this.slices = [];
    this.points = 0;
    this.upcoming = new Touched();
    this.isDue = false;
    // Slices of one row each, as live meters send, touch only the windows that are noted already.
    return {
      slices,
      points,
      touched: points === slices.length ? upcoming : this.touchedBy(slices),
    };
  }

  /** Takes the first slices, until they have `mostPoints` or may need too many reads. */
  take(mostPoints: number): RollupBatch<R> {
    let [count, points, reads] = [0, 0, 0];
    while (count < this.slices.length && points < mostPoints && reads < MOST_READS) {
      const { run, from, to } = this.slices[count++];
      points += to - from;
      reads += Math.min(
        to - from,
        (run.minutes[to - 1] - run.minutes[from]) / MINUTES_PER_READ + 1,
      );
    }
    if (count === this.slices.length) return this.takeAll();
    const slices = this.slices.splice(0, count);
    this.points -= points;
    // Slices leave in the order in which they came, so each one's window is its series' first.
    for (const { run } of slices) {
      const starts = this.upcoming.get(run.series.key)?.starts;
      if (starts?.length === 1) this.upcoming.delete(run.series.key);
      else starts?.shift();
    }
    return { slices, points, touched: this.touchedBy(slices) };
  }

  private touchedBy(slices: readonly SliceOf<R>[]): Touched {
    const touched = new Touched();
    for (const slice of slices) touched.addRows(slice, this.windows);
    return touched;
  }
}
