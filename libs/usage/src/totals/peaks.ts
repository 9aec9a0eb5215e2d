import { isRegister, lowerBound, numberAt, Windows } from '#readings';
import type { Range } from '#storage';
import type { Evidence } from '../inspect/evidence';
import type { Grid, Inquiry } from '../inspect/inquiry';
import type { Part } from '../question/parts';
import { edgesIn, widened } from '../read/range';

/** It marks a window that is no peak, and stays so whatever is added to it. */
const RULED_OUT = -Infinity;

/** The fixed windows of the local clock among which a peak is sought. */
export class PeakWindows {
  readonly windows: Windows;
  private readonly starts = new Map<Part, number[]>();

  constructor(inquiry: Inquiry, minutes: number) {
    this.windows = new Windows(minutes, inquiry.layout.zone);
  }

  /** The starts of the windows that a part touches. */
  startsIn(part: Part): readonly number[] {
    const starts = this.starts.get(part) ?? [
      ...new Set(part.spans.flatMap((span) => edgesIn(this.windows, widened(span, this.windows)))),
    ];
    this.starts.set(part, starts);
    return starts;
  }
}

/**
 * For each of the inquiry's `usages`, the starts of the cells that hold a register's step over a gap.
 * It is the use of all that gap, and so may be a step that has an event.
 */
export function cellsWithoutPeak(
  { inquiry, history, silences }: Evidence,
  grid: Grid,
): Set<number>[] {
  const steps = [...silences.filter(({ isIdle, isOpen }) => !isIdle && !isOpen), ...history.events];
  return inquiry.usages.map((usage) => {
    const own = isRegister(usage) ? steps.filter(({ field }) => field === usage.field) : [];
    return new Set(own.map(({ to }) => grid.cellAt(to - 1)));
  });
}

/** One function's use in each window of one row. A group's meters are added up window by window. */
export class Demand {
  private readonly uses: Float64Array;

  constructor(
    private readonly windows: Windows,
    private readonly starts: readonly number[],
  ) {
    this.uses = new Float64Array(starts.length).fill(NaN);
  }

  /** Adds what one series used in some of the row's spans. */
  add(
    { history, interval }: Evidence,
    grid: Grid,
    spans: readonly Range[],
    column: number,
    ruledOut: ReadonlySet<number>,
  ): void {
    for (const span of spans) {
      for (const { from } of grid.cellsIn(span)) {
        const start = this.windows.start(from);
        // A meter that reports less often than the window lasts puts a longer time's use into it.
        const isTooLong = interval > 1.1 * (this.windows.end(from) - start);
        const use = numberAt(history.cells.get(from), column);
        if (Number.isNaN(use)) continue;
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
