import type { Writable } from 'node:stream';
import { stringify } from 'csv-stringify/sync';
import { printable, type Value } from '#readings';
import { write } from '../output';

/** A time, which unlike other text is left for a spreadsheet to read as it likes. */
export interface Time {
  readonly iso: string;
}

/** Both null and NaN make an empty cell. */
export type Cell = Value | Time | null;

const ROWS_PER_WRITE = 1000;

/** A spreadsheet shows up to 11 digits as they are. */
const SHORT_INTEGER = /^(0|[1-9]\d{0,10})$/;
const MONTH =
  '(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)';
const CHANGED_BY_SPREADSHEETS = [
  /^[\s=+\-@'"#＝＋－＠]|\s$/,
  /^(?=.*\p{Nd})[\p{Nd}\p{Sc}\s.,:/%()-]+(e[+-]?\d+|[ap]m?)?$/iu,
  RegExp(`^(?=.*\\d)[\\d\\s./-]*${MONTH}[\\d\\s.,/-]*$`, 'i'),
  /^(true|false)$/i,
];
/** Excel's limit on a string in a formula is 255 characters. */
const LITERAL_PIECES = /[^]{1,120}/gu;

/** `="007"` is a formula whose value is that text, so it is neither run nor read as a number. */
export function asText(text: string): string {
  if (SHORT_INTEGER.test(text)) return text;
  if (!CHANGED_BY_SPREADSHEETS.some((pattern) => pattern.test(text))) return text;
  const pieces = text.length > 255 ? (text.match(LITERAL_PIECES) ?? []) : [text];
  return `=${pieces.map((piece) => `"${piece.replaceAll('"', '""')}"`).join('&')}`;
}

export function plain(cell: Cell): Value | null {
  if (typeof cell === 'object') return cell?.iso ?? null;
  return Number.isNaN(cell) ? null : cell;
}

/** Writes rows as CSV or NDJSON, no faster than they are read. */
export class Table {
  private rows: (readonly Cell[])[] = [];
  /** Whether anything has been written. */
  private begun = false;
  /** Rows come series by series, so most of a row's text is that of the row before. */
  private readonly lastText: ({ given: string; written: string } | undefined)[] = [];

  constructor(
    private readonly header: readonly string[],
    private readonly format: 'csv' | 'ndjson',
    private readonly out: Writable & { isTTY?: boolean },
  ) {}

  /** Until the first row nothing is written, so that a refusal leaves the output empty. */
  async write(rows: Iterable<Cell[]>): Promise<void> {
    for (const row of rows) if (this.rows.push(row) >= ROWS_PER_WRITE) await this.flush();
    if (this.rows.length > 0) await this.flush();
  }

  async end(): Promise<void> {
    if (!this.begun) await this.flush();
  }

  private async flush(): Promise<void> {
    const text = this.format === 'csv' ? this.csv() : this.ndjson();
    this.begun = true;
    this.rows = [];
    await write(text, this.out);
  }

  private csv(): string {
    const records = (this.begun ? this.rows : [this.header, ...this.rows]).map((row) =>
      row.map((cell, column) => (typeof cell === 'string' ? this.text(cell, column) : plain(cell))),
    );
    // In some locales a spreadsheet takes these for delimiters.
    return stringify(records, { quoted_match: /[;\t\r]/, cast: { boolean: String } });
  }

  private text(given: string, column: number): string {
    const last = this.lastText[column];
    if (last?.given === given) return last.written;
    const written = asText(this.out.isTTY ? printable(given, Infinity) : given);
    this.lastText[column] = { given, written };
    return written;
  }

  private ndjson(): string {
    const objectOf = (row: readonly Cell[]): object =>
      Object.fromEntries(row.map((cell, column) => [this.header[column], plain(cell)]));
    return this.rows.map((row) => `${JSON.stringify(objectOf(row))}\n`).join('');
  }
}
