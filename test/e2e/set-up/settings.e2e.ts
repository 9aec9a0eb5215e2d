// The settings whose effect no other suite asserts. test/settings-reach.spec.ts has the whole list.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { faults, until, writeOf } from '../../support';
import { history } from '../../support/meters';
import { useRigs } from '../../support/suite';

const newRig = useRigs();

test('a worker takes from, and stores in, what its settings name', async () => {
  const rig = await newRig();
  const other = await rig.pubsub.createFeed();
  const subscription = rig.standIn.subscription(other.subscription);
  await rig.startWorker({
    PUBSUB_SUBSCRIPTION: other.subscription,
    PUBSUB_ACK_DEADLINE_SECONDS: 77,
    PUBSUB_MAX_MESSAGES: 33,
    MEASUREMENT_PREFIX: 'water',
    MEASUREMENT_NAMES: '5m=five',
    SAMPLES_FIELD: 'minutes',
    DEAD_LETTER_DIR: 'refused',
  });
  await other.publishAll([history('m', 5), 'junk']);
  await until(() => subscription.counts.acked === 2);

  expect([...subscription.streams]).toMatchObject([{ deadlineSeconds: 77, maxMessages: 33 }]);
  expect(rig.subscription.counts.streamsOpened).toBe(0);
  expect(await rig.influx.query(rig.database, 'SELECT usage FROM water_1m')).toHaveLength(5);
  expect(await rig.influx.query(rig.database, 'SELECT minutes FROM five')).toMatchObject([
    { minutes: 5 },
  ]);
  expect(readdirSync(join(rig.cwd, 'refused'))).toHaveLength(1);
});

test('a worker looks for its subscription in the project that is named', async () => {
  const rig = await newRig();
  const worker = await rig.spawnWorker({
    PUBSUB_PROJECT_ID: 'another',
    PUBSUB_SUBSCRIPTION: 'usage',
  });
  await worker.logged(
    /Cannot receive from projects\/another\/subscriptions\/usage: it does not exist/,
  );
});

test('a write that hangs is given up when its timeout is over', async () => {
  const rig = await newRig();
  rig.proxy.on(writeOf('usage_journal'), faults.swallow());
  const worker = await rig.startWorker({
    INFLUXDB_TIMEOUT_SECONDS: 1,
    SHUTDOWN_TIMEOUT_SECONDS: 1,
  });
  await rig.publish(history('m', 5));
  await worker.logged(/did not answer within INFLUXDB_TIMEOUT_SECONDS \(1\)/);
});

test('a shutdown waits for a write that hangs only as long as it is allowed to', async () => {
  const rig = await newRig();
  const hanging = rig.proxy.on(writeOf('usage_journal'), faults.swallow());
  const worker = await rig.startWorker({
    INFLUXDB_TIMEOUT_SECONDS: 60,
    SHUTDOWN_TIMEOUT_SECONDS: 1,
  });
  await rig.publish(history('m', 5));
  await until(() => hanging.hits.length > 0);
  const startMs = performance.now();
  await worker.stop();
  // By default it would wait for 20 s.
  expect(performance.now() - startMs).toBeLessThan(15_000);
});
