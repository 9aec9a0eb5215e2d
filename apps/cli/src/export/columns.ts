import { SluiceError } from '#common';
import { printable, type Series, tagsOf } from '#readings';
import type { Cell } from './table';

/** A header that begins with `device` and each tag, and a series' cells under those. */
export class SeriesColumns {
  readonly header: readonly string[];

  /** A tag or field whose name is taken gets the prefix `tag_` or `field_`. */
  constructor(
    private readonly deviceTag: string,
    private readonly tagKeys: readonly string[],
    { before = [], fields, after = [] }: { before?: string[]; fields: string[]; after?: string[] },
  ) {
    const taken = new Set(['device', ...before, ...after]);
    const free = (name: string, prefix: string): string => {
      if (taken.has(name)) return free(prefix + name, prefix);
      taken.add(name);
      return name;
    };
    const fieldNames = fields.map((name) => free(name, 'field_'));
    const tagNames = tagKeys.map((name) => free(name, 'tag_'));
    this.header = ['device', ...tagNames, ...before, ...fieldNames, ...after];
  }

  /** The header with only some of its labels, which are tag keys or `device`, in their order. */
  headerWith(keys: readonly string[]): string[] {
    const labels = ['device', ...this.tagKeys];
    const chosen = keys.map((key) => this.header[labels.indexOf(key)]);
    return [...chosen, ...this.header.slice(labels.length)];
  }

  cellsOf({ deviceId, key }: Series): Cell[] {
    const tags = new Map(Object.entries(tagsOf(key)));
    const unknown = [...tags.keys()].find((k) => k !== this.deviceTag && !this.tagKeys.includes(k));
    if (unknown !== undefined) {
      throw new SluiceError(
        'store-failed',
        `The tag ${printable(unknown, 100)} was first stored during this export, so it has no column; run the export again`,
      );
    }
    return [deviceId, ...this.tagKeys.map((name) => tags.get(name) ?? null)];
  }
}
