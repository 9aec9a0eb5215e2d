import { SluiceError } from '#common';
import { printable } from '#readings';
import type { Cell } from './table';

/** The names of a table's columns, where a tag or a field may have the name of another column. */
export class Columns {
  readonly tags: readonly string[];
  readonly fields: readonly string[];

  /** A field or a tag whose name is among the `fixed` ones, or is taken, gets the prefix `field_` or `tag_`. */
  constructor(
    private readonly tagKeys: readonly string[],
    fields: readonly string[],
    fixed: readonly string[],
  ) {
    const taken = new Set(['device', ...fixed]);
    const free = (name: string, prefix: string): string => {
      if (taken.has(name)) return free(prefix + name, prefix);
      taken.add(name);
      return name;
    };
    this.fields = fields.map((name) => free(name, 'field_'));
    this.tags = tagKeys.map((name) => free(name, 'tag_'));
  }

  /** A cell for each of the tags' columns. */
  tagCells(given: Readonly<Record<string, string>> = {}): Cell[] {
    const tags = new Map(Object.entries(given));
    const unknown = [...tags.keys()].find((key) => !this.tagKeys.includes(key));
    if (unknown !== undefined) {
      throw new SluiceError(
        'store-failed',
        `The tag ${printable(unknown, 100)} was first stored during this export, so it has no column; run the export again`,
      );
    }
    return this.tagKeys.map((name) => tags.get(name) ?? null);
  }
}
