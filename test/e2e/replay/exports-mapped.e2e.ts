import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runSluice } from '../../support/cli';
import { useRigs } from '../../support/suite';

const newRig = useRigs();
const example = (name: string) => join(__dirname, '../../../mappings/csv', name);
const env = { TIME_ZONE: 'Europe/Berlin' };

it('stores the worked examples as jobs, and never uses an id twice', async () => {
  const rig = await newRig({ env: { ...env, ROLLUP_INTERVALS: '1d' } });
  const replay = (mapping: string, ...args: string[]) =>
    rig.sluice([
      ...['replay', example(mapping.replace(/\.\w+$/, '.csv')), '--mapping', example(mapping)],
      ...['--topic', rig.feed.topic, ...args],
    ]);
  const piped = (job: string, topic = rig.feed.topic, more = {}) =>
    rig.sluice(['replay', '-', '--topic', topic, '--job', job], {
      input: 'device,time,usage\na,2025-11-03,1\nb,2025-11-03,2\n',
      env: more,
    });

  const first = await Promise.all([
    replay('hour-number.mjs'),
    replay('day-per-row.jsonata', '--job', 'shops'),
    replay('range-and-unit.mjs', '--device', 'house'),
    piped('piped', 'no-such-topic'),
    piped('unasked', rig.feed.topic, { INFLUXDB_URL: undefined }),
    rig.sluice(['jobs', 'cancel', 'mistake', '--yes']),
  ]);
  expect(first.map(({ code }) => code)).toEqual([0, 0, 0, 1, 1, 0]);
  expect(first[4].stderr).toMatch(/cannot be asked[^]*--attribute sluice-job=ID/);

  // No worker has run yet, so only the commands can have made these ids known.
  const [known, cancelled, free] = await Promise.all([
    piped('shops'),
    piped('mistake'),
    piped('piped'),
  ]);
  expect([known.code, cancelled.code, free.code]).toEqual([1, 1, 0]);
  expect(known.stderr).toMatch(/"shops" is known already/);
  expect(cancelled.stderr).toMatch(/"mistake" is known already, and is cancelled/);

  const body = { deviceId: 'recorded', timestamp: '2025-11-03T10:00Z', usage: 5 };
  const data = Buffer.from(JSON.stringify(body)).toString('base64');
  writeFileSync(
    join(rig.cwd, 'old.json'),
    JSON.stringify({ data, attributes: { 'sluice-job': 'mistake' } }),
  );
  await Promise.all([
    rig.sluice(['replay', 'old.json', '--topic', rig.feed.topic]),
    rig.startWorker(),
  ]);
  await rig.allAcked();

  const totals: Record<string, number[]> = {};
  for (const { device_id: id, usage } of await rig.points('usage_1d'))
    (totals[String(id)] ??= []).push(Number(Number(usage).toFixed(6)));
  expect(totals).toEqual({
    'flat-2': [0.8, 1.8, 0.4],
    bakery: [51.75, 20.25],
    kiosk: [7.75],
    house: [1.84, 0.075],
    a: [1],
    b: [2],
    recorded: [5],
  });
  const jobs = JSON.parse((await rig.sluice(['jobs', '--json'])).stdout);
  expect(jobs).toContainEqual(expect.objectContaining({ id: 'piped', messagesTotal: 2 }));
});

it.each([
  [
    'hour-number.mjs',
    'Meter;Day;Hour;kWh\nm;30/03/2025;3;1\nm;30/03/2025;24;9\nm;26/10/2025;4;2',
    { '2025-03-30T01:00:00Z': 1, '2025-10-26T01:00:00Z': 2 },
    /line 3: .*hour-number\.mjs, line \d+.*has the hours 1 to 23/,
  ],
  [
    'day-per-row.jsonata',
    'meter,date,02:00,02:00,Sum\nm,2025-10-26,1,2\n',
    {},
    /line 2: .*day-per-row\.jsonata, line \d+.*"Sum" is not/,
  ],
  [
    'day-per-row.jsonata',
    'meter,date,01:00,02:00,02:00\nm,2025-10-26,,1,2\n',
    { '2025-10-26T00:00:00Z': 1, '2025-10-26T01:00:00Z': 2 },
    /numbered for the mapping/,
  ],
])(
  '%s keeps the hours apart when the clocks change, and names the line of a throw',
  async (mapping, input, expected, said) => {
    const flags = ['--dry-run', '--skip-bad-rows', '--repeated-hour', 'in-order'];
    const { stdout, stderr } = await runSluice(
      ['replay', '-', '--mapping', example(mapping), ...flags],
      { input, env },
    );
    const readings: { timestamp: string; usage: number }[] = stdout
      ? JSON.parse(stdout).readings
      : [];
    expect(Object.fromEntries(readings.map((r) => [r.timestamp, r.usage]))).toEqual(expected);
    expect(stderr).toMatch(said);
  },
);

it('reads NEM12 in market time and kWh, by channel, without the intervals that have no data', async () => {
  const { stdout } = await runSluice(
    ['replay', example('nem12.csv'), '--mapping', example('nem12.mjs'), '--dry-run'],
    { env: { ...env, USAGE_FIELDS: 'usage:sum,exported:sum' } },
  );
  const channels = stdout
    .trim()
    .split('\n')
    .map((line) => {
      const { deviceId, tags, readings } = JSON.parse(line);
      const total = (field: string) =>
        readings.reduce((sum: number, reading: Record<string, number>) => sum + reading[field], 0);
      const totals = [total('usage'), total('exported')];
      return [deviceId, tags.channel, readings[0].timestamp, readings.length, ...totals];
    });
  expect(channels).toEqual([
    ['4100000007', 'E1', '2025-11-02T14:00:00Z', 72, 27, 0],
    ['4100000007', 'B1', '2025-11-02T14:00:00Z', 48, 0, 6],
  ]);
});

it('loses no interval of NEM12 unseen, when a file is cut off or a bad record follows a day', async () => {
  const rows = readFileSync(example('nem12.csv'), 'utf8').split('\n');
  const replay = (input: string[], ...args: string[]) =>
    runSluice(['replay', '-', '--mapping', example('nem12.mjs'), '--dry-run', ...args], {
      env,
      input: input.join('\n'),
    });
  const [cut, skipped, bad] = await Promise.all([
    replay(rows.slice(0, 4)),
    replay([...rows.slice(0, 5), '400,25,4'], '--skip-bad-rows'),
    replay([...rows.slice(0, 5), '300,20251105,1', '900'], '--skip-bad-rows'),
  ]);
  expect(cut).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/line 4.*cut off/),
  });
  expect(skipped.stderr).toMatch(/line 6.*cut off.*24 intervals from 20251104 12:00/);
  expect(JSON.parse(skipped.stdout).readings).toHaveLength(72);
  expect(JSON.parse(bad.stdout).readings).toHaveLength(96);
});
