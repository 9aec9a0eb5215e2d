import { systemClock } from '#common';
import { layoutOf, type Settings, type Shard, shardsOf } from '#config';
import {
  checkContinuousQueries,
  checkMappings,
  checkRetention,
  countDevices,
  InfluxStore,
  targetsOf,
  unstoredFields,
} from '#influx';
import { checkShard } from '#sharding';
import { type Finding, Findings } from './finding';

/** The default of `max-values-per-tag` on 1.x. */
const DEVICE_CAP = 100_000;
const NEAR_CAP = 0.8;

export async function checkInflux(settings: Settings): Promise<Finding[]> {
  const shards = await Promise.all(
    shardsOf(settings).map(async (shard) => {
      const findings = new Findings(
        settings.INFLUXDB_SHARDS ? `InfluxDB ${shard.name}` : 'InfluxDB',
      );
      const layout = layoutOf(settings);
      const store = new InfluxStore({ url: shard.url, settings, layout, clock: systemClock });
      await findings.require(() => checkNode(store, shard, settings, findings));
      store.close();
      return findings.all;
    }),
  );
  return shards.flat();
}

async function checkNode(
  store: InfluxStore,
  shard: Shard,
  settings: Settings,
  findings: Findings,
): Promise<void> {
  const rollups = store.layout.resolutions.length > 1;
  const { version, flavour, rollupsUnsafe } = await store.identify();
  findings.add('ok', `Connected to ${shard.url}, version ${version}`);
  if (rollups && rollupsUnsafe) findings.add('failed', rollupsUnsafe);

  // A missing mapping comes first, since it makes an InfluxDB bucket that exists look missing.
  const unmapped = await checkMappings(store).catch(() => []);
  findings.add('failed', ...unmapped);
  if (unmapped.length > 0) return;
  await store.checkAccess();
  const names = targetsOf(store).map(({ name }) => name);
  findings.add('ok', `May ${rollups ? 'write and read' : 'write'} ${names.join(' and ')}`);

  const judge = (
    question: string,
    status: 'failed' | 'warning',
    fine: string,
    find: () => Promise<readonly string[]>,
  ): Promise<void> =>
    findings.ask(question, async () => {
      const found = await find();
      if (found.length === 0) findings.add('ok', fine);
      else findings.add(status, ...found);
    });

  await findings.ask('whether the settings fit', async () => {
    const { problems, skipped } = await store.compareWithStored();
    if (skipped !== undefined) throw new Error(skipped);
    findings.add('failed', ...problems);
    const unstored = await unstoredFields(store);
    findings.add('warning', ...unstored.map(({ detail }) => detail));
    if (problems.length + unstored.length > 0) return;
    findings.add(
      'ok',
      'The device tag and the names and types of the fields fit what is stored. `sluice verify` compares the functions and TIME_ZONE',
    );
  });
  await judge(
    'where devices are placed',
    'failed',
    'The shard list fits what it holds',
    async () => {
      const problem = await checkShard(shard.name, settings);
      return problem === undefined ? [] : [problem];
    },
  );
  if (names.length > 1) {
    await judge('how long rollups are kept', 'warning', 'Rollups last as long as minutes', () =>
      checkRetention(store),
    );
  }
  if (flavour !== '1.x' && flavour !== 'unknown') return;
  if (rollups) {
    await judge(
      'whether a continuous query writes rollups',
      'warning',
      'No continuous query writes rollups',
      () => checkContinuousQueries(store),
    );
  }
  await findings.ask('the number of devices', async () => {
    const devices = await countDevices(store);
    if (devices < DEVICE_CAP * NEAR_CAP) findings.add('ok', `Devices stored: ${devices}`);
    else {
      findings.add(
        'warning',
        `${devices} devices are stored, and by default InfluxDB 1.x refuses new ones past ${DEVICE_CAP}. Set max-values-per-tag = 0 in its configuration, or add a shard`,
      );
    }
  });
}
