import { type Layout, numberAt, type RowValue } from '#readings';
import { type Row, samplesOf } from '#rollup';

/** Readings down to 0.0001 are multiples of this, and so is whatever adding them leaves. */
const READING_GRAIN = 2 ** -66;

/**
 * The shortest decimal that a float total cannot be told from. Each of its `terms` may have moved
 * the last bit, and a register's rise carries the error of readings far larger than itself. The
 * result is always within half of the promised 1e-9.
 */
export function withoutNoise(value: number, terms: number): number {
  if (Number.isInteger(value)) return value;
  const size = Math.abs(value);
  const noise = Math.min(5e-10 * size, Math.max(5e-10, size * terms * Number.EPSILON));
  for (let digits = 1; digits < 17; digits++) {
    const shorter = Number(value.toPrecision(digits));
    if (Math.abs(shorter - value) <= noise) return shorter;
  }
  return value;
}

/**
 * Whether a total is only what readings that cancel leave behind, as 0.1 + 0.2 - 0.3 does. It has
 * just their last few bits, while a total of readings that are themselves tiny has finer ones.
 */
export function isResidue(total: number, terms: number): boolean {
  return terms > 1 && Math.abs(total) < 5e-10 && total % READING_GRAIN === 0;
}

/** Takes the noise out of a rollup's computed values. One reading's value keeps every digit. */
export function rounded({ aggregates }: Layout, row: Row): RowValue[] {
  const [result, terms] = [[...row], samplesOf(row)];
  for (const { fn, column } of row.length > 0 ? aggregates : []) {
    if (fn === 'min' || fn === 'max' || fn === 'last') continue;
    const total = numberAt(row, column);
    result[column] = isResidue(total, terms) ? 0 : withoutNoise(total, terms);
  }
  return result;
}
