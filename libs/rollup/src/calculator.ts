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
import type { Needs, Reader } from './reader';
import { findReadingRow, type RegisterEvent, registerFields, type WindowRows } from './registers';
import { ascendingOnce, type TouchedSeries } from './touched';

const READ_AHEAD_MINUTES = 60;
/** Keeps one span's answer small: a week of minutes. */
const LONGEST_SPAN_ROWS = 10_080;

export interface Job extends TouchedSeries {
  /** Windows to compute as well, although none of their rows changed. */
  readonly also?: readonly number[];
}

/** One series' part in one pass over the jobs. */
interface Attempt {
  readonly series: Series;
  readonly known: KnownRows;
  readonly needs: Needs;
  readonly readAhead: boolean;
}

/** Computes one tier's rollups from whole windows, reading what the cache cannot tell. */
export class Calculator {
  /** Series computed with no read. */
  hits = 0;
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

  /** One run for each job, in any order. A window with no rows has no rollup. */
  async compute(jobs: readonly Job[], readAhead: boolean): Promise<Run[]> {
    const runs: Run[] = [];
    for (let left = jobs; left.length > 0;) {
      const needs: Needs = { rows: [], registers: [] };
      const unfinished: Job[] = [];
      for (const job of left) {
        const known = this.cache.of(this.tier - 1, job.series.key);
        const run = this.attempt(job, { series: job.series, known, needs, readAhead });
        if (run) runs.push(run);
        else unfinished.push(job);
      }
      if (left === jobs && readAhead) this.hits += runs.length;
      await this.reader.fetch(this.tier - 1, needs);
      left = unfinished;
    }
    return runs;
  }

  /** Gives nothing if the cache falls short, and then adds to the needs. */
  private attempt(job: Job, attempt: Attempt): Run | undefined {
    let starts = ascendingOnce(job.starts);
    if (!this.covered(starts, attempt)) return undefined;
    if (this.registers.length > 0 || job.also) {
      const asked = attempt.needs.registers.length;
      const following = this.followingWindows(starts, attempt);
      if (attempt.needs.registers.length > asked) return undefined;
      starts = ascendingOnce([...starts, ...following, ...(job.also ?? [])]);
      if (!this.covered(starts, attempt)) return undefined;
    }
    return this.rollUpAll(starts, attempt);
  }

  private covered(
    starts: readonly number[],
    { series, known, needs, readAhead }: Attempt,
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
        needs.rows.push(span);
      }
    }
    return span === undefined;
  }

  /** A register's reading is also the start of the next reading's step, wherever that is. */
  private followingWindows(starts: readonly number[], attempt: Attempt): number[] {
    const following: number[] = [];
    starts.forEach((start, index) => {
      const end = this.windows.end(start);
      if (starts[index + 1] === end) return;
      for (const field of this.registers) {
        const next = this.find(field, 'first', end, end + this.layout.registerGapMinutes, attempt);
        if (next) following.push(this.windows.start(next.minute));
      }
    });
    return following;
  }

  private rollUpAll(starts: readonly number[], attempt: Attempt): Run | undefined {
    const { series, known, needs } = attempt;
    const asked = needs.registers.length;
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
      if (minutes.push(start) === 1) values = rollup;
      else for (const value of rollup) values.push(value);
    }
    return needs.registers.length > asked ? undefined : { series, minutes, values };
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
      previous[field] = this.find(field, 'last', from, start, attempt);
    }
    const onRegisterEvent = ({ kind, minute }: RegisterEvent): void => {
      if (kind !== 'reset' || minute <= known.countedReset) return;
      known.countedReset = minute;
      this.resets++;
    };
    return { previous, onRegisterEvent };
  }

  private find(
    field: number,
    end: 'first' | 'last',
    from: number,
    to: number,
    { series, known, needs }: Attempt,
  ): RegisterReading | undefined {
    const found = known.findRegister(field, end, from, to);
    if (found === 'unknown') {
      needs.registers.push({
        series,
        field,
        end,
        from,
        to: end === 'first' ? this.openEnded(to) : to,
      });
    }
    return typeof found === 'string' ? undefined : found;
  }

  /** A read that passes the present goes on for ever, so a live meter is read once. */
  private openEnded(to: number): number {
    return to * MS_PER_MINUTE > this.store.nowMs() ? Infinity : to;
  }
}
