import { randomUUID } from 'node:crypto';
import { InputError, sleep, systemClock } from '#common';
import type { ShardNode } from './nodes';
import { type PlacementRecord, readPlacement, writePlacement } from './placement-record';
import type { Table } from './points';

/** A worker whose last mark is older than this is taken to have stopped. */
const RECENT_SECONDS = 120;
const WATCH_MS = 3000;

/** A node that takes part in a reshard. */
export interface ReshardNode extends ShardNode {
  readonly retiring: boolean;
  readonly tables: readonly Table[];
  record: PlacementRecord;
}

/** A mistake in the list must not move every device, or leave a node's devices behind. */
export function assertListFitsNodes(nodes: readonly ReshardNode[], lost: readonly string[]): void {
  const staying = nodes.filter(({ retiring }) => !retiring);
  const active = nodes.filter(({ record }) => ['settled', 'moving'].includes(record.state));
  for (const { name, store, record, retiring } of active) {
    const namesake = staying.find((other) => other.name === record.shard);
    if (!retiring && namesake && namesake.record.shard !== record.shard) {
      throw new InputError(
        `InfluxDB at ${store.client.url} holds shard ${record.shard}, but INFLUXDB_SHARDS calls it ${name} and gives ${record.shard} another address. Correct the addresses`,
      );
    }
  }
  const present = [...staying.map(({ name }) => name), ...nodes.map(({ record }) => record.shard)];
  const absent = active
    .flatMap(({ record }) => record.shards)
    .find((name) => !present.includes(name) && !lost.includes(name));
  if (absent !== undefined) {
    throw new InputError(
      `Shard ${absent} holds devices, and none of the addresses given is that node. Add --retire ${absent}=URL to move them, or --lost ${absent} if the node is gone for good`,
    );
  }
}

/** A server under two addresses would be copied onto itself, and then emptied. */
export async function assertDistinctServers(nodes: readonly ReshardNode[]): Promise<void> {
  for (const node of nodes) {
    node.record = await writePlacement(node.store, node.record, { stamp: randomUUID() });
  }
  for (const { store, record } of nodes) {
    const { stamp } = await readPlacement(store);
    if (stamp === record.stamp) continue;
    const twin = nodes.find((other) => other.record.stamp === stamp);
    throw new InputError(
      twin
        ? `${store.client.url} and ${twin.store.client.url} are the same InfluxDB. Give each node once`
        : `Another reshard or a worker is writing to InfluxDB at ${store.client.url}. Stop it first`,
    );
  }
}

/** Throws if a worker is raising its marks. Otherwise it gives a function that checks again. */
export async function watchForWorkers(nodes: readonly ShardNode[]): Promise<() => Promise<void>> {
  const startMs = systemClock.monotonicMs();
  const before = await Promise.all(nodes.map(({ store }) => store.readMarks(RECENT_SECONDS)));
  const assertNoWorker = async (): Promise<void> => {
    const seconds = (systemClock.monotonicMs() - startMs) / 1000 + RECENT_SECONDS / 2;
    for (const [index, { name, store }] of nodes.entries()) {
      const marks = [...(await store.readMarks(seconds)).others];
      if (marks.some(([writer, count]) => before[index].others.get(writer) !== count)) {
        throw new InputError(
          `A worker or a repair is writing to shard ${name} at ${store.client.url}. Stop every worker; Pub/Sub holds the traffic meanwhile`,
        );
      }
    }
  };
  if (before.some(({ others }) => others.size > 0))
    await sleep(systemClock, WATCH_MS).then(assertNoWorker);
  return assertNoWorker;
}
