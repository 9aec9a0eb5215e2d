import { newHeartbeat, sendHeartbeat } from '#control';
import { withNode } from '../../support/control';
import { DAY, DEVICES, devicesOn, settingsOf, useClusters } from './shard-rig';
import { faults, influxHas, startSluice, until, writeOf } from '../../support';

const newCluster = useClusters();
const failure = (text: string, code = 1) => ({ code, stderr: expect.stringContaining(text) });
const [MOVER] = devicesOn('b', 'ab');
const ALL = DEVICES.toSorted();

describe('a reshard that could lose data', () => {
  it.concurrent('keeps workers out when it is killed, and finishes when run again', async () => {
    const cluster = await newCluster();
    await cluster.fill('a');
    const stall = cluster.proxies.b.on(writeOf('usage_5m'), faults.swallow());
    const first = startSluice(['reshard', '--delete'], { env: cluster.sharded('ab') });
    await first.until(() => stall.hits.length > 0);
    await first.kill();
    stall.release();

    const unfinished = expect.stringMatching(/middle of a reshard.*`sluice reshard`/);
    expect(await cluster.problems('ab')).toEqual([unfinished, unfinished]);
    expect(await cluster.check('default', cluster.alone('a'))).toEqual(unfinished);
    expect(await cluster.devices('a')).toEqual(ALL);

    expect((await cluster.reshard(cluster.sharded('ab'), '--delete')).code).toBe(0);
    expect(await cluster.problems('ab')).toEqual([undefined, undefined]);
    expect(await cluster.devices('b', 'usage_5m')).toEqual(devicesOn('b', 'ab'));
    expect(cluster.proxies.b.count('usage_1m')).toBe(5 * devicesOn('b', 'ab').length);
  });

  it.concurrent('deletes nothing when the new node says yes and stores nothing', async () => {
    const cluster = await newCluster();
    await cluster.fill('a');
    cluster.proxies.b.on(writeOf('usage_1m'), faults.reply(204));
    const result = await cluster.reshard(cluster.sharded('ab'), '--delete');
    expect(result).toMatchObject(failure('does not give it back'));
    expect(await cluster.devices('a')).toEqual(ALL);
  });

  it.concurrent(
    'refuses while a worker of any group is alive, however idle, and changes nothing',
    async () => {
      const cluster = await newCluster();
      await cluster.fill('ab');
      const east = settingsOf({ ...cluster.alone('b'), WRITER_GROUP: 'east' });
      const heartbeat = newHeartbeat('active');
      const beat = () => withNode(east, ({ control }) => sendHeartbeat(control, heartbeat));
      const reshard = startSluice(['reshard'], { env: cluster.sharded('abc') });
      await until(() => beat().then(() => reshard.exit), { intervalMs: 200 });
      expect(reshard.exit!.code).toBe(1);
      expect(reshard.tail).toContain('Stop every worker');
      expect(await cluster.problems('ab')).toEqual([undefined, undefined]);
    },
  );

  it.concurrent('asks what became of a removed node, and refuses swapped addresses', async () => {
    const cluster = await newCluster();
    await cluster.fill('ab');
    const { a, b, c } = cluster.proxies;
    const swapped = { ...cluster.sharded('ab'), INFLUXDB_SHARDS: `a=${b.url},b=${a.url}` };
    const results = await Promise.all([
      cluster.reshard(cluster.sharded('a')),
      cluster.reshard(cluster.sharded('a'), '--retire', `b=${c.url}`),
      cluster.reshard(swapped),
      cluster.reshard(cluster.sharded('ab'), '--retire', cluster.pair('b')),
      cluster.reshard(cluster.sharded('ab'), '--rate', '1,000'),
    ]);
    expect(results).toMatchObject([
      failure('--retire b=URL'),
      failure('--retire b=URL'),
      failure('Correct the addresses'),
      failure('still in the settings', 2),
      failure('--rate must be a number', 2),
    ]);
    expect(await cluster.problems('ab')).toEqual([undefined, undefined]);

    expect((await cluster.reshard(cluster.sharded('a'), '--lost', 'b')).code).toBe(0);
    expect(await cluster.problems('a')).toEqual([undefined]);
  });

  it.concurrent('refuses one server under two addresses', async () => {
    const cluster = await newCluster();
    await cluster.fill('a');
    const shards = `${cluster.pair('a')},b=${cluster.servers.a.url}`;
    const env = { ...cluster.sharded('ab'), INFLUXDB_SHARDS: shards };
    expect(await cluster.reshard(env, '--delete')).toMatchObject(failure('the same InfluxDB'));
    expect(await cluster.devices('a')).toEqual(ALL);
    expect(await cluster.check('default', cluster.alone('a'))).toBeUndefined();
  });

  it.concurrent('deletes nothing from a retention policy that it has not copied', async () => {
    const cluster = await newCluster();
    await cluster.fill('a');
    await cluster.servers.a.createPolicy(cluster.database, 'archive');
    await cluster.write('a', `usage_5m,device_id=${MOVER} usage=1 ${DAY}`, 'archive');
    const result = await cluster.reshard(cluster.sharded('ab'), '--delete');
    // Only 2.x can hold a delete to one policy.
    expect(result).toMatchObject(
      influxHas('buckets') ? { code: 0 } : failure('/archive, which was not copied'),
    );
    expect(await cluster.query('a', 'SELECT * FROM archive.usage_5m')).toHaveLength(1);
  });

  it.concurrent.each([
    ['a field of two types', `usage=1i ${DAY + 30 * 86_400}`, 'in different periods'],
    ['an integer beyond 2^53', `pulses=9007199254740993i ${DAY}`, 'too large to be read exactly'],
  ])('refuses what it cannot copy exactly: %s', async (_, rest, reason) => {
    const cluster = await newCluster();
    await cluster.fill('a');
    await cluster.write('a', `usage_1m,device_id=${MOVER} ${rest}`);
    expect(await cluster.reshard(cluster.sharded('ab'), '--delete')).toMatchObject(failure(reason));
    expect(await cluster.devices('a')).toEqual(ALL);
  });
});
