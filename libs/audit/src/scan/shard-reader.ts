import { systemClock } from '#common';
import { type InfluxSettings, type LayoutSettings, shardsOf } from '#config';
import {
  compareDeviceIds,
  EVERY_GROUP,
  InfluxStore,
  listDevices,
  readDevices,
  readPolicy,
  storedExtent,
  type StoredRun,
} from '#influx';
import { acquireAll, type Allowance, LocalAllowance } from '#leaky-bucket';
import type { Layout, Windows } from '#readings';
import { checkShard, Ring } from '#sharding';
import { Connection, StoreError } from '#storage';
import type { Range } from './range';

/** With a day of minutes each, a reply of about two megabytes. */
export const DEVICES_PER_BATCH = 50;
/** The read rate counts series of the length that a worker reads. A longer one costs more. */
const ROWS_PER_READ = 60;
const READ_BURST_SECONDS = 0.1;
/** About 40 s of backoff, which outlasts a restart. */
const MOST_FAILURES = 10;

/** Reads one shard for a command: paced by `INFLUXDB_READ_RATE`, and through short outages. */
export class ShardReader {
  readonly store: InfluxStore;
  readonly connection: Connection;
  readonly readAllowance: Allowance;
  /** Devices that the last listing passed over, because the ring places them on another shard. */
  misplaced = 0;

  constructor(
    readonly shard: string,
    url: string,
    private readonly ring: Ring,
    settings: InfluxSettings,
    layout: Layout,
  ) {
    const clock = systemClock;
    this.store = new InfluxStore({ url, settings, layout, clock, group: EVERY_GROUP });
    this.readAllowance = new LocalAllowance(clock, settings.INFLUXDB_READ_RATE, READ_BURST_SECONDS);
    this.connection = new Connection({
      clock,
      signal: new AbortController().signal,
      onFailure(failure, _, failuresInARow) {
        if (failure.kind === 'misconfigured' || failuresInARow >= MOST_FAILURES) {
          throw new StoreError(failure);
        }
      },
    });
  }

  owns(deviceId: string): boolean {
    return this.ring.locate(deviceId) === this.shard;
  }

  /** This shard's devices at any of the tiers, or those of `only`, in `compareDeviceIds` order. */
  async *devices(
    tiers: readonly number[],
    only?: readonly string[],
  ): AsyncGenerator<string, undefined> {
    this.misplaced = 0;
    const ids = only
      ? [...new Set(only)].sort(compareDeviceIds)
      : listDevices(this.store, tiers, { attempt: (request) => this.retry(request) });
    for await (const id of ids) {
      // A node keeps its copies of moved devices until `sluice reshard --delete`.
      if (this.owns(id)) yield id;
      else if (!only) this.misplaced++;
    }
  }

  /** Every series of some devices, in order of series key. */
  async read(tier: number, deviceIds: readonly string[], range: Range): Promise<StoredRun[]> {
    const runs = await this.paced(deviceIds.length, () =>
      readDevices(this.store, tier, deviceIds, range.from, range.to),
    );
    const cost = runs.reduce((sum, run) => sum + Math.ceil(run.minutes.length / ROWS_PER_READ), 0);
    await acquireAll(this.readAllowance, cost - deviceIds.length);
    return runs;
  }

  /** The first minute of a range at which any of the tiers holds any of the devices, or Infinity. */
  async firstStored(
    tiers: readonly number[],
    deviceIds: readonly string[],
    { from, to }: Range,
  ): Promise<number> {
    let first = Infinity;
    for (const tier of tiers) {
      const extent = await this.paced(deviceIds.length, () =>
        storedExtent(this.store, tier, deviceIds, from, Math.min(to, first)),
      );
      first = extent?.from ?? first;
    }
    return first;
  }

  /**
   * Cuts a range into pieces of whole windows, about `pieceMinutes` long, and visits them in order.
   * `visit` tells whether it found anything: after an empty piece, the walk skips to the next data.
   */
  async eachPiece(
    batch: { tiers: readonly number[]; deviceIds: readonly string[] },
    range: Range,
    { windows, pieceMinutes }: { windows: Windows; pieceMinutes: number },
    visit: (piece: Range) => Promise<boolean>,
  ): Promise<void> {
    for (let from = range.from; from < range.to;) {
      const to = Math.max(windows.end(from), windows.start(from + pieceMinutes));
      const found = await visit({ from, to: Math.min(to, range.to) });
      from = to;
      if (found || from >= range.to) continue;
      const next = await this.firstStored(batch.tiers, batch.deviceIds, { from, to: range.to });
      if (next === Infinity) return;
      from = windows.start(next);
    }
  }

  /**
   * By tier, how long points are kept, or undefined where the server does not tell. Not the
   * store's horizon, which gives "for ever" and "no answer" alike.
   */
  keepMinutes(): Promise<(number | undefined)[]> {
    const { store } = this;
    const ofTier = async (tier: number): Promise<number | undefined> => {
      try {
        return (await readPolicy(store.client, store.targetOf(tier)))?.keepMinutes;
      } catch (error) {
        const denied = error instanceof StoreError && error.failure.kind === 'misconfigured';
        if (denied) return undefined;
        throw error;
      }
    };
    return this.retry(() => Promise.all(store.layout.resolutions.map((_, tier) => ofTier(tier))));
  }

  /** Makes a request that reads `series` series, until it succeeds or is given up. */
  paced<T>(series: number, request: () => Promise<T>): Promise<T> {
    return this.connection.retry('reads', request, () => acquireAll(this.readAllowance, series));
  }

  retry<T>(request: () => Promise<T>): Promise<T> {
    return this.connection.retry('reads', request);
  }
}

/** Under other names or another list of shards, a command would take stored data for missing. */
async function checkFit(
  { shard, store }: ShardReader,
  settings: InfluxSettings & LayoutSettings,
): Promise<void> {
  const problem = await checkShard(shard, settings);
  if (problem) throw new Error(problem);
  const { problems } = await store.compareWithStored();
  if (problems.length > 0) {
    throw new Error(['The settings do not fit what is stored:', ...problems].join('\n  - '));
  }
}

/** Gives `use` a reader for each shard, once all answer and fit the settings, and then closes them. */
export async function withShardReaders<T>(
  settings: InfluxSettings & LayoutSettings,
  layout: Layout,
  use: (readers: readonly ShardReader[]) => Promise<T>,
): Promise<T> {
  const shards = shardsOf(settings);
  const ring = new Ring(shards.map(({ name }) => name));
  const readers = shards.map(({ name, url }) => new ShardReader(name, url, ring, settings, layout));
  try {
    await Promise.all(readers.map(({ store }) => store.ping()));
    for (const reader of readers) await checkFit(reader, settings);
    return await use(readers);
  } finally {
    for (const { store } of readers) store.close();
  }
}

export async function countDevices(
  readers: readonly ShardReader[],
  tiers: readonly number[],
  only?: readonly string[],
): Promise<number> {
  let count = 0;
  for (const reader of readers) {
    for await (const batch of inBatches(reader.devices(tiers, only))) count += batch.length;
  }
  return count;
}

export async function* inBatches<T>(
  items: AsyncIterable<T>,
  size = DEVICES_PER_BATCH,
): AsyncGenerator<T[], undefined> {
  let batch: T[] = [];
  for await (const item of items) {
    if (batch.push(item) < size) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}
