import { InputError, UsageError } from '#common';
import { quote } from '#readings';
import { errorAt, headOf, type Input } from '../files/input';
import type { Notes } from '../files/notes';
import type { ImportOptions, Pair } from '../files/options';
import { isNumber } from './numbers';
import { type Delimiter, DELIMITERS, headRows, type Row, rowsOf } from './rows';

export interface NamedColumn {
  readonly name: string;
  readonly index: number;
}

export interface Columns {
  readonly time: readonly number[];
  /** It is undefined with `--device`. */
  readonly device: number | undefined;
  readonly fields: readonly NamedColumn[];
  readonly tags: readonly NamedColumn[];
}

/** Where things are in a CSV file. */
export interface Table extends Columns {
  readonly delimiter: Delimiter;
  /** It is undefined if the file has none. */
  readonly header: Row | undefined;
  /** The first line that can hold data. The rows above it are the header and titles. */
  readonly firstLine: number;
  /** The first rows of data, which show how the file is written. */
  readonly sample: readonly Row[];
  /** Goes through the rows from the start. Any that are left out on the way go to `notes`. */
  rows(notes?: Notes): AsyncIterable<Row[]> | Iterable<Row[]>;
}

/** No column is looked for when there is a mapping, since it finds its own. */
const NO_COLUMNS: Columns = { time: [], device: undefined, fields: [], tags: [] };

const TIME_HEADERS = ['timestamp', 'datetime', 'date+time', 'time', 'date'];

/** Gives the same text for a header in any case, width, Unicode form or spacing. */
const folded = (text: string): string =>
  text
    .normalize('NFKC')
    .toUpperCase()
    .toLowerCase()
    .replace(/[\s_\p{Cf}]|\u0307/gu, '');

export function timeText(cells: readonly string[], { time }: Columns): string {
  const date = cells[time[0]] ?? '';
  return time.length < 2 ? date : `${date} ${cells[time[1]] ?? ''}`.trim();
}

export const usedColumnsOf = ({ time, device, fields, tags }: Columns): number[] => [
  ...time,
  ...(device === undefined ? [] : [device]),
  ...[...fields, ...tags].map(({ index }) => index),
];

/** Looks for the columns in one row, as if it were the header. */
class HeaderSearch {
  /** For each column that is not there, what to do about it. */
  readonly missing: string[] = [];
  readonly columns: Columns;
  namesFound = 0;
  repeated: string | undefined;

  constructor(
    readonly row: Row,
    options: ImportOptions,
  ) {
    this.columns = options.rowMapping
      ? NO_COLUMNS
      : {
          time: this.time(options),
          device: options.device === undefined ? this.device(options) : undefined,
          fields: options.field ? this.named('--field', options.field) : this.usageFields(options),
          tags: this.named('--tag', options.tag ?? []),
        };
  }

  private find(given: string): number | undefined {
    const { cells } = this.row;
    const column = given.trim();
    if (/^[1-9]\d*$/.test(column) && Number(column) <= cells.length) return Number(column) - 1;
    if (column === '') return undefined;
    const key = cells.includes(column) ? (text: string) => text : folded;
    const wanted = key(column);
    const found = cells.flatMap((cell, index) => (key(cell) === wanted ? [index] : []));
    if (found.length > 0) this.namesFound++;
    if (found.length > 1) {
      const numbers = found.map((index) => index + 1).join(' and ');
      this.repeated = `${quote(column)} heads columns ${numbers}; give the column's number instead`;
    }
    return found.at(0);
  }

  /** A header may itself hold a plus, as in `Time (UTC+1)`. */
  private findOneOrTwo(given: string): number[] | undefined {
    const whole = this.find(given);
    if (whole !== undefined) return [whole];
    for (const { index } of given.matchAll(/\+/g)) {
      const date = this.find(given.slice(0, index));
      const clock = this.find(given.slice(index + 1));
      if (date !== undefined && clock !== undefined) return [date, clock];
    }
    return undefined;
  }

  private time({ time }: ImportOptions): number[] {
    for (const given of time === undefined ? TIME_HEADERS : [time]) {
      const found = this.findOneOrTwo(given);
      if (found) return found;
    }
    this.missing.push(
      time === undefined
        ? 'no column is named timestamp; give --time COL or --time COL+COL, or --input-format raw if the file is not a table'
        : `there is no column ${quote(time)} for --time`,
    );
    return [];
  }

  private device({ deviceColumn, deviceTag }: ImportOptions): number | undefined {
    const names = deviceColumn === undefined ? ['deviceId', deviceTag, 'device'] : [deviceColumn];
    for (const given of names) {
      const found = this.find(given);
      if (found !== undefined) return found;
    }
    this.missing.push(
      deviceColumn === undefined
        ? 'no column is named deviceId; give --device ID or --device-column COL'
        : `there is no column ${quote(deviceColumn)} for --device-column`,
    );
    return undefined;
  }

  private named(flag: string, pairs: readonly Pair[]): NamedColumn[] {
    return pairs.flatMap(([name, given]) => {
      const index = this.find(given);
      if (index !== undefined) return [{ name, index }];
      this.missing.push(`there is no column ${quote(given)} for ${flag} ${name}`);
      return [];
    });
  }

  private usageFields({ usageFields }: ImportOptions): NamedColumn[] {
    const fields = usageFields.flatMap(({ name }) => {
      const index = this.find(name);
      return index === undefined ? [] : [{ name, index }];
    });
    if (fields.length === 0) {
      const names = usageFields.map(({ name }) => name);
      this.missing.push(`no column is named ${names.join(' or ')}; give --field ${names[0]}=COL`);
    }
    return fields;
  }
}

const widthOf = ({ cells }: Row): number => cells.findLastIndex(Boolean) + 1;
const hasDigit = (cell: string): boolean => /\d/.test(cell);
const hasTime = ({ row, columns }: HeaderSearch): boolean =>
  /\d[-/.:]\d+[-/.: ]\d|\d:\d\d|\d{8}/.test(timeText(row.cells, columns));

/** A row is data, not a header, if it has a number in a field's column, or digits where the next row has. */
function isData({ row: { cells }, columns }: HeaderSearch, next: Row | undefined): boolean {
  const isAlike = (cell: string, at: number): boolean =>
    cell === '' || !next?.cells[at] || hasDigit(cell) === hasDigit(next.cells[at]);
  const hasValue = columns.fields.some(({ index }) => isNumber(cells[index]));
  return hasValue || (cells.some(hasDigit) && cells.every(isAlike));
}

/** The row at which a table starts. It is either the header or the first row of data. */
interface Start {
  readonly search: HeaderSearch;
  readonly isHeader: boolean;
}

/**
 * The header is the row that has the columns which are asked for by name. Where none is, as with
 * column numbers or a mapping, it is the first row as wide as the table, unless that row is data.
 */
function startOf(searches: readonly HeaderSearch[], options: ImportOptions): Start | undefined {
  const { headerLine, rowMapping } = options;
  const rows = searches.filter(({ row, missing }) => missing.length === 0 && row.cells.length > 1);
  const named = searches.find(
    ({ row, missing, namesFound }) =>
      missing.length === 0 &&
      (headerLine === undefined ? namesFound > 0 : row.line === headerLine && row.cells.length > 1),
  );
  if (named) return { search: named, isHeader: true };
  if (
    headerLine ||
    !(rowMapping ? rows.length >= Math.min(2, searches.length || 1) : rows.some(hasTime))
  )
    return undefined;
  const widths = rows.slice(rows.length >> 1).map(({ row }) => widthOf(row));
  const usualWidth = widths.sort((a, b) => a - b)[(widths.length - 1) >> 1];
  const at = rows.findIndex((search) => widthOf(search.row) >= usualWidth || hasTime(search));
  // In a file of numbered records, such as NEM12, each kind of row has its own width.
  const isRecords = searches.every(({ row }) => /^\d+$/.test(row.cells[0]));
  const isHeader = headerLine !== 0 && !isRecords && !isData(rows[at], rows.at(at + 1)?.row);
  return { search: rows[isHeader || !rowMapping ? at : 0], isHeader };
}

function noHeader(
  input: Input,
  searches: readonly HeaderSearch[],
  { headerLine, rowMapping }: ImportOptions,
): Error {
  const words = ({ row }: HeaderSearch): number => row.cells.filter((c) => /\p{L}/u.test(c)).length;
  const best = searches
    .toSorted(
      (a, b) =>
        b.namesFound - a.namesFound || words(b) - words(a) || widthOf(b.row) - widthOf(a.row),
    )
    .at(0);
  if (!best) return new InputError(`${input.name} is empty`);
  if (best.missing.length === 0 && (headerLine || rowMapping)) {
    const rows = headerLine ? `--header-line ${headerLine} is not a` : 'there is no';
    return new UsageError(`${input.name}: ${rows} row of several columns among the first 100`);
  }
  const headers = best.row.cells.slice(0, 50).map((cell, index) => `${index + 1} ${quote(cell)}`);
  const problems =
    best.missing.length > 0 ? best.missing : ['no row has a time in the --time column'];
  const hint = headers.length === 1 ? ['If this is not CSV, give --input-format.'] : [];
  return new UsageError(
    [
      `${input.name}: ${problems.join('\n  and ')}`,
      `The columns in line ${best.row.line} are ${headers.join(', ')}`,
      ...hint,
    ].join('\n'),
  );
}

/** Finds the delimiter, the header and the columns. A delimiter that gives a header is preferred. */
export async function findTable(input: Input, options: ImportOptions): Promise<Table> {
  const head = await headOf(input);
  const tried: HeaderSearch[] = [];
  let headless: Table | undefined;
  for (const delimiter of DELIMITERS) {
    const rows = headRows(head, delimiter);
    const searches = rows.map((row) => new HeaderSearch(row, options));
    tried.push(...searches);
    const start = startOf(searches, options);
    if (!start) continue;
    const { row, columns, repeated } = start.search;
    if (repeated) throw errorAt(input, `line ${row.line}`, repeated);
    const firstLine = row.line + Number(start.isHeader);
    const table: Table = {
      ...columns,
      delimiter,
      header: start.isHeader ? row : undefined,
      firstLine,
      sample: rows.filter(({ line }) => line >= firstLine),
      rows: () => rowsOf(input, delimiter),
    };
    if (table.header) return table;
    headless ??= table;
  }
  if (headless) return headless;
  throw noHeader(input, tried, options);
}

/** Says why a row has more cells than the table, if it has. They would be read in the wrong columns. */
export function overflowOf(
  { cells }: Row,
  { delimiter, header, sample }: Table,
): string | undefined {
  const top = header ?? sample[0];
  if (cells.length <= top.cells.length) return undefined;
  if (!cells.slice(header ? widthOf(header) : top.cells.length).some(Boolean)) return undefined;
  return `the row has ${cells.length} cells, but line ${top.line} has ${top.cells.length}; put quotes round any cell that holds a ${quote(delimiter)}`;
}

/** Joined files repeat their header. This throws if it has changed, since rows would be misread. */
export function repeatsHeader(input: Input, { line, cells }: Row, table: Table): boolean {
  if (!table.header) return false;
  const names = table.header.cells;
  const isHere = (name: string): boolean => name !== '' && cells.includes(name);
  const namesTime = table.time.length > 0 && table.time.every((index) => isHere(names[index]));
  if (!namesTime && names.filter(isHere).length * 2 <= names.filter(Boolean).length) return false;
  const used = table.time.length > 0 ? usedColumnsOf(table) : [...names.keys()];
  const moved = used.find((index) => (cells[index] ?? '') !== names[index]);
  if (moved === undefined) return true;
  throw errorAt(
    input,
    `line ${line}`,
    `another header has ${quote(cells[moved] ?? '')} where line ${table.header.line} has ${quote(names[moved])}; put each table in a file of its own`,
  );
}
