import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withJobBoard } from '#jobs';
import { Ring } from '#control';
import { claimAsShard } from '../../support/control';
import {
  between,
  DAY,
  db,
  envWith,
  exported,
  gaps,
  influx,
  minutes,
  missing,
  point,
  settingsOf,
  T,
  times,
  totals,
  useInflux,
} from './export-rig';
import { runSluice, startInfluxd, tempDir } from '../../support';

useInflux();

it('spans the shards, and counts a moved device once', async () => {
  const other = await startInfluxd();
  try {
    await other.createDatabase({ name: db });
    const env = {
      ROLLUP_INTERVALS: 'none',
      INFLUXDB_URL: '',
      INFLUXDB_SHARDS: `a=${influx.url},b=${other.url}`,
    };
    for (const name of ['a', 'b']) await claimAsShard(name, settingsOf(env));
    const ring = new Ring(['a', 'b']);
    const ids = times(120).map((_, i) => `m${i}`);
    const of = (shard: string) => ids.filter((id) => ring.locate(id) === shard);
    await influx.write(
      db,
      ids.flatMap((id) => minutes(id, T, [1])),
    );
    await other.write(
      db,
      of('b').flatMap((id) => minutes(`${id},site=x`, T, [2])),
    );
    const range = between(T, T + 2);
    expect((await totals(range, env)).rows.sort()).toEqual(
      [
        ...of('a').map((id) => `${id},,1,1,2,${missing(1, 2)}`),
        ...of('b').map((id) => `${id},x,2,1,2,${missing(1, 2)}`),
      ].sort(),
    );
    expect((await gaps(range, env)).rows).toHaveLength(120);
    expect((await exported(range, env)).rows).toHaveLength(120);
  } finally {
    await other.stop();
  }
});

it('notes a cancelled job that stored points, and fails --strict while a job is unfinished', async () => {
  const report = (id: string, points: number) =>
    `usage_jobs,job=${id},reporter=w messages_stored=0i,points_stored=${points}i,dead_letters=0i,messages_cancelled=0i,messages_total=5i,messages_held=0i,messages_under_way=0,messages_per_second=0,cancelled=false`;
  const cancel = (id: string) =>
    withJobBoard(settingsOf({}), console.warn, (board) => board.cancel(id));
  const strictly = () =>
    totals({ ...between(T, T + 1), strict: true }, { ROLLUP_INTERVALS: 'none' });
  await influx.write(db, [...minutes('a', T, [1]), report('part', 516), report('none', 0)]);
  expect(await strictly()).toMatchObject({
    rows: ['a,1,1,1,'],
    warnings: expect.stringContaining('the job "part" is unfinished'),
    error: { message: 'Failed by --strict: a job is unfinished, or may be' },
  });
  const newer = times(100).map((_, at) =>
    report(`later-${at}`, 1).replace('stored=0i', 'stored=5i'),
  );
  await influx.write(db, newer);
  expect((await strictly()).error?.message).toContain('a job is unfinished');
  await cancel('part');
  await cancel('none');
  expect(await strictly()).toMatchObject({
    warnings: expect.stringMatching(/^[^\n]*the job "part" was cancelled after 516 points[^\n]*$/),
    error: undefined,
  });
  await withJobBoard(settingsOf({}), console.warn, (board) => board.settle('part'));
  expect(await strictly()).toMatchObject({ warnings: '', error: undefined });
});

it('warns of dead letters on stderr, and exits 1 on a refusal and 2 on wrong usage', async () => {
  const cwd = tempDir('export');
  mkdirSync(join(cwd, 'dead-letters'));
  writeFileSync(join(cwd, 'dead-letters', 'letters.ndjson'), '{}\n');
  await influx.write(db, point('5m', 'a', T, 'usage=2'));
  const run = (...args: string[]) =>
    runSluice(['export', '--from', DAY.from, '--to', DAY.to, ...args], { cwd, env: envWith({}) });
  const [listed, refused, both, json] = await Promise.all([
    run('--gaps'),
    run('--totals'),
    run('--totals', '--gaps'),
    run('--resolution', '5m', '--json'),
  ]);
  expect(JSON.parse(json.stdout)).toMatchObject({ device: 'a', usage: 2 });
  expect(listed).toMatchObject({ code: 0, stdout: expect.stringMatching(/^device,.*\na,.*\n$/) });
  expect(refused).toMatchObject({ code: 1, stdout: '' });
  expect(both.code).toBe(2);
  for (const { stderr } of [listed, refused]) expect(stderr).toContain('Dead letters are waiting');
});

it('tells of a meter, and exits 1 on an id that is unknown', async () => {
  const now = Math.floor(Date.now() / 60_000);
  await influx.write(db, minutes('meter-1,site=x', now - 30, [1, 2, 3], 15));
  const env = envWith({ ROLLUP_INTERVALS: 'none' });
  const run = (...args: string[]) => runSluice(['meter', ...args], { cwd: tempDir('meter'), env });
  const [json, unknown] = await Promise.all([run('meter-1', '--json'), run('meter')]);
  expect(JSON.parse(json.stdout)).toMatchObject({
    reporting: true,
    series: [{ tags: { site: 'x' }, intervalMinutes: 15, lastReading: { values: { usage: 3 } } }],
    deadLetters: [],
  });
  expect(unknown).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('contain it: "meter-1"'),
  });
});
