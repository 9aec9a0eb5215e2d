// Opens the shards for the commands that check or change stored data.
import { SluiceError, systemClock } from '#common';
import type { InfluxSettings, LayoutSettings } from '#config';
import { checkShard, type ControlRecord, type Node, Ring, withNodes } from '#control';
import type { InfluxStore } from '#influx';
import { type Allowance, LocalAllowance } from '#leaky-bucket';
import type { AdminStore } from '#storage';
import { Reader } from './read/reader';

const READ_BURST_SECONDS = 0.1;

export const readAllowanceOf = ({ INFLUXDB_READ_RATE }: InfluxSettings): Allowance =>
  new LocalAllowance(systemClock, INFLUXDB_READ_RATE, READ_BURST_SECONDS);

/** A reader of one InfluxDB node, with that node's store for the commands that also write. */
export class ShardReader extends Reader {
  readonly shard: string;
  readonly store: InfluxStore;
  readonly admin: AdminStore;
  readonly control: ControlRecord;

  constructor(node: Node, ring: Pick<Ring, 'locate'>, settings: InfluxSettings) {
    super({
      queries: node.queries,
      allowance: readAllowanceOf(settings),
      owns: (deviceId) => ring.locate(deviceId) === node.name,
    });
    this.shard = node.name;
    this.store = node.store;
    this.admin = node.admin;
    this.control = node.control;
  }
}

/** Under other names or another list of shards, stored data would be taken for missing, so this throws. */
export async function checkNodes(
  nodes: readonly Node[],
  settings: InfluxSettings & LayoutSettings,
): Promise<void> {
  await Promise.all(nodes.map(({ store }) => store.identify()));
  for (const node of nodes) {
    const problem = await checkShard(node, settings);
    if (problem) throw new SluiceError('bad-settings', problem);
    const { problems } = await node.store.compareWithStored();
    const lines = ['The settings do not fit what is stored:', ...problems];
    if (problems.length > 0) throw new SluiceError('bad-settings', lines.join('\n  - '));
  }
}

/** Gives `use` a reader for each shard, once all answer and fit the settings, and then closes them. */
export function withShards<T>(
  settings: InfluxSettings & LayoutSettings,
  use: (readers: readonly ShardReader[]) => Promise<T>,
): Promise<T> {
  return withNodes(settings, async (nodes) => {
    await checkNodes(nodes, settings);
    const ring = new Ring(nodes.map(({ name }) => name));
    return use(nodes.map((node) => new ShardReader(node, ring, settings)));
  });
}
