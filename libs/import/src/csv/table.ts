import { InputError, UsageError } from '#common';
import { quote } from '#readings';
import { errorAt, headOf, type Input } from '../files/input';
import type { Notes } from '../files/notes';
import type { ImportOptions, Pair } from '../options';
import { isNumber } from './numbers';
import { type Delimiter, DELIMITERS, headRows, type Row, rowsOf } from './rows';

export interface NamedColumn {
  readonly name: string;
  readonly index: number;
}

export interface Columns {
  readonly time: readonly number[];
  /** Undefined with `--device`. */
  readonly device: number | undefined;
  readonly fields: readonly NamedColumn[];
  readonly tags: readonly NamedColumn[];
}

/** Where things are in a CSV file. */
export interface Table extends Columns {
  readonly delimiter: Delimiter;
  /** Undefined if the file has none. */
  readonly header: Row | undefined;
  /** The header, or else the first row of data. Rows above it are titles. */
  readonly top: Row;
  /** Goes through the rows from the start. Any that are left out on the way go to `notes`. */
  rows(notes?: Notes): AsyncIterable<Row>;
}

const TIME_HEADERS = ['timestamp', 'datetime', 'date+time', 'time', 'date'];

/** Gives the same text for a header in any case, width, Unicode form or spacing. */
const folded = (text: string): string =>
  text
    .normalize('NFKC')
    .toUpperCase()
    .toLowerCase()
    .replace(/[\s_\p{Cf}]|\u0307/gu, '');

export const timeText = (cells: readonly string[], { time }: Columns): string =>
  time.length === 1
    ? (cells[time[0]] ?? '')
    : time
        .map((index) => cells[index] ?? '')
        .join(' ')
        .trim();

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
    this.columns = {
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

const filled = ({ cells }: Row): number => cells.filter((cell) => cell !== '').length;
const looksLikeTime = (text: string): boolean => /\d[-/.:]\d+[-/.: ]\d|\d:\d\d|\d{8}/.test(text);

/** With columns given by number alone, the header is whatever is above the first row of data. */
function tableIn(
  searches: readonly HeaderSearch[],
  delimiter: Delimiter,
): Omit<Table, 'rows'> | undefined {
  const complete = searches.filter(({ missing }) => missing.length === 0);
  const named = complete.find(({ namesFound }) => namesFound > 0);
  if (named) return { ...named.columns, delimiter, header: named.row, top: named.row };
  const first = complete.find(({ row, columns }) => looksLikeTime(timeText(row.cells, columns)));
  if (!first) return undefined;
  const above = complete.findLast(({ row }) => row.line < first.row.line)?.row;
  const top = above && above.cells.length >= first.row.cells.length ? above : first.row;
  const isData = first.columns.fields.some(({ index }) => isNumber(top.cells[index]));
  return { ...first.columns, delimiter, header: top === above && !isData ? top : undefined, top };
}

function noHeader(input: Input, searches: readonly HeaderSearch[]): Error {
  const words = ({ row }: HeaderSearch): number => row.cells.filter((c) => /\p{L}/u.test(c)).length;
  const best = searches
    .toSorted(
      (a, b) => b.namesFound - a.namesFound || words(b) - words(a) || filled(b.row) - filled(a.row),
    )
    .at(0);
  if (!best) return new InputError(`${input.name} is empty`);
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

/** Finds the delimiter and the header: those with which one row has every column asked for. */
export async function findTable(input: Input, options: ImportOptions): Promise<Table> {
  const head = await headOf(input);
  const tried: HeaderSearch[] = [];
  for (const delimiter of DELIMITERS) {
    const searches = headRows(head, delimiter).map((row) => new HeaderSearch(row, options));
    const table = tableIn(searches, delimiter);
    if (table) {
      const repeated = searches.find(({ row }) => row === table.top)?.repeated;
      if (repeated) throw errorAt(input, `line ${table.top.line}`, repeated);
      return { ...table, rows: () => rowsOf(input, delimiter) };
    }
    tried.push(...searches);
  }
  throw noHeader(input, tried);
}
