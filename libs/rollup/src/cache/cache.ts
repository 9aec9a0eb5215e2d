import { hasText, type Layout, readsZero, Windows, type Tier } from '#readings';
import { registerFields } from '#registers';
import type { Slice, Span } from '#storage';
import { JournalCache } from './journal-cache';
import { KnownRows, type RowShape } from './known-rows';

/** The journal has a cache of its own. */
export type RowTier = Exclude<Tier, 'journal'>;

interface CachedTier {
  readonly shape: RowShape;
  readonly series: Map<string, KnownRows>;
  /** For each series that is being read, the writes to it that have ended meanwhile. */
  readonly writesDuringRead: Map<string, { slice: Slice; trusted: boolean }[]>;
}

/**
 * The stored rows that rollups are computed from, as far as this process's reads and confirmed
 * writes tell. It is dropped when the marks show another writer. Forgetting is always safe.
 */
export class Cache {
  /** Counts the drops, so that a write can tell whether one happened while it was in flight. */
  drops = 0;
  readonly journal: JournalCache | undefined;
  /** How many minutes a write has changed from a value that was in the cache. */
  overwrittenMinutes = 0;
  /** No rollup is computed from the highest tier, so it is not among them. */
  private readonly tiers: CachedTier[];
  private readonly events: CachedTier;
  private rowBytes = 0;

  constructor(
    layout: Layout,
    private readonly maxBytes: number,
  ) {
    this.journal = layout.journal && new JournalCache(layout.journal);
    const registers = registerFields(layout);
    this.tiers = layout.resolutions.slice(0, -1).map(({ columns, minutes }, tier) => ({
      shape: {
        width: columns.length,
        hasText: hasText(columns),
        windows: new Windows(minutes, tier === 0 ? undefined : layout.zone),
        registers: tier === 0 ? registers : [],
        zeroReaders: registers.filter((field) => readsZero(layout.fields[field])),
      },
      series: new Map(),
      writesDuringRead: new Map(),
    }));
    const windows = new Windows(1, undefined);
    this.events = {
      shape: { width: layout.events.columns.length, windows, registers: [] },
      series: new Map(),
      writesDuringRead: new Map(),
    };
  }

  get bytes(): number {
    return this.rowBytes + (this.journal?.bytes ?? 0);
  }

  get isOverfull(): boolean {
    return this.bytes > this.maxBytes;
  }

  /** An entry stays until it is evicted or dropped. After changing one, call `updateSize`. */
  of(tier: RowTier, key: string): KnownRows {
    const { series, shape } = this.tierOf(tier);
    let known = series.get(key);
    if (!known) {
      known = new KnownRows(shape);
      series.set(key, known);
    }
    known.recentlyUsed = true;
    return known;
  }

  updateSize(key: string, known: KnownRows): void {
    const bytes = known.bytes + key.length;
    this.rowBytes += bytes - known.countedBytes;
    known.countedBytes = bytes;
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
    if (typeof tier === 'number' && tier >= this.tiers.length) return;
    const trusted = confirmed && dropsWhenSent === this.drops;
    if (tier === 'journal') {
      for (const slice of slices) this.journal?.recordWrite(slice, trusted);
      return;
    }
    const { writesDuringRead } = this.tierOf(tier);
    for (const slice of slices) {
      const changed = this.apply(tier, slice, trusted);
      if (tier === 0) this.overwrittenMinutes += changed;
      if (writesDuringRead.size > 0)
        writesDuringRead.get(slice.run.series.key)?.push({ slice, trusted });
    }
  }

  /**
   * Makes one read and takes in its answers. Writes that finish meanwhile are applied again on top,
   * since the answer may be from before them.
   */
  async fill<S extends Span, Answer>(
    tier: RowTier,
    spans: readonly S[],
    read: () => Promise<Answer[]>,
    learn: (known: KnownRows, span: S, answer: Answer) => void,
  ): Promise<void> {
    const { writesDuringRead } = this.tierOf(tier);
    for (const { series } of spans) writesDuringRead.set(series.key, []);
    try {
      const answers = await read();
      spans.forEach((span, index) => {
        const known = this.of(tier, span.series.key);
        learn(known, span, answers[index]);
        this.updateSize(span.series.key, known);
      });
      for (const writes of writesDuringRead.values()) {
        for (const { slice, trusted } of writes) this.apply(tier, slice, trusted);
      }
    } finally {
      writesDuringRead.clear();
    }
  }

  evict(tier: Tier, key: string): void {
    if (tier === 'journal') {
      this.journal?.evict(key);
      return;
    }
    const { series } = this.tierOf(tier);
    this.rowBytes -= series.get(key)?.countedBytes ?? 0;
    series.delete(key);
  }

  drop(): void {
    this.drops++;
    this.rowBytes = 0;
    this.journal?.drop();
    for (const { series } of [...this.tiers, this.events]) series.clear();
  }

  /** Evicts the oldest series until the cache fits. Recently used ones get a second chance. */
  shrink(): void {
    const journal = this.journal ? [['journal', this.journal] as const] : [];
    const events = ['events', this.events] as const;
    for (const keepUsed of [true, false]) {
      for (const [tier, { series }] of [...this.tiers.entries(), ...journal, events]) {
        for (const [key, known] of series) {
          if (this.bytes <= this.maxBytes) return;
          if (keepUsed && known.recentlyUsed) known.recentlyUsed = false;
          else this.evict(tier, key);
        }
      }
    }
  }

  private tierOf(tier: RowTier): CachedTier {
    return tier === 'events' ? this.events : this.tiers[tier];
  }

  private apply(tier: RowTier, { run, from, to }: Slice, trusted: boolean): number {
    const known = this.of(tier, run.series.key);
    let changed = 0;
    if (trusted) changed = known.merge(run, from, to);
    else known.forget(run.minutes[from], run.minutes[to - 1] + 1);
    this.updateSize(run.series.key, known);
    return changed;
  }
}
