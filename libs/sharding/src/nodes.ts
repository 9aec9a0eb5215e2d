import type { InfluxSettings, LayoutSettings, Shard } from '#config';
import { EVERY_GROUP, InfluxStore } from '#influx';

export type ShardSettings = InfluxSettings & LayoutSettings;

export interface ShardNode {
  readonly name: string;
  readonly store: InfluxStore;
}

/** Connects to each shard's node for as long as `use` runs, or until the signal aborts. */
export async function withNodes<T>(
  shards: readonly Shard[],
  settings: ShardSettings,
  use: (nodes: ShardNode[]) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const nodes = shards.map(({ name, url }) => ({
    name,
    store: new InfluxStore(url, settings, { group: EVERY_GROUP }),
  }));
  const close = (): void => nodes.forEach(({ store }) => store.close());
  signal?.addEventListener('abort', close);
  return use(nodes).finally(() => {
    signal?.removeEventListener('abort', close);
    close();
  });
}
