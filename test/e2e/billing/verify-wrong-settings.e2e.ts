import { INFLUX_SETTINGS, LAYOUT_SETTINGS, loadSettings } from '#config';
import { runSluice, tempDir } from '../../support';
import { recordSettings } from '../../support/control';
import { minuteOf } from '../influxdb/influx-rig';
import {
  DAY,
  db,
  envWith,
  influx,
  minutes,
  ones,
  proxy,
  rollup,
  run,
  stored,
  T,
  useInflux,
  verify,
} from './verify-rig';

useInflux();

const writes = () => proxy.requests.filter(({ path }) => path === '/write');

it('names the function that the rollups were made with, and repairs nothing without --yes', async () => {
  await influx.write(db, [
    ...minutes(
      'a',
      T - 1,
      ones(16).map((_, i) => 100 + i),
    ),
    ...[0, 5].map((offset) => rollup('a', T + offset, 'usage=5,samples=5i')),
  ]);
  const args = ['--from', '2024-03-05T10:00', '--to', '2024-03-06', '--repair'];
  const { code, stdout } = await run(args);
  expect(stdout).toMatch(
    /usage by register, not by sum. USAGE_FIELDS=usage:register would fit.*--yes/,
  );
  expect(stdout).toContain('3 differences: 0 repaired, 3 left.');
  expect([code, writes()]).toEqual([1, []]);

  expect(await verify([...args, '--yes'])).toMatchObject({ code: 0, summary: { advice: [] } });
  expect((await stored()).map(([sum]) => sum)).toEqual([515, 540, 565]);
});

it('fails --strict under changed settings, which a repair does not record', async () => {
  const { settings } = loadSettings([...INFLUX_SETTINGS, ...LAYOUT_SETTINGS], {
    env: { ...influx.env, INFLUXDB_BUCKET: db },
    directory: tempDir('verify'),
  });
  await recordSettings(settings);
  // A lone reading is its own sum and its own maximum, so only the record shows the change.
  await influx.write(db, [...minutes('a', T, [1]), rollup('a', T, 'usage=1,samples=1i')]);
  const env = { USAGE_FIELDS: 'usage:max' };
  expect(await run([...DAY, '--strict'], env)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Failed by --strict: the settings do not fit'),
  });
  expect(await run([...DAY, '--strict', '--repair', '--yes'], env)).toMatchObject({ code: 1 });
  expect(await runSluice(['export', ...DAY, '--totals'], { env: envWith(env) })).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('usage:sum, but the settings give usage:max'),
  });
});

it("writes no rollup beside another zone's, in the range or before it, until they are deleted", async () => {
  const parisDay = (day: string) => minuteOf(`2024-03-${day}T00:00`) - 60;
  const daily = (device: string, minute: number) =>
    `usage_1d,device_id=${device} usage=5,samples=5i ${minute * 60}`;
  await influx.write(db, [
    // Its 5m rollup is missing, and a repair of that would go on into the days.
    ...minutes('before', T, ones(5)),
    daily('before', parisDay('05')),
    ...minutes('within', parisDay('06'), ones(5)),
    rollup('within', parisDay('06'), 'usage=5,samples=5i'),
    daily('within', parisDay('06')),
  ]);
  const env = { TIME_ZONE: 'UTC', ROLLUP_INTERVALS: '5m,1d' };
  const { code, stdout } = await run([...DAY, '--repair', '--yes'], env);
  expect([code, writes()]).toEqual([1, []]);
  expect(stdout).toContain('Set TIME_ZONE');

  const statements = stdout.match(/DELETE FROM.*(?=;)/g)!;
  expect(statements).toHaveLength(2);
  for (const statement of statements) await influx.query(db, statement);
  expect(await verify([...DAY, '--repair'], env)).toMatchObject({ code: 0 });
  const days = await influx.points(db, 'usage_1d');
  expect(days.map(({ time, usage }) => [time, usage])).toEqual(
    new Array(2).fill([minuteOf('2024-03-05T00:00') * 60, 5]),
  );
});

it('refuses minutes that have none of the fields, and adds a field that only the rollups lack', async () => {
  await influx.write(db, [`usage_1m,device_id=a wh=12i ${T * 60}`, rollup('a', T, 'total=12i')]);
  expect(await run(DAY)).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/no field usage \(its fields are wh\).*USAGE_FIELDS=wh:sum:int,/),
  });
  expect(await verify([...DAY, '--repair'], { USAGE_FIELDS: 'wh:sum:int' })).toMatchObject({
    code: 0,
    summary: { repaired: 1 },
  });
});
