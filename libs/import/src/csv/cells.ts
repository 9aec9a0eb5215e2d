import {
  type Field,
  parseValue,
  quote,
  type RowValue,
  valueAdvice,
  type WrittenTime,
} from '#readings';
import { AmbiguityError, BadRowError } from '../files/input-file';
import type { ImportOptions } from '../files/options';
import { fieldNamed, isValue } from '../rows/reading';
import { Conventions } from './conventions';
import { type GapTest, gapTest, isNumber, numberIn, ROUNDED_BY_SPREADSHEET } from './numbers';
import type { Row } from './rows';
import type { Table } from './table';
import { formatParser, plainParser, type TimeParser, YEAR_LAST } from './times';

/** Reads the cells of one file. An error names the value, and the flag that settles it. */
export class CellReader {
  private parser: TimeParser;
  private readonly conventions: Conventions;
  readonly isGap: GapTest;
  /** There is one for each of the table's fields. */
  readonly fields: readonly Field[];

  constructor(
    private readonly table: Table,
    private readonly options: ImportOptions,
    private readonly startOfSpan?: (text: string) => string,
  ) {
    this.isGap = gapTest(options);
    this.fields = table.fields.map(({ name }) => fieldNamed(name, options));
    this.conventions = new Conventions(table, this.fields, options);
    const { timeFormat } = options;
    this.parser = timeFormat === undefined ? plainParser(undefined) : formatParser(timeFormat);
  }

  /** This must be given each batch of rows before their cells are read. */
  async prepare(rows: readonly Row[]): Promise<void> {
    const before = this.conventions.dateOrder.value;
    await this.conventions.learn(rows);
    const order = this.conventions.dateOrder.value;
    if (order !== before) this.parser = plainParser(order);
  }

  /** `text` is the row's time as one text. */
  parseTime({ cells }: Row, text: string): WrittenTime | undefined {
    const { time } = this.table;
    if (this.startOfSpan) return this.parser(this.startOfSpan(text));
    return time.length > 1 ? this.parser(text, cells[time[0]], cells[time[1]]) : this.parser(text);
  }

  /** Reads a device id or a tag's value. */
  label(row: Row, index: number): string {
    const text = row.cells[index] ?? '';
    if (!ROUNDED_BY_SPREADSHEET.test(text)) return text;
    throw new BadRowError(
      `${this.cell(row, index)} is an id that a spreadsheet has rounded; export again with that column as text`,
    );
  }

  /** Gives the value of one of the table's fields, or NaN for a gap. */
  value(row: Row, at: number): RowValue {
    const field = this.fields[at];
    const { index } = this.table.fields[at];
    const text = row.cells[index] ?? '';
    if (this.isGap(text, field)) return NaN;
    const given = field.type ? text : (row.numbers?.[index] ?? this.number(row, at));
    const value = parseValue(field, given);
    if (isValue(value)) return value;
    throw new BadRowError(
      `${this.cell(row, index)} cannot be stored; ${valueAdvice(field, given)}`,
    );
  }

  private number(row: Row, at: number): number {
    const { index } = this.table.fields[at];
    const text = row.cells[index];
    const mark = this.conventions.decimalMarks[at];
    const value = numberIn(text, mark.value ?? '.');
    if (value !== undefined && mark.value) return value;
    // Commas between cells rule out points between thousands, unless the column shows them.
    const isPlain = this.table.delimiter === ',' && !text.includes(',');
    if (value !== undefined && (isPlain || value === numberIn(text, ','))) return value;
    const cell = this.cell(row, index);
    if (!isNumber(text)) {
      throw new BadRowError(
        `${cell} is not a number; correct it, or make it a gap by emptying it or with --gap`,
      );
    }
    if (mark.value) {
      const problem = `${cell} does not fit the decimal mark "${mark.value}" of ${mark.by}; write the column one way, and give --decimal for it`;
      // Unless the user chose the mark, the row that settled it may be the bad one.
      throw this.options.decimal ? new BadRowError(problem) : new AmbiguityError(problem);
    }
    throw new AmbiguityError(
      `${cell} is ${value ?? ''} with --decimal . and ${numberIn(text, ',') ?? ''} with --decimal , and no other value settles it; give one of them`,
    );
  }

  /** Throws the error of a row that has values, and a time that cannot be read. */
  refuseTime(text: string): never {
    const problem = text === '' ? 'the row has values but no time' : this.whyNoTime(text);
    // A date that is good in the other order casts doubt on the order, and so on every row.
    const isOpen =
      this.options.timeFormat === undefined &&
      (['day-first', 'month-first'] as const).some((order) =>
        plainParser(order)(this.startOfSpan?.(text) ?? text),
      );
    throw isOpen ? new AmbiguityError(problem) : new BadRowError(problem);
  }

  private whyNoTime(text: string): string {
    const { timeFormat } = this.options;
    const { dateOrder } = this.conventions;
    const shown = quote(text);
    if (timeFormat !== undefined) {
      const hint =
        /H.?MM/i.test(timeFormat) && !timeFormat.includes('mm') ? '; minutes are mm' : '';
      return `${shown} is not a time in --time-format ${JSON.stringify(timeFormat)}${hint}`;
    }
    const yearLast = YEAR_LAST.exec(text);
    if (yearLast && dateOrder.value) {
      return `${shown} is not a ${dateOrder.value} time like that of ${dateOrder.by}; correct it, or give --time-format`;
    }
    if (yearLast) {
      const rest = `YYYY${yearLast[5] ? ' HH:mm' : ''}`;
      const dayFirst = ['D', 'M', rest].join(yearLast[2]);
      const monthFirst = ['M', 'D', rest].join(yearLast[2]);
      return `${shown} could be day first or month first, and no other date settles it; give --time-format '${dayFirst}' or '${monthFirst}'`;
    }
    if (/^\d{5}([.,]\d+)?$/.test(text) || ROUNDED_BY_SPREADSHEET.test(text)) {
      return `${shown} is a spreadsheet's number, not a time; export again with that column as dates or text`;
    }
    return `${shown} is not an epoch or a year-first time; give --time-format in dayjs tokens, such as 'D/M/YY HH:mm'`;
  }

  private cell({ cells }: Row, index: number): string {
    const header = this.table.header?.cells[index];
    return `${quote(cells[index])} in column ${header ? quote(header) : index + 1}`;
  }
}
