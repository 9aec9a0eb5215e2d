import { UsageError } from '#common';
import { type Shard, shardsOf } from '#config';
import { carryLayoutRecords, listDevices } from '#influx';
import { Copier, type CopyCounts, type DeviceBatch } from './copier';
import { type ShardSettings, withNodes } from './nodes';
import {
  deleteOldRecord,
  isSettledAs,
  type Placement,
  readPlacement,
  writePlacement,
} from './placement-record';
import { deleteCopiedDevices, tablesOf, viewOf } from './points';
import {
  assertDistinctServers,
  assertListFitsNodes,
  type ReshardNode,
  watchForWorkers,
} from './reshard-checks';
import { Ring } from './ring';

/** A page of every series in a batch is in memory at once. */
const DEVICES_PER_BATCH = 20;

/** A delete visits every file of the database, however few devices it names. */
const DEVICES_PER_DELETE = 200;

export interface ReshardOptions {
  /** Nodes that are to give up all their devices. */
  readonly retire?: readonly Shard[];
  /** Shards of the earlier list that are gone, with their devices. */
  readonly lost?: readonly string[];
  readonly pointsPerSecond: number;
  readonly dryRun?: boolean;
  readonly delete?: boolean;
  /** This is called after each batch of devices. */
  readonly onProgress?: (moves: readonly Move[]) => void;
}

/** What went from one node to another. */
export interface Move extends CopyCounts {
  readonly from: string;
  readonly to: string;
  /** Devices that were deleted from the old node. */
  deleted: number;
}

const NO_COUNTS = { devices: 0, points: 0, copied: 0, kept: 0, deleted: 0 };

/** Gives the placement under which workers last wrote. A node with no record owns all it holds. */
function lastPlacementOf({ name, record, tables }: ReshardNode): Omit<Placement, 'state'> {
  if (record.state === 'none') return { shard: name, shards: tables.length > 0 ? [name] : [] };
  return { shard: record.shard, shards: record.state === 'retired' ? [] : record.shards };
}

/** Makes a function that tells whether workers last wrote a device to this node. */
function ownershipOf(node: ReshardNode): (deviceId: string) => boolean {
  const { shard, shards } = lastPlacementOf(node);
  const ring = shards.length > 0 ? new Ring(shards) : undefined;
  return (deviceId) => ring?.locate(deviceId) === shard;
}

function agreesWith({ names }: Ring, { name, record, retiring, tables }: ReshardNode): boolean {
  if (!retiring) return isSettledAs(record, name, names);
  return record.state === 'retired' || (record.state === 'none' && tables.length === 0);
}

async function revise(node: ReshardNode, change: Partial<Placement>): Promise<void> {
  node.record = await writePlacement(node.store, node.record, change);
}

/** Gives the devices that a node holds and the ring places elsewhere, in batches. */
async function* batchesOf(
  from: ReshardNode,
  nodes: readonly ReshardNode[],
  ring: Ring,
): AsyncGenerator<DeviceBatch, undefined> {
  const owners = nodes.map((node) => ({ node, owned: ownershipOf(node) }));
  const ownedHere = ownershipOf(from);
  const waiting = new Map<string, DeviceBatch>();
  for await (const id of listDevices(viewOf(from.store, from.tables), [...from.tables.keys()])) {
    const shard = ring.locate(id);
    const [{ node: to, owned }] = owners.filter(({ node }) => node.name === shard);
    if (to === from) continue;
    // Workers write a device only to its own node, so a copy elsewhere is never the newer one.
    const overwrite = ownedHere(id) && !owned(id);
    const key = `${shard} ${overwrite}`;
    const batch = waiting.get(key) ?? { from, to, tables: from.tables, overwrite, deviceIds: [] };
    waiting.set(key, batch);
    if (batch.deviceIds.push(id) < DEVICES_PER_BATCH) continue;
    waiting.delete(key);
    yield batch;
  }
  yield* waiting.values();
}

async function moveDevices(
  nodes: readonly ReshardNode[],
  copier: Copier,
  options: ReshardOptions,
): Promise<Move[]> {
  const ring = new Ring(nodes.filter(({ retiring }) => !retiring).map(({ name }) => name));
  const moves = nodes.flatMap(({ name: from }) =>
    nodes.map(({ name: to }): Move => ({ from, to, ...NO_COUNTS })),
  );
  const moveOf = (batch: DeviceBatch): Move =>
    moves.filter(({ from, to }) => from === batch.from.name && to === batch.to.name)[0];
  const movesSoFar = (): Move[] => moves.filter(({ devices }) => devices > 0);
  const copy = async (batch: DeviceBatch, counts: CopyCounts): Promise<number> => {
    // The layout record goes first, so that no node holds points without saying what they mean.
    if (!options.dryRun && moveOf(batch).devices === 0) {
      await carryLayoutRecords(batch.from.store, batch.to.store);
    }
    return copier.copy(batch, counts);
  };
  const copyAll = async (): Promise<void> => {
    for (const node of nodes) {
      for await (const batch of batchesOf(node, nodes, ring)) {
        await copy(batch, moveOf(batch));
        options.onProgress?.(movesSoFar());
      }
    }
  };

  if (options.dryRun) return copyAll().then(movesSoFar);
  if (nodes.length === 1 && nodes[0].record.state === 'none') return [];
  const assertNoWorker = await watchForWorkers(nodes);
  await assertDistinctServers(nodes);
  const changing = nodes.every((node) => agreesWith(ring, node)) ? [] : nodes;
  const copyFirst = changing.length > 0 || !options.delete;

  for (const node of changing) await revise(node, { ...lastPlacementOf(node), state: 'moving' });
  for (const { store } of changing) await deleteOldRecord(store);
  if (copyFirst) await copyAll();
  await assertNoWorker();
  for (const node of changing) {
    if (node.retiring) await revise(node, { state: 'retired', shards: ring.names });
    else await revise(node, { state: 'settled', shard: node.name, shards: ring.names });
  }

  for (const node of options.delete ? nodes : []) {
    const verified: string[] = [];
    const deleteVerified = async (): Promise<void> => {
      // A delete can hide a running worker's marks.
      await assertNoWorker();
      await deleteCopiedDevices(node.store, node.tables, verified.splice(0));
    };
    for await (const batch of batchesOf(node, nodes, ring)) {
      // Each device is compared again just before its delete, as its copy may be days old.
      const devices = await copy(batch, copyFirst ? { ...NO_COUNTS } : moveOf(batch));
      if (verified.push(...batch.deviceIds) >= DEVICES_PER_DELETE) await deleteVerified();
      moveOf(batch).deleted += devices;
      options.onProgress?.(movesSoFar());
    }
    if (verified.length > 0) await deleteVerified();
    if (node.retiring) await revise(node, { state: 'none', shards: [] });
  }
  return movesSoFar();
}

/**
 * Makes the nodes agree with the list of shards in the settings. Every node is marked as moving
 * before the first point is copied and settled after the last is verified, and only then is
 * anything deleted. So it may be killed at any moment and run again.
 */
export async function reshard(settings: ShardSettings, options: ReshardOptions): Promise<Move[]> {
  const { retire = [], lost = [], pointsPerSecond, dryRun } = options;
  const staying = shardsOf(settings);
  for (const { name, url } of retire) {
    if (!staying.some((shard) => shard.name === name || shard.url === url)) continue;
    throw new UsageError(
      `--retire has ${name}=${url}, whose name or address is still in the settings. Take it out of INFLUXDB_SHARDS, or give the old node another name here`,
    );
  }
  return withNodes([...staying, ...retire], settings, async (connected) => {
    const nodes: ReshardNode[] = [];
    for (const [index, { name, store }] of connected.entries()) {
      await store.checkAccess();
      const [record, tables] = [await readPlacement(store), await tablesOf(store)];
      nodes.push({ name, store, record, tables, retiring: index >= staying.length });
    }
    assertListFitsNodes(nodes, lost);
    const copier = new Copier(pointsPerSecond, settings.INFLUXDB_READ_RATE, dryRun);
    return moveDevices(nodes, copier, options);
  });
}
