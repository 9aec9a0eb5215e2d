import { systemClock } from '#common';
import type { InfluxSettings } from '#config';
import { type InfluxStore, listDevices, readDevices, readPolicy, storedExtent } from '#influx';
import { compareDeviceIds, type StoredRun, Connection, StoreError } from '#storage';
import { acquireAll, type Allowance, LocalAllowance } from '#leaky-bucket';
import { type Layout, MS_PER_MINUTE, type Rows, tiersOf, type Windows, type Tier } from '#readings';
import type { Ring } from '#sharding';
import { type Range, widened, windowsOf } from './range';

/** With a day of minutes each, this many devices make a reply of about two megabytes. */
export const DEVICES_PER_BATCH = 50;
/** The read rate counts series of the length that a worker reads, so a longer one costs more. */
const ROWS_PER_READ = 60;
const READ_BURST_SECONDS = 0.1;
/** This many failures take about 40 s of backoff, which outlasts a restart of InfluxDB. */
const MOST_FAILURES = 10;

/** The data that a command is about. */
export interface Scope {
  readonly range: Range;
  /** The devices, or undefined for all that are stored. */
  readonly only: readonly string[] | undefined;
}

/** Reads one shard for a command, paced by `INFLUXDB_READ_RATE` and through short outages. */
export class ShardReader {
  readonly layout: Layout;
  /** The minutes and the rollups. */
  readonly tiers: readonly number[];
  /** Those, and the journal if there is one. */
  readonly tiersWithJournal: readonly Tier[];
  readonly windows: readonly Windows[];
  readonly coarsest: Windows;
  readonly readAllowance: Allowance;
  readonly connection = new Connection({
    clock: systemClock,
    signal: new AbortController().signal,
    onFailure(failure, _, inARow) {
      if (failure.kind === 'misconfigured' || inARow >= MOST_FAILURES)
        throw new StoreError(failure);
    },
  });
  /** Devices that the last listing passed over, because the ring places them on another shard. */
  misplaced = 0;
  private isVersion3: Promise<boolean> | undefined;
  private keepMinutes: (number | undefined)[] | undefined;

  constructor(
    readonly shard: string,
    readonly store: InfluxStore,
    private readonly ring: Ring,
    { INFLUXDB_READ_RATE }: InfluxSettings,
  ) {
    this.layout = store.layout;
    this.windows = windowsOf(this.layout);
    this.tiers = [...this.windows.keys()];
    this.tiersWithJournal = tiersOf(this.layout);
    this.coarsest = this.windows[this.tiers.length - 1];
    this.readAllowance = new LocalAllowance(systemClock, INFLUXDB_READ_RATE, READ_BURST_SECONDS);
  }

  owns(deviceId: string): boolean {
    return this.ring.locate(deviceId) === this.shard;
  }

  /** This shard's devices at any tier, or its share of `only`, in `compareDeviceIds` order. */
  async *deviceBatches({ range, only }: Scope, size = DEVICES_PER_BATCH): AsyncGenerator<string[]> {
    this.misplaced = 0;
    const ids = only
      ? [...new Set(only)].sort(compareDeviceIds)
      : listDevices(this.store, this.tiersWithJournal, {
          range: widened(range, this.coarsest),
          attempt: (request) => this.paced(0, request),
        });
    const batch: string[] = [];
    for await (const id of ids) {
      // A node keeps its copies of moved devices until `sluice reshard --delete`.
      if (this.owns(id)) batch.push(id);
      else if (!only) this.misplaced++;
      if (batch.length === size) yield batch.splice(0);
    }
    if (batch.length > 0) yield batch;
  }

  /** Every series of some devices at one tier, in order of series key. */
  read(tier: number, deviceIds: readonly string[], range: Range): Promise<StoredRun[]> {
    return this.pacedByRows(deviceIds, () =>
      readDevices(this.store, tier, deviceIds, range.from, range.to),
    );
  }

  /** Makes a request for some devices' points, and charges the read rate for all that it gives. */
  async pacedByRows<R extends Rows>(
    deviceIds: readonly string[],
    request: () => Promise<R[]>,
  ): Promise<R[]> {
    const runs = await this.paced(deviceIds.length, request);
    const cost = runs.reduce((sum, run) => sum + Math.ceil(run.minutes.length / ROWS_PER_READ), 0);
    await acquireAll(this.readAllowance, cost - deviceIds.length);
    return runs;
  }

  /** The first minute of a range at which any of the tiers holds any of the devices, or Infinity. */
  async firstStored(tiers: readonly Tier[], ids: readonly string[], range: Range): Promise<number> {
    let first = Infinity;
    for (const tier of tiers) {
      const extent = await this.paced(ids.length, () =>
        storedExtent(this.store, tier, ids, range.from, Math.min(range.to, first)),
      );
      first = extent?.from ?? first;
    }
    return first;
  }

  /**
   * By tier, the oldest minute that retention keeps now, or undefined where the server does not
   * tell. The store's own horizon will not do, as it gives "for ever" and "no answer" alike.
   */
  async horizons(): Promise<(number | undefined)[]> {
    const { store } = this;
    const keptAt = async (tier: number): Promise<number | undefined> => {
      try {
        return (await readPolicy(store.client, store.targetOf(tier)))?.keepMinutes;
      } catch (error) {
        if (error instanceof StoreError && error.failure.kind === 'misconfigured') return undefined;
        throw error;
      }
    };
    this.keepMinutes ??= await this.paced(0, () => Promise.all(this.tiers.map(keptAt)));
    const now = store.nowMs() / MS_PER_MINUTE;
    return this.keepMinutes.map((kept) => (kept === undefined ? kept : Math.ceil(now - kept)));
  }

  /** InfluxDB 3 fails a query that opens many files, so nothing is looked for outside the range. */
  listsOnlyTheRange(): Promise<boolean> {
    return (this.isVersion3 ??= this.paced(0, () => this.store.identify()).then(
      ({ flavour }) => flavour === '3',
    ));
  }

  /** The span in which to look for what came before and after a range. */
  async historyAround(range: Range): Promise<Range> {
    return (await this.listsOnlyTheRange()) ? range : { from: -Infinity, to: Infinity };
  }

  /** Makes a request that reads `series` series, until it succeeds or is given up. */
  paced<T>(series: number, request: () => Promise<T>): Promise<T> {
    return this.connection.retry('reads', request, () => acquireAll(this.readAllowance, series));
  }
}
