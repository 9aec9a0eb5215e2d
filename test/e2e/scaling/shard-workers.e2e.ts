import { readRecord } from '../../support/control';
import { readdirSync } from 'node:fs';
import {
  DAY,
  DEVICES,
  devicesOn,
  readings,
  thisMinute,
  useClusters,
  settingsOf,
} from './shard-rig';
import { checkRollups, type Env, until } from '../../support';
import { useRigs } from '../../support/suite';

const newRig = useRigs();
const newCluster = useClusters();
const [ON_A, ON_B] = [devicesOn('a', 'ab'), devicesOn('b', 'ab')];

async function start(env?: Env) {
  const cluster = await newCluster();
  const rig = await newRig({
    influx: cluster.servers.a,
    env: { ...cluster.sharded('ab'), ROLLUP_FLUSH_INTERVAL_MS: 100, ...env },
  });
  const publish = (devices: string[], from = thisMinute(), minutes = 1) =>
    rig.feed.publishAll(devices.map((id) => readings(id, from, minutes)));
  const rolledUp = (name: 'a' | 'b') => cluster.servers[name].sum(cluster.database, 'usage_5m');
  return { cluster, rig, publish, rolledUp };
}

describe('workers on shards', () => {
  it('put every resolution of a device on its node, before and after a reshard', async () => {
    const { cluster, rig, publish } = await start();
    const first = await rig.startWorker();
    // One message for both shards.
    await rig.publish(DEVICES.map((id) => readings(id, DAY, 7)));
    await rig.allAcked();
    expect(await cluster.devices('a')).toEqual(ON_A);
    expect(await cluster.devices('b', 'usage_5m')).toEqual(ON_B);
    await first.stop();

    // These finish a window that the old node began.
    await publish(DEVICES, DAY + 7 * 60, 3);
    const env = cluster.sharded('abc');
    const refused = await rig.spawnWorker(env);
    expect((await refused.exited).code).toBe(78);
    expect(refused.tail).toContain('sluice reshard');
    expect(await cluster.query('c', 'SHOW MEASUREMENTS')).toEqual([]);

    expect(await rig.sluice(['reshard', '--delete'], { env })).toMatchObject({ code: 0 });
    await rig.startWorker(env);
    await rig.allAcked();
    for (const name of ['a', 'b', 'c'] as const) {
      const devices = devicesOn(name, 'abc');
      const server = cluster.servers[name];
      expect(await cluster.devices(name)).toEqual(devices);
      expect(await server.sum(cluster.database, 'usage_5m')).toBe(10 * devices.length);
      expect((await checkRollups(server, cluster.database)).differences).toEqual([]);
    }
    const verify = ['verify', '--from', '2025-01-06', '--to', '2025-01-07'];
    expect(await rig.sluice(verify, { env })).toMatchObject({ code: 0 });
  });

  it('take over the placement that an earlier release recorded', async () => {
    const { cluster, rig } = await start();
    const fields = 'revision=3i,state="settled",shard="a",shards="a,b"';
    await cluster.write('a', `usage_placement ${fields} ${DAY}`);
    const worker = await rig.startWorker();
    const read = () => readRecord(settingsOf(cluster.sharded('ab')), 'a');
    await worker.until(async () => !(await read()).inherited);
    await cluster.query('a', 'DELETE FROM usage_placement');
    expect((await read()).placement).toEqual({ state: 'settled', shard: 'a', shards: ['a', 'b'] });
  });

  it('give each shard the whole leak rate, and no more', async () => {
    const { cluster, rig, publish } = await start({ INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 200 });
    const worker = await rig.startWorker();
    await publish([ON_A[0], ON_B[0]], DAY, 400);
    await rig.allAcked();
    const writes = [cluster.proxies.a, cluster.proxies.b].map((proxy) => {
      expect(proxy.peak('usage_1m')).toBeLessThanOrEqual(260);
      return proxy.requests.filter((request) => request.count('usage_1m') > 0);
    });
    expect(writes[0][0].atMs).toBeLessThan(writes[1].at(-1)!.atMs);
    expect(writes[1][0].atMs).toBeLessThan(writes[0].at(-1)!.atMs);
    expect((await worker.get('/metrics')).body).toContain('shard="b"');
  });

  it("hold a down shard's messages, stall once those fill the worker, and lose none", async () => {
    const { cluster, rig, publish, rolledUp } = await start({ PUBSUB_MAX_MESSAGES: 10 });
    const worker = await rig.startWorker();
    await cluster.proxies.b.goDown();
    await publish(ON_B.slice(0, 5));
    await publish(ON_A);
    await until(() => rig.subscription.backlog === 5);
    expect(await rolledUp('a')).toBe(ON_A.length);

    await publish(ON_B.slice(5));
    await publish(ON_A, DAY);
    expect(await worker.unready()).toContain(cluster.proxies.b.url);
    expect(rig.subscription.outstanding).toBeLessThanOrEqual(10);
    expect(await rolledUp('a')).toBe(ON_A.length);

    await cluster.proxies.b.comeBack();
    await rig.allAcked();
    expect([await rolledUp('a'), await rolledUp('b')]).toEqual([2 * ON_A.length, ON_B.length]);
    expect(readdirSync(rig.cwd, { recursive: true }).filter((f) => f !== 'dead-letters')).toEqual(
      [],
    );
  });

  it.each(['while it runs', 'from the start'])(
    'keep the other shard live through a spillway, when one is down %s',
    async (when) => {
      const { cluster, rig, publish, rolledUp } = await start({ PUBSUB_MAX_MESSAGES: 10 });
      const spillway = await rig.pubsub.createFeed();
      if (when === 'from the start') await cluster.proxies.b.goDown();
      const worker = await rig.spawnWorker({
        PUBSUB_SPILLWAY_TOPIC: spillway.topic,
        PUBSUB_BACKFILL_SUBSCRIPTION: spillway.subscription,
      });
      if (when === 'while it runs') await worker.ready().then(() => cluster.proxies.b.goDown());

      // More than the worker holds, in both lanes, and all ahead of the other shard's.
      await publish(ON_B);
      await publish(ON_B, DAY);
      await publish(ON_A);
      await worker.until(async () => (await rolledUp('a')) === ON_A.length, { timeoutMs: 30_000 });

      await cluster.proxies.b.comeBack();
      await rig.allAcked();
      await until(() => rig.standIn.subscription(spillway.subscription).backlog === 0);
      expect(await rolledUp('b')).toBe(2 * ON_B.length);
    },
  );

  it('stop when a node that was down at the start comes back with another list', async () => {
    const { cluster, rig, publish, rolledUp } = await start();
    await cluster.fill('a');
    await cluster.proxies.a.goDown();
    const worker = await rig.spawnWorker();
    await publish([ON_A[0], ON_B[0]]);
    await worker.until(async () => (await rolledUp('b')) === 1);

    await cluster.proxies.a.comeBack();
    expect((await worker.exited).code).toBe(78);
    expect(worker.tail).toContain('sluice reshard');
    expect(cluster.proxies.a.count('usage_1m')).toBe(0);
    expect(rig.subscription.backlog).toBeGreaterThan(0);
  });
});
