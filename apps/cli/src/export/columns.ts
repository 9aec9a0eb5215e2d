import { SluiceError } from '#common';
import { printable, type Value } from '#readings';
import type { Cell } from './table';

/** What any row may say of its series. */
export interface Named {
  readonly device?: string;
  readonly tags?: Readonly<Record<string, string>>;
}

export interface Column<Row> {
  readonly name: string;
  readonly holds: 'text' | 'time' | 'number' | 'bool';
  /** Whether it is named after a tag or a field, and so may have the name of another column. */
  readonly namedAfter?: 'tag' | 'field';
  valueIn(row: Row): Value | null | undefined;
}

export const column = <Row>(
  name: string,
  holds: Column<Row>['holds'],
  valueIn: (row: Row) => Value | null | undefined,
  namedAfter?: 'tag' | 'field',
): Column<Row> => ({ name, holds, valueIn, namedAfter });

export const DEVICE = column<Named>('device', 'text', ({ device }) => device);

export const tagColumn = (key: string): Column<Named> =>
  column(key, 'text', ({ tags = {} }) => (Object.hasOwn(tags, key) ? tags[key] : null), 'tag');

/** A field, and after it a tag, whose name is taken gets the prefix `field_` or `tag_`. */
export function headerOf(columns: readonly Column<never>[]): string[] {
  const header = columns.map(({ name }) => name);
  const taken = new Set(['device', ...header.filter((_, at) => !columns[at].namedAfter)]);
  for (const kind of ['field', 'tag']) {
    for (const [at, { namedAfter }] of columns.entries()) {
      if (namedAfter !== kind) continue;
      while (taken.has(header[at])) header[at] = `${kind}_${header[at]}`;
      taken.add(header[at]);
    }
  }
  return header;
}

export function cellsOf<Row extends Named>(columns: readonly Column<Row>[], row: Row): Cell[] {
  for (const key in row.tags) {
    if (columns.some(({ name, namedAfter }) => namedAfter === 'tag' && name === key)) continue;
    throw new SluiceError(
      'store-failed',
      `The tag ${printable(key, 100)} was first stored during this export, so it has no column; run the export again`,
    );
  }
  return columns.map((one) => {
    const value = one.valueIn(row) ?? null;
    return one.holds === 'time' && typeof value === 'string' ? { iso: value } : value;
  });
}
