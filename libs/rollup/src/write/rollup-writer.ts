import type { Allowance } from '#leaky-bucket';
import {
  type Fault,
  formatMinute,
  REGISTER_EVENT_KINDS,
  resolutionOf,
  type Run,
  Windows,
} from '#readings';
import { bookedAt, registerFields } from '#registers';
import {
  BatchWriter,
  type BatchWriterOptions,
  expiredFault,
  type Slice,
  type Span,
} from '#storage';
import type { Cache } from '../cache/cache';
import { CacheReader } from '../cache/reader';
import { type Calculator, WindowCalculator } from '../compute/calculator';
import { allRowsOf, changedRows } from '../compute/changes';
import type { Findings } from '../compute/findings';
import { MinuteCalculator } from '../compute/minute-calculator';
import { RegisterCalculator } from '../compute/register-calculator';
import { sortedUnique, type Task, type Touched, windowsOf } from '../cache/touched';
import { EventWriter, type RefusedWindow } from './event-writer';
import { HistoryGuard } from './history';
import { Marks } from './marks';

/** Rows stay cached this long, so that a slightly late reading needs no read. */
const LATENESS_MINUTES = 10;
/** A series with more rows than this also forgets later ones, as when its days come newest first. */
const MOST_ROWS_KEPT = 512;

/** A series with this many windows in a batch is being collected again, not reporting live. */
const BULK_WINDOWS = 12;

export interface RollupWriterOptions extends BatchWriterOptions {
  readonly cache: Cache;
  readonly readAllowance: Allowance;
}

export interface RollOptions {
  /** The earliest of a series' windows that wait to be rolled up, from which on its rows stay cached. */
  readonly nextStartOf?: (key: string) => number;
  /** With this, the work is done in steps that each need few reads, and this is called after each. */
  readonly betweenSteps?: (() => Promise<void>) | undefined;
}

export interface RollupWriterStats {
  readonly rollupsWritten: number;
  readonly cacheHits: number;
  readonly seriesRead: number;
  readonly cacheDrops: number;
  readonly cacheBytes: number;
  readonly overwrittenMinutes: number;
  /** By kind, as they are stored. A dip that arrives live is a `fall`, and then `passed-over`. */
  readonly registerEvents: Readonly<Record<string, number>>;
  /** How often a closed window was found to differ from what its minutes give. */
  readonly closedWindows: number;
  readonly otherWriters: number;
}

interface Stage {
  readonly tier: number;
  readonly windows: Windows;
  /** How finely its changes are tracked. A register's step may lie in the window before its minute. */
  readonly touchedWindows: Windows;
  readonly calculator: Calculator;
  readonly batchWriter: BatchWriter;
}

/**
 * Keeps rollups exact among several writers with no lock. A writer raises its mark, writes its
 * rollups, and checks the others' marks. If one has moved, it computes again from InfluxDB and
 * writes what changed. So the last to write a rollup has checked it, and any row stored after that
 * check gets a rollup from its own writer. Steps must not overlap, so `roll` may be called only
 * when no other call is under way, or from its `betweenSteps`.
 */
export class RollupWriter {
  private readonly marks: Marks;
  private readonly reader: CacheReader;
  private readonly stages: Stage[];
  private readonly minuteCalculator: MinuteCalculator | undefined;
  private readonly historyGuard: HistoryGuard;
  private readonly eventWriter: EventWriter;
  private rollupsWritten = 0;
  /** The cache may be filled early only once the marks are known, and while no one else writes. */
  private mayReadEarly = false;

  constructor(private readonly options: RollupWriterOptions) {
    const { layout, store, connection, cache, readAllowance } = options;
    this.marks = new Marks(store, connection);
    this.reader = new CacheReader(layout, store, connection, cache, readAllowance);
    const windows = layout.resolutions.map(
      ({ minutes }, tier) => new Windows(minutes, tier === 0 ? undefined : layout.zone),
    );
    this.minuteCalculator =
      cache.journalShape && new MinuteCalculator(layout, cache.journalShape, cache);
    this.historyGuard = new HistoryGuard(layout, windows.at(1) ?? windows[0], store, this.reader);
    this.eventWriter = new EventWriter(options, this.reader, this.marks);
    const hasRegisters = registerFields(layout).length > 0;
    this.stages = windows.flatMap((edges, tier) => {
      // Only minutes hold registers' readings. Rollups hold their rises, which are simply added up.
      const booksSteps = tier === 1 && hasRegisters;
      const ofRows = booksSteps
        ? new RegisterCalculator(layout, edges, store)
        : new WindowCalculator(layout, tier, edges);
      const calculator = tier > 0 ? ofRows : this.minuteCalculator;
      const touchedWindows = booksSteps ? windows[0] : edges;
      const batchWriter = new BatchWriter(tier, options);
      return calculator ? { tier, windows: edges, touchedWindows, calculator, batchWriter } : [];
    });
  }

  /** The windows whose starts `roll` must be given. */
  get firstWindows(): Windows {
    return this.stages[0].touchedWindows;
  }

  get stats(): RollupWriterStats {
    const { cache } = this.options;
    const { counts } = this.eventWriter;
    return {
      rollupsWritten: this.rollupsWritten,
      cacheHits: this.reader.cacheHits,
      seriesRead: this.reader.seriesRead,
      cacheDrops: cache.drops,
      cacheBytes: cache.bytes,
      overwrittenMinutes: cache.overwrittenMinutes,
      registerEvents: Object.fromEntries(REGISTER_EVENT_KINDS.map((kind) => [kind, counts[kind]])),
      closedWindows: counts.closed,
      otherWriters: this.marks.otherWriters,
    };
  }

  /** A window that ends by this minute is not written. What it would change by is an event. */
  set closedBefore(minute: number) {
    this.historyGuard.closedBefore = minute;
  }

  /** Call once before the first write, to learn where the other writers stand. */
  async start(): Promise<void> {
    await this.marks.checkForChanges();
    this.mayReadEarly = true;
  }

  /**
   * With a journal, reads the slots of runs before they are written, when that usually finds nothing
   * and so costs little. Beside another writer it does not, since the cache is dropped too often.
   */
  async readBeforeWrite(runs: readonly Run[]): Promise<void> {
    if (!this.mayReadEarly) return;
    const nowMs = this.options.store.nowMs();
    const spans: Span[] = [];
    for (const { series, minutes } of runs)
      this.minuteCalculator?.addUnknown(series, minutes, spans, nowMs);
    await this.reader.fetchJournal(spans);
  }

  /**
   * Rolls up the touched windows of `firstTier`, whose rows are stored, and all above them. With a journal
   * the minutes are rollups too, of tier 0.
   */
  async roll(touched: Touched, firstTier = 1, options: RollOptions = {}): Promise<RefusedWindow[]> {
    const { nextStartOf = () => Infinity, betweenSteps } = options;
    const refused: RefusedWindow[] = [];
    const { drops } = this.options.cache;
    let written: Run[] = [];
    for (const stage of this.stages.filter(({ tier }) => tier >= firstTier)) {
      const windows = stage.tier === firstTier ? [...touched.values()] : tasksAbove(written, stage);
      let rollups: Run[] = [];
      for (let tasks = await this.tasksOf(stage, windows, refused); tasks.length > 0;) {
        const deferred: Task[] = [];
        rollups = rollups.concat(await this.step(stage, tasks, refused, betweenSteps && deferred));
        tasks = deferred;
        await betweenSteps?.();
      }
      this.trimCache(stage, windows, nextStartOf);
      written = rollups;
    }
    // What was remembered as written of these series may not have been.
    for (const { series } of refused) this.options.cache.evict('events', series);
    this.mayReadEarly = this.options.cache.drops === drops;
    this.options.cache.shrink();
    return refused;
  }

  /** Rolls up one tier of some series. With `deferred`, those that would make it long are put there. */
  private async step(
    stage: Stage,
    all: Task[],
    refused: RefusedWindow[],
    deferred?: Task[],
  ): Promise<Run[]> {
    // The mark goes first, so a writer that overwrites these rollups will see that rows changed.
    await this.marks.raise();
    let { rollups, hasNews } = await this.compute(stage, all, true, refused, deferred);
    // Even an unchanged rollup is written, since a killed writer may have left a wrong one.
    let unwritten = rollups.map(allRowsOf);
    do {
      await this.write(stage, unwritten, refused);
      if (!(await this.marks.checkForChanges())) break;
      this.options.cache.drop();
      const before = new Map(rollups.map((run) => [run.series.key, run]));
      const later = new Set(deferred);
      const again = all
        .filter((task) => !later.has(task))
        .map((task) => ({
          ...task,
          extraStarts: before.get(task.series.key)?.minutes,
        }));
      ({ rollups, hasNews } = await this.compute(stage, again, false, refused));
      unwritten = rollups.flatMap((run) => changedRows(run, before.get(run.series.key)));
    } while (unwritten.length > 0 || hasNews);
    return rollups;
  }

  /** Gives the rollups that may be written, once their events are stored. */
  private async compute(
    stage: Stage,
    tasks: readonly Task[],
    readAhead: boolean,
    refused: RefusedWindow[],
    deferred?: Task[],
  ): Promise<{ rollups: Run[]; hasNews: boolean }> {
    const findings: Findings = { found: [], oldest: [] };
    const computed = await this.reader.inRounds(
      tasks,
      (task, round) => stage.calculator.attempt(task, round, findings),
      { tier: Math.max(stage.tier - 1, 0), readAhead, deferred },
    );
    // The higher tiers are built from the first, so they keep whatever it keeps.
    const rollups = stage.tier === 1 ? await this.historyGuard.guard(computed, findings) : computed;
    return { rollups, hasNews: await this.eventWriter.write(findings.found, refused) };
  }

  /** Refuses windows whose rows have begun to expire, since the stored rollup is more complete. */
  private async tasksOf(stage: Stage, touched: Task[], refused: RefusedWindow[]): Promise<Task[]> {
    const { store, layout } = this.options;
    const below = stage.tier === 0 ? 'journal' : stage.tier - 1;
    const horizon = await store.horizon(below);
    if (horizon === -Infinity) return touched;
    const fault = expiredFault(resolutionOf(layout, below).measurement, horizon);
    return touched.flatMap(({ series, starts }) => {
      const kept = starts.filter((start) => {
        const booksSteps = stage.touchedWindows !== stage.windows;
        const first = booksSteps ? bookedAt(layout, start, store.bookingFrom) : start;
        const from = stage.windows.start(first);
        if (from < horizon) refused.push({ series, from, to: stage.windows.end(start), fault });
        return from >= horizon;
      });
      return kept.length > 0 ? [{ series, starts: kept }] : [];
    });
  }

  private async write(stage: Stage, slices: Slice[], refused: RefusedWindow[]): Promise<void> {
    const { layout } = this.options;
    const { measurement, columns } = layout.resolutions[stage.tier];
    const refuse = ({ series, minutes }: Run, row: number, cause: Fault): void => {
      const from = minutes[row];
      const detail = `the ${measurement} rollup of ${formatMinute(from)} was not stored: ${cause.detail}`;
      const to = stage.windows.end(from);
      // To users a minute is their reading, so it keeps the reason for which it was refused.
      const fault: Fault = stage.tier === 0 ? cause : { reason: 'rollup-refused', detail };
      refused.push({ series, from, to, fault });
    };
    const tooLargeColumn = ({ values }: Run, row: number): number => {
      for (let column = 0; column < columns.length; column++) {
        if (values[row * columns.length + column] === Infinity) return column;
      }
      return -1;
    };
    const storable: Slice[] = [];
    for (const slice of slices) {
      const { run, to } = slice;
      let { from } = slice;
      for (let row = from; row < to; row++) {
        const column = tooLargeColumn(run, row);
        if (column < 0) continue;
        const detail = `${columns[column].name} is too large to be exact; correct it`;
        refuse(run, row, { reason: 'rollup-refused', detail });
        if (from < row) storable.push({ run, from, to: row });
        from = row + 1;
      }
      if (from < to) storable.push(from === slice.from ? slice : { run, from, to });
    }
    await stage.batchWriter.deliver({
      slices: storable,
      onWritten: (done, fault) => {
        for (const { run, from, to } of done) {
          if (!fault) this.rollupsWritten += to - from;
          else for (let row = from; row < to; row++) refuse(run, row, fault);
        }
      },
    });
  }

  /** Readings mostly come in order, so the cache keeps little more than each series' last window. */
  private trimCache(stage: Stage, touched: Task[], nextStartOf: (key: string) => number): void {
    const { cache } = this.options;
    if (stage.tier === 0) {
      for (const { series, starts } of touched) cache.trimJournal(series, sortedUnique(starts));
      return;
    }
    // With a journal a late reading takes a read anyway, and the memory is better spent on that.
    const lateness = cache.journalShape ? 1 : LATENESS_MINUTES;
    for (const { series, starts, lastRow } of touched) {
      const known = cache.of(stage.tier - 1, series);
      const latest = lastRow ?? starts[starts.length - 1];
      const next = nextStartOf(series.key);
      const isBulk = next === Infinity && starts.length >= BULK_WINDOWS;
      if (known.keepFrom !== undefined) {
        known.trimBefore(known.keepFrom);
        known.keepFrom = undefined;
      } else if (isBulk && known.endsWith(stage.windows.end(latest))) {
        // The series' next rows will start a new window, so none of these will be needed.
        cache.evict(stage.tier - 1, series);
      } else {
        known.trimBefore(stage.windows.start(Math.min(latest - lateness, next)));
        if (next === Infinity && known.minutes.length > MOST_ROWS_KEPT) {
          known.forget(stage.windows.end(latest + LATENESS_MINUTES), Infinity);
        }
      }
      cache.updateSize(series);
    }
  }
}

/** What a stage has to compute once the tier below has these new rows, with one run for each series. */
function tasksAbove(written: readonly Run[], { touchedWindows }: Stage): Task[] {
  return written
    .filter(({ minutes }) => minutes.length > 0)
    .map((run) => ({
      series: run.series,
      starts: windowsOf(allRowsOf(run), touchedWindows),
      lastRow: run.minutes.at(-1),
    }));
}
