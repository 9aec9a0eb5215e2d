import {
  closingInstantsOf,
  instantsOf,
  markedInstantsOf,
  MS_PER_MINUTE,
  quote,
  type WrittenTime,
} from '#readings';
import { errorAt } from '../files/input';
import type { Pair } from '../options';
import type { Cell } from '../rows/fields';
import { marksOf, type Pass, type Reading, seriesOf, storedMsOf } from '../rows/reading';
import type { CellReader } from './cells';
import { MarksWatch } from './marks';
import { isNumber } from './numbers';
import { RowOrder } from './repeated-hour';
import { overflowOf, type Row } from './rows';
import { timeText, usedColumnsOf } from './table';

const LONGEST_FOOTER = 10;

/** A text or a boolean beside the zeros, such as a status, does not make a reading of them. */
const isAllZeros = (values: readonly Cell[]): boolean =>
  values.includes(0) && values.every((value) => typeof value !== 'number' || value === 0);

/** One pass over a file's rows. */
export class ReadingScanner {
  private readonly orders = new Map<string, RowOrder>();
  private readonly marks: MarksWatch;
  /** Rows with numbers and no time: totals if they end the file, and otherwise an error. */
  private readonly footer: Row[] = [];
  private hasData = false;
  /** The time of the latest row that lay in an hour which the clocks skip. */
  private skippedWallMs = -Infinity;

  constructor(
    private readonly cells: CellReader,
    private readonly pass: Pass,
  ) {
    this.marks = new MarksWatch(cells.table, pass);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Reading> {
    const { table } = this.cells;
    for await (const row of table.rows(this.pass.notes)) {
      if (row.line === table.header?.line) continue;
      if (row.line < table.top.line) {
        this.skip(row, 'above the table');
        continue;
      }
      const reading = this.pass.notes.attempt(() => this.read(row));
      if (reading) yield reading;
    }
    if (!this.hasData) this.rejectFooter();
    for (const row of this.footer) this.skip(row, 'with no time below the table');
    this.marks.finish();
  }

  private skip(row: Row, what: string): void {
    this.pass.notes.add(this.pass.input, `line ${row.line}`, what, true);
  }

  private rejectFooter(): void {
    for (const row of this.footer.splice(0)) this.pass.notes.reject(this.cells.timeError(row));
  }

  private read(row: Row): Reading | undefined {
    const { cells } = this;
    const text = timeText(row.cells, cells.table);
    const time = cells.parseTime(text);
    if (!time) {
      this.passOver(row);
      return undefined;
    }
    if (this.footer.length > 0) this.rejectFooter();
    this.hasData = true;
    // A row with no values, or with a bad one, still takes up its place in the repeated hour.
    const instants = this.instantsOf(row, time);
    const overflow = overflowOf(row, cells.table);
    if (overflow) throw cells.error(row, overflow);

    const values = cells.values(row);
    const isFiller = this.isInSkippedHour(time) && isAllZeros(values);
    if (values.every((value) => value === null)) {
      this.skip(row, 'with no values');
    } else if (isFiller) {
      this.skip(row, 'of zeros in the hour that the clocks skip');
    } else {
      const series = this.seriesOf(row);
      const stampedMs = cells.instant(row, instants);
      const ms = storedMsOf(this.pass, row.line, text, stampedMs);
      this.marks.see(row.line, time, stampedMs);
      return { line: row.line, series, ms, values };
    }
    return undefined;
  }

  /** What the row's time can mean, after the order of the rows has settled what it can. */
  private instantsOf(row: Row, time: WrittenTime): readonly number[] {
    const { table, options } = this.cells;
    const marks = marksOf(options);
    const instants = markedInstantsOf(time, options.zone, marks);
    if (options.repeatedHour !== 'in-order') return instants;
    const labels = [table.device, ...table.tags.map(({ index }) => index)];
    const key = labels.map((index) => (index === undefined ? '' : row.cells[index])).join('\n');
    const order = this.orders.get(key) ?? new RowOrder();
    this.orders.set(key, order);
    // The first of the repeated hours may be said to end at 03:00, as the second is.
    const closing =
      marks === 'end' && order.follows(time.wallMs) ? closingInstantsOf(time, options.zone) : [];
    return order.pick(time.wallMs, closing.length > 1 ? closing : instants);
  }

  /** Where times close their intervals, a file that lists the skipped hour may list it up to 03:00. */
  private isInSkippedHour(time: WrittenTime): boolean {
    const { options } = this.cells;
    if (!options.zone) return false;
    if (instantsOf(time, options.zone).length === 0) {
      this.skippedWallMs = time.wallMs;
      return true;
    }
    return (
      marksOf(options) === 'end' &&
      Math.abs(time.wallMs - this.skippedWallMs) <= 60 * MS_PER_MINUTE &&
      closingInstantsOf(time, options.zone).length === 0
    );
  }

  /** A row whose time cannot be read is left out only if no reading goes with it. */
  private passOver(row: Row): void {
    const { cells } = this;
    this.checkRepeatedHeader(row);
    const texts = cells.table.fields.map(({ index }) => row.cells[index] ?? '');
    const hasDigits = /\d\d/.test(timeText(row.cells, cells.table));
    const takesWords = cells.fields.some(({ type }) => type);
    if (texts.every((text, at) => cells.isGap(text, cells.fields[at]))) {
      this.skip(row, 'with no values');
    } else if (!texts.some(isNumber) && !(hasDigits && (this.hasData || takesWords))) {
      this.skip(row, 'of text, such as units');
    } else {
      this.footer.push(row);
      if (hasDigits || this.footer.length > LONGEST_FOOTER) this.rejectFooter();
    }
  }

  /** Joined files repeat their header, and the rows below it would be misread if it has changed. */
  private checkRepeatedHeader({ line, cells }: Row): void {
    const { input, table } = this.cells;
    const header = table.header?.cells;
    if (!header || !table.time.every((index) => header[index] && cells.includes(header[index])))
      return;
    const moved = usedColumnsOf(table).find((index) => cells[index] !== header[index]);
    if (moved === undefined) return;
    throw errorAt(
      input,
      `line ${line}`,
      `another header has ${quote(cells[moved] ?? '')} where line ${table.top.line} has ${quote(header[moved])}; put each table in a file of its own`,
    );
  }

  private seriesOf(row: Row): string {
    const { cells } = this;
    const { device, tags } = cells.table;
    const id = device === undefined ? '' : cells.label(row, device);
    if (device !== undefined && id === '') {
      const where = cells.options.rowMapping
        ? "from the mapping; check the column's name there, or give --device ID"
        : `in column ${device + 1}`;
      throw cells.error(row, `the row has values but no device id ${where}`);
    }
    const pairs = tags.map(({ name, index }): Pair => [name, cells.label(row, index)]);
    return seriesOf(this.pass, row.line, id, pairs);
  }
}
