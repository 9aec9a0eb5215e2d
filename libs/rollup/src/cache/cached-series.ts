import type { Series, Tier } from '#readings';
import type { JournalRows } from './journal-rows';
import type { KnownRows } from './known-rows';

/** The tiers that hold one row for each minute or window, which are all but the journal. */
export type RowTier = Exclude<Tier, 'journal'>;

/** The memory taken by an entry, its place in the cache's map, and the headers of its two names. */
const OVERHEAD_BYTES = 160;

/**
 * All that is cached of one series. It is a `Series` itself, so that readings and rollups can carry
 * it in place of their own, and the cache need not look them up by key at every step.
 */
export class CachedSeries implements Series {
  readonly deviceId: string;
  readonly key: string;
  journal: JournalRows | undefined = undefined;
  /** An entry that was evicted may still be carried, but holds nothing ever again. */
  isEvicted = false;
  recentlyUsed = true;
  /** The size that the cache has in its total for this entry. */
  countedBytes = 0;
  /** These have fields of their own, since most series have nothing cached but their minutes. */
  private minutes: KnownRows | undefined = undefined;
  private events: KnownRows | undefined = undefined;
  private rollups: (KnownRows | undefined)[] | undefined = undefined;

  constructor({ deviceId, key }: Series) {
    this.deviceId = deviceId;
    this.key = key;
  }

  get isEmpty(): boolean {
    return !this.journal && !this.minutes && !this.events && !this.rollups?.some(Boolean);
  }

  get bytes(): number {
    let bytes = OVERHEAD_BYTES + this.key.length + this.deviceId.length;
    bytes += (this.journal?.bytes ?? 0) + (this.minutes?.bytes ?? 0) + (this.events?.bytes ?? 0);
    if (this.rollups) for (const rows of this.rollups) bytes += rows?.bytes ?? 0;
    return bytes;
  }

  rowsOf(tier: RowTier): KnownRows | undefined {
    if (tier === 'events') return this.events;
    return tier === 0 ? this.minutes : this.rollups?.[tier - 1];
  }

  setRows(tier: RowTier, rows: KnownRows | undefined): void {
    if (tier === 'events') this.events = rows;
    else if (tier === 0) this.minutes = rows;
    else (this.rollups ??= [undefined, undefined])[tier - 1] = rows;
  }

  evict(): void {
    this.isEvicted = true;
    this.journal = this.minutes = this.events = this.rollups = undefined;
  }
}
