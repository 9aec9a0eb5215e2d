import { type Rig, until } from '../../support';
import { defaultSpillway, history, liveReading, range } from '../../support/meters';
import { useRigs } from '../../support/suite';

const newRig = useRigs({
  env: { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 1000, BUCKET_CAPACITY_POINTS: 20_000 },
});

function recollect({ standIn, feed }: Rig, meters: number) {
  for (const n of range(meters)) standIn.publish(feed.topic, history(`old${n}`, 1440));
}

describe('the default spillway', () => {
  test.each(['may', 'may not'])(
    'lets a live reading pass ten minutes of backfill after a plain setup, where the account %s read settings',
    async (rights) => {
      const rig = await newRig();
      expect(await rig.sluice(['setup'])).toMatchObject({ code: 0 });
      if (rights === 'may not') rig.standIn.deny('getSubscription');
      const worker = await rig.startWorker();
      recollect(rig, 420);
      await rig.publish(liveReading('live'));
      const query = `SELECT samples FROM usage_5m WHERE device_id='live'`;
      await until(async () => (await rig.query(query)).length > 0, { timeoutMs: 60_000 });
      // It has not even waited for the 16,000 points of backfill in the bucket.
      expect(rig.proxy.count('usage_1m')).toBeLessThan(16_000);
      expect(await worker.metric('sluice_messages_total', { outcome: 'dead-lettered' })).toBe(0);
    },
  );

  test('holds backfill when its subscription is on another topic and the account may not look', async () => {
    const rig = await newRig({ env: { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 50_000 } });
    const { standIn } = rig;
    const name = await defaultSpillway(rig);
    standIn.deleteSubscription(name);
    standIn.createTopic('elsewhere');
    standIn.createSubscription('elsewhere', name);
    standIn.deny('getSubscription');
    const worker = await rig.startWorker();
    await rig.proxy.goDown();
    recollect(rig, 20);
    await worker.logged(/A probe message has not come out/);
    expect(rig.subscription.counts.acked).toBe(0);

    await rig.proxy.comeBack();
    await rig.allAcked();
    expect(await rig.influx.count(rig.database, 'usage_1m')).toBe(20 * 1440);
  });

  test('takes the dead letters that are retried', async () => {
    const rig = await newRig({ env: { ROLLUP_FLUSH_INTERVAL_MS: 50 } });
    const spilled = rig.standIn.subscription(await defaultSpillway(rig));
    const worker = await rig.startWorker({ CLOSED_BEFORE: '2026-08-01' });
    await rig.publish(history('late', 5));
    await rig.allAcked();
    await worker.stop();
    expect(await rig.sluice(['dead-letters', 'retry'])).toMatchObject({ code: 0 });
    expect(spilled.backlog).toBe(1);
  });
});
