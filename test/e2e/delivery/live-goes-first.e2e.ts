import {
  expectExactRollups,
  history,
  liveReading,
  range,
  reading,
  spillway,
  thisMinute,
} from '../../support/meters';
import { type Rig, until } from '../../support';
import { useRigs } from '../../support/suite';

const RATE = 'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE';
const newRig = useRigs({ env: { [RATE]: 1000, BUCKET_CAPACITY_POINTS: 20_000 } });

const days = (count: number) => range(count).map((n) => history(`old${n}`, 1440));

async function rolledUp(rig: Rig, deviceId: string, samples = 1) {
  const query = `SELECT sum(samples) FROM usage_5m WHERE device_id='${deviceId}'`;
  await until(async () => (await rig.query(query)).at(0)?.sum === samples, { timeoutMs: 60_000 });
}

describe('live data goes first', () => {
  test.each([
    ['the stand-in', undefined],
    ['the emulator, if installed', 'any' as const],
  ])('a live reading passes ten minutes of backfill on its subscription: %s', async (_, pubsub) => {
    const rig = await newRig({ pubsub });
    const { env } = await spillway(rig);
    for (const day of days(420)) await rig.publish(day);
    await rig.startWorker(env);
    await until(() => rig.proxy.count('usage_1m') > 3000);
    await rig.publish(liveReading('live'));
    await rolledUp(rig, 'live');
    // It has not even waited for the 16,000 points of backfill in the bucket.
    expect(rig.proxy.count('usage_1m')).toBeLessThan(16_000);
  });

  test('what is spilled is spilled once and drained, and what cannot be spilled stays held', async () => {
    const rig = await newRig({ env: { [RATE]: 20_000, BUCKET_CAPACITY_POINTS: 4000 } });
    const { env, feed } = await spillway(rig);
    const spilled = rig.standIn.subscription(feed.subscription);
    const refusal = rig.standIn.refusePublishes(feed.topic);
    await rig.publish(...days(10));
    const worker = await rig.spawnWorker(env);
    await rig.allAcked();
    await worker.logged(/could not be spilled/);
    expect(spilled.counts.delivered).toBe(0);
    await expectExactRollups(rig, 10 * 288);

    refusal.clear();
    await worker.stop();
    await rig.publish(...days(40));
    await rig.startWorker(env);
    await rig.allAcked();
    await until(() => spilled.backlog === 0);
    expect(spilled.counts.acked).toBeGreaterThan(0);
    expect(rig.proxy.count('usage_journal')).toBe(50 * 1440);
    await expectExactRollups(rig, 40 * 288);
  });

  test('without a spillway it warns once, and names the remedy', async () => {
    const rig = await newRig({ env: { [RATE]: 50_000 } });
    await rig.publish(...days(60));
    const worker = await rig.startWorker();
    await rig.allAcked();
    expect(worker.logs.filter(({ msg }) => /Backfill fills.*sluice setup/.test(msg))).toHaveLength(
      1,
    );
  });

  test('an hour of live messages that waited for the worker is still live', async () => {
    const rig = await newRig({ env: { BUCKET_CAPACITY_POINTS: undefined } });
    await rig.publish(...days(30));
    const from = thisMinute() - 3600;
    for (const n of range(60)) {
      const publishTimeMs = (from + n * 60 + 5) * 1000;
      rig.standIn.publish(rig.feed.topic, reading('live', n, 1, from), { publishTimeMs });
    }
    await rig.startWorker();
    await rolledUp(rig, 'live', 60);
    expect(rig.proxy.count('usage_1m')).toBeLessThan(15 * 1440);
  });

  test('a live correction that overtakes its backfill stays', async () => {
    const rig = await newRig({ env: { [RATE]: 500 } });
    const now = thisMinute();
    await rig.startWorker();
    // Versions that are published within one second tie, so the original is older than that.
    const original = history('m', 1500, { from: now - 1499 * 60 });
    rig.standIn.publish(rig.feed.topic, original, { publishTimeMs: Date.now() - 2000 });
    await until(() => rig.proxy.count('usage_1m') > 0);
    await rig.publish(reading('m', 0, 6, now));
    await rig.allAcked();
    expect(await rig.query(`SELECT usage FROM usage_1m WHERE time = ${now}s`)).toMatchObject([
      { usage: 6 },
    ]);
    expect(await rig.influx.sum(rig.database, 'usage_5m')).toBe(1505);
  });
});
