import { InputError } from '#common';
import { quote } from '#readings';
import type { NamedColumn } from '../csv/columns';
import type { Row } from '../csv/rows';
import { overflowOf, repeatsHeader, type Table } from '../csv/table';
import type { InputFile } from '../files/input-file';
import type { RowMapping } from '../files/options';
import { Spool } from '../files/spool';
import { type MappedReading, readingsIn } from './result';

/** This many of the mapped rows show how their times are written. */
const SAMPLE_ROWS = 2000;

/**
 * Runs the mapping once on each row, in order, so that it may remember earlier rows. The result is a
 * table with a row for each reading, whose times and numbers are read as any other table's are.
 */
export async function mappedTable(file: InputFile, table: Table, map: RowMapping): Promise<Table> {
  const { options } = file;
  const { header } = table;
  const keys = keysOf(file, header?.cells ?? []);
  // The mapped table gains a column for each new field and tag.
  const names = ['timestamp', 'deviceId'];
  const fields: NamedColumn[] = [];
  const tags: NamedColumn[] = [];

  function indexOf(name: string, columns: NamedColumn[]): number {
    const known = columns.find((column) => column.name === name);
    if (!known) columns.push({ name, index: names.push(name) - 1 });
    return known?.index ?? names.length - 1;
  }

  function rowOf(source: Row, reading: MappedReading): Row {
    const cells = [reading.timestamp, reading.deviceId];
    const numbers: number[] = [];
    for (const [name, value] of reading.fields) {
      // A cell that says NaN is a gap, but a sum that comes to NaN is a reading that would be lost.
      if (String(value) === 'NaN' && !source.cells.includes('NaN')) {
        throw new InputError(
          `the mapping gives NaN for ${name}; check the column's name, or return the cell as text, which replay reads`,
        );
      }
      const index = indexOf(name, fields);
      cells[index] = String(value ?? '');
      if (typeof value === 'number') numbers[index] = value;
    }
    for (const [key, value] of reading.tags) cells[indexOf(key, tags)] = value;
    for (const key of reading.otherKeys) {
      file.noteName(key, "the mapping's keys are left out unless USAGE_FIELDS names them");
    }
    return { line: source.line, cells, numbers };
  }

  async function mapRow(row: Row, isLastRow: boolean): Promise<Row[]> {
    if (repeatsHeader(file, row, table)) {
      file.skip(row.line, 'that repeat the header');
      return [];
    }
    try {
      const overflow = header && overflowOf(row, table);
      if (overflow) throw new InputError(overflow);
      const readings = readingsIn((await map(dataOf(row, keys), isLastRow)) ?? [], options);
      if (readings.length === 0) file.skip(row.line, 'for which the mapping gives nothing');
      return readings.map((reading) => rowOf(row, reading));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      // The likeliest cause is a column that the mapping names wrongly, so the columns are shown.
      const hint = options.skipBadRows ? '' : `\n${describeColumns(header, keys)}`;
      file.reject(row.line, error.message + hint);
      return [];
    }
  }

  const mapped = new Spool<Row>();
  const sample: Row[] = [];
  function keep(rows: readonly Row[]): void {
    mapped.add(rows);
    sample.push(...rows.slice(0, SAMPLE_ROWS - sample.length));
  }
  // One row is held back, so that the mapping can be told when it has the last.
  let held: Row | undefined;
  for await (const rows of table.rows()) {
    const results: Row[][] = [];
    for (const row of rows) {
      if (held) results.push(await mapRow(held, false));
      held = row;
    }
    keep(results.flat());
  }
  if (held) keep(await mapRow(held, true));

  return {
    delimiter: table.delimiter,
    header: { line: header?.line ?? 0, cells: names },
    time: [0],
    device: options.device === undefined ? 1 : undefined,
    fields,
    tags,
    sample,
    rows: () => mapped.batches(),
  };
}

/** No cell is hidden from a mapping, so a header that comes again is numbered. */
function keysOf(file: InputFile, header: readonly string[]): string[] {
  const counts = new Map<string, number>();
  return header.map((name) => {
    const count = (counts.get(name) ?? 0) + 1;
    counts.set(name, count);
    if (name === '' || count === 1) return name;
    file.noteName(`${name} (${count})`, 'a header that comes again is numbered for the mapping');
    return `${name} (${count})`;
  });
}

/** A cell with no header goes by its number, as `(1)` does. With no header, rows vary in width. */
function dataOf({ cells }: Row, keys: readonly string[]): Record<string, string> {
  if (keys.length === 0) return Object.fromEntries(cells.map((cell, at) => [`(${at + 1})`, cell]));
  const entries = keys.map((key, at) => [key || `(${at + 1})`, cells[at] ?? ''] as const);
  return Object.fromEntries(entries.filter(([, cell], at) => keys[at] || cell));
}

function describeColumns(header: Row | undefined, keys: readonly string[]): string {
  const shown = keys.slice(0, 50).map((key, at) => quote(key || `(${at + 1})`));
  return header
    ? `The columns in line ${header.line} are ${shown.join(', ')}; for another header, give --header-line N, or 0 for none.`
    : 'As no row looks like a header, the columns are "(1)", "(2)" and so on; if there is one, give --header-line N.';
}
