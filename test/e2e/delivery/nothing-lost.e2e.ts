import { status } from '@grpc/grpc-js';
import { expectExactRollups, history, range, reading, TEN } from '../../support/meters';
import { faults, until } from '../../support';
import { useRigs } from '../../support/suite';

const newRig = useRigs({ env: { ROLLUP_FLUSH_INTERVAL_MS: 100 } });

describe('nothing is lost', () => {
  test('144,000 points outlast an outage in which every lease lapses, again and again', async () => {
    const rig = await newRig({ env: { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 50_000 } });
    rig.subscription.strictAckIds = true;
    const worker = await rig.startWorker();
    await rig.proxy.goDown();
    await rig.publish(...range(100).map((n) => history(`m${n}`, 1440)));
    for (const round of [1, 2, 3, 4]) {
      await until(
        async () => (await worker.metric('sluice_redeliveries_total')) >= (round - 1) * 100,
      );
      await until(() => rig.subscription.outstanding === 100);
      if (round < 4) rig.subscription.lapseLeases();
    }
    expect(await worker.unready()).toContain('influxdb');
    expect(rig.subscription.counts.acked).toBe(0);

    await rig.proxy.comeBack();
    await rig.allAcked();
    expect(rig.proxy.count('usage_1m')).toBe(144_000);
    await expectExactRollups(rig, 28_800);
  });

  test('delivery resumes after a cut, an end for good, failed acks and a new subscription', async () => {
    const rig = await newRig({ leases: { maxLeaseMs: 3000, closedStreamLeaseMs: 200 } });
    const { standIn, feed } = rig;
    const worker = await rig.startWorker();
    const troubles = [
      () => standIn.cutStreams(),
      () => rig.subscription.endStreams(status.PERMISSION_DENIED),
      () => standIn.fail('acknowledge', status.INTERNAL, { times: 1 }),
      () => {
        standIn.deleteSubscription(feed.subscription);
        standIn.createSubscription(feed.topic, feed.subscription);
      },
    ];
    for (const [n, trouble] of troubles.entries()) {
      trouble();
      await rig.publish(history(`m${n}`, 5));
      await rig.allAcked();
    }
    await worker.ready();
    await expectExactRollups(rig, 4);
  });

  test.each([{ enableExactlyOnceDelivery: true }, { enableMessageOrdering: true }])(
    'a subscription with %o works, and a correction follows its reading',
    async (subscription) => {
      const rig = await newRig({ subscription });
      await rig.startWorker();
      for (const usage of [1, 2]) {
        const body = history('m', 10, { usage });
        rig.standIn.publish(rig.feed.topic, body, { orderingKey: 'm' });
      }
      await rig.allAcked();
      expect(await rig.influx.sum(rig.database, 'usage_5m')).toBe(20);
    },
  );

  test('three workers, killed in turn with InfluxDB, behind a faulty proxy: none lost or wrong', async () => {
    const rig = await newRig({
      influx: { own: true },
      env: { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 1500, PUBSUB_MAX_MESSAGES: 60 },
    });
    const workers = await Promise.all(range(3).map(() => rig.startWorker()));
    const mishaps = [faults.cut(), faults.dropReply(), faults.reply(500, { error: 'engine' })];
    let requests = 0;
    rig.proxy.on(
      () => ++requests % 17 === 0,
      (context) => mishaps[requests % mishaps.length](context),
    );
    // Each window's minutes are in five messages, so the workers meet in every one.
    const [meters, hours] = [30, 10];
    let sum = 0;
    const bodies = range(hours * meters * 5).map((n) => {
      const [hour, meter, phase] = [
        Math.floor(n / (meters * 5)),
        Math.floor(n / 5) % meters,
        n % 5,
      ];
      return range(12).map((window) => {
        const usage = ((n * 31 + window) % 64) / 4;
        sum += usage;
        return reading(`m${meter}`, window * 5 + phase, usage, TEN + hour * 3600);
      });
    });
    await rig.publish(...bodies);

    const progress = (share: number) =>
      until(() => rig.subscription.counts.acked >= bodies.length * share, { timeoutMs: 90_000 });
    for (const n of range(3)) {
      await progress(0.1 + n * 0.25);
      await workers[n].kill();
      if (n === 1) await rig.influx.kill().then(() => rig.influx.restart());
      await rig.spawnWorker();
    }
    await rig.allAcked(90_000);
    expect(await rig.influx.count(rig.database, 'usage_1m')).toBe(meters * hours * 60);
    expect(await rig.influx.sum(rig.database, 'usage_5m')).toBe(sum);
    await expectExactRollups(rig, meters * hours * 12);
  });
});
