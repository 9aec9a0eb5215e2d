import { describeStored, migrated, reviseLayouts } from '#control';
import { recordSettings, withNode } from '../../support/control';
import {
  type Cluster,
  DAY,
  DEVICES,
  devicesOn,
  type Name,
  settingsOf,
  useClusters,
} from './shard-rig';
import { faults, type Influxd, writeOf } from '../../support';

const newCluster = useClusters();
/** A run that is slow enough reports its progress, and nothing else. */
const DONE = { code: 0, stderr: expect.stringMatching(/^(\d+ devices? done, .* deleted\n)*$/) };
const [MOVER] = devicesOn('b', 'ab');

const headersOf = ({ authorization }: Influxd) => (authorization ? { authorization } : undefined);

/** The server's own text, so that no time or number is rounded on the way. */
async function dump(cluster: Cluster, name: Name, q: string): Promise<string> {
  const query = new URLSearchParams({ db: cluster.database, q }).toString();
  const server = cluster.servers[name];
  return (await fetch(`${server.url}/query?${query}`, { headers: headersOf(server) })).text();
}

describe('sluice reshard', () => {
  it.concurrent('counts, then copies to an added node, and deletes only when told to', async () => {
    const cluster = await newCluster();
    await cluster.fill('ab');
    const env = cluster.sharded('abc');
    const moving = devicesOn('c', 'abc');
    const movesOf = (each: (devices: number) => object) =>
      (['a', 'b'] as const).map((from) => {
        const devices = devicesOn(from, 'ab', moving).length;
        return { from, to: 'c', devices, points: 6 * devices, kept: 0, ...each(devices) };
      });
    const report = async (...args: string[]) =>
      JSON.parse((await cluster.reshard(env, '--json', ...args)).stdout).moves;

    expect(await report('--dry-run', '--delete')).toEqual(
      movesOf(() => ({ copied: 0, deleted: 0 })),
    );
    expect(await cluster.query('c', 'SHOW MEASUREMENTS')).toEqual([]);
    expect(await cluster.problems('ab')).toEqual([undefined, undefined]);

    expect(await report()).toEqual(movesOf((devices) => ({ copied: 6 * devices, deleted: 0 })));
    expect(await cluster.problems('abc')).toEqual([undefined, undefined, undefined]);
    expect(await cluster.devices('a')).toEqual(devicesOn('a', 'ab'));

    expect(await report('--delete')).toEqual(movesOf((deleted) => ({ copied: 0, deleted })));
    for (const name of ['a', 'b', 'c'] as const) {
      expect(await cluster.devices(name)).toEqual(devicesOn(name, 'abc'));
      expect(await cluster.devices(name, 'usage_5m')).toEqual(devicesOn(name, 'abc'));
    }
    expect(await report()).toEqual([]);
  });

  it.concurrent(
    'keeps every resolution, field, tag, type and time, in both InfluxDB buckets',
    async () => {
      const cluster = await newCluster();
      const { database } = cluster;
      await cluster.everywhere((server) => server.createPolicy(database, 'long'));
      const odd = DEVICES.map((id) => `${id} 계량기,="it's"`);
      const tags = `device_id=${devicesOn('b', 'ab', odd)[0].replace(/[ ,=]/g, '\\$&')}`;
      const fields = 'usage=2,tiny=1e-300,pulses=-7i,ok=false,the\\ note="a \\"b\\" \\\\ c",site=1';
      await cluster.write('a', [
        `usage_1m,${tags},site=x\\ y ${fields} ${DAY}`,
        `usage_1m,${tags} pulses=9007199254740991i ${DAY + 60}`,
        // Both series need several pages, and these end at different times.
        ...Array.from({ length: 4500 }, (_, n) => [
          `usage_1m,${tags},phase=1 usage=${n / 7} ${DAY + 60 * n}`,
          `usage_1m,${tags},phase=2 usage=${n} ${DAY + 300 * n}`,
        ]).flat(),
      ]);
      const write = `${cluster.servers.a.url}/write?db=${database}`;
      const body = [
        `usage_1m,${tags} usage=1 ${DAY}000000001`,
        `usage_journal,${tags} usage=500 ${DAY}000216301`,
        `usage_journal,${tags} usage=10 ${DAY}000216302`,
      ].join('\n');
      await fetch(write, { method: 'POST', headers: headersOf(cluster.servers.a), body });
      const rollups = ['5m', '1d', 'hints'].map(
        (tier) => `usage_${tier},${tags} usage=2,samples=1i ${DAY}`,
      );
      await cluster.write('a', rollups, 'long');
      const everything = [
        'usage_journal',
        'usage_1m',
        'long.usage_5m',
        'long.usage_1d',
        'long.usage_hints',
      ]
        .flatMap((from) => [`SELECT * FROM ${from} GROUP BY *`, `SHOW FIELD KEYS FROM ${from}`])
        .join(';');
      const before = await dump(cluster, 'a', everything);
      cluster.proxies.b.on((request) => request.count('usage_1m') > 1500, faults.reply(413));

      const env = { ...cluster.sharded('ab'), INFLUXDB_ROLLUP_BUCKET: `${database}/long` };
      const result = await cluster.reshard(env, '--delete', '--rate', '1000000');
      expect(result).toMatchObject(DONE);
      expect(result.stdout).toContain('a -> b: 1 device, 9,008 points; 9,008 copied');
      expect(before).toContain('00:00:00.000000001Z');
      expect(before).toContain('00:00:00.000216301Z');
      expect(await dump(cluster, 'b', everything)).toBe(before);
      expect(await cluster.query('a', 'SHOW SERIES')).toMatchObject([
        { key: 'usage_layout,group=default' },
      ]);
    },
  );

  it.concurrent('tells the new node what settings its devices were stored with', async () => {
    const cluster = await newCluster();
    await cluster.fill('a');
    const settings = settingsOf({ ...cluster.alone('a'), JOURNAL: '1m' });
    expect((await recordSettings(settings)).problems).toEqual([]);
    expect(await cluster.reshard(cluster.sharded('ab'))).toMatchObject(DONE);
    const other = settingsOf({ ...cluster.alone('b'), JOURNAL: 'off' });
    expect((await withNode(other, ({ control }) => describeStored(control))).problems).toEqual([
      expect.stringMatching(/stored with JOURNAL 1m.*sluice migrate/),
    ]);
  });

  it.concurrent(
    'retires a node with its journal, its events and the measurements that it had before',
    async () => {
      const cluster = await newCluster();
      await cluster.fill('ab');
      const [device] = devicesOn('b', 'ab');
      const [before, now] = ['1m=first', '1m=second'].map((MEASUREMENT_NAMES) => ({
        MEASUREMENT_NAMES,
      }));
      const recorded = settingsOf({ ...cluster.alone('b'), ...before });
      await withNode(recorded, ({ control }) => reviseLayouts(control, (layout) => layout));
      await withNode(settingsOf({ ...cluster.alone('b'), ...now }), async ({ control }) => {
        const wanted = await control.wanted();
        await reviseLayouts(control, (layout) => migrated(layout, wanted, 'complete'));
      });
      const names = ['first', 'second', 'usage_journal', 'usage_events'];
      await cluster.write(
        'b',
        names.map((name) => `${name},device_id=${device} usage=1 ${DAY}`),
      );
      // The first delete fails, and is made again.
      const isDelete = ({ statement }: { statement: string }) => statement.startsWith('DELETE');
      cluster.proxies.b.on(isDelete, faults.cut(), { times: 1 });

      const env = { ...cluster.alone('a'), ...now };
      expect(await cluster.reshard(env, '--retire', cluster.pair('b'), '--delete')).toMatchObject(
        DONE,
      );
      for (const name of names)
        expect([await cluster.devices('a', name), await cluster.devices('b', name)]).toEqual([
          [device],
          [],
        ]);
    },
  );

  it.concurrent('writes no faster than --rate', async () => {
    const cluster = await newCluster();
    await cluster.fill('a');
    expect(await cluster.reshard(cluster.sharded('ab'), '--rate', '100')).toMatchObject(DONE);
    const { requests } = cluster.proxies.b;
    const copies = requests.filter((request) => /^usage_\dm/.test(request.body));
    const points = copies.flatMap(({ lines }) => lines).length;
    expect(points).toBe(6 * devicesOn('b', 'ab').length);
    expect(points).toBeLessThanOrEqual((100 * (copies.at(-1)!.atMs - requests[0].atMs)) / 1000);
  });

  it.concurrent(
    'keeps what workers wrote since, when run again and when the node is retired',
    async () => {
      const cluster = await newCluster();
      await cluster.fill('a');
      await cluster.reshard(cluster.sharded('ab'));
      await cluster.write('b', `usage_1m,device_id=${MOVER} usage=6 ${DAY}`);
      const sum = `SELECT sum(usage) FROM usage_1m WHERE device_id='${MOVER}'`;

      const again = await cluster.reshard(cluster.sharded('ab'));
      expect(again.stdout).toContain('0 copied, all verified; 1 left as b has them');
      expect(await cluster.query('b', sum)).toMatchObject([{ sum: 10 }]);

      const back = await cluster.reshard(cluster.alone('a'), '--retire', cluster.pair('b'));
      expect(back).toMatchObject(DONE);
      expect(await cluster.query('a', sum)).toMatchObject([{ sum: 10 }]);
      expect(await cluster.check('default', cluster.alone('a'))).toBeUndefined();
      expect(await cluster.check('default', cluster.alone('b'))).toContain('was retired');

      await cluster.reshard(cluster.alone('a'), '--retire', cluster.pair('b'), '--delete');
      expect(await cluster.devices('a')).toEqual(DEVICES.toSorted());
      expect(await cluster.devices('b')).toEqual([]);
      expect(await cluster.check('default', cluster.alone('b'))).toBeUndefined();
    },
  );

  it.concurrent('moves a shard to another server under the same name', async () => {
    const cluster = await newCluster();
    await cluster.fill('ab');
    const { b, c } = cluster.proxies;
    const env = { ...cluster.sharded('ab'), INFLUXDB_SHARDS: `${cluster.pair('a')},b=${c.url}` };
    expect(await cluster.reshard(env, '--retire', `old=${b.url}`)).toMatchObject(DONE);
    expect(await cluster.devices('c')).toEqual(devicesOn('b', 'ab'));
    expect(await cluster.check('b', env)).toBeUndefined();
  });

  it.concurrent('leaves behind only what the retention of both nodes has expired', async () => {
    const cluster = await newCluster();
    await cluster.fill('a');
    const now = Math.floor(Date.now() / 60_000) * 60;
    await cluster.write('a', `usage_1m,device_id=${MOVER} usage=6 ${now}`);
    const shorten = (name: Name) =>
      cluster.servers[name].setRetention(cluster.database, { retention: '8d' });
    await shorten('b');
    const refused = await cluster.reshard(cluster.sharded('ab'), '--delete');
    expect(refused).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/(beyond|outside) retention/),
    });

    await shorten('a');
    expect(await cluster.reshard(cluster.sharded('ab'))).toMatchObject(DONE);
    expect(await cluster.query('b', 'SELECT usage FROM usage_1m')).toEqual([
      { time: now, usage: 6 },
    ]);
    expect(cluster.proxies.b.requests.filter(writeOf('usage_5m'))).toEqual([]);
  });
});
