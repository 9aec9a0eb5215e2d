import { type Layout, lowerBound, type RowValue, type Run, type Windows } from '#readings';
import { registerFields } from '#registers';
import type { Store } from '#storage';
import type { Cache } from '../cache/cache';
import { nothingMissing, type CacheReader } from '../cache/reader';
import { Attempt, type Round } from './attempt';
import type { Findings } from './findings';
import { rollUp } from './functions';
import { RegisterCalculator } from './register-calculator';
import { sortedUnique, type Task } from '../cache/touched';

/** When many registers glitch at once they take turns, which bounds memory and each step's time. */
const MOST_CONTEXT_MINUTES = 250_000;

/** Computes one tier's rollups from whole windows, reading what the cache cannot tell. */
export class Calculator {
  /** How many series were computed with no read. */
  cacheHits = 0;
  private readonly registers: RegisterCalculator | undefined;

  constructor(
    private readonly layout: Layout,
    private readonly tier: number,
    private readonly windows: Windows,
    private readonly cache: Cache,
    private readonly reader: CacheReader,
    private readonly store: Store,
  ) {
    // Only minutes hold registers' readings. Rollups hold their rises, which are simply added up.
    if (tier === 1 && registerFields(layout).length > 0)
      this.registers = new RegisterCalculator(layout, windows, store);
  }

  /**
   * One run for each task, in any order. A window with no rows has no rollup. With `deferred`, the
   * tasks that would make a round of reads too long for one step are put there, and have no run.
   */
  async compute(
    tasks: readonly Task[],
    readAhead: boolean,
    findings: Findings,
    deferred?: Task[],
  ): Promise<Run[]> {
    const { cache, store } = this;
    const tier = this.tier - 1;
    const rowMinutes = this.layout.resolutions[tier].minutes;
    const horizon = await store.horizon(tier);
    const runs: Run[] = [];
    for (let left = tasks; left.length > 0;) {
      const missing = nothingMissing();
      const nowMs = store.nowMs();
      const round: Round = { cache, tier, rowMinutes, readAhead, nowMs, horizon, missing };
      const unfinished: Task[] = [];
      for (const task of left) {
        if (deferred && this.reader.fillsAStep(missing)) {
          deferred.push(task);
          continue;
        }
        const mustWait = missing.contextMinutes > MOST_CONTEXT_MINUTES;
        const run = !mustWait && this.attempt(task, new Attempt(task.series, round), findings);
        if (run) runs.push(run);
        else unfinished.push(task);
      }
      if (left === tasks && readAhead) this.cacheHits += runs.length;
      await this.reader.fetch(tier, missing);
      left = unfinished;
    }
    return runs;
  }

  /** Undefined if the cache lacks something, which must be read before the next attempt. */
  private attempt(task: Task, attempt: Attempt, findings: Findings): Run | undefined {
    if (this.registers) return this.registers.attempt(task, attempt, findings);
    const { windows } = this;
    const starts = sortedUnique(task.starts);
    for (const start of starts) attempt.needRows(start, windows.end(start));
    if (attempt.lacks()) return undefined;
    const rows = attempt.known;
    // A copy has the right size, where a first `push` would make room for seventeen.
    const minutes = starts.slice();
    let count = 0;
    let values: RowValue[] = [];
    for (const start of starts) {
      const from = lowerBound(rows.minutes, start);
      const to = lowerBound(rows.minutes, windows.end(start));
      if (from === to) continue;
      const rollup = rollUp(this.layout, this.tier, { rows, from, to });
      minutes[count++] = start;
      // Most series have one window in a batch, and its array can then be used as it is.
      if (count === 1) values = rollup;
      else for (const value of rollup) values.push(value);
    }
    if (count < minutes.length) minutes.length = count;
    return { series: task.series, minutes, values };
  }
}
