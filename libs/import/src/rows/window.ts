import type { RowValue } from '#readings';
import type { Reading } from './reading';

/** Two rows of one minute are sure to meet if they are no further apart than this. */
export const REMEMBERED_ROWS = 100_000;

/**
 * One series' rows, one after another: the line, the time, whether it is moved, and the values. As
 * objects, the rows would live long enough to keep the garbage collector busy.
 */
type Cells = RowValue[];
const [TIME, IS_MOVED, VALUES] = [1, 2, 3];

/** Holds a file's latest rows, so that those of one series and span can be given out together. */
export class RowWindow {
  private readonly held = new Map<string, Cells>();
  private readonly width: number;
  private count = 0;
  /** The line that had been reached after each `rememberedRows` rows. */
  private readonly milestones: number[] = [];

  /** A span is a minute or a second. */
  constructor(
    private readonly spanMs: number,
    fieldCount: number,
    private readonly rememberedRows = REMEMBERED_ROWS,
  ) {
    this.width = VALUES + fieldCount;
  }

  /** Gives true when some rows have waited long enough, so that `release` is due. */
  add(series: string, reading: Reading): boolean {
    let cells = this.held.get(series);
    if (!cells) this.held.set(series, (cells = []));
    append(cells, reading);
    if (++this.count % this.rememberedRows !== 0) return false;
    // A mapping's row gives several readings, and some of this line's may be still to come.
    return this.milestones.push(reading.line - 1) > 1;
  }

  /** Gives out each span that has no row after `lastLine`, a series at a time and in the file's order. */
  release(
    take: (series: string, rows: Reading[]) => void,
    lastLine = this.milestones.at(-2) ?? 0,
  ): void {
    for (const [series, cells] of this.held) {
      const kept: Cells = [];
      const next = this.linksOf(cells);
      const isTaken = new Uint8Array(next.length);
      for (let first = 0; first < next.length; first++) {
        if (isTaken[first]) continue;
        const rows = [this.readingAt(cells, first)];
        for (let row = next[first]; row > 0; row = next[row]) {
          rows.push(this.readingAt(cells, row));
          isTaken[row] = 1;
        }
        if (rows[rows.length - 1].line <= lastLine) take(series, rows);
        else for (const reading of rows) append(kept, reading);
      }
      if (kept.length > 0) this.held.set(series, kept);
      else this.held.delete(series);
    }
  }

  /** Gives for each row the next one of its span, or 0. */
  private linksOf(cells: Cells): number[] {
    const spanOf = (row: number): number =>
      Math.floor((cells[row * this.width + TIME] as number) / this.spanMs);
    const next = new Array<number>(cells.length / this.width).fill(0);
    const sorted = next.map((_, row) => row).sort((a, b) => spanOf(a) - spanOf(b));
    for (let at = 1; at < sorted.length; at++) {
      if (spanOf(sorted[at]) === spanOf(sorted[at - 1])) next[sorted[at - 1]] = sorted[at];
    }
    return next;
  }

  private readingAt(cells: Cells, row: number): Reading {
    const at = row * this.width;
    return {
      line: cells[at] as number,
      ms: cells[at + TIME] as number,
      isMoved: cells[at + IS_MOVED] === 1,
      values: cells.slice(at + VALUES, at + this.width),
    };
  }
}

function append(cells: Cells, { line, ms, isMoved, values }: Reading): void {
  cells.push(line, ms, Number(isMoved));
  for (const value of values) cells.push(value);
}
