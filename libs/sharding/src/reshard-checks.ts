import { randomUUID } from 'node:crypto';
import { sleep, systemClock } from '#common';
import type { InfluxStore } from '#influx';
import {
  isSettledAs,
  type Placement,
  type PlacementRecord,
  readPlacement,
  writePlacement,
} from './placement-record';
import type { Table } from './points';

/** A worker whose last mark is older than this is not watched for. */
const RECENT_SECONDS = 120;
const WATCH_MS = 3000;

/** A node that takes part in a reshard. */
export interface Member {
  readonly name: string;
  readonly store: InfluxStore;
  readonly retiring: boolean;
  readonly tables: readonly Table[];
  record: PlacementRecord;
}

/** The placement by which a node's devices are its own. With no record, all that it holds is. */
export function tenureOf({ name, record, tables }: Member): Omit<Placement, 'state'> {
  if (record.state === 'none') return { shard: name, shards: tables.length > 0 ? [name] : [] };
  return { shard: record.shard, shards: record.state === 'retired' ? [] : record.shards };
}

export function isDone(member: Member, names: readonly string[]): boolean {
  const { name, record, retiring, tables } = member;
  if (!retiring) return isSettledAs(record, name, names);
  return record.state === 'retired' || (record.state === 'none' && tables.length === 0);
}

export async function record(member: Member, placement: Placement, stamp?: string): Promise<void> {
  member.record = await writePlacement(member.store, member.record, placement, stamp);
}

/** A slip in the list must not move every device, or leave a node's devices behind. */
export function assertListIsSound(members: readonly Member[], lost: readonly string[]): void {
  const staying = members.filter(({ retiring }) => !retiring);
  const active = members.filter(({ record }) => ['settled', 'moving'].includes(record.state));
  for (const { name, store, record, retiring } of active) {
    const namesake = staying.find((other) => other.name === record.shard);
    if (!retiring && namesake && namesake.record.shard !== record.shard) {
      throw new Error(
        `InfluxDB at ${store.client.url} holds shard ${record.shard}, but INFLUXDB_SHARDS calls it ${name} and gives ${record.shard} another address. Correct the addresses`,
      );
    }
  }
  const present = [...staying.map(({ name }) => name), ...members.map((m) => m.record.shard)];
  const absent = active
    .flatMap(({ record }) => record.shards)
    .find((name) => !present.includes(name) && !lost.includes(name));
  if (absent !== undefined) {
    throw new Error(
      `Shard ${absent} holds devices, and none of the addresses given is that node. Add --retire ${absent}=URL to move them, or --lost ${absent} if the node is gone for good`,
    );
  }
}

/** A server under two addresses would be "copied" onto itself, and then emptied. */
export async function assertDistinct(members: readonly Member[]): Promise<void> {
  for (const member of members) await record(member, member.record, randomUUID());
  for (const member of members) {
    const { stamp } = await readPlacement(member.store);
    if (stamp === member.record.stamp) continue;
    const twin = members.find(({ record }) => record.stamp === stamp);
    throw new Error(
      twin
        ? `${member.store.client.url} and ${twin.store.client.url} are the same InfluxDB. Give each node once`
        : `Another reshard or a worker is writing to InfluxDB at ${member.store.client.url}. Stop it first`,
    );
  }
}

/** Workers show themselves by their marks. Resolves with a check that none has written since. */
export async function watchForWorkers(members: readonly Member[]): Promise<() => Promise<void>> {
  const startMs = systemClock.monotonicMs();
  const before = await Promise.all(members.map(({ store }) => store.look(RECENT_SECONDS)));
  const assertQuiet = async (): Promise<void> => {
    const seconds = (systemClock.monotonicMs() - startMs) / 1000 + RECENT_SECONDS / 2;
    for (const [index, { name, store }] of members.entries()) {
      const marks = [...(await store.look(seconds))];
      if (marks.some(([writer, count]) => before[index].get(writer) !== count)) {
        throw new Error(
          `A worker or a repair is writing to shard ${name} at ${store.client.url}. Stop every worker; Pub/Sub holds the traffic meanwhile`,
        );
      }
    }
  };
  if (before.some(({ size }) => size > 0)) {
    await sleep(systemClock, WATCH_MS);
    await assertQuiet();
  }
  return assertQuiet;
}
