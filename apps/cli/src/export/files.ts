// Reads the files that `export` is given: bands, accounts and an earlier output.
import { readFile } from 'node:fs/promises';
import { InputError } from '#common';
import {
  allRows,
  DELIMITERS,
  headRows,
  markProvedBy,
  numberIn,
  orderProvedBy,
  plainParser,
  ROUNDED_BY_SPREADSHEET,
} from '#import';
import { isObject, MS_PER_MINUTE, quote, type Value } from '#readings';
import type { UsageQuery } from '#usage';

const parseTime = plainParser(undefined);

/** A column is found by its name in any case, unless another has exactly that name. */
const nameAmong = (names: readonly string[], wanted: string): string | undefined =>
  names.includes(wanted)
    ? wanted
    : names.find((name) => name.toLowerCase() === wanted.toLowerCase());

/** A table that is held whole. */
export class Sheet {
  constructor(
    readonly name: string,
    readonly header: readonly string[],
    readonly rows: readonly SheetRow[],
    /** Its cells are not parted by commas, so a spreadsheet may have written decimal commas. */
    private readonly mayHaveCommas = false,
  ) {}

  has(column: string): boolean {
    return nameAmong(this.header, column) !== undefined;
  }

  /** A column's numbers, with null for an empty cell. It throws if a cell holds anything else. */
  numbers(column: string): (number | null)[] {
    const texts = this.rows.map((row) => row.text(column));
    const likely = this.mayHaveCommas && texts.some((text) => text.includes(',')) ? ',' : '.';
    const mark = texts.map(markProvedBy).find(Boolean) ?? likely;
    return texts.map((text, at) => {
      const value = text === '' ? null : numberIn(text, mark);
      if (value !== undefined) return value;
      throw this.rows[at].error(
        `${quote(text)} in the column ${quote(column)} is not a number; give the file as it was exported`,
      );
    });
  }
}

export class SheetRow {
  constructor(
    private readonly file: string,
    readonly line: number,
    private readonly cells: ReadonlyMap<string, Value | null>,
  ) {}

  /** It is empty if the row has no such cell. */
  text(column: string): string {
    return String(this.cells.get(nameAmong([...this.cells.keys()], column) ?? column) ?? '');
  }

  /** A cell that names something. */
  label(column: string): string {
    const text = this.text(column);
    if (!ROUNDED_BY_SPREADSHEET.test(text)) return text;
    throw this.error(
      `${quote(text)} is an id that a spreadsheet has rounded; save it again with the column ${quote(column)} as text`,
    );
  }

  /** The epoch milliseconds of a time that has an offset. */
  instant(column: string): number {
    const time = parseTime(this.text(column));
    if (time?.offsetMs !== undefined) return time.wallMs - time.offsetMs;
    throw this.error(
      `${quote(this.text(column))} in the column ${quote(column)} is not a time with an offset; give the file as it was exported`,
    );
  }

  error(problem: string): InputError {
    return new InputError(`${this.file}, line ${this.line}: ${problem}`);
  }
}

async function textOf(name: string): Promise<string> {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(await readFile(name));
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const known = new Map([
      ['ENOENT', 'no such file'],
      ['ERR_ENCODING_INVALID_ENCODED_DATA', 'it is not UTF-8 text; save it as that'],
    ]);
    throw new InputError(`${name}: ${known.get(code ?? '') ?? message}`, { cause });
  }
}

function jsonIn(text: string, place: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new InputError(`${place} is not JSON: ${(cause as Error).message}`, { cause });
  }
}

/** The service checks what the file holds. */
export const readBands = async (name: string): Promise<UsageQuery['bands']> =>
  jsonIn(await textOf(name), name) as UsageQuery['bands'];

/** Reads a CSV whose header is the first row that has all the `wanted` names, in any case. */
function csvIn(name: string, text: string, wanted: readonly string[]): Sheet {
  const isHeader = ({ cells }: { cells: readonly string[] }): boolean =>
    wanted.every((column) => cells.some((cell) => cell.toLowerCase() === column));
  for (const delimiter of DELIMITERS) {
    if (!headRows(text.slice(0, 60_000), delimiter).some(isHeader)) continue;
    const all = allRows(name, text, delimiter);
    const [{ cells: header }, ...rest] = all.slice(all.findIndex(isHeader));
    const rows = rest
      .filter((row) => !isHeader(row))
      .map(({ line, cells }) => {
        const row = new SheetRow(
          name,
          line,
          new Map(header.map((column, at) => [column, cells[at]])),
        );
        if (!cells.slice(header.length).some(Boolean)) return row;
        throw row.error(
          `it has more cells than the header; put quotes round any cell that holds a ${quote(delimiter)}`,
        );
      });
    return new Sheet(name, header, rows, delimiter !== ',');
  }
  throw new InputError(`${name} has no header with the columns ${wanted.join(', ')}`);
}

/** Reads an earlier output of `export --totals`, as CSV or as NDJSON. */
export async function readEarlierTotals(name: string): Promise<Sheet> {
  const text = await textOf(name);
  if (!text.trimStart().startsWith('{')) return csvIn(name, text, ['samples', 'expected_samples']);
  const header = new Set<string>();
  const rows = text.split('\n').flatMap((line, at) => {
    if (line.trim() === '') return [];
    const record = jsonIn(line, `${name}, line ${at + 1},`);
    if (!isObject(record)) throw new InputError(`${name}, line ${at + 1}, is not an object`);
    for (const key of Object.keys(record)) header.add(key);
    return new SheetRow(
      name,
      at + 1,
      new Map(Object.entries(record as Record<string, Value | null>)),
    );
  });
  return new Sheet(name, [...header], rows);
}

/** Reads `device,account,from,to`. Its times may be in any spelling that `sluice replay` reads unaided. */
export async function readAccounts(name: string): Promise<UsageQuery['accounts']> {
  const { rows } = csvIn(name, await textOf(name), ['device', 'account', 'from', 'to']);
  const times = rows.flatMap((row) => [row.text('from'), row.text('to')]);
  const parse = plainParser(times.map(orderProvedBy).find(Boolean));
  return rows.map((row) => {
    const [from, to] = ['from', 'to'].map((column) => {
      const text = row.text(column);
      const time = text === '' ? undefined : parse(text);
      if (text !== '' && (!time || time.wallMs % MS_PER_MINUTE !== 0)) {
        throw row.error(
          `${quote(text)} is not a date or a whole minute that can be read in only one way; write it as 2026-07-01 or 2026-07-01T10:05`,
        );
      }
      if (!time) return undefined;
      const iso = new Date(time.wallMs - (time.offsetMs ?? 0)).toISOString();
      return time.offsetMs === undefined ? iso.slice(0, 16).replace('T00:00', '') : iso;
    });
    const [device, account] = ['device', 'account'].map((column) => {
      if (row.text(column) === '')
        throw row.error(`its ${column} is empty; fill it in, or remove the line`);
      return row.label(column);
    });
    return { device, account, from, to };
  });
}
