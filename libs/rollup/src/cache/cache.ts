import { hasText, type Layout, readsZero, type Series, type Tier, Windows } from '#readings';
import { registerFields } from '#registers';
import type { Slice, Span } from '#storage';
import { CachedSeries, type RowTier } from './cached-series';
import { JournalRows, type JournalShape, journalShapeOf } from './journal-rows';
import { KnownRows, type RowShape } from './known-rows';

interface Write {
  readonly slice: Slice;
  readonly trusted: boolean;
}

/**
 * The stored rows that rollups are computed from, as far as this process's reads and confirmed
 * writes tell. It is dropped when the marks show another writer. Forgetting is always safe.
 */
export class Cache {
  /** Counts the drops, so that a write can tell whether one happened while it was in flight. */
  drops = 0;
  bytes = 0;
  /** How many minutes a write has changed from a value that was in the cache. */
  overwrittenMinutes = 0;
  readonly journalShape: JournalShape | undefined;
  private readonly entries = new Map<string, CachedSeries>();
  /** No rollup is computed from the highest tier, so it is not among them. */
  private readonly shapes: RowShape[];
  private readonly eventShape: RowShape;
  /** The reads that are open, with the writes to each of their series that have ended since. */
  private readonly openReads = new Set<{ tier: Tier; writes: Map<string, Write[]> }>();

  constructor(
    layout: Layout,
    private readonly maxBytes: number,
  ) {
    this.journalShape = layout.journal && journalShapeOf(layout.journal);
    const registers = registerFields(layout);
    this.shapes = layout.resolutions.slice(0, -1).map(({ columns, minutes }, tier) => ({
      width: columns.length,
      hasText: hasText(columns),
      windows: new Windows(minutes, tier === 0 ? undefined : layout.zone),
      registers: tier === 0 ? registers : [],
      zeroReaders: registers.filter((field) => readsZero(layout.fields[field])),
    }));
    const windows = new Windows(1, undefined);
    this.eventShape = { width: layout.events.columns.length, windows, registers: [] };
  }

  get isOverfull(): boolean {
    return this.bytes > this.maxBytes;
  }

  /** Gives the entry of a series. Whatever carries it in place of the series is found at once. */
  entryOf(series: Series): CachedSeries {
    let entry = this.find(series);
    if (!entry) {
      this.entries.set(series.key, (entry = new CachedSeries(series)));
      this.updateSize(entry);
    }
    entry.recentlyUsed = true;
    return entry;
  }

  /** The rows stay until they are evicted or dropped. After changing them, call `updateSize`. */
  of(tier: RowTier, series: Series): KnownRows {
    const entry = this.entryOf(series);
    let known = entry.rowsOf(tier);
    if (!known) {
      known = new KnownRows(tier === 'events' ? this.eventShape : this.shapes[tier]);
      entry.setRows(tier, known);
    }
    return known;
  }

  journalOf(series: Series): JournalRows {
    if (!this.journalShape) throw new RangeError('There is no journal');
    return (this.entryOf(series).journal ??= new JournalRows(this.journalShape));
  }

  updateSize(series: Series): void {
    const entry = this.find(series);
    if (!entry) return;
    const { bytes } = entry;
    this.bytes += bytes - entry.countedBytes;
    entry.countedBytes = bytes;
  }

  /**
   * Only a write that was confirmed, and sent since the last drop, shows what is stored. After any
   * other, its rows are forgotten.
   */
  recordWrite(
    tier: Tier,
    slices: readonly Slice[],
    confirmed: boolean,
    dropsWhenSent: number,
  ): void {
    if (typeof tier === 'number' && tier >= this.shapes.length) return;
    const trusted = confirmed && dropsWhenSent === this.drops;
    for (const slice of slices) {
      const changed = this.apply(tier, slice, trusted);
      if (tier === 0) this.overwrittenMinutes += changed;
    }
    for (const read of this.openReads) {
      if (read.tier !== tier) continue;
      for (const slice of slices) read.writes.get(slice.run.series.key)?.push({ slice, trusted });
    }
  }

  /**
   * Makes one read, and has its answers taken in unless the cache was dropped meanwhile. Writes that
   * ended meanwhile are applied again on top, since an answer may be from before them.
   */
  async fill<S extends Span, Answer>(
    tier: Tier,
    spans: readonly S[],
    read: () => Promise<Answer[]>,
    learn: (span: S, answer: Answer) => void,
  ): Promise<void> {
    const { drops } = this;
    const writes = new Map(spans.map(({ series }): [string, Write[]] => [series.key, []]));
    const open = { tier, writes };
    this.openReads.add(open);
    try {
      const answers = await read();
      if (this.drops !== drops) return;
      spans.forEach((span, index) => {
        learn(span, answers[index]);
        this.updateSize(span.series);
      });
      for (const { slice, trusted } of [...writes.values()].flat())
        this.apply(tier, slice, trusted);
    } finally {
      this.openReads.delete(open);
    }
  }

  /** Forgets the journal of some minutes that have been rolled up, but for what the next ones need. */
  trimJournal(series: Series, minutes: readonly number[]): void {
    const rows = this.find(series)?.journal;
    rows?.trim(minutes[0], minutes[minutes.length - 1]);
    if (rows?.isEmpty) this.evict('journal', series);
    else this.updateSize(series);
  }

  /** Forgets one tier of a series. */
  evict(tier: Tier, series: Series): void {
    const entry = this.find(series);
    if (!entry) return;
    if (tier === 'journal') entry.journal = undefined;
    else entry.setRows(tier, undefined);
    if (entry.isEmpty) this.remove(entry);
    else this.updateSize(entry);
  }

  drop(): void {
    this.drops++;
    for (const entry of this.entries.values()) this.remove(entry);
  }

  /** Evicts the oldest series until the cache fits. Recently used ones get a second chance. */
  shrink(): void {
    for (const keepUsed of [true, false]) {
      for (const entry of this.entries.values()) {
        if (!this.isOverfull) return;
        if (keepUsed && entry.recentlyUsed) entry.recentlyUsed = false;
        else this.remove(entry);
      }
    }
  }

  private find(series: Series): CachedSeries | undefined {
    const isEntry = series instanceof CachedSeries && !series.isEvicted;
    return isEntry ? series : this.entries.get(series.key);
  }

  private remove(entry: CachedSeries): void {
    this.bytes -= entry.countedBytes;
    this.entries.delete(entry.key);
    entry.evict();
  }

  /** Takes in one write, and tells how many cached rows it changed. */
  private apply(tier: Tier, { run, from, to }: Slice, trusted: boolean): number {
    const { series, minutes } = run;
    let changed = 0;
    if (tier === 'journal' && trusted) this.journalOf(series).addWritten(run, from, to);
    else if (tier === 'journal') this.evict(tier, series);
    else if (trusted) changed = this.of(tier, series).merge(run, from, to);
    else this.of(tier, series).forget(minutes[from], minutes[to - 1] + 1);
    this.updateSize(series);
    return changed;
  }
}
