import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deadLetterTopic, expectExactRollups, history, range, reading } from '../../support/meters';
import { faults, until, writeOf } from '../../support';
import { useRigs } from '../../support/suite';

const newRig = useRigs({ env: { ROLLUP_FLUSH_INTERVAL_MS: 50 } });

describe('an ack means stored', () => {
  test.each([
    ['before the reply to its minutes', 'usage_1m', faults.holdReply()],
    ['between its minutes and its rollups', 'usage_5m', faults.swallow()],
  ])('a worker killed %s has acked nothing, and the next one finishes', async (_, name, fault) => {
    const rig = await newRig();
    const held = rig.proxy.on(writeOf(name), fault);
    const worker = await rig.startWorker();
    await rig.publish(history('m', 10));
    await until(() => held.hits.length > 0);
    await worker.kill();
    expect(rig.subscription.counts.acked).toBe(0);

    held.release();
    await rig.startWorker();
    await rig.allAcked();
    await expectExactRollups(rig, 2);
    expect(await rig.influx.sum(rig.database, 'usage_5m')).toBe(10);
  });

  test('on SIGTERM, what was being written is acked and the rest comes back', async () => {
    const rig = await newRig();
    const writing = rig.proxy.on(writeOf('usage_1m'), faults.holdReply());
    const worker = await rig.startWorker();
    await rig.publish(history('m', 50));
    await until(() => writing.hits.length === 1);
    // The same device, so they queue behind the write that is open.
    await rig.publish(...range(200).map((n) => reading('m', 50 + n, 1)));
    await until(() => rig.subscription.outstanding === 201);

    const exit = worker.stop();
    await worker.logged(/^Stopping/);
    writing.release();
    expect(await exit).toEqual({ code: 0, signal: null });
    expect(rig.subscription.counts.acked).toBe(1);
    await expectExactRollups(rig, 10);

    await rig.startWorker();
    await rig.allAcked();
    await expectExactRollups(rig, 50);
  });

  test('on SIGTERM with InfluxDB hanging, it acks nothing and exits 0 by itself', async () => {
    const rig = await newRig();
    const hanging = rig.proxy.on(writeOf('usage_1m'), faults.swallow());
    const worker = await rig.startWorker({ SHUTDOWN_TIMEOUT_SECONDS: 2 });
    await rig.publish(history('m', 5));
    await until(() => hanging.hits.length > 0);
    expect(await worker.stop()).toEqual({ code: 0, signal: null });
    expect(rig.subscription.counts.acked).toBe(0);
  });

  test('with flow control of 1, a bad message is one dead letter and holds up no other', async () => {
    const rig = await newRig();
    const letters = await deadLetterTopic(rig);
    await rig.publish('{"deviceId": ', ...range(20).map((n) => reading('m', n, 1)));
    await rig.startWorker({ ...letters.env, PUBSUB_MAX_MESSAGES: 1 });
    await rig.allAcked();
    expect(await letters.take()).toMatchObject([{ body: '{"deviceId": ', reason: 'unreadable' }]);
    expect(rig.subscription.counts).toMatchObject({ delivered: 21, nacked: 0 });
    await expectExactRollups(rig, 4);
  });

  test('messages with no points are settled once, and no bad value becomes 0', async () => {
    const rig = await newRig();
    const letters = await deadLetterTopic(rig);
    const huge = JSON.stringify(reading('m', 3, 'X')).replace('"X"', '1e999');
    await rig.startWorker(letters.env);
    await rig.publish([], reading('m', 0, null), reading('m', 1, ''), reading('m', 2, 'NaN'), huge);
    await rig.publish(reading('m', 4, 0));
    await rig.allAcked();
    expect(rig.subscription.counts).toMatchObject({ delivered: 6, acked: 6 });
    expect((await letters.take()).map(({ reason }) => reason)).toEqual(['bad-value', 'bad-value']);
    expect(await rig.points('usage_5m')).toMatchObject([{ usage: 0, samples: 1 }]);
  });

  test('odd device ids read back exactly, and those that cannot be stored are refused alone', async () => {
    const rig = await newRig();
    const letters = await deadLetterTopic(rig);
    const good = ['a,b', 'a b', 'a=b', `it's "x"`, '계량기', `x' OR '1'='1`];
    const body = [...good, 'a\\', 'a\nb'].map((id) => reading(id, 0, 1));
    await rig.startWorker(letters.env);
    await rig.publish(body);
    await rig.allAcked();
    const stored = await rig.points('usage_5m');
    expect(stored.map(({ device_id }) => device_id).sort()).toEqual(good.sort());
    expect(await letters.take()).toMatchObject([
      { body: JSON.stringify(body), reason: 'bad-device' },
    ]);
    await expectExactRollups(rig, good.length);
  });

  test('a dead letter that cannot be saved is held, and the worker says why', async () => {
    const rig = await newRig();
    const directory = join(rig.cwd, 'dead-letters');
    const worker = await rig.startWorker();
    writeFileSync(directory, 'a file in the way');
    await rig.publish('not JSON', history('m', 5));
    expect(await worker.unready()).toContain('dead-letters');
    await until(() => rig.subscription.counts.acked === 1);
    expect(rig.subscription.peek().map(({ data }) => data.toString())).toEqual(['not JSON']);

    rmSync(directory);
    await rig.allAcked();
    await worker.ready();
    expect(readdirSync(directory)).toHaveLength(1);
  });

  test('with no rollups and no journal, a message is acked on its minutes and nothing else is written', async () => {
    const rig = await newRig();
    await rig.startWorker({ ROLLUP_INTERVALS: 'none', JOURNAL: 'off' });
    await rig.publish(history('m', 7));
    await rig.allAcked();
    expect(await rig.influx.count(rig.database, 'usage_1m')).toBe(7);
    expect(await rig.query('SHOW MEASUREMENTS')).toEqual([{ name: 'usage_1m' }]);
  });

  test('an account that may only pull and ack is enough', async () => {
    const rig = await newRig();
    rig.standIn.deny(['getSubscription', 'getTopic', 'testIamPermissions']);
    await rig.startWorker();
    await rig.publish(history('m', 5));
    await rig.allAcked();
    await expectExactRollups(rig, 1);
  });
});
