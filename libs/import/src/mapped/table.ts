import { InputError } from '#common';
import { quote } from '#readings';
import type { Row } from '../csv/rows';
import { type NamedColumn, overflowOf, repeatsHeader, type Table } from '../csv/table';
import type { Input } from '../files/input';
import { BadRowError, Notes } from '../files/notes';
import { spooled } from '../files/spool';
import type { ImportOptions, RowMapping } from '../files/options';
import { type MappedReading, readingsIn } from './result';

/** A row of the file gives a row for each of its readings, or else the reason why it has none. */
type Outcome = Row | { line: number; skipped: string } | { line: number; problem: string };

/** Runs the mapping once on each row, in order, so a mapping may remember earlier rows. */
class RowMapper {
  /** The header of the mapped table. It gains a column for each new field and tag. */
  readonly names = ['timestamp', 'deviceId'];
  readonly fields: NamedColumn[] = [];
  readonly tags: NamedColumn[] = [];
  readonly otherKeys = new Set<string>();
  /** No cell is hidden from a mapping, so a header that comes again is numbered. */
  readonly keys: readonly string[];

  constructor(
    private readonly input: Input,
    private readonly table: Table,
    private readonly mapping: RowMapping,
    private readonly options: ImportOptions,
  ) {
    const counts = new Map<string, number>();
    this.keys = (table.header?.cells ?? []).map((cell) => {
      const count = (counts.get(cell) ?? 0) + 1;
      counts.set(cell, count);
      return cell && count > 1 ? `${cell} (${count})` : cell;
    });
  }

  async outcomesOf(row: Row, isLastRow: boolean): Promise<Outcome[]> {
    const { line } = row;
    const { input, table } = this;
    if (line === table.header?.line) return [];
    if (line < table.firstLine) return [{ line, skipped: 'above the table' }];
    if (repeatsHeader(input, row, table)) return [{ line, skipped: 'that repeat the header' }];
    try {
      const overflow = table.header && overflowOf(row, table);
      if (overflow) throw new InputError(overflow);
      const result = await this.mapping(this.dataOf(row), isLastRow);
      const readings = readingsIn(result ?? [], this.options);
      if (readings.length === 0) return [{ line, skipped: 'for which the mapping gives nothing' }];
      return readings.map((reading) => this.rowOf(row, reading));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      if (!this.options.skipBadRows) this.stopAt(line, error.message);
      return [{ line, problem: error.message }];
    }
  }

  /** A cell with no header goes by its number, as `(1)` does. With no header, rows vary in width. */
  private dataOf({ cells }: Row): Record<string, string> {
    const { header } = this.table;
    const entries = (header?.cells ?? cells).map(
      (_, at) => [this.keys[at] || `(${at + 1})`, cells[at] ?? ''] as const,
    );
    return Object.fromEntries(entries.filter(([, cell], at) => !header || this.keys[at] || cell));
  }

  /** The likeliest cause is a column that the mapping names wrongly, so the columns are shown. */
  private stopAt(line: number, problem: string): void {
    const { header } = this.table;
    const keys = this.keys.slice(0, 50).map((key, at) => quote(key || `(${at + 1})`));
    const columns = header
      ? `The columns in line ${header.line} are ${keys.join(', ')}; for another header, give --header-line N, or 0 for none.`
      : 'As no row looks like a header, the columns are "(1)", "(2)" and so on; if there is one, give --header-line N.';
    new Notes().reject(new BadRowError(this.input, line, `${problem}\n${columns}`));
  }

  private rowOf(source: Row, { timestamp, deviceId, fields, tags, otherKeys }: MappedReading): Row {
    const cells = [timestamp, deviceId];
    const numbers: number[] = [];
    for (const [name, value] of fields) {
      // A cell that says NaN is a gap, but a sum that comes to NaN is a reading that would be lost.
      if (String(value) === 'NaN' && !source.cells.includes('NaN')) {
        throw new InputError(
          `the mapping gives NaN for ${name}; check the column's name, or return the cell as text, which replay reads`,
        );
      }
      const index = this.indexOf(name, this.fields);
      cells[index] = String(value ?? '');
      if (typeof value === 'number') numbers[index] = value;
    }
    for (const [key, value] of tags) cells[this.indexOf(key, this.tags)] = value;
    for (const key of otherKeys) this.otherKeys.add(key);
    return { line: source.line, cells, numbers };
  }

  private indexOf(name: string, columns: NamedColumn[]): number {
    const known = columns.find((column) => column.name === name);
    if (!known) columns.push({ name, index: this.names.push(name) - 1 });
    return known?.index ?? this.names.length - 1;
  }
}

/**
 * What the mapping makes of a file, as a table with a row for each reading. Its times and numbers
 * are then read as any other table's are, which may take more than one pass.
 */
export async function mappedTable(
  input: Input,
  table: Table,
  mapping: RowMapping,
  options: ImportOptions,
): Promise<Table> {
  const mapper = new RowMapper(input, table, mapping, options);
  const batches: (() => Outcome[])[] = [];
  async function map(rows: readonly Row[], isLastRow: boolean): Promise<void> {
    const outcomes: Outcome[][] = [];
    for (const row of rows) outcomes.push(await mapper.outcomesOf(row, isLastRow));
    if (rows.length > 0) batches.push(spooled(outcomes.flat()));
  }
  // One row is held back, so that the mapping can be told when it has the last.
  let held: Row[] = [];
  for await (const rows of table.rows()) {
    const ready = [...held, ...rows];
    held = ready.splice(-1);
    await map(ready, false);
  }
  await map(held, true);

  function* rows(notes?: Notes): Generator<Row[]> {
    for (const key of mapper.otherKeys) {
      notes?.add(
        input,
        quote(key),
        "the mapping's keys are left out unless USAGE_FIELDS names them",
      );
    }
    for (const key of mapper.keys.filter((key, at) => key !== table.header?.cells[at])) {
      notes?.add(input, quote(key), 'a header that comes again is numbered for the mapping');
    }
    for (const load of batches) {
      const outcomes = load();
      for (const outcome of outcomes) {
        const { line } = outcome;
        if ('skipped' in outcome) notes?.add(input, `line ${line}`, outcome.skipped, true);
        if ('problem' in outcome) notes?.reject(new BadRowError(input, line, outcome.problem));
      }
      yield outcomes.filter((outcome) => 'cells' in outcome);
    }
  }

  return {
    ...table,
    header: { line: table.firstLine - 1, cells: mapper.names },
    time: [0],
    device: options.device === undefined ? 1 : undefined,
    fields: mapper.fields,
    tags: mapper.tags,
    sample: batches.slice(0, 2).flatMap((load) => load().filter((outcome) => 'cells' in outcome)),
    rows,
  };
}
