// InfluxDB 3 is not run here. A proxy gives the installed server the ways that the source of
// 3 Core 3.10 shows, and the one statement to a request of 3.0 to 3.6.
import { type Action, anyRequest, InfluxClient, type Rig } from '../../support';
import { history, TEN } from '../../support/meters';
import { useRigs } from '../../support/suite';

const newRig = useRigs({ env: { ROLLUP_INTERVALS: 'none' } });
const FILE_LIMIT = 'External error: Query would scan 432 Parquet files, exceeding the file limit.';
const MOST_SECONDS = 3 * 86_400;

function asInflux3({ influx }: Rig): Action {
  const behind = new InfluxClient(influx.url, influx.authorization);
  const answer = (result: object) => ({
    status: 200,
    body: { results: [{ statement_id: 0, ...result }] },
  });
  return async ({ request: { path, params, statement, body }, forward }) => {
    if (path === '/ping') {
      const headers = { 'x-influxdb-version': '3.10.1', 'x-influxdb-build': 'Core' };
      return { status: 200, headers, body: { version: '3.10.1' } };
    }
    if (path === '/write') {
      return body ? forward() : { status: 400, body: 'incoming write was empty' };
    }
    if (statement.includes(';')) {
      return { status: 400, body: 'must provide only one InfluxQl statement per query' };
    }
    const [from, to] = ['>=', '<'].map((op) => RegExp(`time${op}(-?\\d+)s`).exec(statement)?.[1]);
    if (statement.startsWith('SHOW TAG VALUES') && !from) return answer({});
    if (from && !(Number(to) - Number(from) <= MOST_SECONDS)) return answer({ error: FILE_LIMIT });

    // The name of the database alone decides what is read. `rp` and the statement's policy do not.
    const [database, policy] = params.get('db')!.split('/');
    const plain = statement.replace('"long".', policy ? '$&' : '');
    // 2.x lists no tags of a policy that is not the default, so they are taken from the points.
    const listing = /^SHOW TAG (?:KEYS|(VALUES)) (FROM \S+)/.exec(plain);
    const series = await behind.series(
      database,
      listing ? `SELECT count(*) ${listing[2]} GROUP BY *` : plain,
    );
    const values = series.map(({ tags }) => ['device_id', tags?.device_id]);
    const listed = [{ columns: listing?.[1] ? ['key', 'value'] : ['tagKey'], values }];
    if (series.length > 0 && !params.has('chunked'))
      return answer({ series: listing ? listed : series });
    if (!params.has('chunked')) return answer({});
    // Chunks are not separated, and a statement with no rows has none.
    const chunks = series.map((one) => JSON.stringify(answer({ series: [one] }).body));
    return { status: 200, body: chunks.join('') };
  };
}

test('on InfluxDB 3 a worker starts twice, and old minutes in db/rp are exported', async () => {
  const rig = await newRig();
  const env = { INFLUXDB_BUCKET: await rig.influx.createPolicy(rig.database, 'long') };
  rig.proxy.on(anyRequest, asInflux3(rig));
  for (const device of ['a', 'b']) {
    const worker = await rig.startWorker(env);
    await worker.logged(/cannot hold a journal, so JOURNAL is off/);
    await rig.publish(history(device, 5, { usage: 2 }));
    await rig.allAcked();
    expect((await worker.stop()).code).toBe(0);
  }

  const exported = (from: string, ...flags: string[]) =>
    rig.sluice(['export', '--from', from, '--to', '2026-07-02', '--json', ...flags], { env });
  expect(rig.proxy.count('usage_journal')).toBe(0);
  const [check, points, totals, tooLong] = await Promise.all([
    rig.sluice(['check'], { env }),
    exported('2026-07-01'),
    exported('2026-07-01', '--totals'),
    exported('2026-06-01'),
  ]);
  const rows = ({ stdout }: { stdout: string }) =>
    stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line) as object);
  expect([points, totals]).toMatchObject([{ code: 0 }, { code: 0 }]);
  expect(check.stdout).toMatch(/warning .*cannot hold a journal/);
  expect(totals.stderr).toContain('cannot hold a journal');
  expect(rows(points)).toHaveLength(10);
  expect(rows(points)[0]).toMatchObject({ device: 'a', usage: 2 });
  expect(points.stdout).toContain(new Date(TEN * 1000).toISOString().slice(0, 16));
  expect(rows(totals)).toMatchObject([
    { device: 'a', usage: 10 },
    { device: 'b', usage: 10 },
  ]);
  expect(tooLong.code).toBe(1);
  expect(tooLong.stderr).toMatch(/432 Parquet files.*--query-file-limit/);
});
