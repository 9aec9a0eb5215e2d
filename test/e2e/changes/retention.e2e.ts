import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { freshName } from '../../support';
import { history, liveReading, reading, TEN } from '../../support/meters';
import { refusal, run, store, useConcurrentRigs } from './changes-rig';

const newRig = useConcurrentRigs();
const KEEP = 'setup --keep-minutes 30d';

describe('retention', () => {
  test.concurrent('a new installation needs one command, and one more setting', async () => {
    const rig = await newRig();
    const database = freshName('kept');
    const fresh = { INFLUXDB_BUCKET: database };
    const env = { ...fresh, INFLUXDB_ROLLUP_BUCKET: `${database}/rollups` };
    expect(await run(rig, 'setup --keep-minutes 12m', fresh, 2)).toContain('not months');
    expect(await run(rig, KEEP, fresh)).toMatch(
      RegExp(`set +retention.*INFLUXDB_ROLLUP_BUCKET=${database}/rollups`, 's'),
    );
    expect(await refusal(rig, fresh)).toContain(`INFLUXDB_ROLLUP_BUCKET ${database}/rollups`);

    await store(rig, [liveReading('m', 7), reading('m', 0, 1)], env);
    expect(await rig.influx.sum(env.INFLUXDB_ROLLUP_BUCKET, 'usage_5m')).toBe(7);
    expect(await run(rig, 'dead-letters list', env)).toContain('beyond-retention');
    expect(await run(rig, 'check', env)).toMatch(/disk grows by about .* a day.*level off/);
    expect(await run(rig, KEEP, env)).toMatch(/exists +retention/);
  });

  test.concurrent(
    'an existing one is refused until a migration has copied all its rollups',
    async () => {
      const rig = await newRig({ ROLLUP_INTERVALS: '5m,1d' });
      await store(rig, [history('m', 10), history('m', 10, { from: TEN + 86_400, usage: 2 })]);
      await rig.query(`DELETE FROM usage_1m WHERE time < ${TEN + 180}s`);
      const rollups = `${rig.database}/rollups`;
      const env = { INFLUXDB_ROLLUP_BUCKET: rollups };
      expect(await run(rig, KEEP, {}, 1)).toMatch(/history would be lost.*sluice migrate/);
      expect(await refusal(rig, env)).toMatch(/INFLUXDB_ROLLUP_BUCKET.*sluice migrate/);

      const closed = { ...env, CLOSED_BEFORE: '2026-07-03' };
      expect(await run(rig, 'migrate --yes', closed)).toContain('6 points will be copied');
      await store(rig, [reading('m', 0, 2, TEN + 86_400)], env);
      await run(rig, 'delete --device m --from 2026-07-02T10:02 --to 2026-07-02T10:03 --yes', env);
      await run(rig, KEEP, env);
      expect((await rig.influx.points(rollups, 'usage_1d')).map(({ usage }) => usage)).toEqual([
        10, 18,
      ]);
      expect(await run(rig, 'export --from 2026-07-01 --to 2026-07-03 --totals', env)).toMatch(
        /^m,28,/m,
      );
    },
  );

  test.concurrent(
    'rollups of the first release, which kept no record, are not left behind',
    async () => {
      const rig = await newRig({ ROLLUP_INTERVALS: '5m,1d' });
      await rig.influx.write(
        rig.database,
        readFileSync(join(__dirname, 'first-release.txt'), 'utf8'),
      );
      await rig.influx.setRetention(rig.database, { retention: '3650d' });
      expect((await rig.sluice(['check'])).stdout).toContain('the rollups expire with the minutes');
      const rollups = await rig.influx.createPolicy(rig.database, 'rollups');
      const env = { INFLUXDB_ROLLUP_BUCKET: rollups, CLOSED_BEFORE: '2026-08-01' };
      expect(await refusal(rig, env)).toMatch(/INFLUXDB_ROLLUP_BUCKET.*sluice migrate/);
      await run(rig, 'migrate --yes', env);
      expect(await rig.influx.sum(rollups, 'usage_1d')).toBe(1200);
      expect(await run(rig, 'migrate', env)).toContain('nothing to migrate');
    },
  );
});
