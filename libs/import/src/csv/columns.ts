import { quote } from '#readings';
import type { ImportOptions, Pair } from '../files/options';
import type { Row } from './rows';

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

/** What is found in one row, if it is taken for the header. */
export interface HeaderSearch {
  readonly row: Row;
  readonly columns: Columns;
  /** For each column that is not there, what to do about it. */
  readonly missing: readonly string[];
  readonly namesFound: number;
  /** It says so if a name heads several columns. */
  readonly repeated?: string;
}

/** No column is looked for when there is a mapping, since it finds its own. */
const NO_COLUMNS: Columns = { time: [], device: undefined, fields: [], tags: [] };

const TIME_HEADERS = ['timestamp', 'datetime', 'date+time', 'time', 'date'];
const NO_TIME =
  'no column is named timestamp; give --time COL or --time COL+COL, or --input-format raw if the file is not a table';
const NO_DEVICE = 'no column is named deviceId; give --device ID or --device-column COL';

/** Gives the same text for a header in any case, width, Unicode form or spacing. */
const folded = (text: string): string =>
  text
    .normalize('NFKC')
    .toUpperCase()
    .toLowerCase()
    .replace(/[\s_\p{Cf}]|\u0307/gu, '');

export function timeText(cells: readonly string[], { time }: Columns): string {
  const date = cells[time[0]] ?? '';
  const clock = time.length > 1 ? (cells[time[1]] ?? '') : '';
  return date && clock ? `${date} ${clock}` : date || clock;
}

export const usedColumnsOf = ({ time, device, fields, tags }: Columns): number[] => [
  ...time,
  ...(device === undefined ? [] : [device]),
  ...[...fields, ...tags].map(({ index }) => index),
];

/** Looks for the columns that the flags name, or else for those with the usual names. */
export function searchHeader(row: Row, options: ImportOptions): HeaderSearch {
  const missing: string[] = [];
  if (options.rowMapping) return { row, columns: NO_COLUMNS, missing, namesFound: 0 };
  const { cells } = row;
  const foldedCells = cells.map(folded);
  let namesFound = 0;
  let repeated: string | undefined;

  /** Gives a column's index as a list, which is empty if there is no such column. */
  function find(given: string): number[] {
    const name = given.trim();
    if (/^[1-9]\d*$/.test(name) && Number(name) <= cells.length) return [Number(name) - 1];
    const [among, wanted] = cells.includes(name) ? [cells, name] : [foldedCells, folded(name)];
    if (name === '' || !among.includes(wanted)) return [];
    const found = [...among.keys()].filter((index) => among[index] === wanted);
    namesFound++;
    if (found.length > 1) {
      const numbers = found.map((index) => index + 1).join(' and ');
      repeated = `${quote(name)} heads columns ${numbers}; give the column's number instead`;
    }
    return [found[0]];
  }

  /** A header may itself hold a plus, as in `Time (UTC+1)`. */
  function findOneOrTwo(given: string): number[] {
    const whole = find(given);
    if (whole.length > 0) return whole;
    for (const { index } of given.matchAll(/\+/g)) {
      const both = [given.slice(0, index), given.slice(index + 1)].flatMap(find);
      if (both.length === 2) return both;
    }
    return [];
  }

  function firstOf(names: readonly string[], problem: string, finder = find): number[] {
    for (const name of names) {
      const found = finder(name);
      if (found.length > 0) return found;
    }
    missing.push(problem);
    return [];
  }

  const ofFlag = (flag: string, given: string, finder = find): number[] =>
    firstOf([given], `there is no column ${quote(given)} for ${flag}`, finder);
  const named = (flag: string, pairs: readonly Pair[]): NamedColumn[] =>
    pairs.flatMap(([name, given]) =>
      ofFlag(`${flag} ${name}`, given).map((index) => ({ name, index })),
    );

  const time =
    options.time === undefined
      ? firstOf(TIME_HEADERS, NO_TIME, findOneOrTwo)
      : ofFlag('--time', options.time, findOneOrTwo);
  let device: number | undefined;
  if (options.device === undefined) {
    [device] =
      options.deviceColumn === undefined
        ? firstOf(['deviceId', options.deviceTag, 'device'], NO_DEVICE)
        : ofFlag('--device-column', options.deviceColumn);
  }
  const names = options.usageFields.map(({ name }) => name);
  const fields = options.field
    ? named('--field', options.field)
    : names.flatMap((name) => find(name).map((index) => ({ name, index })));
  if (!options.field && fields.length === 0) {
    missing.push(`no column is named ${names.join(' or ')}; give --field ${names[0]}=COL`);
  }
  const tags = named('--tag', options.tag ?? []);
  return { row, columns: { time, device, fields, tags }, missing, namesFound, repeated };
}
