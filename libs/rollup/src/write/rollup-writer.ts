import type { Allowance } from '#leaky-bucket';
import { type Fault, formatMinute, lowerBound, resolutionOf, type Run, Windows } from '#readings';
import {
  BatchWriter,
  type BatchWriterOptions,
  expiredFault,
  type Slice,
  type Span,
  splitBy,
} from '#storage';
import type { Cache } from '../cache/cache';
import { Calculator, noFindings, type RegisterFindings, type Task } from '../compute/calculator';
import { hintRun, unwrittenHints } from '../compute/hints';
import { Marks } from './marks';
import type { MeterEventCounts } from '../compute/meter-event';
import { MinuteCalculator } from '../compute/minute-calculator';
import { Reader } from '../cache/reader';
import { RegisterPlanner } from '../compute/register-planner';
import { registerFields } from '../compute/registers';
import { Touched } from '../compute/touched';

/** Rows stay cached this long, so that a slightly late reading needs no read. */
const LATENESS_MINUTES = 10;
/** A series with more rows than this also forgets later ones, as when its days come newest first. */
const MOST_ROWS_KEPT = 512;

/** A series with this many windows in a batch is being collected again, not reporting live. */
const BULK_WINDOWS = 12;

export interface RollupWriterOptions extends BatchWriterOptions {
  readonly cache: Cache;
  readonly readAllowance: Allowance;
  /** Paces the rollups' points. A worker needs none, since its minutes are already paced. */
  readonly writeAllowance?: Allowance;
  /** Windows that end by this minute are not written. */
  readonly frozenBefore?: number;
  /** Reads the context of every register's windows, so that it relies on no hint and fills them in. */
  readonly thorough?: boolean;
  /** Is told of a window that a later reading changes, but that is closed or has begun to expire. */
  readonly onClosedWindow?: (window: Span) => void;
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
  /** As they are met, so a dip that arrives live is a `fall` first, and then `passed-over`. */
  readonly registerEvents: Readonly<MeterEventCounts>;
  /** How many windows `onClosedWindow` was told of. */
  readonly closedWindows: number;
  readonly otherWriters: number;
}

interface Stage {
  readonly tier: number;
  readonly windows: Windows;
  readonly calculator: Calculator | MinuteCalculator;
  readonly batchWriter: BatchWriter;
}

/**
 * Keeps rollups exact among several writers with no lock. A writer raises its mark, writes its
 * rollups, and checks the others' marks. If one has moved, it computes again from InfluxDB and
 * writes what changed. So the last to write a rollup has checked it, and any row stored after that
 * check gets a rollup from its own writer. Calls to `roll` must not overlap.
 */
export class RollupWriter {
  private readonly marks: Marks;
  private readonly reader: Reader;
  private readonly stages: Stage[];
  private readonly calculators: Calculator[];
  private readonly minuteCalculator: MinuteCalculator | undefined;
  private readonly planner: RegisterPlanner;
  private readonly hintWriter: BatchWriter;
  private rollupsWritten = 0;
  private closedWindows = 0;
  /** The cache may be filled early only once the marks are known, and while no one else writes. */
  private mayReadEarly = false;

  constructor(private readonly options: RollupWriterOptions) {
    const { layout, store, connection, cache, readAllowance } = options;
    this.marks = new Marks(store, connection);
    this.reader = new Reader(store, connection, cache, readAllowance);
    const windows = layout.resolutions.map(
      ({ minutes }, tier) => new Windows(minutes, tier === 0 ? undefined : layout.zone),
    );
    this.minuteCalculator =
      cache.journal && new MinuteCalculator(cache.journal, this.reader, store);
    const thorough = options.thorough ?? false;
    this.planner = new RegisterPlanner(layout, windows.at(1) ?? windows[0], cache, store, thorough);
    this.closedBefore = options.frozenBefore ?? -Infinity;
    this.hintWriter = new BatchWriter('hints', options);
    const planners = registerFields(layout).length > 0 ? [this.planner] : [];
    this.calculators = windows
      .slice(1)
      .map(
        (edges, index) =>
          new Calculator(layout, index + 1, edges, cache, this.reader, store, planners.at(index)),
      );
    this.stages = [this.minuteCalculator, ...this.calculators].flatMap((calculator, tier) =>
      calculator
        ? [
            {
              tier,
              windows: windows[tier],
              calculator,
              batchWriter: new BatchWriter(tier, options),
            },
          ]
        : [],
    );
  }

  get stats(): RollupWriterStats {
    const { cache } = this.options;
    return {
      rollupsWritten: this.rollupsWritten,
      cacheHits: this.stages.reduce((sum, { calculator }) => sum + calculator.cacheHits, 0),
      seriesRead: this.reader.seriesRead,
      cacheDrops: cache.drops,
      cacheBytes: cache.bytes,
      overwrittenMinutes: cache.overwrittenMinutes,
      registerResets: this.calculators.at(0)?.resets ?? 0,
      registerEvents: { ...this.planner.events },
      closedWindows: this.closedWindows,
      otherWriters: this.marks.otherWriters,
    };
  }

  /** A window that ends by this minute is not rolled up again for a register's later reading. */
  set closedBefore(minute: number) {
    this.planner.closedBefore = minute;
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
    if (this.mayReadEarly) await this.minuteCalculator?.readBeforeWrite(runs);
  }

  /**
   * Rolls up the touched windows of `firstTier`, whose rows are stored, and all above them.
   * With a journal the minutes are rollups too, of tier 0.
   * `upcoming` are the first tier's windows of the next batch, whose rows the cache should keep.
   */
  async roll(touched: Touched, firstTier = 1, upcoming = new Touched()): Promise<RefusedWindow[]> {
    const refused: RefusedWindow[] = [];
    const { drops } = this.options.cache;
    let written: Run[] = [];
    for (const stage of this.stages.filter(({ tier }) => tier >= firstTier)) {
      const windows = stage.tier === firstTier ? touched : new Touched();
      for (const run of written) windows.addRows(allRowsOf(run), stage.windows);
      const tasks = await this.tasksOf(stage, windows, refused);
      const rollups = tasks.length > 0 ? await this.rollUpTier(stage, tasks, refused) : [];
      if (stage.tier === 0) this.options.cache.journal?.trim(windows);
      else this.trimCache(stage, windows, written, upcoming);
      written = rollups;
    }
    this.mayReadEarly = this.options.cache.drops === drops;
    this.options.cache.shrink();
    return refused;
  }

  private async rollUpTier(stage: Stage, tasks: Task[], refused: RefusedWindow[]): Promise<Run[]> {
    // The mark goes first, so a writer that overwrites these rollups will see that rows changed.
    await this.marks.raise();
    const hinted = new Set<string>();
    let findings = noFindings();
    let rollups = await stage.calculator.compute(tasks, true, findings);
    // A killed writer may have stored hints without announcing them.
    let hasNews = await this.writeHints(stage, findings, hinted, refused, findings.usedContext);
    // Even an unchanged rollup is written, since a killed writer may have left a wrong one.
    let unwritten = rollups.map(allRowsOf);
    while (unwritten.length > 0 || hasNews) {
      await this.write(stage, unwritten, refused);
      if (!(await this.marks.checkForChanges())) break;
      this.options.cache.drop(this.marks.hintsAdded);
      const before = new Map(rollups.map((run) => [run.series.key, run]));
      const again = tasks.map((task) => ({
        ...task,
        extraStarts: before.get(task.series.key)?.minutes,
      }));
      findings = noFindings();
      rollups = await stage.calculator.compute(again, false, findings);
      hasNews = await this.writeHints(stage, findings, hinted, refused, false);
      unwritten = rollups.flatMap((run) => changedRows(run, before.get(run.series.key)));
    }
    if (findings.closed.length > 0) await this.reportClosed(stage, findings.closed);
    return rollups;
  }

  /**
   * Stores the hints that are not in `written`, and then announces them with a mark, so that a writer
   * who relied on their absence computes again. Tells whether it announced any.
   */
  private async writeHints(
    stage: Stage,
    findings: RegisterFindings,
    written: Set<string>,
    refused: RefusedWindow[],
    mustAnnounce: boolean,
  ): Promise<boolean> {
    if (findings.hints.length === 0 && !mustAnnounce) return false;
    const { layout, store, connection, writeAllowance } = this.options;
    const horizon = await store.horizon('hints');
    const slices = findings.hints.flatMap(({ series, hints }) => {
      const fresh = unwrittenHints(series, hints, written).filter(
        ({ minute }) => minute >= horizon,
      );
      return fresh.length > 0 ? [allRowsOf(hintRun(series, fresh, layout.fields.length))] : [];
    });
    await this.hintWriter.deliver({
      slices,
      permit:
        writeAllowance &&
        ((n) => writeAllowance.acquire({ live: 0, backfill: n }, connection.signal)),
      onWritten: (done, fault) => {
        if (!fault) return;
        for (const { run, from, to } of done) {
          const [first, last] = [run.minutes[from], run.minutes[to - 1]];
          const detail = `the ${layout.hints.measurement} point of ${formatMinute(first)} was not stored: ${fault.detail}`;
          const span = { from: stage.windows.start(first), to: stage.windows.end(last) };
          refused.push({
            series: run.series,
            ...span,
            fault: { reason: 'rollup-refused', detail },
          });
        }
      },
    });
    const announces = this.planner.usesHints && (slices.length > 0 || mustAnnounce);
    if (announces) await this.marks.raise(true);
    return announces;
  }

  /** Reports the closed windows whose stored rollups are no longer what their minutes give. */
  private async reportClosed({ tier, windows }: Stage, closed: readonly Run[]): Promise<void> {
    const { cache, layout, onClosedWindow } = this.options;
    const width = layout.resolutions[tier].columns.length;
    const expected = new Map<Span, Run>();
    for (const { series, minutes, values } of closed) {
      minutes.forEach((from, row) => {
        const own = values.slice(row * width, (row + 1) * width);
        if (!cache.notesOf(series.key).isNews(`closed ${from} ${own.join()}`)) return;
        expected.set(
          { series, from, to: windows.end(from) },
          { series, minutes: [from], values: own },
        );
      });
    }
    for (const [span, rows] of await this.reader.readPast(tier, [...expected.keys()])) {
      const run = expected.get(span);
      if (!run || changedRows(run, { series: span.series, ...rows }).length === 0) continue;
      this.closedWindows++;
      onClosedWindow?.(span);
    }
  }

  /** Refuses windows whose rows have begun to expire, since the stored rollup is more complete. */
  private async tasksOf(stage: Stage, touched: Touched, refused: RefusedWindow[]): Promise<Task[]> {
    const { store, layout } = this.options;
    const below = stage.tier === 0 ? 'journal' : stage.tier - 1;
    const horizon = await store.horizon(below);
    if (horizon === -Infinity) return [...touched.values()];
    const fault = expiredFault(resolutionOf(layout, below).measurement, horizon);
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
  private trimCache(
    stage: Stage,
    touched: Touched,
    below: readonly Run[],
    upcoming: Touched,
  ): void {
    const { cache } = this.options;
    // With a journal a late reading takes a read anyway, and the memory is better spent on that.
    const lateness = cache.journal ? 1 : LATENESS_MINUTES;
    const latestRows = new Map(below.map(({ series, minutes }) => [series.key, minutes.at(-1)]));
    for (const [key, { starts }] of touched) {
      const known = cache.of(stage.tier - 1, key);
      if (known.holdsContext) {
        known.holdsContext = false;
        continue;
      }
      const latest = latestRows.get(key) ?? starts[starts.length - 1];
      const next = upcoming.get(key)?.starts.reduce((a, b) => Math.min(a, b));
      const isBulk = next === undefined && starts.length >= BULK_WINDOWS;
      if (isBulk && known.endsWith(stage.windows.end(latest))) {
        // The series' next rows will start a new window, so none of these will be needed.
        cache.evict(stage.tier - 1, key);
        continue;
      }
      known.trimBefore(stage.windows.start(Math.min(latest - lateness, next ?? Infinity)));
      if (next === undefined && known.minutes.length > MOST_ROWS_KEPT) {
        known.forget(stage.windows.end(latest + LATENESS_MINUTES), Infinity);
      }
      cache.updateSize(key, known);
    }
  }
}

const allRowsOf = (run: Run): Slice => ({ run, from: 0, to: run.minutes.length });

const rowsWhere = (slice: Slice, test: (row: number) => boolean): Slice[] =>
  splitBy(slice, test).flatMap(({ part, passed }) => (passed ? [part] : []));

function changedRows(run: Run, before: Run | undefined): Slice[] {
  const width = run.values.length / run.minutes.length;
  return rowsWhere(allRowsOf(run), (row) => {
    const old = lowerBound(before?.minutes ?? [], run.minutes[row]);
    if (before?.minutes[old] !== run.minutes[row]) return true;
    return run.values.slice(row * width, (row + 1) * width).some((value, column) => {
      const was = before.values[old * width + column];
      // `Object.is` finds two NaNs equal, and `===` the two zeros.
      return value !== was && !Object.is(value, was);
    });
  });
}
