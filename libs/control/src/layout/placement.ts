// Whether the list of shards in the settings is the one by which a node's devices were placed.
import { type InfluxSettings, layoutOf, shardsOf } from '#config';
import { isMisconfigured, StoreError } from '#storage';
import type { ControlRecord } from '../record/control-record';
import type { Placement } from '../record/state';

export interface NamedRecord {
  /** The name of its shard. */
  readonly name: string;
  readonly control: ControlRecord;
}

export type ShardList = Pick<InfluxSettings, 'INFLUXDB_URL' | 'INFLUXDB_SHARDS'>;

const RESHARD = 'stop every worker and run `sluice reshard`';

const namesIn = (settings: ShardList): string[] =>
  shardsOf(settings)
    .map(({ name }) => name)
    .sort();

/** `names` is sorted. A lone node holds every device, whatever it is called. */
export function isSettledAs(placed: Placement, name: string, names: readonly string[]): boolean {
  if (placed.state !== 'settled') return false;
  if (names.length === 1) return placed.shards.length === 1;
  return placed.shard === name && placed.shards.join() === names.join();
}

/** Says how a node's placement disagrees with the list of shards, if it does. */
export function placementProblem(
  { name, control }: NamedRecord,
  placed: Placement,
  settings: ShardList,
): string | undefined {
  const names = namesIn(settings);
  if (isSettledAs(placed, name, names)) return undefined;
  const node = `InfluxDB at ${control.records.url}`;
  const wanted = names.length === 1 ? 'the only node' : `shard ${name} of ${names.join(', ')}`;
  const held = `shard ${placed.shard} of ${placed.shards.join(', ')}`;
  const remedy =
    placed.shards.join() === names.join()
      ? 'Check for swapped addresses in INFLUXDB_SHARDS: `sluice reshard` is only for a change of names'
      : `Put back the earlier INFLUXDB_SHARDS, or ${RESHARD}`;
  return {
    moving: `${node} is in the middle of a reshard. Let \`sluice reshard\` finish, or run it again`,
    none: `${node} holds devices that were stored without shards, or whose record expired while no worker ran, but the settings make it ${wanted}. To put them in their places, ${RESHARD}`,
    retired: `${node} was retired, but the settings make it ${wanted}. Correct them or, to bring it back, ${RESHARD}`,
    settled: `${node} holds ${held}, but the settings make it ${wanted}. ${remedy}`,
  }[placed.state];
}

/** A node with no placement is `free` to be claimed if it is empty, or if it is the only one. */
async function inspect(
  node: NamedRecord,
  settings: ShardList,
): Promise<{ problem?: string; free?: true }> {
  const { control } = node;
  const { placement } = await control.read();
  if (placement.state !== 'none') return { problem: placementProblem(node, placement, settings) };
  if (namesIn(settings).length === 1) return { free: true };
  const { resolutions } = layoutOf(control.settings);
  const filled = await Promise.all(resolutions.map((_, tier) => control.records.hasPoints(tier)));
  if (!filled.includes(true)) return { free: true };
  // The devices may come from a worker that has claimed the node since the first read.
  return { problem: placementProblem(node, (await control.read()).placement, settings) };
}

/** Gives the reason why a node does not fit the list of shards, if there is one. It writes nothing. */
export async function checkShard(
  node: NamedRecord,
  settings: ShardList,
): Promise<string | undefined> {
  try {
    return (await inspect(node, settings)).problem;
  } catch (error) {
    // Without shards, a token that may only write and a server that serves no queries must work.
    const unanswered = error instanceof StoreError && error.failure.kind === 'unavailable';
    if (!settings.INFLUXDB_SHARDS && (unanswered || isMisconfigured(error))) return undefined;
    throw error;
  }
}

/**
 * A worker calls this before its first write to a node. It does what `checkShard` does, and gives
 * an empty node the list, unless `INFLUXDB_SHARDS` is unset.
 */
export async function claimShard(
  node: NamedRecord,
  all: readonly NamedRecord[],
  settings: ShardList,
): Promise<string | undefined> {
  if (!settings.INFLUXDB_SHARDS) return checkShard(node, settings);
  const { problem, free } = await inspect(node, settings);
  if (!free) return problem;

  // An empty node agrees with any list, so only the other nodes can show that the list has changed.
  const others = all.filter(({ name }) => name !== node.name);
  for (const other of await Promise.allSettled(others.map((one) => inspect(one, settings)))) {
    if (other.status === 'fulfilled' && other.value.problem) return other.value.problem;
  }
  // Two shards may be one server under two addresses. The second then finds the first's placement.
  const claim: Placement = { state: 'settled', shard: node.name, shards: namesIn(settings) };
  const { placement } = await node.control.update((state) =>
    state.placement.state === 'none' ? { placement: claim } : undefined,
  );
  return placementProblem(node, placement, settings);
}
