import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  deadLetterTopic,
  expectExactRollups,
  history,
  range,
  reading,
  TEN,
  thisMinute,
} from '../../support/meters';
import { faults, readOf, type Rig, until, writeOf } from '../../support';
import { useRigs } from '../../support/suite';

const newRig = useRigs({ env: { ROLLUP_FLUSH_INTERVAL_MS: 20 } });

async function store(rig: Rig, ...bodies: unknown[]) {
  await rig.publish(...bodies);
  await rig.allAcked();
}

const usageIn = async (rig: Rig, measurement = 'usage_5m') =>
  (await rig.points(measurement)).map(({ usage }) => usage);

describe('rollups are exact', () => {
  test('five minutes sent three times each, shuffled, across a restart, sum once', async () => {
    const rig = await newRig();
    const order = [3, 0, 3, 4, 1, 0, 4, 2, 1, 3, 2, 0, 4, 1, 2].map((n) => reading('m', n, n + 1));
    const worker = await rig.startWorker();
    await store(rig, ...order.slice(0, 7));
    await worker.stop();
    await rig.startWorker();
    await store(rig, ...order.slice(7));
    expect(await rig.points('usage_5m')).toMatchObject([{ time: TEN, usage: 15, samples: 5 }]);
  });

  test('a minute that comes after a restart mends its own window and no other', async () => {
    const rig = await newRig();
    const worker = await rig.startWorker();
    await store(rig, ...[0, 1, 3, 4, 5].map((n) => reading('m', n, 1)));
    await worker.stop();
    await rig.startWorker();
    const rewrites = rig.proxy.on(writeOf('usage_5m'), ({ forward }) => forward());
    await store(rig, reading('m', 2, 6));
    expect(rewrites.hits.flatMap(({ lines }) => lines)).toEqual([
      `usage_5m,device_id=m usage=10,samples=5i ${TEN}`,
    ]);
  });

  test('every function holds in every tier, with gaps, over a day of 25 hours', async () => {
    const rig = await newRig();
    const fields = { a: 'sum', b: 'mean', c: 'min', d: 'max', e: 'last' } as const;
    await rig.startWorker({
      USAGE_FIELDS: 'a:sum,b:mean,c:min,d:max,e:last',
      ROLLUP_INTERVALS: '5m,1h,1d',
      TIME_ZONE: 'Europe/Paris',
      INFLUXDB_SUCCESS_MESSAGE_BATCH_SIZE: 333,
    });
    const midnight = Date.parse('2026-10-25T00:00+02:00') / 1000;
    const readings = range(1500).map((n) => {
      const value = ((n * 37) % 101) / 8;
      const gappy = n % 7 < 3 ? null : value;
      return { timestamp: midnight + n * 60, a: value, b: gappy, c: value, d: gappy, e: gappy };
    });
    const parts = range(7).map((part) => readings.filter((_, n) => n % 7 === part));
    await store(rig, ...parts.map((part) => ({ deviceId: 'm', readings: part })));

    await expectExactRollups(rig, 300, { fields });
    await expectExactRollups(rig, 25, { fields, interval: '1h' });
    await expectExactRollups(rig, 1, { fields, interval: '1d', timeZone: 'Europe/Paris' });
    expect(await rig.points('usage_1d')).toMatchObject([{ time: midnight, samples: 1500 }]);
  });

  test('a live meter is read back once, with a register and three tiers', async () => {
    const rig = await newRig();
    await rig.startWorker({ USAGE_FIELDS: 'usage:register', ROLLUP_INTERVALS: '5m,1h,1d' });
    const from = thisMinute() - 300;
    await store(rig, reading('m', 0, 100, from));
    const reads = rig.proxy.on(
      (request) => ['usage_1m', 'usage_5m', 'usage_1h'].some((name) => readOf(name)(request)),
      ({ forward }) => forward(),
    );
    for (const n of range(7)) await store(rig, reading('m', n + 1, 101 + n, from));
    expect(reads.hits).toEqual([]);
    expect(await rig.influx.sum(rig.database, 'usage_1d')).toBe(7);
  });

  test('a register books each step before its reading, and a late reading mends the windows beside it', async () => {
    const rig = await newRig({ env: { USAGE_FIELDS: 'usage:register' } });
    const worker = await rig.startWorker();
    const minutes = range(12).filter((n) => n !== 5);
    await store(rig, ...minutes.map((n) => reading('m', n, 100 + n)));
    expect(await usageIn(rig)).toEqual([4, 6, 1]);

    await worker.stop();
    await rig.startWorker();
    await store(rig, reading('m', 5, 105));
    expect(await usageIn(rig)).toEqual([5, 5, 1]);
  });

  test('a register passes over a 0 and a small fall, and starts again after a reset', async () => {
    const rig = await newRig({ env: { USAGE_FIELDS: 'usage:register' } });
    await rig.startWorker();
    const registers = { a: [400, 0, 401], b: [215.7, 215.6, 215.7], c: [900, 0, 1, 2] };
    // Hours apart, so that each step has to be looked for.
    for (const [id, values] of Object.entries(registers)) {
      for (const [n, value] of values.entries()) await store(rig, reading(id, n * 200, value));
    }
    const totals = await rig.query('SELECT sum(usage) FROM usage_5m GROUP BY device_id');
    expect(totals.map(({ sum }) => sum)).toEqual([1, 0, 2]);
  });

  test('a read with an error inside a 200, or cut short, is not taken for the window', async () => {
    const rig = await newRig();
    await rig.influx.write(rig.database, `usage_1m,device_id=m usage=4 ${TEN}`);
    await rig.startWorker();
    const bad = [
      { results: [{ statement_id: 0, error: 'query interrupted' }] },
      '{"results":[{"sta',
    ];
    const rules = bad.map((body) =>
      rig.proxy.on(readOf('usage_1m'), faults.reply(200, body), { times: 1 }),
    );
    await store(rig, reading('m', 1, 6));
    expect(rules.map(({ hits }) => hits.length)).toEqual([1, 1]);
    expect(rig.proxy.count('usage_5m')).toBe(1);
    expect(await usageIn(rig)).toEqual([10]);
  });

  test('a write that timed out and lands late cannot undo its correction', async () => {
    const rig = await newRig();
    const late = rig.proxy.on(writeOf('usage_journal'), faults.hold(), { times: 1 });
    const worker = await rig.startWorker({ INFLUXDB_TIMEOUT_SECONDS: 1, WRITE_SETTLE_SECONDS: 5 });
    await rig.publish(reading('m', 0, 1));
    await worker.logged(/timed-out/);
    await rig.publish(reading('m', 0, 6), reading('other', 0, 2));
    await until(() => rig.subscription.counts.acked === 1);
    late.release();
    await rig.allAcked();
    expect(late.hits[0].upstreamStatus).toBe(204);
    expect(await usageIn(rig)).toEqual([6, 2]);
  });

  test('a database that is dropped and made again is not rolled up from the cache', async () => {
    const rig = await newRig();
    await rig.startWorker();
    const minuteOfEach = (minute: number) => range(100).map((n) => reading(`m${n}`, minute, 1));
    await store(rig, ...minuteOfEach(0));
    await rig.influx.dropDatabase(rig.database);
    await rig.influx.createDatabase({ name: rig.database });
    await store(rig, ...minuteOfEach(1));
    await expectExactRollups(rig, 100);
    expect(await rig.influx.sum(rig.database, 'usage_5m')).toBe(100);
  });

  test('a password that occurs in stored text changes nothing but the log', async () => {
    const rig = await newRig();
    // 1.x with no authentication takes any password. On 2.x the secret is the token.
    const token = rig.env.INFLUXDB_TOKEN;
    const shard = `sun${token ?? 'set'}`;
    const env = {
      ...(!token && { INFLUXDB_USERNAME: 'sluice', INFLUXDB_PASSWORD: 'set' }),
      INFLUXDB_URL: undefined,
      INFLUXDB_SHARDS: `${shard}=${rig.proxy.url}`,
    };
    for (const minute of [0, 1]) {
      const worker = await rig.startWorker(env);
      await store(rig, reading('reset', minute, 1));
      await worker.stop();
    }
    expect(await rig.points('usage_5m')).toMatchObject([{ device_id: 'reset', usage: 2 }]);
    const records = await rig.query('SELECT last(control) FROM usage_layout');
    expect(JSON.parse(String(records[0].last)).placement).toMatchObject({
      state: 'settled',
      shard,
    });
  });

  test('an integer sum past what is exact is refused, not rounded', async () => {
    const rig = await newRig();
    const letters = await deadLetterTopic(rig);
    await rig.startWorker({ ...letters.env, USAGE_FIELDS: 'usage:sum:int' });
    await store(rig, history('big', 3, { usage: 2 ** 52 + 1 }), history('small', 3));
    expect(await letters.take()).toMatchObject([{ reason: 'rollup-refused' }]);
    expect(await rig.points('usage_5m')).toMatchObject([{ device_id: 'small', usage: 3 }]);
  });

  test('CLOSED_BEFORE, once reloaded, keeps a billed window as it was', async () => {
    const rig = await newRig();
    const letters = await deadLetterTopic(rig);
    const worker = await rig.startWorker(letters.env);
    await store(rig, history('m', 10));
    writeFileSync(join(rig.cwd, '.env'), 'CLOSED_BEFORE=2026-07-01T10:05\n');
    worker.signal('SIGHUP');
    await worker.logged(/CLOSED_BEFORE=/);
    await store(rig, history('m', 10, { usage: 2 }));
    expect(await usageIn(rig)).toEqual([5, 10]);
    expect(await letters.take()).toMatchObject([{ reason: 'closed-period' }]);
  });
});
