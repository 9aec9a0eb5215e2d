import {
  between,
  db,
  full,
  influx,
  minutes,
  missing,
  settingsOf,
  point,
  shortRetention,
  T,
  times,
  totals,
  useInflux,
} from './export-rig';
import { recordSettings } from '../../support/control';

useInflux();

it('weights a mean by the minutes under it, and gives no last of several series', async () => {
  const env = { USAGE_FIELDS: 'kwh:sum,volts:mean,peak:max,state:last', ROLLUP_INTERVALS: 'none' };
  await influx.write(db, [
    ...times(3).map((_, i) => point('1m', 'a,site=x', T + i, 'kwh=0.1,volts=200,peak=4,state=1')),
    point('1m', 'b,site=x', T, 'kwh=0.4,volts=240,peak=9,state=2'),
    point('1m', 'b,site=x', T + 1, 'kwh=1'),
    point('1m', 'c,site=007', T, 'kwh=5,state=3'),
    point('1m', 'd', T, 'kwh=6'),
  ]);
  expect((await totals({ ...between(T, T + 3), groupBy: 'site' }, env)).lines).toEqual([
    'site,kwh,volts,peak,state,samples,expected_samples,warnings',
    `,6,,,,1,3,d: ${missing(1, 3)}`,
    `"=""007""",5,,,3,1,3,c: ${missing(1, 3)}`,
    `x,1.7,210,9,,5,6,b: ${missing(2, 3)}`,
  ]);
});

it("joins a device's series, whether they follow one another or are channels", async () => {
  await influx.write(db, [
    ...minutes('a,firmware=1', T, times(4)),
    ...minutes('a,firmware=2', T + 4, times(6)),
    ...minutes('b,phase=1', T, times(10, 2)),
    ...minutes('b,phase=2', T, times(10, 3)),
  ]);
  const env = { ROLLUP_INTERVALS: 'none', TAG_KEYS: 'firmware,phase' };
  const { rows } = await totals({ ...between(T, T + 10), groupBy: 'device' }, env);
  expect(rows).toEqual(['a,10,10,10,', 'b,50,20,20,']);
});

it('gives a warning that two series share once', async () => {
  await influx.write(db, [
    ...minutes('a,site=x', T, times(4)),
    ...minutes('a,site=y', T, times(4)),
  ]);
  const { rows } = await totals({ groupBy: 'device' }, { ROLLUP_INTERVALS: 'none' });
  expect(rows[0].match(/counted twice/g)).toHaveLength(1);
});

it('refuses a key that is no stored tag, and flags that do not go together', async () => {
  await influx.write(db, minutes('a,site=x', T, [1]));
  expect((await totals({ groupBy: 'sight' })).error?.message).toBe(
    '--group-by "sight" is not a stored tag; give one of device, site',
  );
  expect((await totals({ totals: false, groupBy: 'site' })).error?.message).toContain(
    'needs --totals',
  );
  expect((await totals({ totals: false, strict: true })).error?.message).toContain(
    '--strict needs',
  );
});

it("warns from a register's rollups where its minutes have expired", async () => {
  const { env } = await shortRetention();
  const hours = (id: string, from: number, count: number) =>
    full('1h', 60, id, T + from * 60, count);
  const settings = { ...env, USAGE_FIELDS: 'usage:register', ROLLUP_INTERVALS: '1h' };
  await recordSettings(settingsOf(settings));
  await influx.write(db, [
    ...hours('clean', -48, 312),
    ...hours('away', -48, 60),
    ...hours('away', 228, 36),
    ...hours('spiked', -48, 312),
    `usage_events,device_id=spiked usage_kind=4i,usage_from=${(T + 99) * 60}i,usage_to=${(T + 100) * 60}i,usage_amount=90000,usage_readings=1i ${(T + 100) * 60}`,
  ]);
  expect((await totals(between(T, T + 14400), settings)).rows).toEqual([
    `away,1440,1440,14400,"${missing(720, 13680)}"`,
    'clean,14400,14400,14400,',
    expect.stringMatching(/^spiked,14400,.*a jump of 90000 at 2024-03-05T01:40:00Z is unbooked/),
  ]);
});
