import type { InfluxSettings, LayoutSettings } from '#config';
import { claimLayout, claimShard, type Node, withNodes } from '#control';

type Settings = InfluxSettings & LayoutSettings;

/** Runs `use` on one node of the settings, or on the first, once it has answered a ping. */
export function withNode<T>(
  settings: Settings,
  use: (node: Node, all: Node[]) => Promise<T>,
  shard?: string,
): Promise<T> {
  return withNodes(settings, async (all) => {
    const node = all.find(({ name }) => name === (shard ?? name))!;
    await node.store.identify();
    return use(node, all);
  });
}

/** Gives a node the list of shards, as a worker does at its start. */
export const claimAsShard = (shard: string, settings: Settings) =>
  withNode(settings, (node, all) => claimShard(node, all, settings), shard);

/** Records the settings on the first node, as a worker does at its start. */
export const recordSettings = (settings: Settings) =>
  withNode(settings, ({ control }) => claimLayout(control));

export const readRecord = (settings: Settings, shard?: string) =>
  withNode(settings, ({ control }) => control.read(), shard);
