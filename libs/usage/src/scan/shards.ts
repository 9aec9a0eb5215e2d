import { SluiceError } from '#common';
import { type InfluxSettings, type LayoutSettings, shardsOf } from '#config';
import {
  EVERY_GROUP,
  InfluxStore,
  isPartlyBuilt,
  layoutWarnings,
  recordRepair,
  unstoredFields,
} from '#influx';
import { checkShard, Ring } from '#sharding';
import { type Scope, ShardReader } from './shard-reader';

/** Gives `use` a reader for each shard, once all answer and fit the settings, and then closes them. */
export async function withShards<T>(
  settings: InfluxSettings & LayoutSettings,
  use: (readers: readonly ShardReader[]) => Promise<T>,
): Promise<T> {
  const shards = shardsOf(settings);
  const ring = new Ring(shards.map(({ name }) => name));
  const readers = shards.map(({ name, url }) => {
    const store = new InfluxStore(url, settings, { group: EVERY_GROUP });
    return new ShardReader(name, store, ring, settings);
  });
  try {
    await Promise.all(readers.map(({ store }) => store.ping()));
    // Under other names or another list of shards, a command would take stored data for missing.
    for (const { shard, store } of readers) {
      const problem = await checkShard(shard, settings);
      if (problem) throw new SluiceError('bad-settings', problem);
      const { problems } = await store.compareWithStored();
      const lines = ['The settings do not fit what is stored:', ...problems];
      if (problems.length > 0) throw new SluiceError('bad-settings', lines.join('\n  - '));
    }
    return await use(readers);
  } finally {
    for (const { store } of readers) store.close();
  }
}

/**
 * Gives a warning for each measurement that lacks a field of the settings. One that has none of
 * them is an error, unless it holds rollups that a repair can fill in and `trustsRollups` is false.
 */
export async function checkFields(
  readers: readonly ShardReader[],
  trustsRollups = false,
): Promise<string[]> {
  const byShard = readers.map((reader) => reader.paced(0, () => unstoredFields(reader.store)));
  const found = (await Promise.all(byShard)).flat();
  const fatal = found.find(({ none, repairable }) => none && (trustsRollups || !repairable));
  if (fatal) throw new SluiceError('bad-settings', fatal.detail);
  return [...new Set(found.map(({ detail }) => detail))];
}

/** Says where the settings do not fit the layout record of any shard. */
export async function checkLayout(
  readers: readonly ShardReader[],
  settings: InfluxSettings & LayoutSettings,
): Promise<string[]> {
  const byShard = readers.map((reader) =>
    reader.paced(0, () => layoutWarnings(reader.store, settings)),
  );
  return [...new Set((await Promise.all(byShard)).flat())];
}

/** Whether the record of any shard says that only some of its rollups follow these settings. */
export async function hasPartialLayout(
  readers: readonly ShardReader[],
  settings: InfluxSettings & LayoutSettings,
): Promise<boolean> {
  const byShard = readers.map((reader) =>
    reader.paced(0, () => isPartlyBuilt(reader.store, settings)),
  );
  return (await Promise.all(byShard)).includes(true);
}

/** Records that the rollups now follow these settings, and gives what there is to say about that. */
export async function recordLayout(
  readers: readonly ShardReader[],
  settings: InfluxSettings & LayoutSettings,
): Promise<string[]> {
  const byShard = readers.map((reader) =>
    reader.paced(0, () => recordRepair(reader.store, settings)),
  );
  return [...new Set((await Promise.all(byShard)).flat())];
}

export async function countDevices(readers: readonly ShardReader[], scope: Scope): Promise<number> {
  let count = 0;
  for (const reader of readers) {
    for await (const batch of reader.deviceBatches(scope)) count += batch.length;
  }
  return count;
}
