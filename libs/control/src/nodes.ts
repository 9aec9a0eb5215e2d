// The one place that makes a store.
import type { Clock, Log } from '#common';
import { type InfluxSettings, type LayoutSettings, type Shard, shardsOf } from '#config';
import {
  EVERY_GROUP,
  InfluxAdmin,
  InfluxJobStore,
  InfluxQueries,
  InfluxRecords,
  InfluxStore,
} from '#influx';
import type { AdminStore, JobStore, QueryStore } from '#storage';
import type { NamedRecord } from './layout/placement';
import { ControlRecord } from './record/control-record';

/** One InfluxDB server, through each of its ports. */
export interface Node extends NamedRecord {
  readonly store: InfluxStore;
  readonly queries: QueryStore;
  readonly admin: AdminStore;
  readonly jobs: JobStore;
}

export interface NodeOptions {
  /** The servers, if they are not those of the settings. */
  readonly shards?: readonly Shard[];
  /** The group whose marks the store shares. A command shares those of every group. */
  readonly group?: string;
  readonly clock?: Clock;
  /** Is warned when this host's clock and a server's differ. */
  readonly log?: Log;
}

/** It sends nothing. The caller closes each node's store. */
export function openNodes(
  settings: InfluxSettings & LayoutSettings,
  { shards = shardsOf(settings), group = EVERY_GROUP, clock, log }: NodeOptions = {},
): Node[] {
  return shards.map(({ name, url }) => {
    const store = new InfluxStore(url, settings, { group, clock, log });
    const control = new ControlRecord(new InfluxRecords(store), settings, clock);
    return {
      name,
      store,
      control,
      queries: new InfluxQueries(store),
      admin: new InfluxAdmin(store),
      jobs: new InfluxJobStore(store),
    };
  });
}

/** Opens the nodes for as long as `use` runs. */
export async function withNodes<T>(
  settings: InfluxSettings & LayoutSettings,
  use: (nodes: Node[]) => Promise<T>,
  options?: NodeOptions,
): Promise<T> {
  const nodes = openNodes(settings, options);
  try {
    return await use(nodes);
  } finally {
    for (const { store } of nodes) store.close();
  }
}
