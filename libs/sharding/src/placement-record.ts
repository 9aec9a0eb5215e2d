import type { Clock } from '#common';
import { deleteWhere, type InfluxStore, measurementIn, recordsOf, RevisedRecord } from '#influx';
import type { ShardSettings } from './nodes';
import { prefixOf, viewOf } from './points';

/** The record's old form is dated 2200-01-01, plus one second for each revision. */
const OLD_RECORD_SECONDS = 7_258_118_400;

/** Retention is at least an hour, and a record is copied four times within it. */
const RENEWAL_CHECK_MS = 300_000;

/** What a node says of itself. */
export interface Placement {
  /** `moving` lasts while a reshard is unfinished. `none` is as good as no record. */
  readonly state: 'settled' | 'moving' | 'retired' | 'none';
  readonly shard: string;
  /** The sorted list by which its devices were placed. A reshard changes it last of all. */
  readonly shards: readonly string[];
}

export interface PlacementRecord extends Placement {
  /** It is -1 where nothing is recorded. */
  readonly revision: number;
  /** A writer recognises its own record by this. */
  readonly stamp: string;
}

const measurementOf = (store: InfluxStore): string => `${prefixOf(store)}_placement`;

const recordIn = (store: InfluxStore): RevisedRecord =>
  new RevisedRecord(store, { tier: 0, measurement: measurementOf(store) });

function parse(revision: number, fields: Partial<Record<string, unknown>> = {}): PlacementRecord {
  const { state = 'none', shard = '', shards = '', stamp = '' } = fields as Record<string, string>;
  const names = shards.split(',').filter(Boolean);
  return { revision, state: state as Placement['state'], shard, shards: names, stamp };
}

async function readOldRecord(store: InfluxStore): Promise<PlacementRecord | undefined> {
  const target = store.targetOf(0);
  const [result] = await store.client.query(target, [
    `SELECT * FROM ${measurementIn(target, measurementOf(store))} WHERE time >= ${OLD_RECORD_SECONDS}s`,
  ]);
  const row = recordsOf(result).at(-1);
  return row && parse(Number(row.time) - OLD_RECORD_SECONDS, row);
}

/** The old and the new form share one count of revisions, so the higher of the two wins. */
export async function readPlacement(store: InfluxStore): Promise<PlacementRecord> {
  const old = await readOldRecord(store);
  const { number = -1, fields } = (await recordIn(store).read()) ?? {};
  return old && old.revision > number ? old : parse(number, fields);
}

export async function writePlacement(
  store: InfluxStore,
  previous: PlacementRecord,
  change: Partial<PlacementRecord>,
): Promise<PlacementRecord> {
  const record = { ...previous, ...change, revision: previous.revision + 1 };
  const { revision: number, state, shard, shards, stamp } = record;
  await recordIn(store).write({ number, fields: { state, shard, shards: shards.join(), stamp } });
  return record;
}

/** The old record never expires, so it would be believed again if the one that replaced it did. */
export async function deleteOldRecord(store: InfluxStore): Promise<void> {
  if (!(await readOldRecord(store))) return;
  // These servers cannot delete points.
  if (['3', 'cloud'].includes((await store.identify()).flavour)) return;
  const view = viewOf(store, [{ tier: 0, measurement: measurementOf(store) }]);
  await deleteWhere(view, 0, `time >= ${OLD_RECORD_SECONDS}s`);
}

/**
 * Makes the function that keeps a node's record from expiring. A worker may call it as often as it
 * likes, since it asks the node only every few minutes. It rejects with a `StoreError`.
 */
export function placementRenewal(
  store: InfluxStore,
  settings: Pick<ShardSettings, 'INFLUXDB_SHARDS'>,
  clock: Clock,
): () => Promise<void> {
  let dueAtMs = settings.INFLUXDB_SHARDS ? -Infinity : Infinity;
  return async () => {
    if (clock.monotonicMs() < dueAtMs) return;
    dueAtMs = clock.monotonicMs() + RENEWAL_CHECK_MS;
    await recordIn(store).renew();
  };
}

/** `names` is sorted. A lone node holds every device, whatever it is called. */
export function isSettledAs(record: Placement, name: string, names: readonly string[]): boolean {
  if (record.state !== 'settled') return false;
  if (names.length === 1) return record.shards.length === 1;
  return record.shard === name && record.shards.join() === names.join();
}
