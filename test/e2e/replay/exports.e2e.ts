import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { useRigs } from '../../support/suite';

const newRig = useRigs();

it('closes the old day with the midnight reading, once, whichever way it comes', async () => {
  const env = {
    TIMESTAMP_MARKS: 'end',
    TIME_ZONE: 'Europe/Paris',
    USAGE_FIELDS: 'usage:register',
    ROLLUP_INTERVALS: '1d',
    JOURNAL: '1m',
    MESSAGE_MAPPING_FILE: 'mapping.jsonata',
  };
  const rig = await newRig({ env });
  const readings = [
    ['2025-06-30T23:45+02:00', 100],
    ['2025-07-01T00:00+02:00', 103],
    ['2025-07-01T00:15+02:00', 104],
  ] as const;
  const files = {
    'mapping.jsonata': ['{"deviceId": "mapped", "timestamp": data.at, "usage": data.kwh}'],
    'live.ndjson': readings.map(([at, kwh]) => JSON.stringify({ at, kwh })),
    'portal.csv': [
      'device,time,usage',
      'table,2025-06-30T23:30+02:00,fault',
      // The earlier reading of this minute comes last, and is folded away.
      'table,2025-07-01T00:00:40+02:00,103',
      ...readings.map(([at, kwh]) => `table,${at},${kwh === 103 ? 102 : kwh}`),
    ],
    'dump.lp': readings.map(([at, kwh]) => `grid,device_id=lines usage=${kwh} ${Date.parse(at)}`),
    // These times are the stored ones, as an export gives them.
    'export.csv': [
      'time,device_id,usage',
      ...readings.map(([at, kwh]) => `${Date.parse(at) - 60_000},again,${kwh}`),
    ],
  };
  for (const [name, lines] of Object.entries(files))
    writeFileSync(join(rig.cwd, name), lines.join('\n'));

  const replay = (...args: string[]) =>
    rig.sluice(['replay', ...args, '--topic', rig.feed.topic, '--json']);
  const [first, second] = await Promise.all([
    replay('live.ndjson', 'portal.csv', 'dump.lp', '--skip-bad-rows'),
    replay('export.csv', '--timestamp-marks', 'start'),
    rig.spawnWorker().then((worker) => worker.ready()),
  ]);
  expect([first.code, second.code]).toEqual([0, 0]);
  expect(first.stderr).toMatch(/portal\.csv, line 2: "fault"/);
  expect(JSON.parse(first.stdout)).toMatchObject({ messages: 5, badRows: 1 });
  await rig.allAcked();

  const days = await rig.points('usage_1d');
  for (const device of ['mapped', 'table', 'lines', 'again']) {
    const booked = days.filter((day) => day.device_id === device).map((day) => day.usage);
    expect([device, booked]).toEqual([device, [3, 1]]);
  }
});
