import { Readable } from 'node:stream';
import { CsvError, type Options as CsvOptions, parse } from 'csv-parse';
import { parse as parseText } from 'csv-parse/sync';
import { quote } from '#readings';
import { errorAt, type Input, textOf } from '../files/input';

export interface Row {
  /** Where it starts. A quoted cell can span lines. */
  readonly line: number;
  readonly cells: readonly string[];
  /** The cells that a mapping gave as numbers, which need no decimal mark to be read. */
  readonly numbers?: readonly (number | undefined)[];
}

export const DELIMITERS = ['\t', ';', ','] as const;
export type Delimiter = (typeof DELIMITERS)[number];

/** How far down the header may be. */
const HEAD_ROWS = 100;

const dialect = (delimiter: Delimiter): CsvOptions => ({
  delimiter,
  record_delimiter: ['\r\n', '\n', '\r'],
  relax_column_count: true,
  relax_quotes: true,
  ltrim: true,
  max_record_size: 1_000_000,
});

/** `="007"` is how an export keeps a spreadsheet from reading an id as a number. */
function cleaned(cell: string): string {
  const text = cell.trim();
  const match = text.endsWith('"') && /^=?"((?:[^"]|"")*)"$/.exec(text);
  return match ? match[1].replaceAll('""', '"').trim() : text;
}

/** Turns a file's records, taken in order, into rows. A blank record gives none. */
function rowsFrom(record: readonly string[], next: { line: number }): Row[] {
  const row = { line: next.line++, cells: record.map(cleaned) };
  for (const cell of record) next.line += cell.match(/\r\n?|\n/g)?.length ?? 0;
  return row.cells.some((cell) => cell !== '') ? [row] : [];
}

/** Why the row has more cells than the table, if it has. They would be read in the wrong columns. */
export function overflowOf(
  { cells }: Row,
  { delimiter, header, top }: { delimiter: Delimiter; header: Row | undefined; top: Row },
): string | undefined {
  if (cells.length <= top.cells.length) return undefined;
  const named = header ? top.cells.findLastIndex(Boolean) + 1 : top.cells.length;
  if (!cells.slice(named).some(Boolean)) return undefined;
  return `the row has ${cells.length} cells, but line ${top.line} has ${top.cells.length}; put quotes round any cell that holds a ${quote(delimiter)}`;
}

/** The first rows, as far as this delimiter makes sense of them. */
export function headRows(head: string, delimiter: Delimiter): Row[] {
  const next = { line: 1 };
  const options = { ...dialect(delimiter), to: HEAD_ROWS, skip_records_with_error: true };
  return parseText(head, options).flatMap((record) => rowsFrom(record, next));
}

/** Every row that is not blank. */
export async function* rowsOf(input: Input, delimiter: Delimiter): AsyncGenerator<Row> {
  const next = { line: 1 };
  const text = Readable.from(textOf(input), { highWaterMark: 1 });
  const parser = parse(dialect(delimiter));
  text.on('error', (error) => parser.destroy(error)).pipe(parser);
  try {
    for await (const record of parser) yield* rowsFrom(record as string[], next);
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const place = `${parser.readableLength > 0 ? 'after ' : ''}line ${next.line}`;
    throw errorAt(input, place, 'a quote opens a cell and never closes it; close or remove it');
  } finally {
    text.destroy();
  }
}
