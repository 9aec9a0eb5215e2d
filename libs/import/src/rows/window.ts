import type { RowValue } from '#readings';
import type { Reading } from './reading';

/** Two rows of one minute are sure to meet if they are no further apart than this. */
export const REMEMBERED_ROWS = 100_000;

/** Until this many cells are held, a series waits for a whole message's rows. A fleet then gives fewer. */
const MOST_CELLS = 2_000_000;

/**
 * One series' rows, one after another: the line, the time, whether it is moved, and the values. As
 * objects, the rows would live long enough to keep the garbage collector busy.
 */
type Cells = RowValue[];
const [TIME, IS_MOVED, VALUES] = [1, 2, 3];

/** This marks a row that has been given out with the first of its span. */
const GIVEN = -1;

export interface WindowOptions {
  /** The rows of a span, a minute or a second, are given out together. */
  readonly spanMs: number;
  readonly fieldCount: number;
  readonly rowsPerMessage: number;
  /** After each round of this many rows, those of earlier rounds are given out. */
  readonly roundRows: number;
}

/** Takes spans: those of one series in turn, and each with its rows, in the file's order. */
type Take = (series: string, rows: Reading[]) => void;

/** Holds a file's latest rows, so that those of one series and span meet. */
export class RowWindow {
  private readonly held = new Map<string, Cells>();
  private readonly width: number;
  private count = 0;
  /** The last whole line of each round. */
  private readonly roundEnds: number[] = [];

  constructor(private readonly options: WindowOptions) {
    this.width = VALUES + options.fieldCount;
  }

  /** Gives true when `release` is due. */
  add(series: string, { line, ms, isMoved, values }: Reading): boolean {
    let cells = this.held.get(series);
    if (!cells) this.held.set(series, (cells = []));
    cells.push(line, ms, Number(isMoved));
    for (const value of values) cells.push(value);
    if (++this.count % this.options.roundRows !== 0) return false;
    // A mapping's row gives several readings, and some of this line's may be still to come.
    return this.roundEnds.push(line - 1) > 1;
  }

  /** Gives out the spans that have waited long enough, or all at the end of the file. */
  release(take: Take, isEnd = false): void {
    const { roundEnds, width } = this;
    const lastLine = isEnd ? Infinity : roundEnds[roundEnds.length - 2];
    const heldCells = [...this.held.values()].reduce((sum, { length }) => sum + length, 0);
    const takesAll = isEnd || heldCells >= MOST_CELLS;
    for (const [series, cells] of this.held) {
      if (!takesAll && cells.length < this.options.rowsPerMessage * width) continue;
      this.releaseSeries(series, cells, lastLine, take);
      if (cells.length === 0) this.held.delete(series);
    }
  }

  /** The rows that stay are moved to the front. */
  private releaseSeries(series: string, cells: Cells, lastLine: number, take: Take): void {
    const { width } = this;
    const { next, lastLines } = this.spansOf(cells);
    let kept = 0;
    for (let row = 0; row < next.length; row++) {
      if (lastLines[row] > lastLine) {
        for (let at = row * width; at < (row + 1) * width; at++) cells[kept++] = cells[at];
      } else if (lastLines[row] !== GIVEN) {
        const rows = [this.readingAt(cells, row)];
        for (let later = next[row]; later > 0; later = next[later]) {
          rows.push(this.readingAt(cells, later));
          lastLines[later] = GIVEN;
        }
        take(series, rows);
      }
    }
    cells.length = kept;
  }

  /** Gives for each row the next row of its span, or 0, and the line of its span's last row. */
  private spansOf(cells: Cells): { next: Int32Array; lastLines: Float64Array } {
    const count = cells.length / this.width;
    const spanOf = (row: number): number =>
      Math.floor((cells[row * this.width + TIME] as number) / this.options.spanMs);
    const sorted = new Array<number>(count);
    for (let row = 0; row < count; row++) sorted[row] = row;
    sorted.sort((a, b) => spanOf(a) - spanOf(b));
    const next = new Int32Array(count);
    const lastLines = new Float64Array(count);
    for (let at = count - 1; at >= 0; at--) {
      const row = sorted[at];
      if (at + 1 < count && spanOf(row) === spanOf(sorted[at + 1])) next[row] = sorted[at + 1];
      lastLines[row] = next[row] > 0 ? lastLines[next[row]] : (cells[row * this.width] as number);
    }
    return { next, lastLines };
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
