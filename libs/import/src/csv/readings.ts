import { UsageError } from '#common';
import type { RowValue } from '#readings';
import { BadRowError, type InputFile } from '../files/input-file';
import type { Recorded } from '../files/message';
import type { Pair } from '../files/options';
import type { Spool } from '../files/spool';
import { MessageMaker } from '../rows/messages';
import { checkRequired, isValue } from '../rows/reading';
import { seriesOf } from '../rows/series';
import { CellReader } from './cells';
import { RowClock } from './clock';
import { timeText, usedColumnsOf } from './columns';
import { EdgeWatch } from './edge-watch';
import { isNumber } from './numbers';
import type { Row } from './rows';
import { spanReaderFor } from './spans';
import { overflowOf, repeatsHeader, type Table } from './table';

const LONGEST_FOOTER = 10;

const MOVED =
  'values in the hour that the clocks skip are taken for the hour after it; if the file ignores summer time, set TIME_ZONE to a zone that has none';

/** Turns a table's rows into messages in Sluice's form. */
export async function readTable(file: InputFile, table: Table): Promise<Spool<Recorded>> {
  const startOfSpan = spanReaderFor(table.sample.map(({ cells }) => timeText(cells, table)));
  // A span gives its own start, whichever edge other times mark.
  if (startOfSpan) file.options = { ...file.options, timestampMarks: 'start' };
  // A mapping finds its own columns, and its readings have been checked one by one.
  if (!file.options.rowMapping) checkColumns(file, table);
  if (file.options.measurement !== undefined) {
    file.note('--measurement', 'this is a plain table, so all of its rows are taken');
  }
  return new TableReader(file, table, new CellReader(table, file.options, startOfSpan)).read();
}

function checkColumns(file: InputFile, table: Table): void {
  const { usualMarks, timestampMarks, field } = file.options;
  const fieldNames = table.fields.map(({ name }) => name);
  checkRequired(file, fieldNames);
  const header = table.header?.cells ?? [];
  // Sluice's export has the times as stored. Shifting them again would store each reading twice.
  const looksExported = header[0] === 'device' && header.includes('timestamp');
  if (looksExported && usualMarks === 'end' && timestampMarks === undefined) {
    throw new UsageError(
      `${file.name} has the columns of \`sluice export\`, whose times TIMESTAMP_MARKS=end would shift a second time; give --timestamp-marks start if it is an export, or else end`,
    );
  }
  const used = usedColumnsOf(table);
  const unused = header.filter((name, index) => name !== '' && !used.includes(index));
  if (unused.includes('_field')) {
    file.noteName(
      '_field',
      'the rows of all fields are taken as one; to take one field, give --field NAME=FIELD',
    );
  }
  for (const name of field ? [] : unused) {
    file.noteName(name, 'columns are left out unless --field or --tag names them');
  }
}

/** Turns rows into readings, and tells the rows that hold none from bad ones. */
class TableReader {
  /** Each series' name, by the cells that give it, so that those are checked only once. */
  private readonly series = new Map<string, string>();
  private readonly timeHeader: string;
  private readonly clock: RowClock;
  private readonly edges = new EdgeWatch();
  private readonly messages: MessageMaker;
  /** Rows with numbers and no time are totals if they end the file, and otherwise an error. */
  private readonly footer: Row[] = [];
  private hasData = false;
  /** The values of the row in hand. */
  private readonly values: RowValue[];

  constructor(
    private readonly file: InputFile,
    private readonly table: Table,
    private readonly cells: CellReader,
  ) {
    this.timeHeader = timeText(table.header?.cells ?? [], table);
    this.clock = new RowClock(file.options, this.timeHeader);
    this.values = cells.fields.map(() => NaN);
    this.messages = new MessageMaker(file, cells.fields, true);
  }

  async read(): Promise<Spool<Recorded>> {
    const { file } = this;
    for await (const rows of this.table.rows()) {
      await this.cells.prepare(rows);
      for (const row of rows) file.attempt(row.line, () => this.readRow(row));
    }
    if (!this.hasData) this.rejectFooter();
    for (const { line } of this.footer) file.skip(line, 'with no time below the table');
    this.edges.finish(file, this.timeHeader);
    return this.messages.finish();
  }

  private readRow(row: Row): void {
    const { file, table, cells, clock, values } = this;
    const { line } = row;
    const text = timeText(row.cells, table);
    const written = cells.parseTime(row, text);
    if (!written) {
      this.leaveOutUntimed(row, text);
      return;
    }
    if (this.footer.length > 0) this.rejectFooter();
    this.hasData = true;
    // A row with no values, or with a bad one, still takes up its place in the repeated hour.
    const time = clock.withOffsetOfHeader(written);
    const labels = this.labelsOf(row);
    const instants = clock.instantsOf(labels, time);
    const overflow = overflowOf(row, table);
    if (overflow) throw new BadRowError(overflow);

    for (let at = 0; at < values.length; at++) values[at] = cells.value(row, at);
    if (!values.some(isValue)) {
      file.skip(line, 'with no values');
    } else if (this.areZeros(values) && clock.isSkipped(time)) {
      file.skip(line, 'of zeros in the hour that the clocks skip');
    } else {
      const series = this.series.get(labels) ?? this.learnSeries(row, labels);
      const stampedMs = clock.choose(text, time, instants);
      const ms = this.messages.storedMsOf(line, text, stampedMs);
      this.edges.see(line, time, stampedMs);
      const isMoved = instants.length === 0;
      if (isMoved) file.note(line, MOVED);
      this.messages.add(series, { line, ms, values, isMoved });
    }
  }

  /** Only numbers count here, so a row of zeros is still one if it has a status beside them. */
  private areZeros(values: readonly RowValue[]): boolean {
    if (!values.includes(0)) return false;
    const numbers = values.filter((value, at) => isValue(value) && !this.cells.fields[at].type);
    return numbers.length > 0 && numbers.every((value) => value === 0);
  }

  /** A row whose time cannot be read is left out only if no reading goes with it. */
  private leaveOutUntimed(row: Row, time: string): void {
    const { file, table, cells } = this;
    const texts = table.fields.map(({ index }) => row.cells[index] ?? '');
    const hasDigits = /\d\d/.test(time);
    const takesWords = cells.fields.some(({ type }) => type);
    if (repeatsHeader(file, row, table)) {
      file.skip(row.line, 'that repeat the header');
    } else if (texts.every((text, at) => cells.isGap(text, cells.fields[at]))) {
      file.skip(row.line, 'with no values');
    } else if (!texts.some(isNumber) && !(hasDigits && (this.hasData || takesWords))) {
      file.skip(row.line, 'of text, such as units');
    } else {
      this.footer.push(row);
      if (hasDigits || this.footer.length > LONGEST_FOOTER) this.rejectFooter();
    }
  }

  private rejectFooter(): void {
    for (const { line, cells } of this.footer.splice(0)) {
      this.file.attempt(line, () => this.cells.refuseTime(timeText(cells, this.table)));
    }
  }

  private labelsOf({ cells }: Row): string {
    const { device, tags } = this.table;
    let labels = device === undefined ? '' : (cells[device] ?? '');
    for (const { index } of tags) labels += `\n${cells[index] ?? ''}`;
    return labels;
  }

  private learnSeries(row: Row, labels: string): string {
    const { file, cells } = this;
    const { device, tags } = this.table;
    const id = device === undefined ? '' : cells.label(row, device);
    if (device !== undefined && id === '') {
      const where = file.options.rowMapping
        ? "from the mapping; check the column's name there, or give --device ID"
        : `in column ${device + 1}`;
      throw new BadRowError(`the row has values but no device id ${where}`);
    }
    const pairs = tags.map(({ name, index }): Pair => [name, cells.label(row, index)]);
    const series = seriesOf(file, row.line, id, pairs);
    this.series.set(labels, series);
    return series;
  }
}
