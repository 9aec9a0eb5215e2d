import { type Settings, shardsOf } from '#config';
import { checkServer, InfluxStore, layoutWarnings } from '#influx';
import { checkShard } from '#sharding';
import { type Finding, Findings } from './finding';

export async function checkInflux(settings: Settings): Promise<Finding[]> {
  const shards = shardsOf(settings).map(async ({ name, url }) => {
    const findings = new Findings(settings.INFLUXDB_SHARDS ? `InfluxDB ${name}` : 'InfluxDB');
    const store = new InfluxStore(url, settings);
    await findings.require(() => checkServer(store, findings, () => checkShard(name, settings)));
    if (findings.all.every(({ status }) => status !== 'failed')) {
      await findings.ask('what settings the data was stored with', async () => {
        findings.add('failed', ...(await layoutWarnings(store, settings)));
      });
    }
    store.close();
    return findings.all;
  });
  return (await Promise.all(shards)).flat();
}
