import { faults, startSluice, until, writeOf } from '../../support';
import { expectExactRollups, history, range, reading, TEN } from '../../support/meters';
import { killHolder } from '../journal/journal-rig';
import { run, store, useConcurrentRigs, values } from './changes-rig';

const newRig = useConcurrentRigs();
const TIERS = { ROLLUP_INTERVALS: '5m,1h,1d' };
const isDelete = ({ statement }: { statement: string }) => statement.startsWith('DELETE');
const seriesOf = ({ path, body }: { path: string; body: string }) =>
  path === '/write' ? (body.match(/^\S+/gm) ?? []) : [];

describe('sluice delete', () => {
  test.concurrent('a span goes at every resolution, and no cache brings it back', async () => {
    const rig = await newRig({ ...TIERS, JOURNAL: '1m', USAGE_FIELDS: 'usage:sum,kwh:register' });
    const workers = await Promise.all(range(3).map(() => rig.startWorker()));
    const at = (site: string) => ({ ...history('m', 20), tags: { site } });
    const dial = (minute: number, kwh: number) => ({
      deviceId: 'dial',
      timestamp: TEN + minute * 60,
      kwh,
    });
    await rig.publish(at('a'), at('b'), dial(0, 100), dial(7, 9000), dial(130, 103));
    await rig.allAcked();
    await rig.query(`DELETE FROM usage_1m WHERE site = 'a' AND time = ${TEN + 180}s`);

    // The worker is sent a reading while InfluxDB deletes, and must not write it until that ends.
    const held = rig.proxy.on(isDelete, faults.hold(), { times: 1 });
    const span = '--from 2026-07-01T10:03 --to 2026-07-01T10:12 --yes';
    const deleting = run(rig, `delete --device m --tag site=a ${span}`);
    await Promise.race([deleting, until(() => held.hits.length > 0, { timeoutMs: 100_000 })]);
    const written = rig.proxy.count('usage_journal');
    const asked = () =>
      rig.proxy.requests.filter(({ statement }) => statement.includes('"hold","revision"')).length;
    const before = asked();
    await rig.publish({ ...reading('m', 20, 1), tags: { site: 'b' } });
    await until(() => asked() > before + 2);
    expect(rig.proxy.count('usage_journal')).toBe(written);
    await killHolder(workers);
    held.release();
    expect(await deleting).toMatch(/usage_journal in \S+ 9 points/);
    await run(rig, `delete --device dial ${span}`);

    await rig.publish({ ...reading('m', 2, 5), tags: { site: 'a' } });
    await rig.allAcked();
    const site = async (name: string, tier: string) =>
      (await rig.points(tier)).filter((point) => point.site === name).map(({ usage }) => usage);
    expect(await site('a', 'usage_5m')).toEqual([7, 3, 5]);
    expect(await site('a', 'usage_1d')).toEqual([15]);
    expect(await site('b', 'usage_1d')).toEqual([21]);
    expect(await rig.influx.sum(rig.database, 'usage_1d', 'kwh')).toBe(3);
  });

  test.concurrent(
    'a device goes whole, after it is shown, unless its period is closed',
    async () => {
      const rig = await newRig(TIERS);
      await rig.startWorker();
      await rig.publish(history("o'k", 10), history('other', 10), reading("o'k", 11, 'many'));
      await rig.allAcked();
      const archive = await rig.influx.createPolicy(rig.database, 'archive');
      await rig.influx.write(archive, `usage_1m,device_id=other usage=1 ${TEN}`);
      await rig.influx.write(rig.database, [
        `usage_15m,device_id=o'k usage=10 ${TEN}`,
        `usage_hints,device_id=o'k usage=10 ${TEN}`,
        `weather,device_id=o'k celsius=20 ${TEN}`,
      ]);

      const erase = "delete --device o'k";
      const [shown, closed, unasked, unselectable] = await Promise.all([
        run(rig, `${erase} --dry-run`),
        run(rig, `${erase} --yes`, { CLOSED_BEFORE: '2026-07-02' }, 1),
        run(rig, erase, {}, 2),
        run(rig, `${erase} --tag _name=x --yes`, {}, 2),
      ]);
      expect(shown).toMatch(/usage_1m in \S+ 10 points\nusage_5m in \S+ 2 points/);
      expect(shown).toMatch(/that name the device: 1\n {2}message .*still in Pub\/Sub/s);
      expect(closed).toContain('before CLOSED_BEFORE');
      expect(unasked).toContain('give --yes');
      expect(unselectable).toContain('cannot select by a tag named "_name"');
      expect(rig.proxy.requests.filter(isDelete)).toEqual([]);
      await run(rig, 'dead-letters set-aside');

      // A write that is still open when InfluxDB deletes may be lost, so it is made again.
      const slow = rig.proxy.on(writeOf('usage_1m'), faults.hold(), { times: 1 });
      await rig.publish(reading('other', 9, 77));
      await until(() => slow.hits.length > 0);
      rig.proxy.on(isDelete, ({ forward }) => (slow.release(), forward()), { times: 1 });
      expect(await run(rig, `${erase} --yes`)).toContain('set-aside that name the device: 1');
      await rig.allAcked();
      const slowWrites = rig.proxy.requests.filter(({ body }) => body.includes('usage=77 '));
      expect(slowWrites.length).toBeGreaterThan(1);
      for (const tier of ['1m', '5m', '1h', '1d']) {
        expect(new Set(await values(rig, `usage_${tier}`, 'device_id'))).toEqual(
          new Set(['other']),
        );
      }
      expect([...(await rig.points('usage_15m')), ...(await rig.points('usage_hints'))]).toEqual(
        [],
      );
      expect(await rig.points('weather')).toHaveLength(1);
      expect(await rig.influx.points(archive, 'usage_1m')).toHaveLength(1);
      await expectExactRollups(rig, 2);
    },
  );

  test.concurrent(
    'a killed delete is finished on every shard, with a rollup that lands late',
    async () => {
      const [rig, second] = await Promise.all([newRig(), newRig({}, { influx: { own: true } })]);
      await second.influx.createDatabase({ name: rig.database });
      const env = {
        INFLUXDB_URL: undefined,
        INFLUXDB_SHARDS: `a=${rig.proxy.url},b=${second.proxy.url}`,
      };
      await (await rig.startWorker(env)).stop();
      const rollup = `usage_5m,device_id=m usage=1,samples=1i ${TEN}`;
      for (const { influx } of [rig, second]) await influx.write(rig.database, rollup);
      const cut = rig.proxy.on(isDelete, faults.swallow());
      const killed = startSluice(['delete', '--device', 'm', '--yes'], {
        env: { ...rig.env, ...env },
      });
      await killed.until(() => cut.hits.length > 0, { timeoutMs: 100_000 });
      await killed.kill();
      cut.release();

      const late = rig.proxy.on(
        ({ body }) => / hold=.*:false/.test(body),
        ({ forward }) => rig.influx.write(rig.database, rollup).then(forward),
        { times: 1 },
      );
      await run(rig, 'delete --device m --yes', env);
      expect(late.hits).toHaveLength(1);
      for (const { influx } of [rig, second])
        expect(await influx.points(rig.database, 'usage_5m')).toEqual([]);
    },
  );

  test.concurrent(
    'a span goes, and its edges are rebuilt, where InfluxDB takes no more series',
    async () => {
      const rig = await newRig(TIERS);
      await store(rig, [history('m', 10)]);
      const known = new Set(rig.proxy.requests.flatMap(seriesOf));
      const full = rig.proxy.on(
        (request) => seriesOf(request).some((key) => !known.has(key)),
        faults.reply(400, {
          error: 'partial write: max-series-per-database limit exceeded: (10) dropped=1',
        }),
      );
      await run(rig, 'delete --device m --from 2026-07-01T10:03 --to 2026-07-01T10:07 --yes');
      expect([full.hits, await values(rig, 'usage_5m')]).toEqual([[], [3, 3]]);
    },
  );

  test.concurrent('a server that cannot delete is said to be one', async () => {
    const rig = await newRig({ ROLLUP_INTERVALS: 'none' });
    const headers = { 'x-influxdb-version': 'cloud2', 'x-influxdb-build': 'Cloud' };
    rig.proxy.on(({ path }) => path === '/ping', faults.reply(204, undefined, headers));
    expect(await run(rig, 'delete --device m --yes', {}, 1)).toContain('cannot delete points');
  });
});
