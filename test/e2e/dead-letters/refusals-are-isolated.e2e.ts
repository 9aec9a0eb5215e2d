import {
  deadLetterTopic,
  expectExactRollups,
  history,
  liveReading,
  range,
  reading,
  TEN,
  thisMinute,
} from '../../support/meters';
import { writeOf } from '../../support';
import { describeIfInfluxHas, useRigs } from '../../support/suite';

const newRig = useRigs({ env: { ROLLUP_FLUSH_INTERVAL_MS: 50 } });
const LAST_YEAR = TEN - 365 * 86_400;

describe('points that InfluxDB refuses', () => {
  test('one type conflict in 100 dead-letters its own message, and 99 are rolled up', async () => {
    const rig = await newRig();
    const letters = await deadLetterTopic(rig);
    await rig.startWorker(letters.env);
    await rig.influx.write(rig.database, `usage_1m,device_id=old usage=1i ${LAST_YEAR}`);
    const bodies = range(100).map((n) => reading(`m${n}`, 0, 1, n === 37 ? LAST_YEAR : TEN));
    await rig.publish(...bodies);
    await rig.allAcked();
    expect(await letters.take()).toMatchObject([
      { body: JSON.stringify(bodies[37]), reason: 'type-conflict' },
    ]);
    expect(await rig.influx.sum(rig.database, 'usage_5m')).toBe(99);
    expect(rig.proxy.requests.filter(writeOf('usage_1m')).length).toBeLessThan(25);
  });

  test('a flood of conflicts does not cost a request each', async () => {
    const rig = await newRig();
    const letters = await deadLetterTopic(rig);
    await rig.influx.write(rig.database, [
      `usage_1m,device_id=old usage=1i ${LAST_YEAR}`,
      `usage_1m,device_id=old usage=1 ${TEN}`,
    ]);
    await rig.startWorker(letters.env);
    await rig.publish(...range(300).map((n) => history(`m${n}`, 5, { from: LAST_YEAR })));
    await rig.allAcked();
    expect(await letters.take()).toHaveLength(300);
    expect(rig.proxy.requests.filter(writeOf('usage_1m')).length).toBeLessThan(30);
  });

  test('a point beyond retention is refused unsent, and the rollup that outlives it stays', async () => {
    const rig = await newRig();
    const letters = await deadLetterTopic(rig);
    await rig.influx.createPolicy(rig.database, 'short', { retention: '2d' });
    await rig.influx.write(rig.database, `usage_5m,device_id=m usage=50,samples=5i ${LAST_YEAR}`);
    await rig.startWorker({
      ...letters.env,
      INFLUXDB_BUCKET: `${rig.database}/short`,
      INFLUXDB_ROLLUP_BUCKET: rig.database,
    });
    await rig.publish(reading('m', 2, 1, LAST_YEAR), liveReading('m', 7));
    await rig.allAcked();
    expect(await letters.take()).toMatchObject([{ reason: 'beyond-retention' }]);
    expect(rig.proxy.count('usage_1m')).toBe(1);
    expect(await rig.points('usage_5m')).toMatchObject([
      { time: LAST_YEAR, usage: 50, samples: 5 },
      { usage: 7, samples: 1 },
    ]);
  });
});

describeIfInfluxHas('write limits', "InfluxDB's caps on series", () => {
  test('at max-values-per-tag, known devices are stored and the new one names the setting', async () => {
    const rig = await newRig({ influx: { config: { data: { 'max-values-per-tag': 10 } } } });
    const letters = await deadLetterTopic(rig);
    const known = range(10).map((n) => `known${n}`);
    await rig.startWorker(letters.env);
    await rig.publish(...known.map((id) => reading(id, 0, 1)));
    await rig.allAcked();
    await rig.publish(...known.toSpliced(4, 0, 'new').map((id) => reading(id, 1, 1)));
    await rig.allAcked();
    expect(await letters.take()).toMatchObject([
      { reason: 'series-limit', detail: expect.stringContaining('max-values-per-tag') },
    ]);
    expect(await rig.influx.sum(rig.database, 'usage_5m')).toBe(20);
    await expectExactRollups(rig, 10);
  });

  test("at max-series-per-database, a new device's day does not cost a request a point", async () => {
    const rig = await newRig({ influx: { config: { data: { 'max-series-per-database': 5 } } } });
    // The layout record and the worker's mark take two of the series.
    const letters = await deadLetterTopic(rig);
    await rig.startWorker({ ...letters.env, ROLLUP_INTERVALS: 'none' });
    await rig.influx.write(
      rig.database,
      range(3).map((n) => `other,n=${n} v=1 ${TEN}`),
    );
    await rig.influx.write(rig.database, `other,n=3 v=1 ${TEN}`).catch(() => undefined);
    await rig.publish(history('new', 1440));
    await rig.allAcked();
    expect(await letters.take()).toMatchObject([{ reason: 'series-limit' }]);
    expect(rig.proxy.requests.filter(writeOf('usage_journal')).length).toBeLessThan(80);
  });

  test('at max-series-per-database, a worker goes on, and a new one exits naming the setting', async () => {
    // The series are the layout record, the mark, and a live meter's journal, minutes and rollups.
    const rig = await newRig({ influx: { config: { data: { 'max-series-per-database': 5 } } } });
    const first = await rig.startWorker({ LIVE_WINDOW_SECONDS: 3600 });
    const window = thisMinute() - (thisMinute() % 300) - 300;
    for (const minute of [0, 1]) {
      await rig.publish(reading('known', minute, 1, window));
      await rig.allAcked();
    }
    await first.stop();
    await rig.publish(reading('known', 2, 1, window));
    const second = await rig.spawnWorker();
    expect((await second.exited).code).toBe(78);
    expect(second.tail).toContain('Raise max-series-per-database');
    expect(rig.subscription.backlog).toBe(1);
    expect(await rig.points('usage_5m')).toMatchObject([{ usage: 2, samples: 2 }]);
  });
});

describe('a fault of the set-up dead-letters nothing', () => {
  test('a stored type that every point conflicts with is held, and both types are named', async () => {
    const rig = await newRig();
    const letters = await deadLetterTopic(rig);
    const worker = await rig.startWorker(letters.env);
    await rig.influx.write(rig.database, `usage_1m,device_id=x usage=1i ${thisMinute()}`);
    await rig.publish(...range(20).map((n) => liveReading(`m${n}`)));
    expect(await worker.unready()).toMatch(/integer.*float|float.*integer/);
    expect(rig.subscription.counts.acked).toBe(0);

    await rig.query('DROP MEASUREMENT usage_1m');
    await rig.allAcked();
    await worker.ready();
    expect(await letters.take()).toEqual([]);
    await expectExactRollups(rig, 20);
  });

  test.each([
    ['most points have is held, though one lacks it', 19, 0],
    ['one point has dead-letters that one', 1, 1],
  ])('a conflict on a field that %s', async (_, carrying, deadLetters) => {
    const rig = await newRig({ env: { USAGE_FIELDS: 'usage:sum,volts:mean' } });
    const letters = await deadLetterTopic(rig);
    const worker = await rig.startWorker(letters.env);
    await rig.influx.write(rig.database, `usage_1m,device_id=x volts=1i ${thisMinute()}`);
    await rig.publish(
      ...range(20).map((n) => ({ ...liveReading(`m${n}`), volts: n < carrying ? 230 : null })),
    );
    if (deadLetters === 0) {
      await worker.unready();
      await rig.query('DROP MEASUREMENT usage_1m');
    }
    await rig.allAcked();
    expect(await letters.take()).toHaveLength(deadLetters);
    expect(await rig.influx.sum(rig.database, 'usage_5m')).toBe(20 - deadLetters);
  });

  test('credentials that stop working, and then a missing database, are held and named', async () => {
    const rig = await newRig({ influx: { auth: true } });
    const letters = await deadLetterTopic(rig);
    const login = await rig.influx.createLogin();
    const worker = await rig.startWorker({ ...letters.env, ...login.env });
    const says = (pattern: RegExp) =>
      worker.until(async () => pattern.test((await worker.get('/readyz')).body));

    await login.setValid(false);
    await rig.publish(history('m', 5));
    await says(/INFLUXDB_(USERNAME|PASSWORD)/);
    await rig.influx.dropDatabase(rig.database);
    await login.setValid(true);
    await says(/INFLUXDB_BUCKET/);
    expect((await worker.get('/healthz')).status).toBe(200);

    await rig.influx.createDatabase({ name: rig.database });
    await rig.allAcked();
    expect(await letters.take()).toEqual([]);
    expect(JSON.stringify(worker.logs)).not.toContain(login.secret);
    await expectExactRollups(rig, 1);
  });
});
