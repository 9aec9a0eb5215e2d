import { nowMinute, settingsOf } from '../influxdb/influx-rig';
import { recordSettings } from '../../support/control';
import { faults } from '../../support';
import {
  DAY,
  db,
  EVER,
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

it('leaves rollups whose minutes, or whose previous reading, have expired', async () => {
  const short = await influx.createDatabase({ retention: '2h' });
  const recent = nowMinute() - (nowMinute() % 5) - 30;
  const env = {
    INFLUXDB_BUCKET: short,
    INFLUXDB_ROLLUP_BUCKET: db,
    USAGE_FIELDS: 'usage:register',
    REGISTER_MAX_GAP: '1h',
  };
  await recordSettings(settingsOf({ ...influx.env, ...env }));
  await influx.write(short, minutes('a', recent + 1, [100, 101, 102, 103, 104, 105]));
  await influx.write(db, [
    rollup('a', recent - 1000, 'usage=7,samples=5i'),
    rollup('a', recent, 'usage=9,samples=4i'),
    rollup('a', recent + 5, 'usage=0,samples=2i'),
  ]);
  expect(await verify([...EVER, '--repair'], env)).toMatchObject({
    code: 0,
    summary: { expiredWindows: 2, differences: 1, repaired: 1 },
  });
  expect((await stored()).map(([rise]) => rise)).toEqual([7, 9, 1]);
});

it('takes rollups from before the first minute for expired where retention is not told', async () => {
  // InfluxDB 1.x tells its retention over InfluxQL, and 2.x over its own API.
  proxy.on(
    ({ path, statement }) => statement.includes('RETENTION') || path.startsWith('/api/v2/buckets'),
    faults.reply(403),
  );
  await influx.write(db, [
    ...minutes('a', T + 3, ones(7)),
    rollup('a', T - 5, 'usage=5,samples=5i'),
    rollup('a', T, 'usage=5,samples=5i'),
  ]);
  expect(await verify([...DAY, '--repair'])).toMatchObject({ summary: { expiredWindows: 2 } });
  expect(await stored()).toEqual(new Array(3).fill([5, 5]));
});

it('reports, but does not touch, a closed period and a rollup with no minutes', async () => {
  await influx.write(db, [
    ...minutes('a', T, ones(10)),
    rollup('a', T, 'usage=1,samples=5i'),
    rollup('a', T + 5, 'usage=1,samples=5i'),
    rollup('gone', T + 5, 'usage=9,samples=5i'),
  ]);
  expect(await verify([...DAY, '--repair'], { CLOSED_BEFORE: '2024-03-05T10:05' })).toMatchObject({
    code: 1,
    findings: [
      { repaired: false, leftBecause: expect.stringContaining('CLOSED_BEFORE') },
      { repaired: true },
      { kind: 'no-minutes', device: 'gone', repaired: false },
    ],
    summary: { closed: 1, remaining: 2 },
  });
  expect((await stored()).map(([usage]) => usage)).toEqual([1, 5, 9]);
});

it('says why a rollup could not be repaired', async () => {
  await influx.write(db, minutes('a', T, [1e308, 1e308]));
  const { code, stdout } = await run([...DAY, '--repair']);
  expect(code).toBe(1);
  expect(stdout).toMatch(/left: .*too large/);
});

it("reports a device's minute in two series, unless TAG_KEYS makes them channels", async () => {
  await influx.write(db, [
    ...minutes('a,fw=1', T, ones(4)),
    ...minutes('a,fw=\x1b[2J', T + 2, ones(4)),
    ...minutes('b,fw=1', T, ones(2)),
    ...minutes('b,fw=2', T + 2, ones(2)),
  ]);
  const { code, stdout } = await run([...DAY, '--repair']);
  expect(code).toBe(1);
  expect(stdout.match(/^two-series.*/gm)).toEqual([
    expect.stringMatching(/10:02:00Z.*device_id=a.*2 readings counted twice.*fw=1.*10:04:00Z$/),
  ]);
  expect(stdout).toContain('TAG_KEYS');
  expect(stdout).not.toContain('\x1b');
  expect(await verify(DAY, { TAG_KEYS: 'fw' })).toMatchObject({
    code: 0,
    findings: [{ kind: 'two-series' }],
  });
});

it('does not build a finer tier into a rollup that has outlived some of its minutes', async () => {
  const start = Math.floor(nowMinute() / 1440) * 1440 - 1440;
  const hoursSinceNoon = Math.floor((nowMinute() - start - 720) / 60);
  const short = await influx.createDatabase({ retention: `${hoursSinceNoon}h` });
  await influx.write(short, minutes('a', start + 1000, ones(5)));
  await influx.write(db, `usage_1d,device_id=a usage=1440,samples=1440i ${start * 60}`);
  const env = { INFLUXDB_BUCKET: short, INFLUXDB_ROLLUP_BUCKET: db, ROLLUP_INTERVALS: '5m,1d' };
  const { code } = await verify([...EVER, '--repair'], env);
  expect(await stored('usage_1d')).toEqual([[1440, 1440]]);
  expect(code).toBe(1);
});
