import { systemClock } from '#common';
import { type InfluxSettings, layoutOf, type LayoutSettings, shardsOf } from '#config';
import { InfluxStore } from '#influx';
import { StoreError } from '#storage';
import {
  holdsDevices,
  isSettledAs,
  type Placement,
  type PlacementRecord,
  readPlacement,
  writePlacement,
} from './placement-record';

export type PlacementSettings = InfluxSettings & LayoutSettings;

/** A store that is closed when the check ends. */
interface Node {
  readonly name: string;
  readonly store: InfluxStore;
}

const RESHARD = 'stop every worker and run `sluice reshard`';

function problemOf(
  { name, store }: Node,
  record: Placement,
  names: readonly string[],
): string | undefined {
  if (isSettledAs(record, name, names)) return undefined;
  const node = `InfluxDB at ${store.client.url}`;
  const wanted = names.length === 1 ? 'the only node' : `shard ${name} of ${names.join(', ')}`;
  const held = `shard ${record.shard} of ${record.shards.join(', ')}`;
  if (record.state === 'moving') {
    return `${node} is in the middle of a reshard. Let \`sluice reshard\` finish, or run it again`;
  }
  if (record.state === 'none') {
    return `${node} holds devices that were stored without shards, but the settings make it ${wanted}. To spread them, ${RESHARD}`;
  }
  if (record.state === 'retired') {
    return `${node} was retired, but the settings make it ${wanted}. Correct them or, to bring it back, ${RESHARD}`;
  }
  const remedy =
    record.shards.join() === names.join()
      ? 'Check for swapped addresses in INFLUXDB_SHARDS: `sluice reshard` is only for a change of names'
      : `Put back the earlier INFLUXDB_SHARDS, or ${RESHARD}`;
  return `${node} holds ${held}, but the settings make it ${wanted}. ${remedy}`;
}

/** Gives the record of a node that is free to be claimed, and otherwise its problem, if any. */
async function inspect(
  node: Node,
  names: readonly string[],
): Promise<{ problem?: string; free?: PlacementRecord }> {
  const record = await readPlacement(node.store);
  if (record.state !== 'none') return { problem: problemOf(node, record, names) };
  if (names.length === 1 || !(await holdsDevices(node.store))) return { free: record };
  // The devices may come from a worker that has claimed the node since the first read.
  return { problem: problemOf(node, await readPlacement(node.store), names) };
}

/** A node that serves writes and no queries, or a token that may only write, must go on working. */
async function inspectUnsharded(node: Node): Promise<string | undefined> {
  try {
    return (await inspect(node, [node.name])).problem;
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    if (error.failure.kind === 'unavailable') await node.store.ping();
    else if (error.failure.kind !== 'misconfigured') throw error;
    return undefined;
  }
}

async function examine(node: Node, nodes: Node[], claim: boolean): Promise<string | undefined> {
  const names = nodes.map(({ name }) => name).sort();
  const { problem, free } = await inspect(node, names);
  if (!free || !claim) return problem;

  // An empty node agrees with any list, so it is the others that show a list to be new.
  const others = nodes.filter((other) => other !== node).map((other) => inspect(other, names));
  for (const other of await Promise.allSettled(others)) {
    if (other.status === 'fulfilled' && other.value.problem) return other.value.problem;
  }
  // Two shards may be one server under two addresses, which the one that comes second finds out.
  const latest = await readPlacement(node.store);
  if (latest.state === 'none') {
    await writePlacement(node.store, latest, { state: 'settled', shard: node.name, shards: names });
  }
  return problemOf(node, await readPlacement(node.store), names);
}

async function check(
  shard: string,
  settings: PlacementSettings,
  claim: boolean,
  signal?: AbortSignal,
): Promise<string | undefined> {
  const layout = layoutOf(settings);
  const nodes = shardsOf(settings).map(({ name, url }) => ({
    name,
    store: new InfluxStore({ url, settings, layout, clock: systemClock }),
  }));
  const node = nodes.find(({ name }) => name === shard);
  if (!node) throw new RangeError(`There is no shard named ${shard}`);
  const close = (): void => nodes.forEach(({ store }) => store.close());
  signal?.addEventListener('abort', close);
  try {
    return await (settings.INFLUXDB_SHARDS ? examine(node, nodes, claim) : inspectUnsharded(node));
  } finally {
    signal?.removeEventListener('abort', close);
    close();
  }
}

/**
 * To be called before a shard's first write. Gives the reason why a worker must not run with this
 * list of shards, or undefined. An empty node is given the list, but without `INFLUXDB_SHARDS`
 * nothing is written. Rejects with a `StoreError` while the node is away, or on abort.
 */
export function claimShard(
  shard: string,
  settings: PlacementSettings,
  signal?: AbortSignal,
): Promise<string | undefined> {
  return check(shard, settings, true, signal);
}

/** As `claimShard`, for this node alone and without writing. */
export function checkShard(
  shard: string,
  settings: PlacementSettings,
): Promise<string | undefined> {
  return check(shard, settings, false);
}
