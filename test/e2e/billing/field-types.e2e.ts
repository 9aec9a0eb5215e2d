import {
  between,
  db,
  disagree,
  envWith,
  exported,
  gaps,
  influx,
  isoOf,
  point,
  settingsOf,
  T,
  totals,
  useInflux,
} from './export-rig';
import { Rig, runSluice } from '../../support';
import { recordSettings } from '../../support/control';

useInflux();

const env = {
  USAGE_FIELDS: 'power:max+mean+min,status:last:text,relay:last:bool,kwh:register+last',
  ROLLUP_INTERVALS: '5m,1h',
};
const FORMULA = '=SUM(1,"2")\'; --';
const verify = (...args: string[]) =>
  runSluice(['verify', '--from', isoOf(T), '--to', isoOf(T + 60), ...args], {
    env: envWith({ ...env, ROLLUP_FLUSH_INTERVAL_MS: '1' }),
  });

it('verifies, repairs and exports texts, booleans and further functions', async () => {
  await recordSettings(settingsOf(env));
  await influx.write(db, [
    point('1m', 'a,site=x', T, 'power=1,status="ok",relay=true,kwh=10'),
    point('1m', 'a,site=x', T + 1, 'power=2,status="1.0",relay=true,kwh=11'),
    point('1m', 'a,site=x', T + 5, `power=9,status=${JSON.stringify(FORMULA)},relay=false,kwh=13`),
    point('1m', 'b,site=x', T, 'power=20,status="1e999"'),
    // As numbers, this text and the right one would be equal.
    point(
      '5m',
      'a,site=x',
      T,
      'power=2,status="1",relay=false,kwh=3,power_mean=1.5,power_mean_count=2i,power_min=7,kwh_last=11,samples=2i',
    ),
  ]);
  const repaired = await verify('--repair');
  expect(repaired.stdout).toContain(
    'status "1", expected "1.0"; relay false, expected true; power_min 7, expected 1 (repaired)',
  );
  expect(repaired.stdout).toContain('5 differences: 5 repaired, 0 left.');

  const inCsv = '"=""=SUM(1,""""2"""")\'; --"""';
  // These are totalled from each rollup tier, and from the minutes. Both meters lack readings.
  for (const length of [60, 10, 7]) {
    expect((await totals(between(T, T + length), env)).lines).toEqual([
      'device,site,power,status,relay,kwh,power_mean,power_min,kwh_last,samples,expected_samples,warnings',
      expect.stringContaining(`a,x,9,${inCsv},false,3,4,1,13,3,${length},`),
      expect.stringContaining(`b,x,20,"=""1e999""",,,20,20,,1,${length},`),
    ]);
  }
  const summed = { ...env, USAGE_FIELDS: 'power:max+mean+min,status:last:text,relay:last:bool' };
  expect((await totals(between(T, T + 7), summed)).rows[0]).toContain(
    `a,x,9,${inCsv},false,4,1,3,7,`,
  );
  expect((await totals({ groupBy: 'site' }, env)).rows).toEqual([
    expect.stringMatching(
      /^x,20,,,3,8,1,,4,2880,"a: .*; a: 1,434 readings missing .*; b: 1,439 readings missing [^;]*$/,
    ),
  ]);
  expect((await exported({ device: ['a'] }, env)).rows.slice(1)).toEqual([
    `a,x,${isoOf(T + 1)},2,"=""1.0""",true,11`,
    `a,x,${isoOf(T + 5)},9,${inCsv},false,13`,
  ]);
  const { lines } = await exported({ resolution: '1h', format: 'ndjson' }, env);
  expect(JSON.parse(lines[0])).toMatchObject({
    status: FORMULA,
    relay: false,
    power_mean: 4,
    power_mean_count: 3,
  });
  expect((await gaps({ ...between(T, T + 6), device: ['a'] }, env)).rows).toEqual([
    `a,${isoOf(T + 2)},${isoOf(T + 5)},3,x`,
  ]);
});

it('takes a further function from the minutes where some rollups lack it', async () => {
  await influx.write(db, [
    point('1m', 'a', T, 'power=9'),
    point('1m', 'a', T + 5, 'power=1'),
    point('5m', 'a', T, 'power=9,samples=1i'),
    point('5m', 'a', T + 5, 'power=1,power_max=1,samples=1i'),
  ]);
  const { rows } = await totals(between(T, T + 10), { USAGE_FIELDS: 'power:sum+max' });
  expect(rows).toEqual([`a,10,9,2,2,${disagree(0, 5)}`]);
});

it('exports and verifies the texts and booleans of a journal', async () => {
  const journalled = { USAGE_FIELDS: 'status:last:text,relay:last:bool', JOURNAL: '1m' };
  const rig = await Rig.start({
    influx,
    proxy: false,
    env: { ...journalled, ROLLUP_FLUSH_INTERVAL_MS: 20 },
  });
  try {
    await rig.startWorker();
    await rig.publish({ deviceId: 'a', timestamp: isoOf(T), status: '007', relay: false });
    await rig.allAcked();
  } finally {
    await rig.stop();
  }
  const settings = { ...journalled, INFLUXDB_BUCKET: rig.database };
  expect((await exported({ resolution: 'journal' }, settings)).rows).toEqual([
    expect.stringMatching(/,"=""007""",false$/),
  ]);
  await influx.write(rig.database, point('1m', 'a', T, 'status="7"'));
  const { stdout } = await rig.sluice([
    'verify',
    '--from',
    isoOf(T),
    '--to',
    isoOf(T + 5),
    '--repair',
  ]);
  expect(stdout).toMatch(/^wrong-minute .* status "7", expected "007" \(repaired\)/);
});
