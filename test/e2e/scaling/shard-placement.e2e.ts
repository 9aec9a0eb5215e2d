import { readRecord, withNode } from '../../support/control';
import { StoreError } from '#storage';
import { Cluster, DAY, devicesOn, settingsOf, useClusters } from './shard-rig';
import { anyQuery, anyWrite, faults, runSluice, startInfluxd, until } from '../../support';
import { describeIfInfluxHas } from '../../support/suite';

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

  it('reads a record in which the password occurs', async () => {
    const cluster = await newCluster();
    const token = cluster.servers.a.env.INFLUXDB_TOKEN as string | undefined;
    const secret = token ?? 'set';
    // The password is part of the state `settled`, and the secret is also a shard's name.
    const env = {
      ...cluster.sharded('ab'),
      ...(!token && { INFLUXDB_USERNAME: 'sluice', INFLUXDB_PASSWORD: secret }),
      INFLUXDB_SHARDS: `${secret}=${cluster.proxies.a.url},${cluster.pair('b')}`,
    };
    await cluster.fill('a');
    expect((await cluster.reshard(env)).code).toBe(0);
    expect(await cluster.claim(secret, env)).toBeUndefined();
    expect((await readRecord(settingsOf(env), secret)).placement).toMatchObject({
      state: 'settled',
      shard: secret,
    });
  });
});

describe('the life of a placement', () => {
  it('keeps the record when retention drops everything else', async () => {
    const { servers, proxies } = await newCluster();
    const a = await startInfluxd({ config: { retention: { 'check-interval': '200ms' } } });
    try {
      const cluster = new Cluster({ ...servers, a }, proxies);
      await cluster.everywhere((server) => server.createDatabase({ name: cluster.database }));
      const alone = { ...cluster.alone('a'), INFLUXDB_URL: a.url };
      const placement = { state: 'settled', shard: 'a', shards: ['a', 'b'] };
      const bucket = `${cluster.database}/autogen`;
      const record = { format: 3, bucket, stamp: 'x', layouts: [], placement, notes: {} };
      await cluster.write('a', [
        `usage_layout,group=default revision=1i,control=${JSON.stringify(JSON.stringify(record))} ${DAY}`,
        `usage_1m,device_id=meter-1 usage=1 ${DAY}`,
      ]);
      await withNode(settingsOf(alone), async ({ control }) => control.renew(await control.read()));
      await a.setRetention(cluster.database, { retention: '1h', shardDuration: '1h' });
      await until(async () => (await cluster.devices('a')).length === 0);

      const copies = await cluster.query('a', 'SELECT * FROM usage_layout');
      expect(copies).toMatchObject([{ revision: 1 }]);
      expect(copies[0].time).toBeLessThanOrEqual(Date.now() / 1000);
      expect(await cluster.check('default', alone)).toEqual(NAMES_RESHARD);
    } finally {
      await a.stop();
    }
  });

  it('opens what 0.1.0 wrote, until a reshard supersedes it', async () => {
    const cluster = await newCluster();
    // These are the writes of that release's `sluice reshard`, from one node to two.
    await cluster.write('a', [
      'usage_placement state="none",shard="",shards="",stamp="090c6b7a-9d2d-4fa2-b5f9-3b345ce2cd82" 7258118400',
      'usage_placement state="moving",shard="a",shards="a",stamp="" 7258118401',
      'usage_placement state="settled",shard="a",shards="a,b",stamp="" 7258118402',
    ]);
    await cluster.write('b', [
      'usage_placement state="none",shard="",shards="",stamp="a526aaf4-cc17-4b1d-b51e-c4d3a3bbc964" 7258118400',
      'usage_placement state="moving",shard="b",shards="",stamp="" 7258118401',
      'usage_placement state="settled",shard="b",shards="a,b",stamp="" 7258118402',
    ]);
    await cluster.fill('ab');
    expect(cluster.proxies.a.requests.filter(anyWrite)).toEqual([]);
    expect(await cluster.problems('ab')).toEqual([undefined, undefined]);
    expect(await cluster.check('a', cluster.sharded('abc'))).toEqual(NAMES_RESHARD);

    expect((await cluster.reshard(cluster.sharded('abc'))).code).toBe(0);
    expect(await cluster.problems('abc')).toEqual([undefined, undefined, undefined]);
    expect(await cluster.devices('c')).toEqual(devicesOn('c', 'abc'));
    expect(await cluster.query('a', 'SELECT * FROM usage_placement')).toEqual([]);
  });
});

describeIfInfluxHas('write windows', 'a policy that limits the times of writes', () => {
  it('takes a claim and a reshard under FUTURE LIMIT', async () => {
    const cluster = await newCluster();
    const policy = `near ON ${cluster.database} DURATION INF REPLICATION 1 DEFAULT FUTURE LIMIT 1h`;
    await cluster.everywhere((server) => server.query('', `CREATE RETENTION POLICY ${policy}`));
    await cluster.fill('ab');
    expect(await cluster.check('a', cluster.sharded('abc'))).toEqual(NAMES_RESHARD);
    expect((await cluster.reshard(cluster.sharded('abc'), '--delete')).code).toBe(0);
    expect(await cluster.problems('abc')).toEqual([undefined, undefined, undefined]);
    expect(await cluster.devices('c')).toEqual(devicesOn('c', 'abc'));
  });

  it('stops a reshard at points beyond PAST LIMIT, which have not expired', async () => {
    const cluster = await newCluster();
    await cluster.fill('a');
    const policy = `autogen ON ${cluster.database} PAST LIMIT 1h`;
    await cluster.everywhere((server) => server.query('', `ALTER RETENTION POLICY ${policy}`));
    const result = await cluster.reshard(cluster.sharded('ab'), '--delete');
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('refused a copy') });
    expect(await cluster.devices('a')).toEqual(devicesOn('a', 'a'));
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
