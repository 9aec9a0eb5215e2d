import {
  between,
  db,
  disagree,
  missing,
  MISFIT,
  full,
  influx,
  minutes,
  point,
  settingsOf,
  shortRetention,
  T,
  TIERS,
  times,
  totals,
  useInflux,
} from './export-rig';
import { recordSettings } from '../../support/control';

useInflux();

it('is not short where a tier was switched on late, or lacks a whole series', async () => {
  await influx.write(db, [
    ...minutes('late', T, times(120)),
    ...full('5m', 5, 'late', T + 30, 18),
    ...full('1h', 60, 'late', T + 60, 1),
    ...full('1d', 60, 'late', T, 1),
    ...full('5m', 5, 'minutes-gone', T, 24),
    ...full('1d', 60, 'minutes-gone', T, 1),
    ...full('1d', 1440, 'two,phase=a', T, 1),
    ...minutes('two,phase=b', T, [7]),
  ]);
  const { rows, warnings, error } = await totals({}, TIERS);
  const allDay = disagree(0, 1440);
  expect(rows).toEqual([
    `late,,120,120,1440,"${missing(120, 1440)}; ${allDay}"`,
    `minutes-gone,,120,120,1440,"${missing(120, 1440)}; ${allDay}"`,
    `two,a,1440,1440,1440,${allDay}`,
    `two,b,7,1,1440,"${missing(1, 1440)}; ${allDay}"`,
  ]);
  expect(warnings).toContain('4 rows with warnings');
  expect(error).toBeUndefined();
});

it("passes over another program's rollups, and refuses those with no minutes", async () => {
  await influx.write(db, [
    ...minutes('a', T, times(5)),
    point('5m', 'a', T, 'usage=2'),
    ...minutes('b', T, times(5)),
    point('5m', 'b', T + 5, 'usage=2'),
  ]);
  for (const length of [1440, 1439]) {
    const { rows, error } = await totals(between(T, T + length));
    expect(rows).toEqual([`a,5,5,${length},"${missing(5, length)}; ${disagree(0, 5)}"`]);
    expect(error?.message).toMatch(
      /no row, for 1 device \("b"\).*00:05:00Z in usage_5m has no counts/,
    );
  }
});

it('does not take the days of another zone for local ones', async () => {
  await influx.write(db, [...full('1d', 1440, 'a', T, 1), ...minutes('a', T - 60, [4, 5])]);
  await influx.write(db, full('1d', 1440, 'b', T, 1));
  const env = { ROLLUP_INTERVALS: '1d', TIME_ZONE: 'Europe/Paris' };
  const { rows, error } = await totals({ from: '2024-03-05', to: '2024-03-06' }, env);
  expect(rows).toEqual([expect.stringContaining(`a,9,2,1440,"${MISFIT}; `)]);
  expect(rows[0]).toContain('the rollups and the minutes disagree');
  expect(error?.message).toMatch(/"b".*Set TIME_ZONE/);
});

it('refuses the days of another zone also where samples are missing', async () => {
  await influx.write(db, full('1d', 1000, 'a', T, 1));
  const env = { ROLLUP_INTERVALS: '1d', TIME_ZONE: 'Europe/Paris' };
  const { rows, error } = await totals({ from: '2024-03-05', to: '2024-03-06' }, env);
  expect(rows).toEqual([]);
  expect(error?.message).toContain('Set TIME_ZONE');
});

it('refuses edges that only expired minutes could give, and names a range that works', async () => {
  const { env } = await shortRetention();
  await influx.write(db, full('5m', 5, 'a', T, 3));
  const { lines, error } = await totals(between(T + 2, T + 10), env);
  expect(lines).toEqual([]);
  expect(error?.message).toMatch(/usage_1m is kept only from .*00:02:00Z is inside a 5m window/);
  const [, from, to] = /--from (\S+Z) --to (\S+Z)/.exec(error!.message)!;
  expect((await totals({ from, to }, env)).rows).toEqual(['a,10,10,10,']);
});

it('takes whole windows whose minutes were deleted, and refuses to cut one', async () => {
  await influx.write(db, [...full('5m', 5, 'a', T, 2), ...minutes('a', T + 5, times(5))]);
  expect((await totals(between(T, T + 7))).rows).toEqual([`a,7,7,7,${disagree(0, 5)}`]);
  expect((await totals(between(T + 2, T + 7))).error?.message).toContain('edges of 5m windows');
});

it('warns of a rise near readings that have expired, and keeps the rollups that hold them', async () => {
  const { env, today } = await shortRetention();
  const register = { ...env, USAGE_FIELDS: 'usage:register' };
  await recordSettings(settingsOf(register));
  const [lost, from] = [today - 4 * 1440, today - 1440];
  await influx.write(env.INFLUXDB_BUCKET, [
    ...minutes('a', from + 1, [100, 101, 103]),
    ...minutes('a', today, [130]),
  ]);
  await influx.write(db, [
    point('5m', 'a', lost, 'usage=0,samples=1i'),
    point('5m', 'a', from, 'usage=7,samples=3i'),
    point('5m', 'a', today - 5, 'usage=27,samples=0i'),
    point('5m', 'a', today, 'usage=0,samples=1i'),
  ]);
  const rowOf = async (start: number, end: number) =>
    (await totals(between(start, end), register)).rows.join();
  expect(await rowOf(from, from + 3)).toMatch(
    /^a,3,2,3,.*readings that decide the rise .* may have expired/,
  );
  const whole = await rowOf(from, today + 5);
  expect(whole).toMatch(/^a,34,4,1445,/);
  expect(whole).not.toMatch(/disagree|expired/);
});

it('gives no total under another function than the rollups were made with', async () => {
  const register = times(21).map((_, i) => 100 + i);
  await influx.write(db, [...minutes('a', T, register), ...full('5m', 5, 'a', T, 4)]);
  for (const from of [T, T + 1]) {
    const { lines, error } = await totals(between(from, T + 20));
    expect(error?.message).toContain('USAGE_FIELDS=usage:register would fit');
    expect(lines).toEqual([]);
  }
  const right = await totals(between(T + 1, T + 20), { USAGE_FIELDS: 'usage:register' });
  // With no record, the registers are taken to be an earlier release's.
  expect(right.rows).toEqual([`a,19,19,19,${MISFIT}`]);
});

it('refuses when none of the fields is stored, and warns when some are not', async () => {
  await influx.write(db, [...minutes('a', T, times(5)), ...full('5m', 5, 'a', T, 1)]);
  const range = between(T, T + 5);
  const none = await totals(range, { USAGE_FIELDS: 'kwh:sum' });
  expect(none.error?.message).toMatch(/no field kwh .* set USAGE_FIELDS=usage:sum, with/);
  expect(none.lines).toEqual([]);
  expect(await totals(range, { USAGE_FIELDS: 'usage:sum,kwh:sum' })).toMatchObject({
    rows: ['a,5,,5,5,'],
    warnings: expect.stringContaining('no field kwh'),
    error: undefined,
  });
});

it('takes no total from rollups that lack the field of the minutes', async () => {
  await influx.write(db, [point('1m', 'a', T, 'kwh=2'), point('5m', 'a', T, 'usage=1,samples=1i')]);
  const [range, env] = [between(T, T + 5), { USAGE_FIELDS: 'kwh:sum' }];
  expect((await totals(range, env)).error?.message).toMatch(/usage_5m .* no field kwh.*--repair/);
  expect((await totals({ ...range, resolution: '1m' }, env)).rows).toEqual([
    `a,2,1,5,"${missing(1, 5)}; ${disagree(0, 5)}"`,
  ]);
});
