import { shardsOf } from '#config';
import { listDevices } from '#influx';
import { tiersOf } from '#readings';
import { StoreError } from '#storage';
import { type ShardNode, type ShardSettings, withNodes } from './nodes';
import { isSettledAs, type Placement, readPlacement, writePlacement } from './placement-record';

const RESHARD = 'stop every worker and run `sluice reshard`';

/** Says how a node's record disagrees with the sorted list of shards, if it does. */
function problemOf(
  { name, store }: ShardNode,
  record: Placement,
  names: readonly string[],
): string | undefined {
  if (isSettledAs(record, name, names)) return undefined;
  const node = `InfluxDB at ${store.client.url}`;
  const wanted = names.length === 1 ? 'the only node' : `shard ${name} of ${names.join(', ')}`;
  const held = `shard ${record.shard} of ${record.shards.join(', ')}`;
  const remedy =
    record.shards.join() === names.join()
      ? 'Check for swapped addresses in INFLUXDB_SHARDS: `sluice reshard` is only for a change of names'
      : `Put back the earlier INFLUXDB_SHARDS, or ${RESHARD}`;
  return {
    moving: `${node} is in the middle of a reshard. Let \`sluice reshard\` finish, or run it again`,
    none: `${node} holds devices that were stored without shards, or whose record expired while no worker ran, but the settings make it ${wanted}. To put them in their places, ${RESHARD}`,
    retired: `${node} was retired, but the settings make it ${wanted}. Correct them or, to bring it back, ${RESHARD}`,
    settled: `${node} holds ${held}, but the settings make it ${wanted}. ${remedy}`,
  }[record.state];
}

/** A node with no record is `free` to be claimed if it is empty, or if it is the only one. */
async function inspect(
  node: ShardNode,
  names: readonly string[],
): Promise<{ problem?: string; free?: true }> {
  const { store } = node;
  const record = await readPlacement(store);
  if (record.state !== 'none') return { problem: problemOf(node, record, names) };
  const devices = listDevices(store, tiersOf(store.layout), { pageSize: 1 });
  if (names.length === 1 || (await devices.next()).done) return { free: true };
  // The devices may come from a worker that has claimed the node since the first read.
  return { problem: problemOf(node, await readPlacement(store), names) };
}

/** A node that serves writes and no queries, or a token that may only write, must go on working. */
async function inspectUnsharded(node: ShardNode): Promise<string | undefined> {
  try {
    return (await inspect(node, [node.name])).problem;
  } catch (error) {
    if (!(error instanceof StoreError)) throw error;
    if (error.failure.kind === 'unavailable') await node.store.ping();
    else if (error.failure.kind !== 'misconfigured') throw error;
    return undefined;
  }
}

/** Gives a shard's problem. With `claim`, a free node is first given the list of shards. */
function check(
  shard: string,
  settings: ShardSettings,
  { claim, signal }: { claim: boolean; signal?: AbortSignal },
): Promise<string | undefined> {
  const checkAmong = async (nodes: ShardNode[]): Promise<string | undefined> => {
    const node = nodes.find(({ name }) => name === shard);
    if (!node) throw new RangeError(`There is no shard named ${shard}`);
    if (!settings.INFLUXDB_SHARDS) return inspectUnsharded(node);
    const names = nodes.map(({ name }) => name).sort();
    const { problem, free } = await inspect(node, names);
    if (!free || !claim) return problem;

    // An empty node agrees with any list, so only the other nodes can show that the list has changed.
    const others = nodes.filter((other) => other !== node).map((other) => inspect(other, names));
    for (const other of await Promise.allSettled(others)) {
      if (other.status === 'fulfilled' && other.value.problem) return other.value.problem;
    }
    // Two shards may be one server under two addresses. The second then reads the first's record.
    const latest = await readPlacement(node.store);
    if (latest.state === 'none') {
      await writePlacement(node.store, latest, { state: 'settled', shard, shards: names });
    }
    return problemOf(node, await readPlacement(node.store), names);
  };
  return withNodes(shardsOf(settings), settings, checkAmong, signal);
}

/**
 * Call this before a shard's first write. It gives the reason why a worker must not run with this
 * list of shards, or undefined. An empty node is given the list, but without `INFLUXDB_SHARDS`
 * nothing is written. It rejects with a `StoreError` while the node is away, or on abort.
 */
export function claimShard(
  shard: string,
  settings: ShardSettings,
  signal?: AbortSignal,
): Promise<string | undefined> {
  return check(shard, settings, { claim: true, signal });
}

/** Does the same as `claimShard`, but asks only this node and writes nothing. */
export function checkShard(shard: string, settings: ShardSettings): Promise<string | undefined> {
  return check(shard, settings, { claim: false });
}
