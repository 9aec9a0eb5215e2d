import { isRegister, type Layout, type Rows, type RowValue } from '#readings';

/** Rows `from` up to `to` of the tier below, which are all that one window holds. */
export interface WindowRows {
  readonly rows: Rows;
  readonly from: number;
  readonly to: number;
}

/**
 * One rollup's values, in the order of its tier's columns. A field that no row has is NaN. One that
 * overflows a float, or is an integer past what is exact, is infinite. In the first tier a
 * register is 0 here, since its steps take more than one window's minutes: see `addWindow`.
 */
export function rollUp(layout: Layout, tier: number, window: WindowRows): RowValue[] {
  const { rows, from, to } = window;
  const { values } = rows;
  const width = layout.resolutions[tier - 1].columns.length;
  const { columns } = layout.resolutions[tier];
  const result = new Array<RowValue>(columns.length).fill(NaN);

  for (const aggregate of layout.aggregates) {
    const { fn, int, field, column, countColumn } = aggregate;
    const limit = int ? Number.MAX_SAFE_INTEGER : Number.MAX_VALUE;
    const source = tier === 1 ? field : column;
    let total = NaN;
    let weights = 0;
    for (let row = from; row < to; row++) {
      let value = values[row * width + source];
      if (Number.isNaN(value)) continue;
      if (tier === 1 && isRegister(aggregate)) value = 0;
      if (fn === 'last' || typeof value === 'string') {
        result[column] = value;
        continue;
      }
      // A rollup that another program wrote may have no count, and then weighs as one minute.
      const weight =
        countColumn !== undefined && tier > 1 ? Number(values[row * width + countColumn]) || 1 : 1;
      value *= weight;
      if (weights === 0) total = value;
      else if (fn === 'min') total = Math.min(total, value);
      else if (fn === 'max') total = Math.max(total, value);
      else total += value;
      weights += weight;
      if (Math.abs(total) > limit) {
        total = Infinity;
        break;
      }
    }
    if (fn !== 'last') result[column] = fn === 'mean' ? total / weights : total;
    if (countColumn !== undefined) result[countColumn] = weights || NaN;
  }

  let samples = 0;
  for (let row = from; row < to; row++) {
    samples += tier === 1 ? 1 : Number(values[row * width + width - 1]) || 0;
  }
  result[columns.length - 1] = samples;
  return result;
}
