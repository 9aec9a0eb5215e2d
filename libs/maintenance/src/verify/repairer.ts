import { SluiceError, systemClock } from '#common';
import { closedBeforeOf } from '#config';
import { LocalAllowance } from '#leaky-bucket';
import { hasComputedTiers } from '#readings';
import { Cache, RollupWriter, Touched } from '#rollup';
import { BatchWriter } from '#storage';
import { hintsOf, type Piece, type ShardReader } from '#usage';
import type { WindowFinding } from './findings';
import type { VerifySettings } from './job';

/** Throws if the server is one on which rollups cannot be made exact. */
export async function checkRepairIsSafe({ store, layout }: ShardReader): Promise<void> {
  const problem = hasComputedTiers(layout) && (await store.identify()).rollupsUnsafe;
  if (problem) throw new SluiceError('bad-settings', problem);
}

/** Rewrites windows as a worker does, under a mark of its own, so it is safe beside any worker. */
export class Repairer {
  private readonly cache: Cache;
  private readonly rollupWriter: RollupWriter;
  private readonly hintWriter: BatchWriter;
  /** The contexts whose hints are stored. */
  private readonly hinted = new WeakSet<object>();
  private started: Promise<void> | undefined;

  constructor(
    private readonly reader: ShardReader,
    settings: VerifySettings,
  ) {
    const { layout, store, connection, readAllowance } = reader;
    const { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: rate, BUCKET_BURST_SECONDS: burst } = settings;
    this.cache = new Cache(layout, 0);
    const options = {
      layout,
      store,
      connection,
      cache: this.cache,
      settleMs: settings.WRITE_SETTLE_SECONDS * 1000,
      readAllowance,
      writeAllowance: new LocalAllowance(systemClock, rate, burst),
      frozenBefore: closedBeforeOf(settings),
    };
    this.rollupWriter = new RollupWriter(options);
    this.hintWriter = new BatchWriter('hints', options);
  }

  /** Fills in the hints of an inspected piece, by which a roll and an export find a register's falls. */
  async storeHints({ series }: Piece): Promise<void> {
    const slices = series.flatMap((stored) => {
      if (!stored.context || this.hinted.has(stored.context)) return [];
      this.hinted.add(stored.context);
      const run = hintsOf(this.reader.layout, stored);
      return run ? { run, from: 0, to: run.minutes.length } : [];
    });
    // A hint that is refused has expired, and so has the rollup that it is about.
    if (slices.length > 0) await this.hintWriter.deliver({ slices, onWritten: () => undefined });
  }

  /** Sets `failure` on each finding whose rollup InfluxDB refuses. */
  async repair(findings: readonly WindowFinding[]): Promise<void> {
    await (this.started ??= this.rollupWriter.start());
    const { windows } = this.reader;
    const refusals = new Map<string, string>();
    for (let tier = 0; tier < windows.length; tier++) {
      // A roll goes on up through the tiers, so a window above a repaired one is done already.
      const done = new Set(
        findings
          .filter((finding) => finding.tier < tier)
          .map(({ series, minute }) => `${windows[tier].start(minute)} ${series.key}`),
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
    for (const finding of findings) {
      const { series, tier, minute } = finding;
      finding.failure = refusals.get(`${minute} ${windows[tier].end(minute)} ${series.key}`);
    }
  }
}
