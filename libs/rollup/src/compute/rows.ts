import { lowerBound, numberAt, type Rows, type Windows, type RowValue } from '#readings';
import type { Range } from '#storage';

/** One point's values, in the order of its tier's columns. NaN stands for a missing value. */
export type Row = readonly RowValue[];

const TOLERANCE = 1e-9;

export const noRows = (): Rows => ({ minutes: [], values: [] });

export function rowAt({ minutes, values }: Rows, index: number): RowValue[] {
  const width = values.length / minutes.length;
  return values.slice(index * width, (index + 1) * width);
}

export function addRow(rows: Rows, minute: number, row: Row): void {
  rows.minutes.push(minute);
  for (const value of row) rows.values.push(value);
}

/** How many rows lie in a range. */
export const countIn = ({ minutes }: Pick<Rows, 'minutes'>, { from, to }: Range): number =>
  lowerBound(minutes, to) - lowerBound(minutes, from);

export function rowsIn({ minutes, values }: Rows, range: Range): Rows {
  const width = values.length / minutes.length || 0;
  const [from, to] = [lowerBound(minutes, range.from), lowerBound(minutes, range.to)];
  return { minutes: minutes.slice(from, to), values: values.slice(from * width, to * width) };
}

/** The place of one of a series' points. */
export interface Stamp {
  readonly tier: number;
  readonly minute: number;
}

/** The rollups of a series that were made with other edges, as under another `TIME_ZONE`. */
export const withOtherEdges = (
  tiers: readonly (Rows | undefined)[],
  windows: readonly Windows[],
): Stamp[] =>
  tiers.flatMap((rows, tier) =>
    (tier > 0 && rows ? rows.minutes : [])
      .filter((minute) => windows[tier].start(minute) !== minute)
      .map((minute) => ({ tier, minute })),
  );

/** Goes through two lists of rows in order of time. A minute may be in either one, or in both. */
export function* paired(a: Rows, b: Rows): Generator<[number, Row | undefined, Row | undefined]> {
  for (let atA = 0, atB = 0; atA < a.minutes.length || atB < b.minutes.length;) {
    const minute = Math.min(a.minutes.at(atA) ?? Infinity, b.minutes.at(atB) ?? Infinity);
    yield [
      minute,
      a.minutes[atA] === minute ? rowAt(a, atA++) : undefined,
      b.minutes[atB] === minute ? rowAt(b, atB++) : undefined,
    ];
  }
}

/** The row that InfluxDB holds once `later` has been written over `earlier`. */
export const overlaid = (earlier: Row | undefined, later: Row): Row =>
  later.map((value, column) => (earlier && Number.isNaN(value) ? earlier[column] : value));

export const hasValue = (row: Row | undefined, column: number): boolean =>
  !Number.isNaN(row?.[column] ?? NaN);

/** How many minutes a rollup holds, or 0 if it does not say. */
export const samplesOf = (row: Row | undefined): number =>
  (row && numberAt(row, row.length - 1)) || 0;

/** Integers and texts must be the same, and floats within the promised relative tolerance. */
export function isEqual(a: RowValue, b: RowValue, int: boolean): boolean {
  if (a === b || (Number.isNaN(a) && Number.isNaN(b))) return true;
  if (typeof a === 'string' || typeof b === 'string') return false;
  const areFloats = !int && Number.isFinite(a) && Number.isFinite(b);
  return areFloats && Math.abs(a - b) <= TOLERANCE * Math.min(Math.abs(a), Math.abs(b));
}
