import type { Journal } from '../model/layout';
import { numberAt } from '../model/series';
import { type Resolved, resolveMinute } from './minutes';
import { delayMsOf, type JournalPoints, rowsOfMinute, secondOf, timesOfPoint } from './points';

/** One summed field of a series' journal. A reading is named by its row among the points. */
export class SumJournal {
  private readonly resolved = new Map<number, Resolved>();

  constructor(
    readonly journal: Journal,
    readonly points: JournalPoints,
    readonly field: number,
  ) {}

  readonly valueAt = (row: number): number =>
    numberAt(this.points.values, row * this.journal.columns.length + this.field);
  readonly secondAt = (row: number): number => secondOf(this.journal, this.points.nanoseconds[row]);
  readonly delayMsAt = (row: number): number =>
    delayMsOf(this.journal, this.points.nanoseconds[row]);

  publishedMsAt(row: number): number {
    return timesOfPoint(this.journal, this.points, row).publishedAtMs;
  }

  sumOf(rows: readonly number[]): number {
    return rows.reduce((sum, row) => sum + this.valueAt(row), 0);
  }

  /** Every version of a minute's readings, in order of time. */
  rowsOf(minute: number): number[] {
    const [from, to] = rowsOfMinute(this.points, minute);
    const rows: number[] = [];
    for (let row = from; row < to; row++) if (!Number.isNaN(this.valueAt(row))) rows.push(row);
    return rows;
  }

  resolve(minute: number): Resolved {
    const { journal, points, field } = this;
    const resolved =
      this.resolved.get(minute) ??
      resolveMinute(journal, points, field, ...rowsOfMinute(points, minute));
    this.resolved.set(minute, resolved);
    return resolved;
  }
}

export const sumsOf = (journal: Journal, points: JournalPoints): SumJournal[] =>
  journal.columns.flatMap(({ fn }, field) =>
    fn === 'sum' ? new SumJournal(journal, points, field) : [],
  );
