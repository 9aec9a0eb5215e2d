import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { faults, readOf, type Rig, startSluice, until, writeOf } from '../../support';
import { isHeartbeat } from '../../support/proxied-request';
import { history, range, reading, TEN } from '../../support/meters';
import { killHolder } from '../journal/journal-rig';
import { refusal, run, store, useConcurrentRigs, values } from './changes-rig';

const newRig = useConcurrentRigs();
const DAY = 86_400;
const MIDNIGHT = TEN - 10 * 3600;
const WITH_HOURS = { ROLLUP_INTERVALS: '5m,1h,1d' };

/** What the first release wrote for twelve readings of 100, with `ROLLUP_INTERVALS=5m,1d`. */
async function releasedRig(): Promise<Rig> {
  const rig = await newRig({ ROLLUP_INTERVALS: '5m,1d' });
  const lines = readFileSync(join(__dirname, 'first-release.txt'), 'utf8');
  await rig.influx.write(rig.database, lines);
  return rig;
}

describe('a change of settings is right or refused', () => {
  test.concurrent('an hourly tier added while upgrading keeps the day whole', async () => {
    const rig = await releasedRig();
    expect(await refusal(rig, WITH_HOURS)).toMatch(/usage_1h is empty.*sluice migrate/);
    expect(await run(rig, 'migrate', WITH_HOURS, 2)).toContain('give --yes');
    expect(await rig.points('usage_1h')).toEqual([]);

    expect(await run(rig, 'migrate --yes', WITH_HOURS)).toContain('6 points added, 0 rewritten');
    const workers = await Promise.all(range(3).map(() => rig.startWorker(WITH_HOURS)));
    const cut = rig.proxy.on(writeOf('usage_1d'), faults.swallow(), { times: 1 });
    await rig.publish(reading('m', 600, 4));
    await until(() => cut.hits.length > 0);
    await killHolder(workers);
    await rig.allAcked();
    expect(await values(rig, 'usage_1d')).toEqual([1204]);
  });

  test.concurrent('released data is adopted, and then guarded and migrated to a zone', async () => {
    const rig = await releasedRig();
    const seoul = { TIME_ZONE: 'Asia/Seoul' };
    expect(await refusal(rig, seoul)).toContain('no 1d window starts with TIME_ZONE Asia/Seoul');
    await store(rig, [reading('m', 600, 4)]);
    expect(await values(rig, 'usage_1d')).toEqual([1204]);
    expect(await refusal(rig, { ...seoul, ...WITH_HOURS })).toMatch(
      /ROLLUP_INTERVALS 5m,1d, but the settings give 5m,1h,1d.*sluice migrate.*TIME_ZONE UTC, but the settings give Asia\/Seoul/s,
    );

    await run(rig, 'migrate --yes', seoul);
    // Midnight in Seoul is 15:00 UTC.
    expect((await rig.points('usage_1d')).map(({ time, usage }) => [time, usage])).toEqual([
      [MIDNIGHT - 9 * 3600, 1000],
      [MIDNIGHT + 15 * 3600, 204],
    ]);
    expect(await run(rig, 'migrate', seoul)).toContain('nothing to migrate');
  });

  test.concurrent(
    'another function is refused until a migration, which survives a kill',
    async () => {
      const rig = await newRig({ ROLLUP_INTERVALS: '5m,1d', JOURNAL: 'off' });
      const days = range(4).map((day) => history('m', 10, { from: TEN + day * DAY, usage: 2 }));
      await store(rig, days);
      await rig.query(
        `DELETE FROM usage_1m WHERE time >= ${TEN + DAY}s AND time < ${TEN + DAY + 120}s`,
      );
      const mean = { USAGE_FIELDS: 'usage:mean', CLOSED_BEFORE: '2026-07-02' };
      expect(await refusal(rig, mean)).toMatch(/usage:sum, but the settings give usage:mean/);
      expect(
        await run(rig, 'migrate --yes', { ...mean, CLOSED_BEFORE: '2026-07-01T10:05' }, 1),
      ).toContain('CLOSED_BEFORE lies inside the window');

      const shown = await run(rig, 'migrate --dry-run', mean);
      expect(shown).toMatch(
        /m from 2026-07-01T00:00:00Z to 2026-07-02T00:00:00Z: 1 window \(closed/,
      );
      expect(shown).toMatch(
        /m from 2026-07-02T00:00:00Z to 2026-07-03T00:00:00Z: 1 window \(minutes/,
      );

      const cut = rig.proxy.on(writeOf('usage_1d'), faults.swallow());
      const killed = startSluice(['migrate', '--yes'], { env: { ...rig.env, ...mean } });
      await killed.until(() => cut.hits.length > 0, { timeoutMs: 100_000 });
      await killed.kill();
      cut.release();
      expect(await refusal(rig)).toContain('in the middle of a migration');

      const said = await run(rig, 'migrate --yes', mean);
      expect(shown).toContain('0 points added, 6 rewritten');
      expect(said).toContain('0 points added, 2 rewritten');
      expect(await values(rig, 'usage_5m')).toEqual([10, 10, 10, 10, 2, 2, 2, 2]);
      await store(rig, [reading('m', 10, 13, TEN + 3 * DAY)], mean);
      expect(await values(rig, 'usage_1d')).toEqual([20, 20, 2, 3]);
    },
  );

  test.concurrent('every shard is migrated, and minutes are folded anew from seconds', async () => {
    const [rig, second] = await Promise.all([newRig(), newRig({}, { influx: { own: true } })]);
    await second.influx.createDatabase({ name: rig.database });
    const sums = {
      INFLUXDB_URL: undefined,
      INFLUXDB_SHARDS: `a=${rig.proxy.url},b=${second.proxy.url}`,
      JOURNAL: '1s',
    };
    const readings = [100, 101, 103, 107].map((usage, n) => ({ timestamp: TEN + n * 30, usage }));
    const meters = range(8).map((n) => ({ deviceId: `m${n}`, readings }));
    await store(rig, meters, sums);

    const registers = { ...sums, USAGE_FIELDS: 'usage:register' };
    expect(await refusal(rig, registers)).toContain('but the settings give usage:register');
    const said = await run(rig, 'migrate --yes', registers);
    expect(said.match(/the total of usage goes from 411 to 6\n/g)).toHaveLength(8);
    for (const { influx } of [rig, second]) {
      const distinct = async (tier: string) =>
        new Set((await influx.points(rig.database, tier)).map(({ usage }) => usage));
      expect(await distinct('usage_1m')).toEqual(new Set([101, 107]));
      expect(await distinct('usage_5m')).toEqual(new Set([6]));
    }
    expect(await run(rig, 'migrate', registers)).toContain('nothing to migrate');
  });

  test.concurrent(
    'a register and a further function are built, beside text, and a span deleted',
    async () => {
      const others = 'state:last:text,on:last:bool';
      const rig = await newRig({
        USAGE_FIELDS: `kwh:register,power:mean+max,${others}`,
        ROLLUP_INTERVALS: '5m,1d',
      });
      const before = { USAGE_FIELDS: `kwh:last,power:mean,power_max:min,${others}` };
      const meter = (deviceId: string, dial: number[]) => ({
        deviceId,
        readings: dial.map((kwh, n) => ({
          timestamp: TEN + n * 180,
          kwh,
          power: n,
          state: `"${n}"`,
          on: n < 4,
        })),
      });
      await store(
        rig,
        [meter('dip', [200, 201, 50, 203, 204]), meter('reset', [7, 8, 1, 2])],
        before,
      );
      expect(await refusal(rig)).toContain('power:mean, but the settings give power:mean+max');
      expect(await run(rig, 'migrate --yes', { USAGE_FIELDS: 'power:last:text' }, 1)).toContain(
        'stores the field power as float',
      );

      const register = { USAGE_FIELDS: `kwh:register,power:mean,${others}` };
      expect(await run(rig, 'migrate --yes', register)).toContain(
        'total of kwh goes from 204 to 4',
      );
      expect(await values(rig, 'usage_events', 'device_id')).toContain('reset');
      await run(rig, 'migrate --yes');
      expect(await rig.points('usage_1d')).toMatchObject([
        { kwh: 4, power: 2, power_max: 4, state: '"4"', on: false },
        { kwh: 3, power: 1.5, power_max: 3, state: '"3"', on: true },
      ]);

      await run(rig, 'delete --device dip --from 2026-07-01T10:08 --to 2026-07-01T10:13 --yes');
      expect((await rig.points('usage_1d'))[0]).toMatchObject({
        kwh: 1,
        power: 1,
        power_max: 2,
        state: '"2"',
        on: true,
      });
    },
  );

  test.concurrent(
    'a migration refuses an idle worker of any group, and stops one that it could not hear',
    async () => {
      const rig = await newRig({ JOURNAL: '1m', SHUTDOWN_TIMEOUT_SECONDS: 1 });
      const worker = await rig.startWorker({ WRITER_GROUP: 'east' });
      const off = { JOURNAL: 'off' };
      await rig.publish(reading('m', 0, 1));
      await rig.allAcked();
      expect(await run(rig, 'migrate --yes', off, 1)).toContain('Stop every worker');

      rig.proxy.on(isHeartbeat, faults.cut());
      expect(await run(rig, 'migrate --yes', off)).toContain('The journal will be dropped');
      await rig.publish(reading('m', 1, 1));
      expect((await worker.exited).code).toBe(78);
      expect(worker.tail).toMatch(/JOURNAL off, but the settings give 1m|middle of a migration/);
      expect(await rig.points('usage_journal')).toEqual([]);
      expect(await rig.influx.sum(rig.database, 'usage_5m')).toBe(1);
      expect(rig.subscription.backlog).toBe(1);
    },
  );

  test.concurrent(
    'safe changes are recorded, and a denied account works without the record',
    async () => {
      const rig = await newRig({ JOURNAL: 'off' });
      await store(rig, [history('m', 5)]);
      const grown = {
        USAGE_FIELDS: 'usage:sum,volts:mean',
        ROLLUP_INTERVALS: '5m,1h',
        JOURNAL: '1m',
        TIMESTAMP_MARKS: 'end',
      };
      const worker = await rig.startWorker(grown);
      await worker.logged(/TIMESTAMP_MARKS changes from start to end/);
      await worker.stop();
      expect(await refusal(rig)).toMatch(/ROLLUP_INTERVALS 5m,1h, .*JOURNAL 1m, /s);

      rig.proxy.on(readOf('usage_layout'), faults.reply(403, { error: 'not authorized' }));
      const denied = await rig.startWorker();
      await denied.logged(/usage_layout cannot be used/);
      await rig.publish(reading('m', 5, 7));
      await rig.allAcked();
      expect(await values(rig, 'usage_5m')).toEqual([5, 7]);
    },
  );

  test.concurrent(
    'a tier is built from rollups whose minutes have expired, and a function is not',
    async () => {
      const rig = await newRig({ ROLLUP_INTERVALS: '5m,1d' });
      const long = await rig.influx.createPolicy(rig.database, 'long');
      await rig.influx.setRetention(rig.database, { retention: '30d' });
      const from = Date.UTC(2025, 0, 6) / 1000;
      await rig.influx.write(long, [
        `usage_5m,device_id=m usage=5,samples=5i ${from}`,
        `usage_5m,device_id=m usage=7,samples=5i ${from + 3600}`,
        `usage_1d,device_id=m usage=12,samples=10i ${from}`,
      ]);
      const env = { ...WITH_HOURS, INFLUXDB_ROLLUP_BUCKET: long };
      await run(rig, 'migrate --yes', env);
      expect(await run(rig, 'migrate --yes', { ...env, USAGE_FIELDS: 'usage:max' })).toMatch(
        /m from 2025-01-06T00:00:00Z to 2025-01-07T00:00:00Z: 1 window \(minutes have expired/,
      );
      expect((await rig.influx.points(long, 'usage_1h')).map(({ usage }) => usage)).toEqual([5, 7]);
      expect(await rig.influx.sum(long, 'usage_1d')).toBe(12);
    },
  );
});
