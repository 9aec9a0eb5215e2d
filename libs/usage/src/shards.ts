// Opens the shards for the service, and for the commands that check or change stored data.
import { SluiceError, systemClock } from '#common';
import type { InfluxSettings, LayoutSettings } from '#config';
import { checkShard, type Node, Ring, withNodes } from '#control';
import { unstoredFields, type UnstoredFields } from '#influx';
import { LocalAllowance } from '#leaky-bucket';
import { Reader, type ReaderOptions } from './read/reader';

const READ_BURST_SECONDS = 0.1;

export interface NodeWithReader extends Node {
  readonly reader: Reader;
}

/**
 * Gives a function that makes each node a new reader of its own devices. All of one node's readers
 * keep to `INFLUXDB_READ_RATE` between them.
 */
export function readerMaker(
  nodes: readonly Node[],
  { INFLUXDB_READ_RATE }: InfluxSettings,
): (options?: Pick<ReaderOptions, 'signal' | 'mostFailures'>) => NodeWithReader[] {
  const ring = new Ring(nodes.map(({ name }) => name));
  const rates = nodes.map(
    () => new LocalAllowance(systemClock, INFLUXDB_READ_RATE, READ_BURST_SECONDS),
  );
  return (options) =>
    nodes.map((node, at) => {
      const owns = (deviceId: string): boolean => ring.locate(deviceId) === node.name;
      const reader = new Reader({ ...options, queries: node.queries, allowance: rates[at], owns });
      return { ...node, reader };
    });
}

/** The measurements that hold data, but lack a field. It throws if the minutes lack them all. */
export async function unstoredFieldsOf({
  reader,
  store,
}: NodeWithReader): Promise<UnstoredFields[]> {
  const found = await reader.paced(0, () => unstoredFields(store));
  const fatal = found.find(({ none, repairable }) => none && !repairable);
  if (fatal) throw new SluiceError('bad-settings', fatal.detail);
  return found;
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

/** Gives `use` each shard with its reader, once all answer and fit the settings, and then closes them. */
export function withShards<T>(
  settings: InfluxSettings & LayoutSettings,
  use: (shards: readonly NodeWithReader[]) => Promise<T>,
): Promise<T> {
  return withNodes(settings, async (nodes) => {
    await checkNodes(nodes, settings);
    return use(readerMaker(nodes, settings)());
  });
}
