import { finished } from 'node:stream/promises';
import { type Options as CsvOptions, parse } from 'csv-parse';
import { parse as parseText } from 'csv-parse/sync';
import { errorAt, type Input, textOf } from '../files/input';

export interface Row {
  /** The line on which the row starts. A quoted cell can span lines. */
  readonly line: number;
  readonly cells: readonly string[];
  /** The cells that a mapping gave as numbers, which need no decimal mark to be read. */
  readonly numbers?: readonly (number | undefined)[];
}

export const DELIMITERS = ['\t', ';', ','] as const;
export type Delimiter = (typeof DELIMITERS)[number];

/** The header must be among this many rows. */
const HEAD_ROWS = 100;

const UNCLOSED_QUOTE = 'a quote opens a cell and never closes it; close or remove it';

/** An export writes `="007"`, or `="long"&"text"`, to keep a spreadsheet from changing a text. */
const TEXT_FORMULA = /^="((?:[^"]|""|"&")*)"$/;

const dialect = (delimiter: Delimiter): CsvOptions => ({
  delimiter,
  record_delimiter: ['\r\n', '\n', '\r'],
  relax_column_count: true,
  relax_quotes: true,
  max_record_size: 1_000_000,
  ltrim: true,
});

/** Spaces around a cell mean nothing, but those inside a formula's text are kept. */
function textIn(cell: string): string {
  const text = cell.trim();
  if (!text.endsWith('"')) return text;
  const exact = TEXT_FORMULA.exec(text)?.[1];
  if (exact !== undefined) return exact.replace(/""|"&"/g, (found) => (found === '""' ? '"' : ''));
  // The parser leaves the quotes on a cell whose closing quote is followed by a space.
  return /^"((?:[^"]|"")*)"$/.exec(text)?.[1].replaceAll('""', '"').trim() ?? text;
}

/** Turns a file's records, taken in order, into rows. A blank record gives none. */
class RowList {
  readonly rows: Row[] = [];
  nextLine = 1;

  add(record: readonly string[]): void {
    const row = { line: this.nextLine++, cells: record.map(textIn) };
    for (const cell of record) {
      if (cell.includes('\n') || cell.includes('\r')) {
        this.nextLine += cell.split(/\r\n?|\n/).length - 1;
      }
    }
    if (row.cells.some(Boolean)) this.rows.push(row);
  }
}

/** The first rows, as far as this delimiter makes sense of them. */
export function headRows(head: string, delimiter: Delimiter): Row[] {
  const list = new RowList();
  const options = { ...dialect(delimiter), to: HEAD_ROWS, skip_records_with_error: true };
  for (const record of parseText(head, options)) list.add(record);
  return list.rows;
}

/** Every row that is not blank, of a file that is small enough to hold. */
export function allRows(name: string, text: string, delimiter: Delimiter): Row[] {
  const list = new RowList();
  try {
    parseText(text, {
      ...dialect(delimiter),
      on_record(record) {
        list.add(record);
        return null;
      },
    });
  } catch {
    throw errorAt({ name, path: name }, `line ${list.nextLine}`, UNCLOSED_QUOTE);
  }
  return list.rows;
}

/** Every row that is not blank. They come in batches, since an await costs as much as a row. */
export async function* rowsOf(input: Input, delimiter: Delimiter): AsyncGenerator<Row[]> {
  const list = new RowList();
  const parser = parse(dialect(delimiter)).on('data', (record: string[]) => list.add(record));
  const failure = finished(parser).catch((error: unknown) => error);
  for await (const piece of textOf(input)) {
    if (await new Promise((resolve) => parser.write(piece, resolve))) break;
    yield list.rows.splice(0);
  }
  parser.end();
  if (await failure) throw errorAt(input, `line ${list.nextLine}`, UNCLOSED_QUOTE);
  yield list.rows;
}
