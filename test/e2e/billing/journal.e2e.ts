import { InfluxStore } from '#influx';
import { runSluice } from '../../support';
import {
  DAY,
  db,
  envWith,
  exported,
  influx,
  minutes,
  point,
  settingsOf,
  T,
  useInflux,
} from './export-rig';

useInflux();

type Env = Record<string, string>;
/** A device, the seconds from T to its reading and to its publishing, and its values. */
type Version = [string, number, number, ...number[]];

async function journal(env: Env, versions: Version[]) {
  const store = new InfluxStore(influx.url, settingsOf(env));
  const slices = versions.map(([deviceId, at, published, ...values]) => {
    const series = { deviceId, key: `device_id=${deviceId}` };
    const publishedAtMs = (T * 60 + published) * 1000;
    return { run: { series, minutes: [T + at / 60], values, publishedAtMs }, from: 0, to: 1 };
  });
  expect(await store.write('journal', slices)).toEqual({ kind: 'stored' });
  store.close();
}

async function repair(env: Env) {
  const { code, stdout } = await runSluice(
    ['verify', '--from', DAY.from, '--to', DAY.to, '--repair', '--json'],
    { env: envWith({ ROLLUP_FLUSH_INTERVAL_MS: '1', ...env }) },
  );
  const findings: Record<string, unknown>[] = JSON.parse(stdout).findings;
  return { code, found: findings.map((f) => [f.device, f.kind, f.repaired].join(' ')).sort() };
}

it('repairs minutes from the journal, and leaves those that are closed or older than it', async () => {
  const env = {
    JOURNAL: '1m',
    USAGE_FIELDS: 'usage:sum,old:sum',
    CLOSED_BEFORE: '2024-03-05T00:05Z',
  };
  await journal(env, [
    ['stale', 300, 900, 10, NaN],
    ['stale', 300, 400, 500, NaN],
    ['lost', 300, 400, 7, NaN],
    ['older', 300, 400, 1, NaN],
    ['closed', 0, 400, 2, NaN],
  ]);
  await influx.write(db, [
    ...minutes('stale', T + 5, [500]),
    point('5m', 'stale', T + 5, 'usage=500,samples=1i'),
    point('1m', 'older', T + 5, 'usage=1,old=3'),
    ...minutes('older', T + 6, [4]),
    point('5m', 'older', T + 5, 'usage=5,old=3,samples=2i'),
    ...minutes('closed', T, [1]),
    point('5m', 'closed', T, 'usage=1,samples=1i'),
  ]);
  expect(await repair(env)).toEqual({
    code: 1,
    found: [
      'closed wrong-minute false',
      'lost missing true',
      'lost missing-minute true',
      'stale wrong-minute true',
      'stale wrong-values true',
    ],
  });
  const usage = async (tier: string) =>
    (await influx.points(db, `usage_${tier}`)).map((p) => `${p.device_id} ${p.usage}`);
  expect(await usage('1m')).toEqual(['closed 1', 'lost 7', 'older 1', 'older 4', 'stale 10']);
  expect(await usage('5m')).toEqual(['closed 1', 'lost 7', 'older 5', 'stale 10']);
});

it('adds up the seconds of a minute, with no rollups above it', async () => {
  const env = { JOURNAL: '1s', ROLLUP_INTERVALS: 'none' };
  await journal(env, [
    ['a', 10, 10, 5],
    ['a', 20, 20, 9],
    ['a', 20, 99, 6],
  ]);
  await influx.write(db, minutes('a', T, [5]));
  expect(await repair(env)).toEqual({ code: 0, found: ['a wrong-minute true'] });
  expect((await exported({}, env)).rows).toEqual(['a,2024-03-05T00:00:00Z,11']);
  expect((await exported({ resolution: 'journal' }, env)).rows.at(-1)).toBe(
    'a,2024-03-05T00:00:20Z,2024-03-05T00:01:39Z,6',
  );
});

it('exports each version with its publish time, the newest last', async () => {
  const env = { JOURNAL: '1m', TIME_ZONE: 'Asia/Seoul' };
  await journal(env, [
    ['a', 60, 86_400.25, 10],
    ['a', 60, 61, 500],
  ]);
  const options = { resolution: 'journal', from: '2000-01-02', to: '2100-01-01' };
  expect((await exported(options, env)).lines).toEqual([
    'device,timestamp,published,usage',
    'a,2024-03-05T09:01:00+09:00,2024-03-05T09:01:01+09:00,500',
    'a,2024-03-05T09:01:00+09:00,2024-03-06T09:00:00.250+09:00,10',
  ]);
  expect((await exported(options, { JOURNAL: 'off' })).error?.message).toContain('needs JOURNAL');
  expect((await exported({ ...options, totals: true }, env)).error?.message).toContain('versions');
});
