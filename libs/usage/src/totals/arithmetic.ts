import { createLayout, type Layout } from '#readings';
import { rollUp } from '#rollup';
import type { Row } from '../scan/rows';

const arithmetics = new WeakMap<Layout, Layout>();

/** A layout with the two tiers that `rollUp` needs to total minutes and to join totals. */
export function arithmeticOf(layout: Layout): Layout {
  const { fields, registerGapMinutes } = layout;
  const intervals = ['part', 'total'].map((name) => ({ name, minutes: Infinity }));
  const arithmetic =
    arithmetics.get(layout) ?? createLayout({ fields, registerGapMinutes, intervals });
  arithmetics.set(layout, arithmetic);
  return arithmetic;
}

/** Joins totals, which have the columns of a rollup. Means are weighted by their counts. */
export function addUp(layout: Layout, rows: readonly Row[]): Row {
  if (rows.length === 1) return rows[0];
  const all = { rows: { minutes: [], values: rows.flat() }, from: 0, to: rows.length };
  return rollUp(arithmeticOf(layout), 2, all);
}
