import { Readable } from 'node:stream';
import { CsvError, type Options as CsvOptions, parse } from 'csv-parse';
import { parse as parseText } from 'csv-parse/sync';
import { errorAt, type Input, textOf } from '../files/input';

export interface Row {
  /** Where it starts. A quoted cell can span lines. */
  readonly line: number;
  readonly cells: readonly string[];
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

class RowNumberer {
  line = 1;

  /** Undefined for a blank row. */
  next(record: readonly string[]): Row | undefined {
    const row = { line: this.line++, cells: record.map(cleaned) };
    for (const cell of record) this.line += cell.match(/\r\n?|\n/g)?.length ?? 0;
    return row.cells.some((cell) => cell !== '') ? row : undefined;
  }
}

/** The first rows, as far as this delimiter makes sense of them. */
export function headRows(head: string, delimiter: Delimiter): Row[] {
  const numberer = new RowNumberer();
  const options = { ...dialect(delimiter), to: HEAD_ROWS, skip_records_with_error: true };
  return parseText(head, options).flatMap((record) => numberer.next(record) ?? []);
}

/** Every row that is not blank. */
export async function* rowsOf(input: Input, delimiter: Delimiter): AsyncGenerator<Row> {
  const numberer = new RowNumberer();
  const text = Readable.from(textOf(input), { highWaterMark: 1 });
  const parser = parse(dialect(delimiter));
  text.on('error', (error) => parser.destroy(error)).pipe(parser);
  try {
    for await (const record of parser) {
      const row = numberer.next(record as string[]);
      if (row) yield row;
    }
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const place = `${parser.readableLength > 0 ? 'after ' : ''}line ${numberer.line}`;
    throw errorAt(input, place, 'a quote opens a cell and never closes it; close or remove it');
  } finally {
    text.destroy();
  }
}
