import {
  type Layout,
  lowerBound,
  MS_PER_MINUTE,
  type Run,
  type Series,
  type Windows,
} from '#readings';
import type { RegisterReading, Store } from '#storage';
import type { Cache } from './cache';
import { rollUp } from './functions';
import type { KnownRows } from './known-rows';
import type { Missing, Reader } from './reader';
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

/** One try at computing a series from the cache. What it lacks is added to `missing`. */
interface Attempt {
  readonly series: Series;
  readonly known: KnownRows;
  readonly missing: Missing;
  readonly readAhead: boolean;
}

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
  ) {
    this.registers = tier === 1 ? registerFields(layout) : [];
  }

  /** One run for each task, in any order. A window with no rows has no rollup. */
  async compute(tasks: readonly Task[], readAhead: boolean): Promise<Run[]> {
    const runs: Run[] = [];
    for (let left = tasks; left.length > 0;) {
      const missing: Missing = { rows: [], registers: [] };
      const unfinished: Task[] = [];
      for (const task of left) {
        const known = this.cache.of(this.tier - 1, task.series.key);
        const run = this.attempt(task, { series: task.series, known, missing, readAhead });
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
  private attempt(task: Task, attempt: Attempt): Run | undefined {
    let starts = sortedUnique(task.starts);
    if (!this.hasRows(starts, attempt)) return undefined;
    if (this.registers.length > 0 || task.extraStarts) {
      const missingBefore = attempt.missing.registers.length;
      const following = this.followingWindows(starts, attempt);
      if (attempt.missing.registers.length > missingBefore) return undefined;
      starts = sortedUnique([...starts, ...following, ...(task.extraStarts ?? [])]);
      if (!this.hasRows(starts, attempt)) return undefined;
    }
    return this.rollUpAll(starts, attempt);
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

  /** The windows of the registers' next readings, whose rises start from readings in `starts`. */
  private followingWindows(starts: readonly number[], attempt: Attempt): number[] {
    const following: number[] = [];
    starts.forEach((start, index) => {
      const end = this.windows.end(start);
      if (starts[index + 1] === end) return;
      for (const field of this.registers) {
        const next = this.findReading(
          field,
          'first',
          end,
          end + this.layout.registerGapMinutes,
          attempt,
        );
        if (next) following.push(this.windows.start(next.minute));
      }
    });
    return following;
  }

  private rollUpAll(starts: readonly number[], attempt: Attempt): Run | undefined {
    const { series, known, missing } = attempt;
    const missingBefore = missing.registers.length;
    const minutes: number[] = [];
    let values: number[] = [];
    for (const start of starts) {
      const from = lowerBound(known.minutes, start);
      const to = lowerBound(known.minutes, this.windows.end(start));
      if (from === to) continue;
      const window = { rows: known, from, to };
      const rollup = rollUp(
        this.layout,
        this.tier,
        this.registers.length > 0
          ? { ...window, ...this.registerContext(start, window, attempt) }
          : window,
      );
      // Most series have one window in a batch, and its array can then be used as it is.
      if (minutes.push(start) === 1) values = rollup;
      else for (const value of rollup) values.push(value);
    }
    return missing.registers.length > missingBefore ? undefined : { series, minutes, values };
  }

  private registerContext(
    start: number,
    window: WindowRows,
    attempt: Attempt,
  ): Pick<WindowRows, 'previous' | 'onRegisterEvent'> {
    const { known } = attempt;
    const previous: (RegisterReading | undefined)[] = [];
    for (const field of this.registers) {
      if (findReadingRow(known, field, 'first', window.from, window.to) < 0) continue;
      const from = start - this.layout.registerGapMinutes;
      previous[field] = this.findReading(field, 'last', from, start, attempt);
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
    if (found === 'unknown') {
      if (end === 'first') to = this.openEnded(to);
      missing.registers.push({ series, field, end, from, to });
    }
    return typeof found === 'string' ? undefined : found;
  }

  /** A read that reaches the present is given no end, so a live meter need be read only once. */
  private openEnded(to: number): number {
    return to * MS_PER_MINUTE > this.store.nowMs() ? Infinity : to;
  }
}
