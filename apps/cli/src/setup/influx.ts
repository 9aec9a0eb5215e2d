import { systemClock } from '#common';
import { type InfluxSettings, layoutOf, type LayoutSettings, shardsOf } from '#config';
import { createDatabase, InfluxStore, type Target, targetsOf } from '#influx';
import { type Result, type Step, step } from './step';

export async function setUpInflux(
  settings: InfluxSettings & LayoutSettings,
  dryRun: boolean,
): Promise<Step[]> {
  const layout = layoutOf(settings);
  const shards = shardsOf(settings).map(async ({ url }) => {
    const store = new InfluxStore({ url, settings, layout, clock: systemClock });
    const steps: Step[] = [];
    for (const target of targetsOf(store)) {
      const name = `${target.name} at ${url}`;
      steps.push(await step('influxdb', name, () => setUpTarget(store, target, dryRun)));
    }
    store.close();
    return steps;
  });
  return (await Promise.all(shards)).flat();
}

async function setUpTarget(store: InfluxStore, target: Target, dryRun: boolean): Promise<Result> {
  const { flavour } = await store.identify();
  // A proxy may hide the version of a 1.x server.
  if (flavour !== '1.x' && flavour !== 'unknown') {
    const detail = `On InfluxDB ${flavour}, create it with InfluxDB's own tools, then run \`sluice check\``;
    return { outcome: 'skipped', detail };
  }
  const statements = await createDatabase(store.client, target, { dryRun });
  if (statements.length === 0) return { outcome: 'exists' };
  return { outcome: dryRun ? 'would-create' : 'created', detail: statements.join('; ') };
}
