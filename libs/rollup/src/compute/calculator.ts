import {
  type Layout,
  lowerBound,
  MS_PER_MINUTE,
  readsZero,
  type Run,
  type Series,
  type Windows,
} from '#readings';
import type { RegisterReading, Store } from '#storage';
import type { Attempt, ReadyWindow } from './attempt';
import type { Hint } from './booking';
import type { Cache } from '../cache/cache';
import { rollUp } from './functions';
import type { Missing, Reader } from '../cache/reader';
import type { RegisterPlanner } from './register-planner';
import { findReadingRow, type RegisterEvent, registerFields, type WindowRows } from './registers';
import { sortedUnique, type TouchedSeries } from './touched';

/** A read goes this far past its window, since the next readings will probably need those rows. */
const READ_AHEAD_MINUTES = 60;
/** A week of minutes, which keeps the reply for one span small. */
const LONGEST_SPAN_ROWS = 10_080;

export interface Task extends TouchedSeries {
  /** Windows to compute as well, although none of their rows changed. */
  readonly extraStarts?: readonly number[];
}

/** What registers give besides their rollups. */
export interface RegisterFindings {
  /** Hints that are not known to be stored. */
  readonly hints: { readonly series: Series; readonly hints: readonly Hint[] }[];
  /** What closed windows would hold if they could be written. */
  readonly closed: Run[];
  usedContext: boolean;
}

export const noFindings = (): RegisterFindings => ({ hints: [], closed: [], usedContext: false });

/** Computes one tier's rollups from whole windows, reading what the cache cannot tell. */
export class Calculator {
  /** How many series were computed with no read. */
  cacheHits = 0;
  resets = 0;
  private readonly registers: number[];

  constructor(
    private readonly layout: Layout,
    private readonly tier: number,
    private readonly windows: Windows,
    private readonly cache: Cache,
    private readonly reader: Reader,
    private readonly store: Store,
    /** Only the tier above the minutes has one, and only if there are registers. */
    private readonly planner?: RegisterPlanner,
  ) {
    this.registers = planner ? registerFields(layout) : [];
  }

  /** One run for each task, in any order. A window with no rows has no rollup. */
  async compute(
    tasks: readonly Task[],
    readAhead: boolean,
    findings = noFindings(),
  ): Promise<Run[]> {
    if (this.planner) this.planner.horizon = await this.store.horizon(0);
    const runs: Run[] = [];
    for (let left = tasks; left.length > 0;) {
      const missing: Missing = { rows: [], registers: [], hints: [], contextMinutes: 0 };
      const unfinished: Task[] = [];
      for (const task of left) {
        const known = this.cache.of(this.tier - 1, task.series.key);
        const run = this.attempt(
          task,
          { series: task.series, known, missing, readAhead },
          findings,
        );
        if (run) runs.push(run);
        else unfinished.push(task);
      }
      if (left === tasks && readAhead) this.cacheHits += runs.length;
      await this.reader.fetch(this.tier - 1, missing);
      left = unfinished;
    }
    return runs;
  }

  /** Undefined if the cache lacks something, which must be read before the next attempt. */
  private attempt(task: Task, attempt: Attempt, findings: RegisterFindings): Run | undefined {
    const { series, missing } = attempt;
    const touched = sortedUnique(task.starts);
    if (!this.hasRows(touched, attempt)) return undefined;
    const missingBefore = missing.registers.length;
    const following = this.followingWindows(touched, attempt);
    if (missing.registers.length > missingBefore) return undefined;
    const changed = following.length > 0 ? sortedUnique([...touched, ...following]) : touched;
    const starts = task.extraStarts ? sortedUnique([...changed, ...task.extraStarts]) : changed;
    if (starts !== touched && !this.hasRows(starts, attempt)) return undefined;
    const windows = this.readyWindows(starts, attempt);
    if (!this.planner) return this.rollUpAll(series, windows);
    if (missing.registers.length > missingBefore) return undefined;
    const cause = { starts: changed, atEnd: changed.length === touched.length };
    const plan = this.planner.plan(windows, cause, attempt);
    if (!plan) return undefined;
    if (plan.hints.length > 0) findings.hints.push({ series, hints: plan.hints });
    if (plan.closed.length > 0) findings.closed.push(this.rollUpAll(series, plan.closed));
    findings.usedContext ||= plan.usedContext;
    return this.rollUpAll(series, plan.windows);
  }

  /** Whether the cache has all the rows of these windows. Those it lacks are noted as missing. */
  private hasRows(
    starts: readonly number[],
    { series, known, missing, readAhead }: Attempt,
  ): boolean {
    const longest = LONGEST_SPAN_ROWS * this.layout.resolutions[this.tier - 1].minutes;
    let span: { series: Series; from: number; to: number } | undefined;
    for (const start of starts) {
      const end = this.windows.end(start);
      if (known.covers(start, end)) continue;
      const to = readAhead ? this.openEnded(end + READ_AHEAD_MINUTES) : end;
      if (span && start <= span.to && end - span.from <= longest) {
        span.to = to;
      } else {
        span = { series, from: start, to };
        missing.rows.push(span);
      }
    }
    return span === undefined;
  }

  /**
   * The windows of the registers' next readings, whose rises start from readings in `starts`. One
   * that is further off than the gap books nothing, but it needs a hint that says so.
   */
  private followingWindows(starts: readonly number[], attempt: Attempt): number[] {
    const following: number[] = [];
    if (!this.planner) return following;
    starts.forEach((start, index) => {
      const end = this.windows.end(start);
      if (starts[index + 1] === end) return;
      for (const field of this.registers) {
        const next = this.findReading(field, 'first', end, Infinity, attempt);
        if (next) following.push(this.windows.start(next.minute));
      }
    });
    return following;
  }

  private readyWindows(starts: readonly number[], attempt: Attempt): ReadyWindow[] {
    const { known: rows } = attempt;
    const windows: ReadyWindow[] = [];
    for (const start of starts) {
      const from = lowerBound(rows.minutes, start);
      const to = lowerBound(rows.minutes, this.windows.end(start));
      if (from === to) continue;
      const window = { start, rows, from, to };
      if (!this.planner) {
        windows.push(window);
        continue;
      }
      const { previous, onRegisterEvent } = this.registerContext(start, window, attempt);
      windows.push({ start, rows, from, to, previous, onRegisterEvent });
    }
    return windows;
  }

  private rollUpAll(series: Series, windows: readonly ReadyWindow[]): Run {
    const minutes: number[] = [];
    let values: number[] = [];
    for (const window of windows) {
      const rollup = rollUp(this.layout, this.tier, window);
      // Most series have one window in a batch, and its array can then be used as it is.
      if (minutes.push(window.start) === 1) values = rollup;
      else for (const value of rollup) values.push(value);
    }
    return { series, minutes, values };
  }

  private registerContext(
    start: number,
    window: WindowRows,
    attempt: Attempt,
  ): Pick<WindowRows, 'previous' | 'onRegisterEvent'> {
    const { known } = attempt;
    const previous: (RegisterReading | undefined)[] = [];
    for (const field of this.registers) {
      const zeroCounts = readsZero(this.layout.fields[field]);
      if (findReadingRow(known, field, 'first', window.from, window.to, zeroCounts) < 0) continue;
      const from = start - this.layout.registerGapMinutes;
      // Looking through all of time is costly, and only tells a long gap from a series' start.
      const isNear = known.findRegister(field, 'last', from, start) !== 'none';
      previous[field] = this.findReading(field, 'last', isNear ? from : 0, start, attempt);
    }
    const onRegisterEvent = ({ kind, minute }: RegisterEvent): void => {
      if (kind !== 'reset' || minute <= known.lastCountedReset) return;
      known.lastCountedReset = minute;
      this.resets++;
    };
    return { previous, onRegisterEvent };
  }

  private findReading(
    field: number,
    end: 'first' | 'last',
    from: number,
    to: number,
    { series, known, missing }: Attempt,
  ): RegisterReading | undefined {
    const found = known.findRegister(field, end, from, to);
    if (found === 'unknown') missing.registers.push({ series, field, end, from, to });
    return typeof found === 'string' ? undefined : found;
  }

  /** A read that reaches the present is given no end, so a live meter need be read only once. */
  private openEnded(to: number): number {
    return to * MS_PER_MINUTE > this.store.nowMs() ? Infinity : to;
  }
}
