import type { InfluxSettings, LayoutSettings } from '#config';
import { type Node, withNodes } from '#control';
import { setUpTarget, targetsOf } from '#influx';
import { type Step, step } from './step';

async function setUpNode({ store }: Node, dryRun: boolean): Promise<Step[]> {
  const steps: Step[] = [];
  for (const target of targetsOf(store)) {
    const name = `${target.name} at ${store.client.url}`;
    steps.push(await step('influxdb', name, () => setUpTarget(store.client, target, dryRun)));
  }
  return steps;
}

export function setUpInflux(
  settings: InfluxSettings & LayoutSettings,
  dryRun: boolean,
): Promise<Step[]> {
  return withNodes(settings, async (nodes) =>
    (await Promise.all(nodes.map((node) => setUpNode(node, dryRun)))).flat(),
  );
}
