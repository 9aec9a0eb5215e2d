// A cell is the time between two neighbouring edges: those of the local days, and whichever others
// the question needs. Every answer is added up from what each series used in each cell.
import { lowerBound, type Windows } from '#readings';
import type { Range } from '#storage';
import { lengthOf, overlaps } from './range';

/** For InfluxDB to add up a cell costs about as much as to send this many rollups. */
const MOST_ROLLUPS_SENT = 3;

/** Neighbouring cells that one statement reads. */
export interface TierSpan extends Range {
  readonly tier: number;
  /** The length of each cell that the server adds up, or undefined if it sends the rollups. */
  readonly cellMinutes: number | undefined;
}

/** The edges of the cells, and the statements that read them. */
export class Grid {
  readonly tierSpans: TierSpan[] = [];

  /** The edges must ascend. `tierFor` gives the tier to read a cell from, or undefined to leave it out. */
  constructor(
    readonly edges: readonly number[],
    windows: readonly Windows[],
    tierFor: (cell: Range) => number | undefined,
  ) {
    for (const cell of this.cellsIn({ from: edges[0], to: Infinity })) {
      const tier = tierFor(cell);
      if (tier === undefined) continue;
      const rollupMinutes = windows[tier].end(cell.from) - cell.from;
      const isSent = tier > 0 && lengthOf(cell) <= MOST_ROLLUPS_SENT * rollupMinutes;
      const span = { ...cell, tier, cellMinutes: isSent ? undefined : lengthOf(cell) };
      const last = this.tierSpans.at(-1);
      if (last?.to === span.from && last.tier === tier && last.cellMinutes === span.cellMinutes)
        this.tierSpans[this.tierSpans.length - 1] = { ...span, from: last.from };
      else this.tierSpans.push(span);
    }
  }

  /** The start of the cell that holds a minute. */
  cellAt(minute: number): number {
    return this.edges[this.indexAt(minute)];
  }

  /** The cells that overlap a range. */
  cellsIn({ from, to }: Range): Range[] {
    const { edges } = this;
    const cells: Range[] = [];
    for (let at = Math.max(0, this.indexAt(from)); at < edges.length - 1 && edges[at] < to; at++)
      cells.push({ from: edges[at], to: edges[at + 1] });
    return cells;
  }

  /** What a map by the cells' starts holds for some spans. */
  valuesIn<T>(byCell: ReadonlyMap<number, T>, spans: readonly Range[]): T[] {
    const values: T[] = [];
    for (const span of spans) {
      for (const { from } of this.cellsIn(span)) {
        const value = byCell.get(from);
        if (value) values.push(value);
      }
    }
    return values;
  }

  /** Whether some of a range is read from the minutes, and not from rollups. */
  readsMinutesIn(range: Range): boolean {
    return this.tierSpans.some((span) => span.tier === 0 && overlaps(span, range));
  }

  private indexAt(minute: number): number {
    return lowerBound(this.edges, minute + 1) - 1;
  }
}
