import type { DecimalMark, ImportOptions } from '../files/options';
import { fieldNamed } from '../rows/reading';
import { timeText } from './columns';
import { type GapTest, gapTest, isNumber, markProvedBy } from './numbers';
import type { Row } from './rows';
import type { Table } from './table';
import { type DateOrder, orderProvedBy, YEAR_LAST } from './times';

export interface Settled<T> {
  readonly value: T;
  /** What settled it, such as `line 7` or `--decimal`. */
  readonly by: string;
}

/** A number such as 0,418 in any column shows how the file writes three decimals in the others. */
const THREE_DECIMALS = /^-?(?:0|\d{4,})([.,])\d{3}$/;

/** How a file writes what could be read in two ways. Each is undefined until a row settles it. */
export class Conventions {
  dateOrder: Settled<DateOrder> | undefined;
  /** Each field has a decimal mark of its own. */
  readonly decimalMarks: (Settled<DecimalMark> | undefined)[];
  /** The date order, and the fields, that the rows so far need and have not settled. */
  private readonly open = new Set<'dates' | number>();
  private readonly isNumeric: readonly boolean[];
  private readonly isGap: GapTest;
  private hasSeenAll = false;

  constructor(
    private readonly table: Table,
    private readonly options: ImportOptions,
  ) {
    const { decimal } = options;
    this.decimalMarks = table.fields.map(() => decimal && { value: decimal, by: '--decimal' });
    this.isNumeric = table.fields.map(({ name }) => !fieldNamed(name, options).type);
    this.isGap = gapTest(options);
  }

  /** Settles what these rows need. It looks further into the file only if they leave it open. */
  async learn(rows: readonly Row[]): Promise<void> {
    if (this.hasSeenAll || !this.leavesOpen(rows)) return;
    const elsewhere = new Map<DecimalMark, Settled<DecimalMark>>();
    for await (const more of this.table.rows()) {
      if (!this.leavesOpen(more)) return;
      for (const { line, cells, numbers } of more.filter((row) => this.isData(row))) {
        cells.forEach((cell, index) => {
          const value = THREE_DECIMALS.exec(cell)?.[1] as DecimalMark | undefined;
          if (!value || elsewhere.has(value) || numbers?.[index] !== undefined) return;
          if (!this.isGap(cell)) elsewhere.set(value, { value, by: `line ${line}` });
        });
      }
    }
    this.hasSeenAll = true;
    const [shared] = elsewhere.size === 1 ? elsewhere.values() : [];
    this.decimalMarks.forEach((mark, field) => (this.decimalMarks[field] = mark ?? shared));
  }

  private isData({ cells }: Row): boolean {
    return /\d\d/.test(timeText(cells, this.table));
  }

  private leavesOpen(rows: readonly Row[]): boolean {
    if (this.options.timeFormat === undefined) for (const row of rows) this.seeDate(row);
    this.isNumeric.forEach((isNumeric, field) => {
      if (isNumeric) for (const row of rows) this.seeNumber(row, field);
    });
    return this.open.size > 0;
  }

  private seeDate(row: Row): void {
    if (this.dateOrder || !YEAR_LAST.test(row.cells[this.table.time[0]] ?? '')) return;
    const value = this.isData(row) ? orderProvedBy(row.cells[this.table.time[0]]) : undefined;
    this.dateOrder = value && { value, by: `line ${row.line}` };
    if (value) this.open.delete('dates');
    else this.open.add('dates');
  }

  private seeNumber(row: Row, field: number): void {
    const { index } = this.table.fields[field];
    const cell = row.cells[index] ?? '';
    if (this.decimalMarks[field] || !/[.,．，]/.test(cell) || row.numbers?.[index] !== undefined)
      return;
    if (!this.isData(row) || this.isGap(cell) || !isNumber(cell)) return;
    const value = markProvedBy(cell);
    this.decimalMarks[field] = value && { value, by: `line ${row.line}` };
    if (value) this.open.delete(field);
    else this.open.add(field);
  }
}
