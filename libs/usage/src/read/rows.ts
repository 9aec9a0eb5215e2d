import { groupedBy } from '#common';
import {
  createLayout,
  type Layout,
  lowerBound,
  type Rows,
  type RowValue,
  type Series,
} from '#readings';
import { rollUp, type Row, rowAt } from '#rollup';
import type { Range } from '#storage';

export const devicesOf = (some: Iterable<{ readonly series: Series }>): string[] => [
  ...groupedBy(some, ({ series }) => series.deviceId).keys(),
];

export const sumOf = (values: readonly number[]): number =>
  values.reduce((sum, value) => sum + value, 0);

/** The value below which a share of the values lie, or undefined if there are none. */
export const quantileOf = (values: readonly number[], share: number): number | undefined =>
  values.toSorted((a, b) => a - b).at(Math.floor((values.length - 1) * share));

/** The rows that are dated within a range, each with its minute. */
export function* eachRow(rows: Rows | undefined, { from, to }: Range): Generator<[number, Row]> {
  if (!rows) return;
  for (let at = lowerBound(rows.minutes, from); rows.minutes[at] < to; at++) {
    yield [rows.minutes[at], rowAt(rows, at)];
  }
}

const adders = new WeakMap<Layout, Layout>();

/** Joins rollups, or totals of their shape, as the tier above them would. */
export function addUp(layout: Layout, rows: readonly Row[]): Row | undefined {
  return rows.length <= 1 ? rows.at(0) : rollUpInto(layout, 2, rows);
}

/** Joins minutes as the first tier would, except that it books no register's step. */
export function addUpMinutes(layout: Layout, rows: readonly Row[]): Row | undefined {
  return rows.length === 0 ? undefined : rollUpInto(layout, 1, rows);
}

function rollUpInto(layout: Layout, tier: number, rows: readonly Row[]): Row {
  let adder = adders.get(layout);
  if (!adder) {
    // A layout may not have two tiers of rollups, so one is made that has.
    const intervals = ['part', 'total'].map((name) => ({ name, minutes: Infinity }));
    adder = createLayout({ fields: layout.fields, intervals });
    adders.set(layout, adder);
  }
  const values: RowValue[] = [];
  for (const row of rows) values.push(...row);
  return rollUp(adder, tier, { rows: { minutes: [], values }, from: 0, to: rows.length });
}
