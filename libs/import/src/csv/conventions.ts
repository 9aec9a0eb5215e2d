import type { Field } from '#readings';
import type { DecimalMark, ImportOptions } from '../files/options';
import { timeText } from './columns';
import { type GapTest, gapTest, isNumber, markProvedBy } from './numbers';
import type { Row } from './rows';
import type { Table } from './table';
import { type DateOrder, orderProvedBy, YEAR_LAST } from './times';

/** A number such as 0,418 in any column shows how the file writes three decimals in the others. */
const THREE_DECIMALS = /^-?(?:0|\d{4,})([.,])\d{3}$/;

/** Which of two ways a column is written in. */
class Convention<T> {
  value: T | undefined;
  /** What settled it, such as `line 7` or `--decimal`. */
  by = '';
  /** Whether a row has needed it, and none has settled it. */
  isOpen = false;

  constructor(
    private readonly matters: (row: Row) => boolean,
    private readonly provedBy: (row: Row) => T | undefined,
  ) {}

  settle(value: T | undefined, by: string): void {
    if (this.value !== undefined || value === undefined) return;
    [this.value, this.by, this.isOpen] = [value, by, false];
  }

  see(rows: readonly Row[]): void {
    for (let at = 0; at < rows.length && this.value === undefined; at++) {
      if (!this.matters(rows[at])) continue;
      this.isOpen = true;
      this.settle(this.provedBy(rows[at]), `line ${rows[at].line}`);
    }
  }
}

/** How a file writes what could be read in two ways. */
export class Conventions {
  readonly dateOrder: Convention<DateOrder>;
  /** Each field has a decimal mark of its own. */
  readonly decimalMarks: readonly Convention<DecimalMark>[];
  private readonly isGap: GapTest;
  private hasSeenAll = false;

  constructor(
    private readonly table: Table,
    fields: readonly Field[],
    options: ImportOptions,
  ) {
    this.isGap = gapTest(options);
    const dateOf = ({ cells }: Row): string => cells[table.time[0]] ?? '';
    this.dateOrder = new Convention(
      (row) => options.timeFormat === undefined && YEAR_LAST.test(dateOf(row)),
      (row) => orderProvedBy(dateOf(row)),
    );
    this.decimalMarks = table.fields.map(({ index }, at) => {
      const hasMark = (row: Row): boolean => /[.,．，]/.test(row.cells[index] ?? '');
      const mark = new Convention(
        (row) => !fields[at].type && hasMark(row) && this.isWrittenNumber(row, index),
        (row) => markProvedBy(row.cells[index]),
      );
      mark.settle(options.decimal, '--decimal');
      return mark;
    });
  }

  /** Settles what these rows need. It looks further into the file only if they leave it open. */
  async learn(rows: readonly Row[]): Promise<void> {
    if (this.hasSeenAll || !this.leavesOpen(rows)) return;
    const elsewhere = new Map<DecimalMark, number>();
    for await (const more of this.table.rows()) {
      if (!this.leavesOpen(more)) return;
      for (const row of more) {
        row.cells.forEach((cell, index) => {
          const mark = THREE_DECIMALS.exec(cell)?.[1] as DecimalMark | undefined;
          if (!mark || elsewhere.has(mark) || !this.isWrittenNumber(row, index)) return;
          elsewhere.set(mark, row.line);
        });
      }
    }
    this.hasSeenAll = true;
    if (elsewhere.size !== 1) return;
    const [[mark, line]] = elsewhere;
    for (const each of this.decimalMarks) each.settle(mark, `line ${line}`);
  }

  private leavesOpen(rows: readonly Row[]): boolean {
    const all = [this.dateOrder, ...this.decimalMarks];
    for (const each of all) each.see(rows);
    return all.some(({ isOpen }) => isOpen);
  }

  /** A total, a gap, or what a mapping gave as a number says nothing of how readings are written. */
  private isWrittenNumber({ cells, numbers }: Row, index: number): boolean {
    if (numbers?.[index] !== undefined || !/\d\d/.test(timeText(cells, this.table))) return false;
    return !this.isGap(cells[index]) && isNumber(cells[index]);
  }
}
