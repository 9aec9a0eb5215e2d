import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { range, TEN } from '../../support/meters';
import { useRigs } from '../../support/suite';
import { publishAt, usageOf } from './journal-rig';

const newRig = useRigs();
const DAY = ['--from', '2026-07-01', '--to', '2026-07-02'];
const NEXT_DAY = 1500;

const deltas = (deviceId: string, seconds: number[], usage = 1) => ({
  deviceId,
  readings: seconds.map((second) => ({ timestamp: TEN + second, usage })),
});
const every = (step: number, count: number, from = 0) => range(count).map((n) => from + n * step);

test('with no settings, totals are right or warn, and verify agrees with the worker', async () => {
  const rig = await newRig();
  // The worker of a database that has no journal yet keeps one reading a minute.
  const before = await rig.startWorker({ JOURNAL: 'off' });
  publishAt(rig, 2, deltas('upgraded', [0, 60], 5));
  await rig.allAcked();
  await before.stop();

  await rig.startWorker();
  publishAt(rig, 3, deltas('upgraded', [70, 80, 120]));
  publishAt(rig, 5, deltas('restamped', every(60, 5, 2)));
  publishAt(rig, NEXT_DAY, deltas('restamped', every(60, 5), 2));
  publishAt(rig, 5, deltas('undecided', every(10, 30).toSpliced(12, 1)));
  publishAt(rig, NEXT_DAY, deltas('undecided', [120]));
  const rows = every(10, 12).map((second) => `${new Date((TEN + second) * 1000).toISOString()},1`);
  writeFileSync(join(rig.cwd, 'rows.csv'), ['timestamp,usage', ...rows].join('\n'));
  const replay = ['replay', 'rows.csv', '--device', 'replayed', '--topic', rig.feed.topic];
  expect(await rig.sluice([...replay, '--rate', '100'])).toMatchObject({ code: 0 });
  await rig.allAcked();
  expect(await usageOf(rig, 'upgraded', 'usage_1m')).toEqual([5, 2, 1]);
  expect(await usageOf(rig, 'restamped', 'usage_5m')).toEqual([10]);
  expect(await usageOf(rig, 'replayed', 'usage_1m')).toEqual([6, 6]);

  const span = ['--from', '2026-07-01T10:00', '--to', '2026-07-01T10:05'];
  const totalOf = (device: string) =>
    rig.sluice(['export', ...span, '--totals', '--strict', '--device', device]);
  const [restamped, undecided, verified] = await Promise.all([
    totalOf('restamped'),
    totalOf('undecided'),
    rig.sluice(['verify', ...DAY]),
  ]);
  expect(restamped).toMatchObject({ code: 0, stdout: expect.stringContaining('restamped,10,') });
  expect(undecided).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/undecided,25,.*10:02/),
  });
  expect(verified).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('The rollups are right, but 1 event'),
  });

  publishAt(rig, 5, deltas('resent', every(60, 5)));
  await rig.allAcked();
  publishAt(rig, NEXT_DAY, deltas('resent', [0], 5));
  await rig.allAcked();
  const [resent, again] = await Promise.all([totalOf('resent'), rig.sluice(['verify', ...DAY])]);
  expect(resent).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/resent,9,.*add 4 to it/),
  });
  expect(again).toMatchObject({ code: 0, stdout: expect.stringContaining('but 2 events') });
});
