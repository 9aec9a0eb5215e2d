import type { DecimalMark, ImportOptions } from '../options';
import { fieldNamed } from '../rows/fields';
import { gapTest, markProvedBy } from './numbers';
import { type Table, timeText } from './table';
import { type DateOrder, orderProvedBy, YEAR_LAST } from './times';

export interface Settled<T> {
  readonly value: T;
  /** What settled it, such as `line 7` or `--decimal`. */
  readonly by: string;
}

/** How a file writes what could be read in two ways. Undefined where nothing settles it. */
export interface Conventions {
  readonly dateOrder: Settled<DateOrder> | undefined;
  /** One for each field. */
  readonly marks: readonly (Settled<DecimalMark> | undefined)[];
}

/** Three decimals that cannot be a group of thousands, in a file that writes all numbers alike. */
const THREE_DECIMALS = /^-?(?:0|\d{4,})([.,])\d{3}$/;

/** Reads only as far as it must: in most files, a few rows. */
export async function settleConventions(
  table: Table,
  options: ImportOptions,
): Promise<Conventions> {
  const { decimal, timeFormat } = options;
  const isGap = gapTest(options);
  const marks: (Settled<DecimalMark> | undefined)[] = table.fields.map(
    () => decimal && { value: decimal, by: '--decimal' },
  );
  const isNumeric = table.fields.map(({ name }) => !fieldNamed(name, options).type);
  const elsewhere = new Map<string, Settled<DecimalMark>>();
  let dateOrder: Conventions['dateOrder'];
  let needsOrder = timeFormat === undefined;
  for await (const row of table.rows()) {
    const { line, numbers } = row;
    const time = timeText(row.cells, table);
    const cells = numbers
      ? row.cells.map((cell, at) => (numbers[at] === undefined ? cell : ''))
      : row.cells;
    if (line < table.top.line || line === table.header?.line || !/\d\d/.test(time)) continue;
    const by = `line ${line}`;
    if (needsOrder) {
      const value = orderProvedBy(time);
      dateOrder = value && { value, by };
      needsOrder = !value && (YEAR_LAST.test(time) || !/^\d{4}/.test(time));
    }
    table.fields.forEach(({ index }, field) => {
      const cell = cells[index] ?? '';
      const value = marks[field] || isGap(cell) ? undefined : markProvedBy(cell);
      if (value) marks[field] = { value, by };
    });
    if (!needsOrder && marks.every((mark, field) => mark ?? !isNumeric[field])) break;
    for (const cell of cells) {
      const mark = THREE_DECIMALS.exec(cell)?.[1] as DecimalMark | undefined;
      if (mark && !isGap(cell) && !elsewhere.has(mark)) elsewhere.set(mark, { value: mark, by });
    }
  }
  const [shared] = elsewhere.size === 1 ? elsewhere.values() : [];
  return { dateOrder, marks: marks.map((mark) => mark ?? shared) };
}
