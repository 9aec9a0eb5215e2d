import { type Field, type Rows, versionOf } from '#readings';
import type { Slice, Span } from '#storage';
import { JournalRows } from './journal-rows';
import { include } from './ranges';
import { sortedUnique, type Touched } from '../compute/touched';

/**
 * What is known of the journal. Unlike a minute, a slot is not known just because it was written,
 * since a newer version may be stored. So each range is read once, and confirmed writes go on top.
 */
export class JournalCache {
  readonly series = new Map<string, JournalRows>();
  bytes = 0;

  constructor(
    private readonly fields: readonly Field[],
    readonly slotSeconds: number,
  ) {}

  of(key: string): JournalRows {
    let rows = this.series.get(key);
    if (!rows) this.series.set(key, (rows = new JournalRows(this.fields)));
    rows.recentlyUsed = true;
    return rows;
  }

  /** A write that is not trusted may or may not be stored, so its series is then forgotten. */
  recordWrite(slice: Slice, trusted: boolean): void {
    const { key } = slice.run.series;
    if (!trusted) {
      this.evict(key);
      return;
    }
    const rows = this.of(key);
    rows.merge(this.withVersions(slice), true);
    this.updateSize(key, rows);
  }

  /** Makes one read. It teaches nothing about a series that lost rows while it was open. */
  async fill(spans: readonly Span[], read: () => Promise<Rows[]>): Promise<void> {
    const entries = spans.map(({ series }) => this.of(series.key));
    const timesTrimmed = entries.map((rows) => rows.timesTrimmed);
    const answers = await read();
    spans.forEach(({ series: { key }, from, to }, index) => {
      const rows = entries[index];
      if (this.series.get(key) !== rows || rows.timesTrimmed !== timesTrimmed[index]) return;
      rows.merge(answers[index], false);
      include(rows.complete, from, to);
      this.updateSize(key, rows);
    });
  }

  /**
   * Forgets the minutes that have been rolled up. A live meter keeps its latest minute, and the
   * knowledge that nothing follows it, so that it is never read again.
   */
  trim(rolledUp: Touched): void {
    for (const [key, { starts }] of rolledUp) {
      const rows = this.series.get(key);
      if (!rows) continue;
      const minutes = sortedUnique(starts);
      const [first, last] = [minutes[0], minutes[minutes.length - 1]];
      const liveFrom = rows.complete.at(-1) === Infinity ? (rows.complete.at(-2) ?? 0) : Infinity;
      if (last >= liveFrom) rows.forget(Math.min(first, liveFrom), last);
      else rows.forget(first, last + 1);
      if (rows.complete.length === 0 && rows.minutes.length === 0) this.evict(key);
      else this.updateSize(key, rows);
    }
  }

  evict(key: string): void {
    this.bytes -= this.series.get(key)?.countedBytes ?? 0;
    this.series.delete(key);
  }

  drop(): void {
    this.bytes = 0;
    this.series.clear();
  }

  private updateSize(key: string, rows: JournalRows): void {
    const bytes = rows.bytes + key.length;
    this.bytes += bytes - rows.countedBytes;
    rows.countedBytes = bytes;
  }

  private withVersions({ run, from, to }: Slice): Rows {
    const count = this.fields.length;
    const values: number[] = [];
    for (let row = from; row < to; row++) {
      const version = versionOf(run.minutes[row], this.slotSeconds, run.publishedAtMs ?? 0);
      for (let at = row * count; at < (row + 1) * count; at++) values.push(run.values[at]);
      for (let at = row * count; at < (row + 1) * count; at++) {
        values.push(Number.isNaN(run.values[at]) ? -1 : version);
      }
    }
    return { minutes: run.minutes.slice(from, to), values };
  }
}
