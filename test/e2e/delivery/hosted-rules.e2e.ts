import { type Rig, until } from '../../support';
import {
  expectExactRollups,
  history,
  range,
  reading,
  spillway,
  thisMinute,
} from '../../support/meters';
import { useRigs } from '../../support/suite';

const newRig = useRigs({
  env: { ROLLUP_FLUSH_INTERVAL_MS: 100, INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 50_000 },
  leases: {},
});

/** One live message for each of this many meters. */
function publishLive({ standIn, feed }: Rig, meters: number, first = 0) {
  const now = thisMinute();
  for (const n of range(meters)) standIn.publish(feed.topic, reading(`m${first + n}`, 0, 1, now));
}

describe("under the hosted service's rules", () => {
  test('15,000 messages with long ack ids outlast their first lease, and each comes once', async () => {
    const rig = await newRig({ env: { PUBSUB_ACK_DEADLINE_SECONDS: 10 } });
    const worker = await rig.startWorker();
    const { counts } = rig.subscription;
    await rig.proxy.goDown();
    publishLive(rig, 15_000);
    await until(() => counts.extended >= 15_000 || counts.lapsed > 0);

    await rig.proxy.comeBack();
    await rig.allAcked();
    expect(counts).toMatchObject({ delivered: 15_000, lapsed: 0, nacked: 0 });
    expect(await worker.metric('sluice_failed_acks_total')).toBe(0);
    await expectExactRollups(rig, 15_000);
  });

  test('a full worker whose stream is ended twice in an outage nacks nothing, and stays ready', async () => {
    const rig = await newRig({ env: { PUBSUB_MAX_MESSAGES: 2000 } });
    const { subscription, standIn } = rig;
    standIn.createTopic('given-up');
    const deadLetterTopic = standIn.topic('given-up').name;
    subscription.config.deadLetterPolicy = { deadLetterTopic, maxDeliveryAttempts: 5 };
    const worker = await rig.startWorker();
    await rig.proxy.goDown();
    const holds = (count: number) =>
      until(async () => (await worker.metric('sluice_held_messages')) === count);
    publishLive(rig, 1999);
    await holds(1999);
    subscription.endStreams();
    publishLive(rig, 5001, 1999);
    await holds(2000);
    subscription.endStreams();
    expect(await worker.unready()).not.toContain('Cannot receive');

    await rig.proxy.comeBack();
    await rig.allAcked();
    expect(subscription.counts).toMatchObject({ delivered: 7000, nacked: 0, deadLettered: 0 });
    expect(subscription.mostAttempts).toBe(1);
    await expectExactRollups(rig, 7000);
  });

  test('144,000 points are stored although the backfill subscription is deleted while spilling', async () => {
    const rig = await newRig({ env: { BUCKET_CAPACITY_POINTS: 5000 } });
    const { standIn, subscription } = rig;
    const { feed, env } = await spillway(rig);
    const worker = await rig.startWorker(env);
    await rig.proxy.goDown();
    // The copies that a subscription has are deleted with it, so it goes as the first one arrives.
    standIn.subscription(feed.subscription).add = () =>
      standIn.deleteSubscription(feed.subscription);
    for (const n of range(100)) standIn.publish(rig.feed.topic, history(`m${n}`, 1440));
    await until(async () =>
      /"spillway"[^}]*(does not exist|was missing)/.test(await worker.unready()),
    );
    expect(standIn.calls.publish).toBeGreaterThan(0);
    expect(subscription.counts).toMatchObject({ acked: 0, nacked: 0 });

    await rig.proxy.comeBack();
    await rig.allAcked();
    expect(await rig.influx.count(rig.database, 'usage_1m')).toBe(144_000);
  });
});
