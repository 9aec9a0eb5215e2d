import { systemClock } from '#common';
import type { Settings } from '#config';
import { LocalAllowance } from '#leaky-bucket';
import type { Windows } from '#readings';
import { Cache, RollupWriter, Touched } from '#rollup';
import type { Walker } from '../walk/walker';
import type { WindowFinding } from './findings';

export type RepairSettings = Pick<
  Settings,
  'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE' | 'BUCKET_BURST_SECONDS' | 'WRITE_SETTLE_SECONDS'
>;

/** Rewrites windows as a worker does, under a mark of its own, so it is safe beside any worker. */
export class Repairer {
  private readonly cache: Cache;
  private readonly rollupWriter: RollupWriter;
  private started: Promise<void> | undefined;

  constructor(
    { store, connection, readAllowance }: Walker,
    private readonly windows: readonly Windows[],
    settings: RepairSettings,
    closedBefore: number | undefined,
  ) {
    const { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: rate, BUCKET_BURST_SECONDS: burst } = settings;
    this.cache = new Cache(store.layout, 0);
    this.rollupWriter = new RollupWriter({
      layout: store.layout,
      store,
      connection,
      cache: this.cache,
      settleMs: settings.WRITE_SETTLE_SECONDS * 1000,
      readAllowance,
      writeAllowance: new LocalAllowance(systemClock, rate, burst),
      frozenBefore: closedBefore,
    });
  }

  /** Notes on each finding whose rollup is refused why it was. */
  async repair(findings: readonly WindowFinding[]): Promise<void> {
    await (this.started ??= this.rollupWriter.start());
    const refusals = new Map<string, string>();
    for (let tier = 1; tier < this.windows.length; tier++) {
      const startOf = (minute: number): number => this.windows[tier].start(minute);
      // A roll goes on up through the tiers, so a window above a repaired one is done already.
      const done = new Set(
        findings
          .filter((finding) => finding.tier < tier)
          .map(({ series, minute }) => `${startOf(minute)} ${series.key}`),
      );
      const touched = new Touched();
      for (const { series, minute } of findings.filter((finding) => finding.tier === tier)) {
        if (!done.has(`${minute} ${series.key}`)) touched.add(series, minute);
      }
      if (touched.size === 0) continue;
      // Another program may be writing too, and leaves no marks.
      this.cache.drop();
      for (const { series, from, to, fault } of await this.rollupWriter.roll(touched, tier)) {
        refusals.set(`${from} ${to} ${series.key}`, fault.detail);
      }
    }
    if (refusals.size === 0) return;
    for (const finding of findings) {
      const { series, tier, minute } = finding;
      finding.failure = refusals.get(`${minute} ${this.windows[tier].end(minute)} ${series.key}`);
    }
  }
}
