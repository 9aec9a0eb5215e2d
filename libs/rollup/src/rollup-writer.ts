import type { Allowance } from '#leaky-bucket';
import { type Fault, formatMinute, lowerBound, type Run, Windows } from '#readings';
import {
  BatchWriter,
  type BatchWriterOptions,
  expiredFault,
  type Slice,
  type Span,
} from '#storage';
import type { Cache } from './cache';
import { Calculator, type Job } from './calculator';
import { Marks } from './marks';
import { Reader } from './reader';
import { Touched } from './touched';

/** Readings this late find their window still in the cache. */
const LATENESS_MINUTES = 10;
/** Rows beyond the latest window that a series may keep, as when its days arrive newest first. */
const MOST_ROWS_KEPT = 512;

/** A series with this many windows in a batch is being collected again, not reporting live. */
const BULK_WINDOWS = 12;

export interface RollupWriterOptions extends BatchWriterOptions {
  readonly cache: Cache;
  readonly readAllowance: Allowance;
  /** Paces the rollups' points. The worker has none: its rollups follow from paced minutes. */
  readonly writeAllowance?: Allowance;
  /** Windows that end by this minute are not written. */
  readonly frozenBefore?: number;
}

/** A window whose rollup was not stored, and never will be. */
export interface RefusedWindow extends Span {
  readonly fault: Fault;
}

export interface RollupWriterStats {
  readonly rollupsWritten: number;
  readonly cacheHits: number;
  readonly seriesRead: number;
  readonly cacheDrops: number;
  readonly cacheBytes: number;
  readonly overwrittenMinutes: number;
  readonly registerResets: number;
  readonly otherWriters: number;
}

interface Stage {
  readonly tier: number;
  readonly windows: Windows;
  readonly calculator: Calculator;
  readonly batchWriter: BatchWriter;
}

/**
 * Makes rollups exact without a lock. Whoever writes a rollup last checks it afterwards, and any
 * row written after that check is followed by its own writer's rollup. One `roll` at a time.
 */
export class RollupWriter {
  private readonly marks: Marks;
  private readonly reader: Reader;
  private readonly stages: Stage[];
  private rollupsWritten = 0;

  constructor(private readonly options: RollupWriterOptions) {
    const { layout, store, connection, cache, readAllowance } = options;
    this.marks = new Marks(store, connection);
    this.reader = new Reader(store, connection, cache, readAllowance);
    this.stages = layout.resolutions.slice(1).map(({ minutes }, index) => {
      const tier = index + 1;
      const windows = new Windows(minutes, layout.zone);
      const calculator = new Calculator(layout, tier, windows, cache, this.reader, store);
      return { tier, windows, calculator, batchWriter: new BatchWriter(tier, options) };
    });
  }

  get stats(): RollupWriterStats {
    const { cache } = this.options;
    return {
      rollupsWritten: this.rollupsWritten,
      cacheHits: this.stages.reduce((sum, { calculator }) => sum + calculator.hits, 0),
      seriesRead: this.reader.seriesRead,
      cacheDrops: cache.epoch,
      cacheBytes: cache.bytes,
      overwrittenMinutes: cache.overwrittenMinutes,
      registerResets: this.stages.at(0)?.calculator.resets ?? 0,
      otherWriters: this.marks.otherWriters,
    };
  }

  /** Call once before the first write, to learn where the other writers stand. */
  async start(): Promise<void> {
    await this.marks.checkForChanges();
  }

  /**
   * Rolls up the touched windows of `firstTier`, whose rows are stored, and all above them.
   * `upcoming` are the first tier's windows of the next batch, whose rows the cache should keep.
   */
  async roll(touched: Touched, firstTier = 1, upcoming = new Touched()): Promise<RefusedWindow[]> {
    const refused: RefusedWindow[] = [];
    let written: Run[] = [];
    for (const stage of this.stages.slice(firstTier - 1)) {
      const windows = stage.tier === firstTier ? touched : new Touched();
      for (const run of written) windows.addRows(whole(run), stage.windows);
      const jobs = await this.jobsOf(stage, windows, refused);
      const rollups = jobs.length > 0 ? await this.rollTier(stage, jobs, refused) : [];
      this.trim(stage, windows, written, upcoming);
      written = rollups;
    }
    this.options.cache.shrink();
    return refused;
  }

  private async rollTier(stage: Stage, jobs: Job[], refused: RefusedWindow[]): Promise<Run[]> {
    // Before the rollups: a writer that overwrites them must see, when it looks, that rows changed.
    await this.marks.raise();
    let rollups = await stage.calculator.compute(jobs, true);
    // Changed or not, since the stored one may be a killed writer's.
    let unwritten = rollups.map(whole);
    while (unwritten.length > 0) {
      await this.write(stage, unwritten, refused);
      if (!(await this.marks.checkForChanges())) break;
      this.options.cache.drop();
      const before = new Map(rollups.map((run) => [run.series.key, run]));
      const again = jobs.map((job) => ({ ...job, also: before.get(job.series.key)?.minutes }));
      rollups = await stage.calculator.compute(again, false);
      unwritten = rollups.flatMap((run) => differing(run, before.get(run.series.key)));
    }
    return rollups;
  }

  /** Leaves alone a window whose rows have begun to expire: its kept rollup is the better one. */
  private async jobsOf(stage: Stage, touched: Touched, refused: RefusedWindow[]): Promise<Job[]> {
    const { store, layout } = this.options;
    const horizon = await store.horizon(stage.tier - 1);
    if (horizon === -Infinity) return [...touched.values()];
    const fault = expiredFault(layout.resolutions[stage.tier - 1].measurement, horizon);
    return [...touched.values()].flatMap(({ series, starts }) => {
      for (const from of starts) {
        if (from < horizon) refused.push({ series, from, to: stage.windows.end(from), fault });
      }
      const kept = starts.filter((start) => start >= horizon);
      return kept.length > 0 ? [{ series, starts: kept }] : [];
    });
  }

  private async write(stage: Stage, slices: Slice[], refused: RefusedWindow[]): Promise<void> {
    const { layout, connection, writeAllowance, frozenBefore = -Infinity } = this.options;
    const { measurement, columns } = layout.resolutions[stage.tier];
    const refuse = ({ series, minutes }: Run, row: number, cause: string): void => {
      const from = minutes[row];
      const detail = `the ${measurement} rollup of ${formatMinute(from)} was not stored: ${cause}`;
      const to = stage.windows.end(from);
      refused.push({ series, from, to, fault: { reason: 'rollup-refused', detail } });
    };
    const storable = slices.flatMap((slice) =>
      rowsWhere(slice, (row) => {
        if (stage.windows.end(slice.run.minutes[row]) <= frozenBefore) return false;
        for (let column = 0; column < columns.length; column++) {
          if (slice.run.values[row * columns.length + column] !== Infinity) continue;
          refuse(slice.run, row, `${columns[column].name} is too large to be exact; correct it`);
          return false;
        }
        return true;
      }),
    );
    await stage.batchWriter.deliver({
      slices: storable,
      permit:
        writeAllowance &&
        ((n) => writeAllowance.acquire({ live: 0, backfill: n }, connection.signal)),
      onWritten: (done, fault) => {
        for (const { run, from, to } of done) {
          if (!fault) this.rollupsWritten += to - from;
          else for (let row = from; row < to; row++) refuse(run, row, fault.detail);
        }
      },
    });
  }

  /** Readings mostly come in order, so the cache keeps little more than each series' last window. */
  private trim(stage: Stage, touched: Touched, below: readonly Run[], upcoming: Touched): void {
    const { cache } = this.options;
    const latestRows = new Map(below.map(({ series, minutes }) => [series.key, minutes.at(-1)]));
    for (const [key, { starts }] of touched) {
      const known = cache.of(stage.tier - 1, key);
      const latest = latestRows.get(key) ?? starts[starts.length - 1];
      const next = upcoming.get(key)?.starts.reduce((a, b) => Math.min(a, b));
      if (
        next === undefined &&
        starts.length >= BULK_WINDOWS &&
        known.endsWith(stage.windows.end(latest))
      ) {
        // What follows starts a new window, so a backlog of many meters need leave nothing behind.
        cache.evict(stage.tier - 1, key);
        continue;
      }
      known.trimBefore(stage.windows.start(Math.min(latest - LATENESS_MINUTES, next ?? Infinity)));
      if (next === undefined && known.minutes.length > MOST_ROWS_KEPT) {
        known.forget(stage.windows.end(latest + LATENESS_MINUTES), Infinity);
      }
      cache.charge(key, known);
    }
  }
}

const whole = (run: Run): Slice => ({ run, from: 0, to: run.minutes.length });

function rowsWhere(slice: Slice, wanted: (row: number) => boolean): Slice[] {
  const slices: Slice[] = [];
  let from = slice.from;
  for (let row = from; row <= slice.to; row++) {
    if (row < slice.to && wanted(row)) continue;
    if (row > from) slices.push({ run: slice.run, from, to: row });
    from = row + 1;
  }
  return slices;
}

function differing(run: Run, before: Run | undefined): Slice[] {
  const width = run.values.length / run.minutes.length;
  return rowsWhere(whole(run), (row) => {
    const old = lowerBound(before?.minutes ?? [], run.minutes[row]);
    if (before?.minutes[old] !== run.minutes[row]) return true;
    return run.values
      .slice(row * width, (row + 1) * width)
      .some((value, column) => !Object.is(value + 0, before.values[old * width + column] + 0));
  });
}
