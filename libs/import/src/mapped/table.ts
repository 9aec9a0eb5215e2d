import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { InputError } from '#common';
import { quote } from '#readings';
import { overflowOf, type Row, rowsOf } from '../csv/rows';
import type { Table } from '../csv/table';
import { errorAt, type Input, linesOf } from '../files/input';
import { BadRowError, Notes } from '../files/notes';
import type { ImportOptions, RowMapping } from '../options';
import { findHeader, type Header } from './header';
import { type MappedReading, readingsIn } from './result';

/** What became of one row of the file. */
type Outcome = { readonly line: number } & (
  | { readonly readings: readonly MappedReading[] }
  | { readonly skipped: string }
  | { readonly problem: string }
);

/** No cell is hidden from a mapping: a header that comes again is numbered, and so is a blank one. */
function keysOf({ cells }: Row): string[] {
  const counts = new Map<string, number>();
  return cells.map((cell, at) => {
    const key = cell || `(${at + 1})`;
    const count = (counts.get(key) ?? 0) + 1;
    counts.set(key, count);
    return count === 1 ? key : `${key} (${count})`;
  });
}

/** Runs the mapping once on each row, in order, so a mapping may remember earlier rows. */
class RowMapper {
  readonly fieldNames = new Set<string>();
  readonly tagKeys = new Set<string>();
  readonly otherKeys = new Set<string>();
  readonly keys: readonly string[];

  constructor(
    private readonly input: Input,
    readonly header: Header,
    private readonly mapping: RowMapping,
    private readonly options: ImportOptions,
  ) {
    this.keys = keysOf(header.row);
  }

  async *jsonLines(): AsyncGenerator<string> {
    for await (const row of rowsOf(this.input, this.header.delimiter)) {
      if (row.line === this.header.row.line) continue;
      const outcome = await this.outcomeOf(row);
      if ('problem' in outcome && !this.options.skipBadRows) this.stopAt(row, outcome.problem);
      yield `${JSON.stringify(outcome)}\n`;
    }
  }

  /** The likeliest cause is a column that the mapping names wrongly, so the columns are shown. */
  private stopAt({ line }: Row, problem: string): void {
    const keys = this.keys.slice(0, 50).map((key) => quote(key));
    const columns = `The columns in line ${this.header.row.line} are ${keys.join(', ')}; for another header, give --header-line N.`;
    new Notes().reject(new BadRowError(this.input, line, `${problem}\n${columns}`));
  }

  private async outcomeOf(row: Row): Promise<Outcome> {
    const { line, cells } = row;
    const { delimiter, row: header } = this.header;
    if (line < header.line) return { line, skipped: 'above the table' };
    if (this.repeatsHeader(row)) return { line, skipped: 'that repeat the header' };
    const overflow = overflowOf(row, { delimiter, header, top: header });
    if (overflow) return { line, problem: overflow };
    const data = Object.fromEntries(
      this.keys.flatMap((key, at) =>
        header.cells[at] || cells[at] ? [[key, cells[at] ?? '']] : [],
      ),
    );
    try {
      const readings = readingsIn((await this.mapping.apply(data)) ?? [], this.options);
      if (readings.length === 0) return { line, skipped: 'for which the mapping gives nothing' };
      for (const reading of readings) this.check(reading, row);
      for (const reading of readings) this.see(reading);
      return { line, readings };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { line, problem: error.message };
    }
  }

  /** Joined files repeat their header, and the rows below it would be misread if it has changed. */
  private repeatsHeader({ line, cells }: Row): boolean {
    const header = this.header.row;
    const names = header.cells.filter(Boolean);
    if (names.filter((name) => cells.includes(name)).length * 2 <= names.length) return false;
    if (header.cells.every((name, at) => name === (cells[at] ?? ''))) return true;
    throw errorAt(
      this.input,
      `line ${line}`,
      `another header differs from that of line ${header.line}; put each table in a file of its own`,
    );
  }

  /** A cell that says NaN is a gap, but a sum that comes to NaN is a reading that would be lost. */
  private check({ fields }: MappedReading, { cells }: Row): void {
    const name = Object.keys(fields).find((key) => String(fields[key]) === 'NaN');
    if (name === undefined || cells.includes('NaN')) return;
    throw new InputError(
      `the mapping gives NaN for ${name}; check the column's name, or return the cell as text, which replay reads`,
    );
  }

  private see({ fields, tags, otherKeys }: MappedReading): void {
    for (const name of Object.keys(fields)) this.fieldNames.add(name);
    for (const [key] of tags) this.tagKeys.add(key);
    for (const key of otherKeys) this.otherKeys.add(key);
  }
}

/**
 * What the mapping makes of a file, as a table with a row for each reading. Its times and numbers
 * are then read as any other table's are. The results are kept in a scratch file, so that what is
 * published is what was checked.
 */
export async function mappedTable(
  input: Input,
  mapping: RowMapping,
  options: ImportOptions,
): Promise<Table> {
  const mapper = new RowMapper(input, await findHeader(input, options), mapping, options);
  const results = { name: input.name, path: mapping.scratch() };
  await pipeline(mapper.jsonLines(), createWriteStream(results.path));

  const { delimiter, row: source } = mapper.header;
  const fieldNames = [...mapper.fieldNames];
  const tagKeys = [...mapper.tagKeys];
  const header = { line: source.line, cells: ['timestamp', 'deviceId', ...fieldNames, ...tagKeys] };

  function rowOf(line: number, { timestamp, deviceId, fields, tags }: MappedReading): Row {
    const labels = new Map(tags);
    const values = [timestamp, deviceId, ...fieldNames.map((name) => fields[name] ?? '')];
    return {
      line,
      cells: [...values.map(String), ...tagKeys.map((key) => labels.get(key) ?? '')],
      numbers: values.map((value) => (typeof value === 'number' ? value : undefined)),
    };
  }

  async function* rows(notes?: Notes): AsyncGenerator<Row> {
    for (const key of mapper.otherKeys) {
      notes?.add(
        input,
        quote(key),
        "the mapping's keys are left out unless USAGE_FIELDS names them",
      );
    }
    for (const key of mapper.keys.filter(
      (key, at) => source.cells[at] && key !== source.cells[at],
    )) {
      notes?.add(input, quote(key), 'a header that comes again is numbered for the mapping');
    }
    for await (const { text } of linesOf(results)) {
      const outcome = JSON.parse(text) as Outcome;
      const { line } = outcome;
      if ('readings' in outcome) yield* outcome.readings.map((reading) => rowOf(line, reading));
      else if ('skipped' in outcome) notes?.add(input, `line ${line}`, outcome.skipped, true);
      else notes?.reject(new BadRowError(input, line, outcome.problem));
    }
  }

  return {
    delimiter,
    header,
    top: header,
    time: [0],
    device: options.device === undefined ? 1 : undefined,
    fields: fieldNames.map((name, at) => ({ name, index: 2 + at })),
    tags: tagKeys.map((name, at) => ({ name, index: 2 + fieldNames.length + at })),
    rows,
  };
}
