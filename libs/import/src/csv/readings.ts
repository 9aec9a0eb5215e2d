import type { Pair } from '../files/options';
import type { Cell } from '../rows/fields';
import { type Pass, type Reading, seriesOf, storedMsOf } from '../rows/reading';
import type { CellReader } from './cells';
import { RowClock } from './clock';
import { EdgeWatch } from './edge-watch';
import { isNumber } from './numbers';
import type { Row } from './rows';
import { overflowOf, repeatsHeader, timeText } from './table';

const LONGEST_FOOTER = 10;

const MOVED =
  'values in the hour that the clocks skip are taken for the hour after it; if the file ignores summer time, set TIME_ZONE to a zone that has none';

/** Only numbers count here, so a row of zeros is still one if it has a status beside them. */
const isAllZeros = (values: readonly Cell[]): boolean =>
  values.includes(0) && values.every((value) => typeof value !== 'number' || value === 0);

/** Turns a file's rows into readings, and tells the rows that hold none from bad ones. */
export class ReadingScanner {
  /** Each series' name, by the cells that give it, so that those are checked only once. */
  private readonly series = new Map<string, string>();
  private readonly clock: RowClock;
  private readonly edges: EdgeWatch;
  /** Rows with numbers and no time are totals if they end the file, and otherwise an error. */
  private readonly footer: Row[] = [];
  private hasData = false;

  constructor(
    private readonly cells: CellReader,
    private readonly pass: Pass,
  ) {
    const header = timeText(cells.table.header?.cells ?? [], cells.table);
    this.clock = new RowClock(cells, header);
    this.edges = new EdgeWatch(header, pass);
  }

  async *readings(): AsyncGenerator<Reading[]> {
    const { table } = this.cells;
    for await (const rows of table.rows(this.pass.notes)) {
      await this.cells.prepare(rows);
      const readings: Reading[] = [];
      for (const row of rows) {
        if (row.line >= table.firstLine) {
          const reading = this.pass.notes.attempt(() => this.read(row));
          if (reading) readings.push(reading);
        } else if (row.line !== table.header?.line) {
          this.skip(row, 'above the table');
        }
      }
      yield readings;
    }
    if (!this.hasData) this.rejectFooter();
    for (const row of this.footer) this.skip(row, 'with no time below the table');
    this.edges.finish();
  }

  private skip(row: Row, what: string): void {
    this.pass.notes.add(this.pass.input, `line ${row.line}`, what, true);
  }

  private rejectFooter(): void {
    for (const row of this.footer.splice(0)) this.pass.notes.reject(this.cells.timeError(row));
  }

  private read(row: Row): Reading | undefined {
    const { cells, clock } = this;
    const text = timeText(row.cells, cells.table);
    const written = cells.parseTime(text);
    if (!written) {
      this.leaveOutUntimed(row);
      return undefined;
    }
    if (this.footer.length > 0) this.rejectFooter();
    this.hasData = true;
    // A row with no values, or with a bad one, still takes up its place in the repeated hour.
    const time = clock.withOffsetOfHeader(row, written);
    const labels = this.labelsOf(row);
    const instants = clock.instantsOf(labels, time);
    const overflow = overflowOf(row, cells.table);
    if (overflow) throw cells.error(row, overflow);

    const values = cells.values(row);
    const isFiller = isAllZeros(values) && clock.isSkipped(time);
    if (values.every((value) => value === null)) {
      this.skip(row, 'with no values');
    } else if (isFiller) {
      this.skip(row, 'of zeros in the hour that the clocks skip');
    } else {
      const series = this.series.get(labels) ?? this.learnSeries(row, labels);
      const stampedMs = clock.choose(row, time, instants);
      const ms = storedMsOf(this.pass, row.line, text, stampedMs);
      this.edges.see(row.line, time, stampedMs);
      const isMoved = instants.length === 0;
      if (isMoved) this.pass.notes.add(this.pass.input, `line ${row.line}`, MOVED);
      return { line: row.line, series, ms, values, isMoved };
    }
    return undefined;
  }

  /** A row whose time cannot be read is left out only if no reading goes with it. */
  private leaveOutUntimed(row: Row): void {
    const { cells } = this;
    const texts = cells.table.fields.map(({ index }) => row.cells[index] ?? '');
    const hasDigits = /\d\d/.test(timeText(row.cells, cells.table));
    const takesWords = cells.fields.some(({ type }) => type);
    if (repeatsHeader(cells.input, row, cells.table)) {
      this.skip(row, 'that repeat the header');
    } else if (texts.every((text, at) => cells.isGap(text, cells.fields[at]))) {
      this.skip(row, 'with no values');
    } else if (!texts.some(isNumber) && !(hasDigits && (this.hasData || takesWords))) {
      this.skip(row, 'of text, such as units');
    } else {
      this.footer.push(row);
      if (hasDigits || this.footer.length > LONGEST_FOOTER) this.rejectFooter();
    }
  }

  private labelsOf({ cells }: Row): string {
    const { device, tags } = this.cells.table;
    let labels = device === undefined ? '' : (cells[device] ?? '');
    for (const { index } of tags) labels += `\n${cells[index] ?? ''}`;
    return labels;
  }

  private learnSeries(row: Row, labels: string): string {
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
    const series = seriesOf(this.pass, row.line, id, pairs);
    this.series.set(labels, series);
    return series;
  }
}
