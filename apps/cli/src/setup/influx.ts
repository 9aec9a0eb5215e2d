import { type InfluxSettings, type LayoutSettings, shardsOf } from '#config';
import { InfluxStore, setUpTarget, targetsOf } from '#influx';
import { type Step, step } from './step';

export async function setUpInflux(
  settings: InfluxSettings & LayoutSettings,
  dryRun: boolean,
): Promise<Step[]> {
  const shards = shardsOf(settings).map(async ({ url }) => {
    const store = new InfluxStore(url, settings);
    const steps: Step[] = [];
    for (const target of targetsOf(store)) {
      const name = `${target.name} at ${url}`;
      steps.push(await step('influxdb', name, () => setUpTarget(store.client, target, dryRun)));
    }
    store.close();
    return steps;
  });
  return (await Promise.all(shards)).flat();
}
