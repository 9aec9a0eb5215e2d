import { InputError, UsageError } from '#common';
import { type Delimiter, DELIMITERS, headRows, type Row } from '../csv/rows';
import { headOf, type Input } from '../files/input';
import type { ImportChoices } from '../options';

export interface Header {
  readonly delimiter: Delimiter;
  readonly row: Row;
}

const widthOf = ({ cells }: Row): number => cells.findLastIndex(Boolean) + 1;

/** A header differs from the row below it in which of its cells hold digits. */
function looksLikeData({ cells }: Row, next: Row | undefined): boolean {
  const hasDigit = (cell: string): boolean => /\d/.test(cell);
  const isAlike = (cell: string, at: number): boolean =>
    cell === '' || !next?.cells[at] || hasDigit(cell) === hasDigit(next.cells[at]);
  return cells.some(hasDigit) && cells.every(isAlike);
}

/** Titles are narrower than the table, whose width is that of a typical row further down. */
function firstFullRow(rows: readonly Row[]): Row | undefined {
  const wide = rows.filter((row) => widthOf(row) > 1);
  const widths = wide.slice(wide.length >> 1).map(widthOf);
  const typical = widths.sort((a, b) => a - b)[(widths.length - 1) >> 1];
  const at = wide.findIndex((row) => widthOf(row) >= typical);
  return wide.length < 2 || looksLikeData(wide[at], wide.at(at + 1)) ? undefined : wide[at];
}

/** Only the mapping knows the columns' names, so the header is told by the table's shape. */
export async function findHeader(input: Input, { headerLine }: ImportChoices): Promise<Header> {
  const head = await headOf(input);
  if (head.trim() === '') throw new InputError(`${input.name} is empty`);
  for (const delimiter of DELIMITERS) {
    const rows = headRows(head, delimiter);
    const row =
      headerLine === undefined
        ? firstFullRow(rows)
        : rows.find((tried) => tried.line === headerLine && widthOf(tried) > 1);
    if (row) return { delimiter, row };
  }
  throw new UsageError(
    headerLine === undefined
      ? `${input.name}: no row looks like a header above data, which --mapping needs; add one, or give --header-line N`
      : `${input.name}: --header-line ${headerLine} is not a row of several columns among the first 100`,
  );
}
