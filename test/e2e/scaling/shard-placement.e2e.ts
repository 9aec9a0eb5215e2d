import { StoreError } from '#storage';
import { Cluster, DAY, useClusters } from './shard-rig';
import { anyQuery, anyWrite, faults, runSluice, startInfluxd, until } from '../../support';

const newCluster = useClusters();
const NAMES_RESHARD = expect.stringContaining('`sluice reshard`');

describe('what the nodes record of the shard list', () => {
  it('gives empty nodes the list, and accepts it again in any order and at any address', async () => {
    const cluster = await newCluster();
    expect(await cluster.problems('ab')).toEqual([undefined, undefined]);
    expect(cluster.proxies.a.requests.filter(anyWrite)).toEqual([]);

    await cluster.fill('ab');
    const { a, b } = cluster.servers;
    const moved = { ...cluster.sharded('ab'), INFLUXDB_SHARDS: `b=${b.url},a=${a.url}` };
    expect(await cluster.claim('a', moved)).toBeUndefined();
    expect(await cluster.claim('b', moved)).toBeUndefined();
  });

  it('refuses an added, a removed and a swapped node, and a return to one', async () => {
    const cluster = await newCluster();
    await cluster.fill('ab');
    const { a, b } = cluster.proxies;
    const swapped = { ...cluster.sharded('ab'), INFLUXDB_SHARDS: `a=${b.url},b=${a.url}` };

    expect(await cluster.claim('a', cluster.sharded('abc'))).toEqual(NAMES_RESHARD);
    expect(await cluster.claim('a', cluster.sharded('a'))).toEqual(NAMES_RESHARD);
    expect(await cluster.claim('default', cluster.alone('a'))).toEqual(NAMES_RESHARD);
    expect(await cluster.claim('a', swapped)).toMatch(/holds shard b .* swapped addresses/);
  });

  it('does not claim an empty node for a list that another node refuses', async () => {
    const cluster = await newCluster();
    await cluster.fill('ab');
    expect(await cluster.claim('c', cluster.sharded('abc'))).toEqual(NAMES_RESHARD);
    expect(cluster.proxies.c.requests.filter(anyWrite)).toEqual([]);
  });

  it('refuses to make an unsharded database one of several, but lets it be the only one', async () => {
    const cluster = await newCluster();
    await cluster.fill('a');
    expect(await cluster.claim('a', cluster.sharded('ab'))).toMatch(/without shards.* reshard/);
    expect(await cluster.claim('a', cluster.sharded('a'))).toBeUndefined();
    expect(await cluster.claim('default', cluster.alone('a'))).toBeUndefined();
  });

  it('refuses one server under two addresses', async () => {
    const cluster = await newCluster();
    const shards = `${cluster.pair('a')},b=${cluster.servers.a.url}`;
    const env = { ...cluster.sharded('ab'), INFLUXDB_SHARDS: shards };
    expect(await cluster.claim('a', env)).toBeUndefined();
    expect(await cluster.claim('b', env)).toContain('holds shard a');
  });

  it('writes nothing without shards, and does without the right to read', async () => {
    const cluster = await newCluster();
    expect(await cluster.claim('default', cluster.alone('a'))).toBeUndefined();
    cluster.proxies.a.on(anyQuery, faults.reply(403, { error: 'not authorized' }));
    expect(await cluster.claim('default', cluster.alone('a'))).toBeUndefined();
    expect(cluster.proxies.a.requests.filter(anyWrite)).toEqual([]);
  });

  it('claims the others while a node is down, and checks that one when it is back', async () => {
    const cluster = await newCluster();
    await cluster.fill('a');
    await cluster.proxies.a.goDown();
    await expect(cluster.claim('a', cluster.sharded('ab'))).rejects.toThrow(StoreError);
    await expect(cluster.claim('default', cluster.alone('a'))).rejects.toThrow(StoreError);
    expect(await cluster.claim('b', cluster.sharded('ab'))).toBeUndefined();
    await cluster.proxies.a.comeBack();
    expect(await cluster.claim('a', cluster.sharded('ab'))).toEqual(NAMES_RESHARD);
  });

  it('keeps the record when retention drops everything else', async () => {
    const { servers, proxies } = await newCluster();
    const a = await startInfluxd({ config: { retention: { 'check-interval': '200ms' } } });
    try {
      const cluster = new Cluster({ ...servers, a }, proxies);
      await cluster.everywhere(`CREATE DATABASE ${cluster.database}`);
      const shards = `a=${a.url},${cluster.pair('b')}`;
      await cluster.claim('a', { ...cluster.sharded('ab'), INFLUXDB_SHARDS: shards });
      await cluster.write('a', `usage_1m,device_id=meter-1 usage=1 ${DAY}`);
      const policy = `autogen ON ${cluster.database} DURATION 1h SHARD DURATION 1h`;
      await cluster.query('a', `ALTER RETENTION POLICY ${policy}`);
      await until(async () => (await cluster.devices('a')).length === 0);

      const records = await cluster.query('a', 'SELECT * FROM usage_placement');
      expect(records).toMatchObject([
        { time: Date.UTC(2200, 0) / 1000, shard: 'a', shards: 'a,b' },
      ]);
      const alone = { ...cluster.alone('a'), INFLUXDB_URL: a.url };
      expect(await cluster.check('default', alone)).toEqual(NAMES_RESHARD);
    } finally {
      await a.stop();
    }
  });
});

describe('sluice locate', () => {
  it('names the shard and its address', async () => {
    const cluster = await newCluster();
    const env = { INFLUXDB_SHARDS: cluster.sharded('abc').INFLUXDB_SHARDS };
    const [text, json] = await Promise.all([
      runSluice(['locate', 'meter-3'], { env }),
      runSluice(['locate', 'meter-2', '--json'], { env }),
    ]);
    const { b, c } = cluster.proxies;
    expect(text).toMatchObject({ code: 0, stdout: `c ${c.url}\n` });
    expect(JSON.parse(json.stdout)).toEqual({ device: 'meter-2', shard: 'b', url: b.url });
  });
});
