import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expectExactRollups, history, range, reading } from '../../support/meters';
import { anyRequest, faults, until, writeOf } from '../../support';
import { isHeartbeat } from '../../support/proxied-request';
import { useRigs } from '../../support/suite';

const newRig = useRigs();
const RATE = 'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE';

describe('the rate holds', () => {
  test('a burst after an idle spell drains in silence, and never above the rate', async () => {
    const rig = await newRig({ pubsub: 'any' });
    await rig.startWorker({ [RATE]: 1000 });
    await rig.publish(...range(4).map((n) => history(`m${n}`, 1440)));
    await rig.rolledUp(5760);

    const writes = rig.proxy.requests.filter(writeOf('usage_journal'));
    expect(rig.proxy.count('usage_journal')).toBe(5760);
    expect(writes.at(-1)!.atMs - writes[0].atMs).toBeGreaterThan(5400);
    expect(rig.proxy.peak('usage_journal')).toBeLessThanOrEqual(1200);
    // The minutes follow at the same pace, and catch up a little faster after a delay.
    expect(rig.proxy.count('usage_1m')).toBe(5760);
    expect(rig.proxy.peak('usage_1m')).toBeLessThanOrEqual(1500);
    await expectExactRollups(rig, 4 * 288);
  });

  test('with flow control of 10 and 500 messages in one response, all are stored at the rate', async () => {
    const rig = await newRig();
    rig.subscription.ignoreFlowControl(500);
    await rig.publish(...range(500).map((n) => reading(`m${n % 50}`, Math.floor(n / 50), 1)));
    await rig.startWorker({ [RATE]: 200, PUBSUB_MAX_MESSAGES: 10, BUCKET_CAPACITY_POINTS: 100 });
    await rig.allAcked();
    expect(rig.proxy.peak('usage_journal')).toBeLessThanOrEqual(240);
    await expectExactRollups(rig, 100);
  });

  test('413 splits the batch; a 429 brings the silence it asks for and no catch-up', async () => {
    const rig = await newRig();
    const { proxy } = rig;
    proxy.on(({ lines }) => lines.length > 100, faults.reply(413, { error: 'too large' }));
    const limited = proxy.on(
      (request) => writeOf('usage_1m')(request) && proxy.count('usage_1m') > 1000,
      faults.reply(429, { error: 'slow down' }, { 'retry-after': '2' }),
      { times: 1 },
    );
    // With no journal and a long interval, no request for rollups is on its way at the 429.
    await rig.startWorker({ [RATE]: 2000, ROLLUP_FLUSH_INTERVAL_MS: 5000, JOURNAL: 'off' });
    await rig.publish(history('m', 3000));
    await rig.allAcked();

    const { atMs } = limited.hits[0];
    const next = proxy.requests.find((r) => r.atMs > atMs && r.path !== '/ping')!;
    expect(next.atMs - atMs).toBeGreaterThanOrEqual(1995);
    expect(proxy.peak('usage_1m')).toBeLessThanOrEqual(2400);
    await expectExactRollups(rig, 600);
  });

  test('SIGHUP applies a new rate on the same stream, and refuses a bad file', async () => {
    const rig = await newRig();
    const save = (text: string) => writeFileSync(join(rig.cwd, '.env'), text);
    save(`${RATE}=1\n`);
    const worker = await rig.startWorker();
    await rig.publish(history('m', 2000));
    await until(() => rig.proxy.count('usage_journal') > 0);

    save(`${RATE}=fast\n`);
    worker.signal('SIGHUP');
    expect(JSON.stringify(await worker.logged(/Reload refused/))).toContain(RATE);
    expect(rig.proxy.peak('usage_journal')).toBeLessThanOrEqual(2);

    save(`${RATE}=5000\nBUCKET_CAPACITY_POINTS=9000\nLOG_LEVEL=warn\n`);
    worker.signal('SIGHUP');
    await worker.logged(/restart is needed to change BUCKET_CAPACITY_POINTS$/);
    await rig.allAcked();
    expect(rig.subscription.counts).toMatchObject({ streamsOpened: 1, delivered: 1 });
    await worker.stop();
    expect(worker.logs.map(({ msg }) => msg)).not.toContain('Stopping');
  });

  test('an idle worker sends InfluxDB nothing but heartbeats, and asks only for its health', async () => {
    const rig = await newRig();
    await rig.startWorker();
    await rig.publish(history('m', 5));
    await rig.allAcked();
    await until(() => rig.proxy.requests.some(({ body }) => /messagesStored\W+1,/.test(body)));
    const since = rig.proxy.on(anyRequest, ({ forward }) => forward());
    const others = () => since.hits.filter((request) => !isHeartbeat(request));
    await until(() => others().length > 0 && since.hits.some(isHeartbeat));
    expect(others().map(({ path }) => path)).toEqual(['/ping']);
  });
});
