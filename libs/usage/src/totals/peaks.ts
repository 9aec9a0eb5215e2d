import { type Aggregate, isRegister, lowerBound, numberAt, type Windows } from '#readings';
import type { Range } from '#storage';
import type { Evidence } from '../inspect/evidence';

/** It marks a window that is no peak, and stays so whatever is added to it. */
const RULED_OUT = -Infinity;

/**
 * The starts of the cells that hold a register's step over a gap. It is the use of all that gap, and
 * so may be a step that has an event.
 */
export function cellsWithoutPeak({ history, silences }: Evidence, usage: Aggregate): Set<number> {
  const steps = [...silences.filter(({ isIdle, isOpen }) => !isIdle && !isOpen), ...history.events];
  const own = isRegister(usage) ? steps.filter(({ field }) => field === usage.field) : [];
  return new Set(own.map(({ to }) => history.grid.cellAt(to - 1)));
}

/** One function's use in each window of one row. A group's meters are added up window by window. */
export class Demand {
  private readonly uses: Float64Array;

  constructor(
    private readonly column: number,
    private readonly windows: Windows,
    private readonly starts: readonly number[],
  ) {
    this.uses = new Float64Array(starts.length).fill(NaN);
  }

  /** Adds what one series used in some of the row's spans. */
  add(
    { history, interval }: Evidence,
    spans: readonly Range[],
    ruledOut: ReadonlySet<number>,
  ): void {
    for (const span of spans) {
      for (const { from } of history.grid.cellsIn(span)) {
        const use = numberAt(history.cells.get(from), this.column);
        if (Number.isNaN(use)) continue;
        const start = this.windows.start(from);
        // A meter that reports less often than the window lasts puts a longer time's use into it.
        const isTooLong = interval > 1.1 * (this.windows.end(from) - start);
        const at = lowerBound(this.starts, start);
        this.uses[at] = ruledOut.has(from) || isTooLong ? RULED_OUT : (this.uses[at] || 0) + use;
      }
    }
  }

  /** The highest use, as a rate per hour, and the start of the first window that has it. */
  peak(): { rate: number; minute: number } | undefined {
    let highest: { rate: number; minute: number } | undefined;
    for (const [at, minute] of this.starts.entries()) {
      const rate = (this.uses[at] * 60) / (this.windows.end(minute) - minute);
      if (!Number.isFinite(rate)) continue;
      // The noise of adding floats must not decide between equal windows.
      if (!highest || rate - highest.rate > 1e-9 * Math.abs(rate)) highest = { rate, minute };
    }
    return highest;
  }
}
