import {
  eventReachOf,
  hasText,
  type Journal,
  type JournalPoints,
  journalPointsOf,
  nanosecondsOf,
  textBytes,
} from '#readings';
import type { Slice, Span } from '#storage';
import { JournalRows } from './journal-rows';
import { covers, include } from './ranges';
import { sortedUnique, type Touched } from './touched';

/** An entry's object, its place in the map, and the headers of its four arrays. */
const OVERHEAD_BYTES = 250;

/**
 * What is known of the journal. Unlike a minute, a slot is not known just because it was written,
 * since other versions may be stored. So each range is read once, and confirmed writes go on top.
 */
export class JournalCache {
  readonly series = new Map<string, JournalRows>();
  /** Computing a minute takes the points of this many minutes on either side too. */
  readonly reach: number;
  bytes = 0;
  private readonly hasText: boolean;

  constructor(readonly journal: Journal) {
    this.reach = eventReachOf(journal);
    this.hasText = hasText(journal.columns);
  }

  of(key: string): JournalRows {
    let rows = this.series.get(key);
    if (!rows) this.series.set(key, (rows = new JournalRows(this.journal.columns.length)));
    rows.recentlyUsed = true;
    return rows;
  }

  /** A write that is not trusted may or may not be stored, so its series is then forgotten. */
  recordWrite({ run, from, to }: Slice, trusted: boolean): void {
    const { key } = run.series;
    if (!trusted) {
      this.evict(key);
      return;
    }
    const rows = this.of(key);
    const keepFrom = Math.min(run.minutes[from], rows.rolledUpTo) - this.reach;
    const slid =
      to - from === 1 && rows.slide(run, from, nanosecondsOf(this.journal, run, from), keepFrom);
    if (!slid) rows.addWritten(journalPointsOf(this.journal, run, from, to));
    if (!slid || this.hasText) this.updateSize(key, rows);
  }

  /** Makes one read. It teaches nothing about a series that lost points while it was open. */
  async fill(spans: readonly Span[], read: () => Promise<JournalPoints[]>): Promise<void> {
    const entries = spans.map(({ series }) => this.of(series.key));
    const timesTrimmed = entries.map((rows) => rows.timesTrimmed);
    const answers = await read();
    spans.forEach(({ series: { key }, from, to }, index) => {
      const rows = entries[index];
      if (this.series.get(key) !== rows || rows.timesTrimmed !== timesTrimmed[index]) return;
      rows.addRead(answers[index]);
      include(rows.complete, from, to);
      rows.complete = rows.complete.slice();
      this.updateSize(key, rows);
    });
  }

  /**
   * Forgets the minutes that have been rolled up, but for those that the next ones need. A live meter
   * also keeps its latest minute, and the knowledge that nothing follows, so it is never read again.
   */
  trim(rolledUp: Touched): void {
    const { reach } = this;
    for (const { series, starts } of rolledUp.values()) {
      const { key } = series;
      const rows = this.series.get(key);
      if (!rows) continue;
      const minutes = sortedUnique(starts);
      const last = minutes[minutes.length - 1];
      const readFrom = minutes[0] - 2 * reach;
      const readTo = last + 1 + 2 * reach;
      const { liveFrom } = rows;
      if (last >= liveFrom) {
        rows.rolledUpTo = last + 1;
        if (rows.complete[0] >= last - reach - 1 && rows.minutes[0] >= last - reach - 1) continue;
        rows.forget(Math.min(readFrom, liveFrom - 1), last - reach);
      } else {
        // Where more was read ahead, the following minutes are on their way.
        const moreFollow = covers(rows.complete, last, readTo + 1);
        rows.forget(readFrom, moreFollow ? last + 1 - reach : Math.min(readTo, liveFrom));
      }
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
    const numbers = 2 * rows.minutes.length + rows.values.length + rows.complete.length;
    const text = this.hasText ? textBytes(rows.values) : 0;
    const bytes = OVERHEAD_BYTES + 8 * numbers + text + key.length;
    this.bytes += bytes - rows.countedBytes;
    rows.countedBytes = bytes;
  }
}
