import { Ring } from '#control';
import { claimAsShard } from '../../support/control';
import { minuteOf, settingsOf } from '../influxdb/influx-rig';
import { checkRollups, startInfluxd } from '../../support';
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

it('lists missing rollups, wrong values and missing counts apart, and repairs each', async () => {
  await influx.write(db, [
    ...minutes('a,site=x', T, ones(20)),
    rollup('a,site=x', T, 'usage=5,samples=5i'),
    rollup('a,site=x', T + 5, 'usage=2'),
    rollup('a,site=x', T + 10, 'usage=5'),
  ]);
  const found = await run(DAY);
  expect(found).toMatchObject({ code: 1, stderr: '' });
  expect(found.stdout.split('\n')).toEqual([
    'wrong-values    2024-03-05T10:05:00Z  usage_5m,device_id=a,site=x  usage 2, expected 5; samples none, expected 5',
    'missing-counts  2024-03-05T10:10:00Z  usage_5m,device_id=a,site=x  samples none, expected 5',
    'missing         2024-03-05T10:15:00Z  usage_5m,device_id=a,site=x  expected usage 5, samples 5',
    '',
    'Checked 4 windows of 1 device, from 2024-03-05T00:00:00Z to 2024-03-06T00:00:00Z.',
    'Missing rollups: 1.',
    'Rollups with wrong values: 1.',
    'Rollups with right values but no counts: 1.',
    '3 differences; --repair mends 3.',
    '',
  ]);
  expect(proxy.requests.filter(({ path }) => path === '/write')).toEqual([]);

  const repaired = await verify([...DAY, '--repair']);
  expect(repaired).toMatchObject({ code: 0, summary: { repaired: 3, remaining: 0 } });
  expect(repaired.findings[0]).toEqual({
    kind: 'wrong-values',
    shard: 'default',
    measurement: 'usage_5m',
    device: 'a',
    tags: { site: 'x' },
    time: '2024-03-05T10:05:00Z',
    stored: { usage: 2 },
    expected: { usage: 5, samples: 5 },
    repaired: true,
  });
  expect(await checkRollups(influx, db)).toEqual({ windows: 4, differences: [] });
  expect(proxy.count('usage_5m')).toBe(3);
});

it('repairs 10:02 to 10:07 in a local zone as two whole windows, the same twice', async () => {
  const ten = minuteOf('2024-03-05T04:15');
  await influx.write(db, minutes('a', ten - 5, [...Array(20).keys()]));
  const args = ['--from', '2024-03-05T10:02', '--to', '2024-03-05T10:07', '--repair'];
  for (const repaired of [2, 0]) {
    expect(await verify(args, { TIME_ZONE: 'Asia/Kathmandu', TZ: 'America/Lima' })).toMatchObject({
      code: 0,
      from: '2024-03-05T10:00:00+05:45',
      to: '2024-03-05T10:10:00+05:45',
      summary: { windows: 2, repaired },
    });
    expect(await influx.points(db, 'usage_5m')).toEqual([
      { device_id: 'a', time: ten * 60, usage: 35, samples: 5 },
      { device_id: 'a', time: (ten + 5) * 60, usage: 60, samples: 5 },
    ]);
  }
});

it('builds every tier of a history under other names, through a 25-hour day', async () => {
  const start = minuteOf('2023-10-27T22:00');
  const lines = [...Array(3 * 1440 + 60).keys()].map((i) => {
    const volts = i % 7 === 0 ? '' : `,volts=${220 + (i % 13)}`;
    return `power,meter=a wh=${i % 11}i${volts} ${(start + i) * 60}`;
  });
  await influx.write(db, lines);
  const env = {
    TIME_ZONE: 'Europe/Paris',
    ROLLUP_INTERVALS: '5m,1h,1d',
    MEASUREMENT_NAMES: '1m=power',
    DEVICE_TAG: 'meter',
    SAMPLES_FIELD: 'n',
    USAGE_FIELDS: 'wh:sum:int,volts:mean',
  };
  const built = await run([...EVER, '--repair'], env);
  expect(built.code).toBe(0);
  expect(built.stdout).toContain('Missing rollups: 952 (100 listed; --all lists the rest).');
  expect(proxy.count('usage_1h')).toBe(73);
  for (const [interval, windows] of Object.entries({ '5m': 876, '1h': 73, '1d': 3 })) {
    const check = await checkRollups(influx, db, {
      interval,
      fields: { wh: 'sum', volts: 'mean' },
      minutesMeasurement: 'power',
      samplesField: 'n',
      timeZone: interval === '1d' ? env.TIME_ZONE : undefined,
    });
    expect(check).toEqual({ windows, differences: [] });
  }

  await influx.write(db, `usage_1h,meter=a wh=0i ${(start + 1500) * 60}`);
  const mended = await verify([...EVER, '--repair'], env);
  expect(mended.findings).toMatchObject([{ measurement: 'usage_1h', repaired: true }]);
});

it('books a register across days, and lists the rise over a longer gap', async () => {
  const later = T + 30 * 1440;
  await influx.write(db, [
    ...minutes('a', T, [100, 101, 0, 103]),
    ...minutes('a', T + 2 * 1440, [110, 111]),
    ...minutes('a', later, [500, 502]),
  ]);
  const env = { USAGE_FIELDS: 'usage:register', REGISTER_MAX_GAP: '7d' };
  expect(await verify([...EVER, '--repair'], env)).toMatchObject({ code: 0 });
  expect((await stored()).map(([rise]) => rise)).toEqual([3, 7, 1, 2]);
  const { code, findings } = await verify(['--from', '2024-03-07', '--to', '2024-05-01'], env);
  expect([code, findings]).toMatchObject([
    0,
    [
      { kind: 'unbooked-rise', field: 'usage', amount: 389, previousTime: '2024-03-07T10:01:00Z' },
      { kind: 'carried-in', amount: 7, previousTime: '2024-03-05T10:03:00Z' },
    ],
  ]);
});

it('spans the shards, takes --device, and passes over copies on the wrong shard', async () => {
  const other = await startInfluxd({ own: true });
  try {
    await other.createDatabase({ name: db });
    const env = { INFLUXDB_URL: '', INFLUXDB_SHARDS: `one=${proxy.url},two=${other.url}` };
    const settings = settingsOf({ ...influx.env, ...env, INFLUXDB_BUCKET: db });
    for (const shard of ['one', 'two']) await claimAsShard(shard, settings);
    const ring = new Ring(['one', 'two']);
    const ids = [...Array(120).keys()].map((i) => `m${i}`);
    const moved = ids.filter((id) => ring.locate(id) === 'two');
    const linesOf = (devices: string[]) => devices.flatMap((id) => minutes(id, T, [1]));
    await influx.write(db, linesOf(ids));
    await other.write(db, linesOf(moved));

    const one = await verify([...DAY, '--repair', '--device', moved[0]], env);
    expect(one.findings).toMatchObject([{ device: moved[0], shard: 'two', repaired: true }]);
    expect((await verify([...DAY, '--repair'], env)).summary).toMatchObject({
      devices: 120,
      repaired: 119,
      misplacedDevices: moved.length,
    });
    expect(await other.count(db, 'usage_5m')).toBe(moved.length);
    expect(await influx.count(db, 'usage_5m')).toBe(120 - moved.length);
    expect(await run(DAY)).toMatchObject({ code: 1, stderr: expect.stringContaining('shard one') });
  } finally {
    await other.stop();
  }
});
