import { InputError, UsageError } from '#common';
import { quote } from '#readings';
import type { InputFile } from '../files/input-file';
import type { ImportOptions } from '../files/options';
import { type Columns, type HeaderSearch, searchHeader, timeText, usedColumnsOf } from './columns';
import { isNumber } from './numbers';
import { type Delimiter, DELIMITERS, headRows, type Row, rowsOf } from './rows';

/** Where things are in a CSV file. */
export interface Table extends Columns {
  readonly delimiter: Delimiter;
  /** It is undefined if the file has none. */
  readonly header: Row | undefined;
  /** The first rows of data, which show how the file is written. */
  readonly sample: readonly Row[];
  /** Goes through the rows below the header, as often as it is called. */
  rows(): AsyncIterable<Row[]> | Iterable<Row[]>;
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
  const isTable = rowMapping
    ? rows.length >= Math.min(2, searches.length || 1)
    : rows.some(hasTime);
  if (headerLine || !isTable) return undefined;
  const widths = rows.slice(rows.length >> 1).map(({ row }) => widthOf(row));
  const usualWidth = widths.sort((a, b) => a - b)[(widths.length - 1) >> 1];
  const at = rows.findIndex((search) => widthOf(search.row) >= usualWidth || hasTime(search));
  // In a file of numbered records, such as NEM12, each kind of row has its own width.
  const isRecords = searches.every(({ row }) => /^\d+$/.test(row.cells[0]));
  const isHeader = headerLine !== 0 && !isRecords && !isData(rows[at], rows.at(at + 1)?.row);
  return { search: rows[isHeader || !rowMapping ? at : 0], isHeader };
}

function noHeader({ name, options }: InputFile, searches: readonly HeaderSearch[]): Error {
  const { headerLine, rowMapping } = options;
  const words = ({ row }: HeaderSearch): number => row.cells.filter((c) => /\p{L}/u.test(c)).length;
  const best = searches
    .toSorted(
      (a, b) =>
        b.namesFound - a.namesFound || words(b) - words(a) || widthOf(b.row) - widthOf(a.row),
    )
    .at(0);
  if (!best) return new InputError(`${name} is empty`);
  if (best.missing.length === 0 && (headerLine || rowMapping)) {
    const rows = headerLine ? `--header-line ${headerLine} is not a` : 'there is no';
    return new UsageError(`${name}: ${rows} row of several columns among the first 100`);
  }
  const headers = best.row.cells.slice(0, 50).map((cell, index) => `${index + 1} ${quote(cell)}`);
  const problems =
    best.missing.length > 0 ? best.missing : ['no row has a time in the --time column'];
  const hint = headers.length === 1 ? ['If this is not CSV, give --input-format.'] : [];
  return new UsageError(
    [
      `${name}: ${problems.join('\n  and ')}`,
      `The columns in line ${best.row.line} are ${headers.join(', ')}`,
      ...hint,
    ].join('\n'),
  );
}

/** Finds the delimiter, the header and the columns. A delimiter that gives a header is preferred. */
export function findTable(file: InputFile, head: string): Table {
  const tried: HeaderSearch[] = [];
  let best: { delimiter: Delimiter; rows: Row[]; start: Start } | undefined;
  for (const delimiter of DELIMITERS) {
    if (best?.start.isHeader || (delimiter !== ',' && !head.includes(delimiter))) continue;
    const rows = headRows(head, delimiter);
    const searches = rows.map((row) => searchHeader(row, file.options));
    tried.push(...searches);
    const start = startOf(searches, file.options);
    if (start && (start.isHeader || !best)) best = { delimiter, rows, start };
  }
  if (!best) throw noHeader(file, tried);
  const { delimiter, rows, start } = best;
  const { row, columns, repeated } = start.search;
  if (repeated) throw file.error(row.line, repeated);
  for (const { line } of rows) if (line < row.line) file.skip(line, 'above the table');
  const firstLine = row.line + Number(start.isHeader);
  return {
    ...columns,
    delimiter,
    header: start.isHeader ? row : undefined,
    sample: rows.filter(({ line }) => line >= firstLine),
    rows: () => rowsOf(file, delimiter, firstLine),
  };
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
export function repeatsHeader(file: InputFile, { line, cells }: Row, table: Table): boolean {
  if (!table.header) return false;
  const names = table.header.cells;
  const isHere = (name: string): boolean => name !== '' && cells.includes(name);
  const namesTime = table.time.length > 0 && table.time.every((index) => isHere(names[index]));
  if (!namesTime && names.filter(isHere).length * 2 <= names.filter(Boolean).length) return false;
  const used = table.time.length > 0 ? usedColumnsOf(table) : [...names.keys()];
  const moved = used.find((index) => (cells[index] ?? '') !== names[index]);
  if (moved === undefined) return true;
  throw file.error(
    line,
    `another header has ${quote(cells[moved] ?? '')} where line ${table.header.line} has ${quote(names[moved])}; put each table in a file of its own`,
  );
}
