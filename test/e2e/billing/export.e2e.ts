import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { claimShard, Ring } from '#sharding';
import {
  between,
  DAY,
  db,
  envWith,
  exported,
  gaps,
  influx,
  minutes,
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
    const env = { INFLUXDB_URL: '', INFLUXDB_SHARDS: `a=${influx.url},b=${other.url}` };
    for (const name of ['a', 'b']) await claimShard(name, settingsOf(env));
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
      [...of('a').map((id) => `${id},,1,1,2,`), ...of('b').map((id) => `${id},x,2,1,2,`)].sort(),
    );
    expect((await gaps(range, env)).rows).toHaveLength(120);
    expect((await exported(range, env)).rows).toHaveLength(120);
  } finally {
    await other.stop();
  }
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
