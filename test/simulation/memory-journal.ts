import type { Rows } from '#readings';
import type { Span } from '#storage';
import type { Point } from './memory-database';

/** The journal's points, by series key, slot and version. One that is written again merges by field. */
export class MemoryJournal {
  readonly series = new Map<string, Map<number, Map<number, readonly number[]>>>();

  put({ key, minute, values }: Point, version: number): void {
    const slots = this.series.get(key) ?? new Map<number, Map<number, readonly number[]>>();
    const versions = slots.get(minute) ?? new Map<number, readonly number[]>();
    const old = versions.get(version);
    versions.set(
      version,
      values.map((value, field) => (old && Number.isNaN(value) ? old[field] : value)),
    );
    this.series.set(key, slots.set(minute, versions));
  }

  rows({ series, from, to }: Span): Rows {
    const slots = [...(this.series.get(series.key) ?? [])].filter(([at]) => at >= from && at < to);
    const rows: Rows = { minutes: [], values: [] };
    for (const [slot, versions] of slots.sort(([a], [b]) => a - b)) {
      const newestFirst = [...versions].sort(([a], [b]) => b - a);
      const newest = newestFirst[0][1].map((_, field) =>
        newestFirst.find(([, values]) => !Number.isNaN(values[field])),
      );
      rows.minutes.push(slot);
      rows.values.push(
        ...newest.map((found, field) => found?.[1][field] ?? NaN),
        ...newest.map((found) => found?.[0] ?? -1),
      );
    }
    return rows;
  }
}
