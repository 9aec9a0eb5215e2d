import { type Layout, Windows } from '#readings';
import type { Slice, Span } from '#storage';
import { KnownRows, type RowShape } from './known-rows';
import { registerFields } from './registers';

/** A write whose outcome came in while a read of its series was in flight. */
interface Interruption {
  readonly slice: Slice;
  readonly trusted: boolean;
}

interface Tier {
  readonly shape: RowShape;
  readonly series: Map<string, KnownRows>;
  readonly reading: Map<string, Interruption[]>;
}

/**
 * What is known of every tier that another is built from. It learns from this process's confirmed
 * writes and from reads, and holds until another writer moves. Forgetting is always safe.
 */
export class Cache {
  /** Counts the drops, so that a write can tell whether one happened while it was in flight. */
  epoch = 0;
  bytes = 0;
  /** Minutes that a write changed from a value that was known. */
  overwrittenMinutes = 0;
  private readonly tiers: Tier[];

  constructor(
    layout: Layout,
    private readonly maxBytes: number,
  ) {
    const registers = registerFields(layout);
    this.tiers = layout.resolutions.slice(0, -1).map(({ columns, minutes }, tier) => ({
      shape: {
        width: columns.length,
        windows: new Windows(minutes, tier === 0 ? undefined : layout.zone),
        registers: tier === 0 ? registers : [],
      },
      series: new Map(),
      reading: new Map(),
    }));
  }

  /** An entry stays until it is evicted or dropped. After changing one, call `charge`. */
  of(tier: number, key: string): KnownRows {
    const { series, shape } = this.tiers[tier];
    let known = series.get(key);
    if (!known) {
      known = new KnownRows(shape);
      series.set(key, known);
    }
    known.used = true;
    return known;
  }

  charge(key: string, known: KnownRows): void {
    const bytes = known.bytes + key.length;
    this.bytes += bytes - known.chargedBytes;
    known.chargedBytes = bytes;
  }

  /**
   * Records a write's outcome. Only one that was confirmed, and sent since the last drop, teaches:
   * of any other, it is unknown what is stored now.
   */
  wrote(tier: number, slices: readonly Slice[], confirmed: boolean, sentInEpoch: number): void {
    if (tier >= this.tiers.length) return;
    const trusted = confirmed && sentInEpoch === this.epoch;
    const { reading } = this.tiers[tier];
    for (const slice of slices) {
      const changed = this.apply(tier, slice, trusted);
      if (tier === 0) this.overwrittenMinutes += changed;
      if (reading.size > 0) reading.get(slice.run.series.key)?.push({ slice, trusted });
    }
  }

  /**
   * Makes one read and takes in its answers. Writes that finish meanwhile are applied again on top,
   * since the answer may be from before them.
   */
  async fill<Answer>(
    tier: number,
    spans: readonly Span[],
    read: () => Promise<Answer[]>,
    learn: (known: KnownRows, span: Span, answer: Answer) => void,
  ): Promise<void> {
    const { reading } = this.tiers[tier];
    for (const { series } of spans) reading.set(series.key, []);
    try {
      const answers = await read();
      spans.forEach((span, index) => {
        const known = this.of(tier, span.series.key);
        learn(known, span, answers[index]);
        this.charge(span.series.key, known);
      });
      for (const interruptions of reading.values()) {
        for (const { slice, trusted } of interruptions) this.apply(tier, slice, trusted);
      }
    } finally {
      reading.clear();
    }
  }

  evict(tier: number, key: string): void {
    const { series } = this.tiers[tier];
    this.bytes -= series.get(key)?.chargedBytes ?? 0;
    series.delete(key);
  }

  drop(): void {
    this.epoch++;
    this.bytes = 0;
    for (const { series } of this.tiers) series.clear();
  }

  /** Evicts down to the limit, oldest first, sparing once a series used since the last sweep. */
  shrink(): void {
    for (const sparing of [true, false]) {
      for (const { series } of this.tiers) {
        for (const [key, known] of series) {
          if (this.bytes <= this.maxBytes) return;
          if (sparing && known.used) {
            known.used = false;
          } else {
            series.delete(key);
            this.bytes -= known.chargedBytes;
          }
        }
      }
    }
  }

  private apply(tier: number, { run, from, to }: Slice, trusted: boolean): number {
    const known = this.of(tier, run.series.key);
    let changed = 0;
    if (trusted) changed = known.merge(run, from, to);
    else known.forget(run.minutes[from], run.minutes[to - 1] + 1);
    this.charge(run.series.key, known);
    return changed;
  }
}
