import { formatMinute, instantsOf, isRepeat, MS_PER_MINUTE, quote } from '#readings';
import type { Notes } from '../files/notes';
import type { CellReader } from './cells';
import { isGap, isNumber } from './numbers';
import { RowOrder } from './repeated-hour';
import { type Row, rowsOf } from './rows';
import { timeText } from './table';

export interface Reading {
  readonly line: number;
  /** The device id and then each tag's value, joined by line breaks, which none of them holds. */
  readonly series: string;
  readonly ms: number;
  /** One for each field; null is a gap. */
  readonly values: readonly (number | null)[];
}

/** Two rows of one minute are sure to be noticed if they are no further apart than this. */
export const REMEMBERED_ROWS = 100_000;

/** Whether text could be taken for other text, which would be another series. */
const hasLookalike = (text: string): boolean =>
  text !== text.normalize() || /\p{Cf}|[^\S \n]/u.test(text);
const LOOKALIKE =
  'an id or tag has a special space, an invisible character or a Unicode form other than NFC, and is stored as written; if its series is stored under text that only looks the same, change the file to match';

/** For each field, the reading that first gave it a value in one series' minute. */
type Minute = (Reading | undefined)[];

/** One pass over a file's rows. */
export class ReadingScanner {
  /** The latest minutes, in two generations so that memory is bounded. */
  private recent = [new Map<string, Minute>(), new Map<string, Minute>()];
  private readonly orders = new Map<string, RowOrder>();
  /** Rows with numbers and no time: totals if they end the file, and otherwise an error. */
  private readonly footer: Row[] = [];
  private hasData = false;

  constructor(
    private readonly cells: CellReader,
    private readonly notes: Notes,
  ) {}

  async *[Symbol.asyncIterator](): AsyncGenerator<Reading> {
    for await (const row of rowsOf(this.cells.input, this.cells.table.delimiter)) {
      if (row.line === this.cells.table.header?.line) continue;
      if (row.line < this.cells.table.top.line) {
        this.skip(row, 'above the table');
        continue;
      }
      const reading = this.read(row);
      if (reading && this.isNew(row, reading)) yield reading;
    }
    if (!this.hasData && this.footer.length > 0) throw this.cells.timeError(this.footer[0]);
    for (const row of this.footer) this.skip(row, 'with no time below the table');
  }

  private skip(row: Row, what: string): void {
    this.notes.add(this.cells.input, `line ${row.line}`, what, true);
  }

  private read(row: Row): Reading | undefined {
    const { cells } = this;
    const { table, options } = cells;
    const time = cells.parseTime(timeText(row.cells, table));
    if (!time) {
      this.passOver(row);
      return undefined;
    }
    if (this.footer.length > 0) throw cells.timeError(this.footer[0]);
    this.hasData = true;
    this.checkWidth(row);

    const values = cells.values(row);
    const hasValues = values.some((value) => value !== null);
    const instants = instantsOf(time, options.zone);
    const followsOrder = options.repeatedHour === 'in-order';
    const series = hasValues || followsOrder ? this.seriesOf(row, hasValues) : '';
    let inOrder = 0;
    // A row with no values still takes up its place in the repeated hour.
    if (followsOrder) {
      const order = this.orders.get(series) ?? new RowOrder();
      this.orders.set(series, order);
      inOrder = order.pick(time.wallMs, instants.length > 1);
    }
    if (hasValues) {
      return { line: row.line, series, ms: cells.instant(row, instants, inOrder), values };
    }
    this.skip(row, 'with no values');
    return undefined;
  }

  /** A row whose time cannot be read is left out only if no reading goes with it. */
  private passOver(row: Row): void {
    const texts = this.cells.table.fields.map(({ index }) => row.cells[index] ?? '');
    const hasDigits = /\d\d/.test(timeText(row.cells, this.cells.table));
    if (texts.every(isGap)) this.skip(row, 'with no values');
    else if (!texts.some(isNumber) && !(hasDigits && this.hasData))
      this.skip(row, 'of text, such as units');
    else if (hasDigits || this.footer.length >= 10)
      throw this.cells.timeError(this.footer[0] ?? row);
    else this.footer.push(row);
  }

  private checkWidth(row: Row): void {
    const { table } = this.cells;
    const header = table.top.cells;
    if (row.cells.length <= header.length) return;
    const named = table.header ? header.findLastIndex(Boolean) + 1 : header.length;
    if (row.cells.slice(named).some(Boolean)) {
      throw this.cells.error(
        row,
        `the row has ${row.cells.length} cells, but line ${table.top.line} has ${header.length}; put quotes round any cell that holds a ${quote(table.delimiter)}`,
      );
    }
  }

  private seriesOf(row: Row, needsDevice: boolean): string {
    const { device, tags } = this.cells.table;
    let series = device === undefined ? '' : this.cells.label(row, device);
    if (device !== undefined && series === '' && needsDevice) {
      throw this.cells.error(row, `the row has values but no device id in column ${device + 1}`);
    }
    for (const { index } of tags) series += `\n${this.cells.label(row, index)}`;
    if (hasLookalike(series)) this.notes.add(this.cells.input, `line ${row.line}`, LOOKALIKE);
    return series;
  }

  /** Messages have no order, so of two values for one minute, either could be the one kept. */
  private isNew(row: Row, reading: Reading): boolean {
    const { table, options } = this.cells;
    const minute = Math.floor(reading.ms / MS_PER_MINUTE);
    const key = `${minute} ${reading.series}`;
    const known = this.recent[0].get(key) ?? this.recent[1].get(key) ?? [];
    const merged = reading.values.map((value, field) => {
      const earlier = known[field];
      if (value === null || !earlier) return value === null ? earlier : reading;
      const { name } = table.fields[field];
      // A field that the settings do not name may be a sum, which has the strictest rule.
      const fn = options.usageFields.find((usage) => usage.name === name)?.fn ?? 'sum';
      const first = earlier.values[field] ?? NaN;
      if (isRepeat(fn, first, value, reading.ms - earlier.ms)) return earlier;
      const hint = options.repeatedHour ? ', give --repeated-hour in-order' : '';
      throw this.cells.error(
        row,
        `${name} is ${value}, and line ${earlier.line} has ${first} for the same series and minute (${formatMinute(minute)}), and only one can be stored; tell them apart with --tag or --device-column${hint}, or remove one`,
      );
    });
    if (!merged.includes(reading)) {
      this.skip(row, 'with the same minute and values as an earlier one');
      return false;
    }
    if (this.recent[0].size >= REMEMBERED_ROWS)
      this.recent = [new Map<string, Minute>(), this.recent[0]];
    this.recent[0].set(key, merged);
    return true;
  }
}
