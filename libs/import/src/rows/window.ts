import type { RowValue } from '#readings';
import type { Reading } from './reading';

/** Two rows of one minute are sure to meet if they are no further apart than this. */
export const REMEMBERED_ROWS = 100_000;

const NONE = -1;

/**
 * Holds a file's latest rows, so that those of one series and span, a minute or a second, can be
 * given out together. The rows lie in columns whose places are used again, because as objects they
 * would live long enough to keep the garbage collector busy.
 */
export class RowWindow {
  /** For each series, and each of its spans in the file's order, the place of the span's last row. */
  private readonly series = new Map<string, Map<number, number>>();
  /** For each place, that of the row before it in its span. */
  private readonly previous: number[] = [];
  private readonly lines: number[] = [];
  private readonly times: number[] = [];
  private readonly moved: boolean[] = [];
  private readonly values: RowValue[] = [];
  private readonly free: number[] = [];
  private count = 0;
  /** The line that had been reached after each `rememberedRows` rows. */
  private readonly milestones: number[] = [];

  constructor(
    private readonly spanMs: number,
    private readonly fieldCount: number,
    private readonly rememberedRows = REMEMBERED_ROWS,
  ) {}

  /** Gives true when some rows have waited long enough, so that `release` is due. */
  add(series: string, { line, ms, values, isMoved }: Reading): boolean {
    let spans = this.series.get(series);
    if (!spans) this.series.set(series, (spans = new Map<number, number>()));
    const span = Math.floor(ms / this.spanMs);
    const at = this.free.pop() ?? this.lines.length;
    this.previous[at] = spans.get(span) ?? NONE;
    spans.set(span, at);
    this.lines[at] = line;
    this.times[at] = ms;
    this.moved[at] = isMoved;
    for (let field = 0; field < this.fieldCount; field++) {
      this.values[at * this.fieldCount + field] = values[field];
    }
    if (++this.count % this.rememberedRows !== 0) return false;
    // A mapping's row gives several readings, and some of this line's may be still to come.
    return this.milestones.push(line - 1) > 1;
  }

  /** Gives out each span that has no row after `lastLine`. The spans of a series come one after another. */
  release(
    take: (series: string, rows: Reading[]) => void,
    lastLine = this.milestones.at(-2) ?? 0,
  ): void {
    for (const [series, spans] of this.series) {
      for (const [span, last] of spans) {
        if (this.lines[last] > lastLine) continue;
        spans.delete(span);
        const rows = [this.remove(last)];
        for (let at = this.previous[last]; at !== NONE; at = this.previous[at]) {
          rows.push(this.remove(at));
        }
        take(series, rows.reverse());
      }
      if (spans.size === 0) this.series.delete(series);
    }
  }

  private remove(at: number): Reading {
    this.free.push(at);
    const values = this.values.slice(at * this.fieldCount, (at + 1) * this.fieldCount);
    return { line: this.lines[at], ms: this.times[at], values, isMoved: this.moved[at] };
  }
}
