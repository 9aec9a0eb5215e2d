import {
  type Layout,
  lowerBound,
  type Rows,
  type RowValue,
  type Run,
  type Windows,
} from '#readings';
import type { Round } from '../cache/round';
import { sortedUnique, type Task } from '../cache/touched';
import type { Findings } from './findings';
import { rollUp } from './functions';

/** Computes the rows of one tier. */
export interface Calculator {
  /** Gives a task's rows, or undefined if the round `lacks` something. A window with no rows has none. */
  attempt(task: Task, round: Round, findings: Findings): Run | undefined;
}

/** Computes each rollup from the rows of its own window alone. */
export class WindowCalculator implements Calculator {
  constructor(
    private readonly layout: Layout,
    private readonly tier: number,
    private readonly windows: Windows,
  ) {}

  attempt({ series, starts: touched }: Task, round: Round): Run | undefined {
    const { windows } = this;
    const starts = sortedUnique(touched);
    for (const start of starts) round.needRows(start, windows.end(start));
    if (round.lacks()) return undefined;
    const rows = round.known;
    let count = 0;
    let values: RowValue[] = [];
    for (const start of starts) {
      const from = lowerBound(rows.minutes, start);
      const to = lowerBound(rows.minutes, windows.end(start));
      if (from === to) continue;
      const rollup = rollUp(this.layout, this.tier, { rows, from, to });
      count++;
      // Most series have one window in a batch, and its array can then be used as it is.
      if (count === 1) values = rollup;
      else for (const value of rollup) values.push(value);
    }
    const minutes = count < starts.length ? withRows(starts, rows, windows) : starts;
    return { series, minutes, values };
  }
}

const withRows = (starts: number[], { minutes }: Rows, windows: Windows): number[] =>
  starts.filter((start) => minutes[lowerBound(minutes, start)] < windows.end(start));
