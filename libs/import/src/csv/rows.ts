import { type Options as CsvOptions, parse } from 'csv-parse';
import { parse as parseText } from 'csv-parse/sync';
import { InputError } from '#common';
import type { InputFile } from '../files/input-file';
import { parsedBy } from '../files/text';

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

/** This matches a cell that has a line break, a quote, or a space at either end. Most have none. */
const MAY_NEED_CARE = /^\s|["\r\n]|\s$/;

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
class RowCounter {
  nextLine = 1;

  rowsOf(records: readonly string[][]): Row[] {
    const rows: Row[] = [];
    for (const cells of records) {
      const line = this.nextLine++;
      for (let at = 0; at < cells.length; at++) {
        const cell = cells[at];
        if (!MAY_NEED_CARE.test(cell)) continue;
        this.nextLine += cell.split(/\r\n?|\n/).length - 1;
        cells[at] = textIn(cell);
      }
      if (cells.some(Boolean)) rows.push({ line, cells });
    }
    return rows;
  }
}

/** The first rows, as far as this delimiter makes sense of them. */
export function headRows(head: string, delimiter: Delimiter): Row[] {
  const options = { ...dialect(delimiter), to: HEAD_ROWS, skip_records_with_error: true };
  return new RowCounter().rowsOf(parseText(head, options));
}

/** Every row that is not blank, of a file that is small enough to hold. */
export function allRows(name: string, text: string, delimiter: Delimiter): Row[] {
  const counter = new RowCounter();
  const rows: Row[] = [];
  const take = (record: string[]): undefined => void rows.push(...counter.rowsOf([record]));
  try {
    parseText(text, { ...dialect(delimiter), on_record: take });
  } catch {
    throw new InputError(`${name}, line ${counter.nextLine}: ${UNCLOSED_QUOTE}`);
  }
  return rows;
}

/** Every row that is not blank, from a line on. They come in batches, since an await costs as much as a row. */
export async function* rowsOf(
  file: InputFile,
  delimiter: Delimiter,
  firstLine = 1,
): AsyncGenerator<Row[]> {
  const counter = new RowCounter();
  const explain = (): Error => file.error(counter.nextLine, UNCLOSED_QUOTE);
  for await (const records of parsedBy<string[]>(parse(dialect(delimiter)), file, explain)) {
    yield counter.rowsOf(records).filter(({ line }) => line >= firstLine);
  }
}
