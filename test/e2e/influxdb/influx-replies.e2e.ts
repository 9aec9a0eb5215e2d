// Replies that no one server gives, so that they are guarded whichever is installed. Those marked
// 1.12 or 2.9 are in the words of the real server. The rest follow the servers' source and manuals.
import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { InfluxAdmin, InfluxQueries, type InfluxStore, setUpTarget, targetOf } from '#influx';
import { checkMappings, checkServer, checkWriteWindows } from '../../../libs/influx/src/check';
import {
  type Canned,
  closeAll,
  failureOf,
  minuteOf,
  mockInflux,
  nowMinute,
  seriesOf,
  slice,
  storeFor,
} from './influx-rig';
import { freePort, LOOPBACK, until } from '../../support';
import { FakeClock } from '../../support/fake-clock';

const T = minuteOf('2024-03-05T10:00');
const TWO = [slice('a', [T]), slice('b', [T])];
const SPAN = { series: seriesOf('a'), from: T, to: T + 5 };
const V1_PING = { status: 204, headers: { 'x-influxdb-version': '1.12.4' } };
const V2_PING = { status: 204, headers: { 'x-influxdb-version': 'v2.7.11' } };

const v1 = (status: number, error: string) => ({ status, body: { error } });
const v2 = (status: number, message: string) => ({ status, body: { code: 'any', message } });
const v2Partial = (reason: string) =>
  v2(422, `failure writing points to database: partial write: ${reason}`);
const v3 = (error_message: string) => ({
  status: 400,
  body: JSON.stringify({
    error: 'parsing failed for write_lp endpoint',
    data: { line_number: 1, original_line: 'usage_1m,device_id=a', error_message },
  }),
});
const refused = (reason: string, all: boolean) => ({ kind: 'refused', fault: { reason }, all });
const result = (more: object) => JSON.stringify({ results: [{ statement_id: 0, ...more }] }) + '\n';
const SERIES = { tags: { device_id: 'a' }, columns: ['time', 'usage'], values: [[T * 60, 1]] };

const answering = async (canned: Canned, env: Record<string, string> = {}) =>
  storeFor({ ...(await mockInflux(() => canned, V1_PING)).env, ...env });
const pinging = async (canned: Canned) => storeFor((await mockInflux(() => canned)).env);
const table = (columns: string[], ...values: unknown[][]) => ({
  status: 200,
  body: result({ series: [{ columns, values }] }),
});

afterEach(closeAll);

function deleteDevices(node: InfluxStore, tier: number, deviceIds: string[]) {
  const admin = new InfluxAdmin(node);
  return admin.delete(admin.measurementOf(tier), { deviceIds, from: -Infinity, to: Infinity });
}

describe('the reply to a write', () => {
  it.each<[string, Canned, object]>([
    ['200 from a login page', { status: 200, body: '<html>' }, { kind: 'misconfigured' }],
    ['201 with no reason', { status: 201 }, { kind: 'misconfigured' }],
    ['a redirect', { status: 308, headers: { location: '/x' } }, { kind: 'misconfigured' }],
    ["a proxy's 400", { status: 400, body: '<h1>Bad Request</h1>' }, { kind: 'misconfigured' }],
    ['405', { status: 405 }, { kind: 'misconfigured' }],
    ['408', { status: 408 }, { kind: 'timed-out' }],
    ['413', v2(413, 'unable to read data: points batch is too large'), { kind: 'too-large' }],
    ['502', { status: 502, body: 'Bad Gateway' }, { kind: 'unavailable' }],
    ['503', v1(503, 'request throttled, exceeds timeout'), { kind: 'overloaded' }],
    ['504', { status: 504 }, { kind: 'timed-out' }],
    ['1.x: timeout', v1(500, 'timeout'), { kind: 'timed-out' }],
    ['1.x: a cut body', v1(400, 'unexpected EOF'), { kind: 'unavailable' }],
    ['1.x: a full disk', v1(500, 'engine: no space left on device'), { kind: 'unavailable' }],
    [
      '1.x: a full cache',
      v1(500, 'engine: cache-max-memory-size exceeded: (1073741900/1073741824)'),
      { kind: 'overloaded' },
    ],
    [
      '1.x: a shard pending deletion',
      v1(400, 'partial write: shard 12 is pending deletion dropped=2'),
      { kind: 'unavailable' },
    ],
    [
      '1.x: a count followed by the database',
      v1(
        400,
        'partial write: points beyond retention policy dropped=2 for database: meters for retention policy: autogen',
      ),
      refused('beyond-retention', true),
    ],
    [
      '1.12: the cap on series, which counts each line as a new one',
      v1(
        400,
        'partial write: max-series-per-database exceeded database=meters limit=1 series=0 keys=2 dropped=2 for database: meters for retention policy: autogen',
      ),
      refused('series-limit', false),
    ],
    ['2.x: 401', v2(401, 'unauthorized access'), { kind: 'misconfigured' }],
    [
      '2.x: no mapping',
      v2(404, 'no dbrp mapping found'),
      { kind: 'misconfigured', detail: expect.stringContaining('DBRP mapping') },
    ],
    [
      '2.x: timeout',
      v2(500, 'unexpected error writing points to database: timeout'),
      { kind: 'timed-out' },
    ],
    [
      '2.x: a parse error, which stores nothing',
      v2(400, "unable to parse 'usage_1m,device_id=a usage=x': invalid boolean"),
      refused('point-refused', false),
    ],
    [
      '2.x: retention',
      v2Partial('points beyond retention policy dropped=1'),
      refused('beyond-retention', false),
    ],
    [
      '2.x: retention, in later words',
      v2Partial(
        'dropped 2 points outside retention policy of duration 24h0m0s - oldest point usage_1m,device_id=a at 2024-03-05T10:00:00Z dropped because it violates a Retention Policy Lower Bound at 2025-01-01T00:00:00Z dropped=2',
      ),
      refused('beyond-retention', true),
    ],
    ['3: a bad line', v3('Expected at least one field'), refused('point-refused', false)],
    [
      '3: a column of another type',
      v3(
        "invalid column type for column 'usage', expected iox::column_type::field::integer, got iox::column_type::field::float",
      ),
      { fault: { detail: expect.stringMatching(/as integer.*as float/) }, blockedColumn: 0 },
    ],
    [
      'Cloud: a partial write under 201',
      v2(201, 'partial write has occurred, errors encountered on line(s): line 2'),
      refused('point-refused', false),
    ],
  ])('%s', async (_, canned, verdict) => {
    expect(await (await answering(canned)).write(0, TWO)).toMatchObject(verdict);
  });

  it.each([
    ['2', 2000],
    ['Tue, 05 Mar 2024 10:00:30 GMT', 30_000],
    ['Tue, 05 Mar 2024 09:00:00 GMT', undefined],
    ['soon', undefined],
  ])('with Retry-After: %s asks for a wait of %s ms', async (value, retryAfterMs) => {
    const headers = { 'retry-after': value, date: 'Tue, 05 Mar 2024 10:00:00 GMT' };
    const verdict = await (await answering({ status: 429, headers })).write(0, TWO);
    expect(verdict).toEqual({ kind: 'overloaded', detail: expect.any(String), retryAfterMs });
  });

  it.each<Record<string, string>>([
    { INFLUXDB_TOKEN: 'sesame' },
    { INFLUXDB_USERNAME: 'me', INFLUXDB_PASSWORD: 'sesame' },
  ])('shows no secret that a proxy echoes: %j', async (login) => {
    const { env, requests } = await mockInflux(({ headers }) => ({
      status: 403,
      body: `sesame\n${headers.authorization!}`,
    }));
    const verdict = JSON.stringify(await storeFor({ ...env, ...login }).write(0, TWO));
    expect(verdict).toContain('403');
    expect(verdict).not.toContain('sesame');
    expect(verdict).not.toContain(requests[0].headers.authorization!.split(' ')[1]);
  });
});

describe('a request', () => {
  it('keeps the path of the URL, and is not compressed on loopback', async () => {
    const { env, url, requests } = await mockInflux(() => ({ status: 204 }));
    const more = { INFLUXDB_URL: `${url}/db/`, INFLUXDB_BUCKET: 'a&b/c', INFLUXDB_TOKEN: 't' };
    const minutes = [...Array(1000).keys()].map((i) => T + i);
    await storeFor({ ...env, ...more }).write(0, [slice('a', minutes)]);
    const [{ url: sent, headers, body }] = requests;
    expect(sent.pathname + sent.search).toBe('/db/write?db=a%26b&rp=c&precision=s');
    expect(headers).toMatchObject({ authorization: 'Token t', connection: 'keep-alive' });
    expect(body.split('\n')[0]).toBe(`usage_1m,device_id=a usage=1 ${T * 60}`);
  });

  it('carries a name and a password as Basic credentials', async () => {
    const { env, requests } = await mockInflux(() => ({ status: 204 }));
    await storeFor({ ...env, INFLUXDB_USERNAME: 'me', INFLUXDB_PASSWORD: 'sesame' }).write(0, TWO);
    expect(requests[0].headers.authorization).toBe(`Basic ${btoa('me:sesame')}`);
  });

  it('is not made when there is nothing to send or to read', async () => {
    const { env, requests } = await mockInflux(() => ({ status: 500 }));
    expect(await storeFor(env).write(0, [slice('a', [T], [NaN])])).toEqual({ kind: 'stored' });
    expect(await storeFor(env).read(0, [])).toEqual([]);
    expect(requests).toEqual([]);
  });

  it('holds 50 devices to a statement, and several statements', async () => {
    const { env, requests } = await mockInflux(() => ({ status: 500 }), V1_PING);
    const spans = [...Array(120).keys()].map((i) => ({ ...SPAN, series: seriesOf(`m${i}`) }));
    await failureOf(storeFor(env).read(0, [...spans, { ...SPAN, to: T + 10 }]));
    const sizes = requests.map(({ q }) => q.split(';').map((one) => one.split(' OR ').length));
    expect(sizes).toEqual([[50, 50, 20, 1]]);
  });

  it.each([
    ['the timeout', 'timed-out'],
    ['close', 'unavailable'],
  ])('is really aborted by %s', async (cause, kind) => {
    let held: ServerResponse | undefined;
    const { env } = await mockInflux((_, response) => void (held = response));
    const clock = new FakeClock();
    const store = storeFor(env, { clock });
    const verdict = store.write(0, TWO);
    const closed = once(await until(() => held), 'close');
    if (cause === 'close') store.close();
    else await clock.advance(15_000);
    expect(await verdict).toMatchObject({ kind });
    await closed;
  });

  it('to a server that is away is to be retried', async () => {
    const url = `http://${LOOPBACK}:${await freePort()}`;
    const store = storeFor({ INFLUXDB_URL: url, INFLUXDB_BUCKET: 'meters' });
    const away = { kind: 'unavailable', detail: expect.stringMatching(/ECONNREFUSED/) };
    expect(await store.write(0, TWO)).toEqual(away);
    expect(await failureOf(store.identify())).toEqual(away);
    expect(await store.horizon(0)).toBe(-Infinity);
  });

  it('with a line break in the token says so', async () => {
    const store = await answering({ status: 204 }, { INFLUXDB_TOKEN: 'two\nlines' });
    expect(await store.write(0, TWO)).toEqual({
      kind: 'misconfigured',
      detail: expect.stringContaining('INFLUXDB_TOKEN'),
    });
  });
});

describe('a read gives no rows', () => {
  const whole = result({ series: [SERIES] });

  it.each([
    ['an empty body', '', 'unavailable'],
    ['half a document', whole.slice(0, -9), 'unavailable'],
    ['a last chunk that promises more', result({ series: [SERIES], partial: true }), 'unavailable'],
    ['a cut series', result({ series: [{ ...SERIES, partial: true }] }), 'unavailable'],
    ['an error after rows', whole + result({ error: 'engine is closed' }), 'unavailable'],
    ['an error for the whole reply', '{"error":"engine is closed"}', 'unavailable'],
    ['a query timeout', result({ error: 'query-timeout limit exceeded' }), 'timed-out'],
    ['a busy server', result({ error: 'max-concurrent-queries limit exceeded' }), 'overloaded'],
    [
      "3's cap on files",
      result({
        error: 'External error: Query would scan 432 Parquet files, exceeding the file limit.',
      }),
      'misconfigured',
    ],
    [
      'a database that 3 has yet to create',
      result({ error: 'Database meters not found' }),
      'misconfigured',
    ],
    ['a cap on points', result({ error: 'max-select-point limit exceeed' }), 'misconfigured'],
  ])('from %s', async (_, body, kind) => {
    const store = await answering({ status: 200, body });
    expect(await failureOf(store.read(0, [SPAN]))).toMatchObject({ kind });
  });

  it('when a statement is missing', async () => {
    const store = await answering({ status: 200, body: whole });
    expect(await store.read(0, [SPAN])).toEqual([{ minutes: [T], values: [1] }]);
    const two = store.read(0, [SPAN, { ...SPAN, to: T + 10 }]);
    expect(await failureOf(two)).toMatchObject({ kind: 'unavailable' });
  });

  it('when the connection is cut between chunks', async () => {
    const { env } = await mockInflux(
      (_, response) => void response.write(whole, () => response.destroy()),
      V1_PING,
    );
    expect(await failureOf(storeFor(env).read(0, [SPAN]))).toMatchObject({ kind: 'unavailable' });
  });
});

describe('the kind of server', () => {
  const headers = (version: string, build: string) => ({
    'x-influxdb-version': version,
    'x-influxdb-build': build,
  });

  it.each<[string, Canned, RegExp | undefined]>([
    ['2.x', V2_PING, undefined],
    ['unknown', { status: 204, headers: headers('dev', 'OSS') }, undefined],
    ['3', { status: 200, headers: headers('3.10.1', 'Core') }, /rewritten.*INTERVALS=none/],
    ['3', { status: 200, body: '{"version":"3.0.0"}' }, /rewritten.*INTERVALS=none/],
    ['cloud', { status: 204, headers: headers('v2.0', 'Cloud') }, /read at once.*INTERVALS=none/],
  ])('%s is told from /ping', async (flavour, canned, why) => {
    expect(await (await pinging(canned)).identify()).toMatchObject({
      flavour,
      rollupsUnsafe: why && expect.stringMatching(why),
    });
  });

  it('is not InfluxDB if /ping is a web page', async () => {
    const store = await pinging({ status: 200, body: '<html>' });
    expect(await failureOf(store.identify())).toMatchObject({ kind: 'misconfigured' });
  });
});

describe('on 1.12', () => {
  const dropping = (time: string, bound: string, edge: string) => {
    const point = `point usage_1m,device_id=a at ${time} dropped because it violates a ${bound} Bound at ${edge}`;
    return `dropped 0 points outside retention policy of duration 0s and 1 points outside write window (-48h0m0s to 1h0m0s) - oldest ${point}, newest ${point}`;
  };
  const [AT, BEFORE, AFTER] = ['05T10', '04T10', '06T10'].map((day) => `2024-03-${day}:00:00Z`);

  it.each([
    ['beyond the retention', dropping(AT, 'Retention Policy Lower', AFTER), T + 1],
    ['past the FUTURE LIMIT', dropping(AT, 'Write Window Upper', BEFORE), -Infinity],
    ['before the PAST LIMIT', dropping(AT, 'Write Window Lower', AFTER), -Infinity],
    [
      'past a limit and in no shard',
      dropping(AT, 'Retention Policy Lower', '1677-09-21T00:12:43.145224194Z'),
      -Infinity,
    ],
  ])('a point %s moves the horizon only if it has expired', async (_, reason, horizon) => {
    const { env } = await mockInflux(
      ({ q }) =>
        q
          ? { status: 200, body: result({}) }
          : v1(
              400,
              `partial write: ${reason} dropped=1 for database: meters for retention policy: autogen`,
            ),
      V1_PING,
    );
    const store = storeFor(env);
    expect(await store.write(0, [slice('a', [T])])).toMatchObject(
      refused('beyond-retention', true),
    );
    expect(await store.horizon(0)).toBe(horizon);
  });

  it('the limits are read from the policy, and are not taken for its retention', async () => {
    const store = await answering(
      table(
        ['name', 'duration', 'shardGroupDuration', 'futureWriteLimit', 'pastWriteLimit', 'default'],
        ['autogen', '0s', '168h0m0s', '0s', '1h30m0s', true],
      ),
    );
    expect(await checkWriteWindows(store)).toEqual([expect.stringContaining('PAST LIMIT of 90m')]);
    expect(await store.horizon(0)).toBe(-Infinity);
  });
});

describe('on 2.9, a bucket that is not the default mapping', () => {
  const serving = async (left: Canned = { status: 200, body: result({}) }) => {
    const { env, requests } = await mockInflux(({ q }) => {
      if (q.startsWith('SHOW RETENTION'))
        return table(['name', 'default'], ['autogen', true], ['long', false]);
      if (q === 'SHOW SERIES FROM "long"."usage_1m"') {
        return table(
          ['key'],
          ['usage_1m,area=1,device_id=c'],
          ['usage_1m,area=2,device_id=a\\ \\,b'],
        );
      }
      if (q === 'SHOW MEASUREMENTS ON "meters"."long"') return table(['name'], ['usage_1m']);
      if (q.startsWith('DELETE')) return { status: 200 };
      // Any other listing is answered from the default mapping, which is empty.
      return q.startsWith('SELECT') ? left : { status: 200, body: result({}) };
    }, V2_PING);
    return { store: storeFor({ ...env, INFLUXDB_BUCKET: 'meters/long' }), requests };
  };

  it('has its measurements, tags and devices listed', async () => {
    const { store } = await serving();
    const ids: string[] = [];
    for await (const id of new InfluxQueries(store).devices([0])) ids.push(id);
    expect(ids).toEqual(['a ,b', 'c']);
    expect(await new InfluxQueries(store).tagKeys(0)).toEqual(['area', 'device_id']);
    expect(await new InfluxAdmin(store).measurements(store.targetOf(0).name)).toEqual(['usage_1m']);
  });

  it('is named in a DELETE, whose empty reply proves nothing', async () => {
    const { store, requests } = await serving();
    await deleteDevices(store, 0, ['c']);
    expect(requests.map(({ q }) => q)).toContainEqual(
      expect.stringMatching(/^DELETE FROM "long"\."usage_1m" WHERE \("device_id"::tag='c'\)/),
    );
    const unmoved = await serving({ status: 200, body: result({ series: [SERIES] }) });
    expect((await failureOf(deleteDevices(unmoved.store, 0, ['c']))).detail).toMatch(/still holds/);
  });
});

describe('on 2.x', () => {
  // As `influxd upgrade` leaves it, seen with a token for this bucket alone.
  const bucket = {
    id: 'b1',
    orgID: 'o1',
    name: 'meters/autogen',
    retentionRules: [{ everySeconds: 86_400 }],
  };
  const serving = (query: Canned, write: Canned = { status: 204 }) =>
    mockInflux(({ url: { pathname, searchParams }, body }) => {
      if (pathname === '/write') return write;
      if (pathname === '/query') return query;
      if (body) return { status: 201, body: { id: 'b2' } };
      if (pathname === '/api/v2/buckets/b1') return { status: 200, body: bucket };
      if (pathname === '/api/v2/buckets') {
        const found = (searchParams.get('name') ?? bucket.name) === bucket.name;
        return { status: 200, body: { buckets: found ? [bucket] : [] } };
      }
      if (searchParams.get('orgID') !== 'o1')
        return v2(400, "either 'org' or 'orgID' must be provided");
      const mapping = { bucketID: 'b1', retention_policy: 'autogen', default: true };
      return {
        status: 200,
        body: { content: searchParams.get('db') === 'meters' ? [mapping] : [] },
      };
    }, V2_PING);
  const empty = { status: 200, body: result({}) };

  it.each(['meters', 'meters/autogen'])('the horizon of %s comes from its bucket', async (name) => {
    const { env } = await serving(empty);
    const store = storeFor({
      ...env,
      INFLUXDB_BUCKET: name,
      INFLUXDB_ROLLUP_BUCKET: 'mapped',
    });
    expect(Math.abs((await store.horizon(0)) - (nowMinute() - 1440))).toBeLessThan(5);
    expect(await store.horizon(1)).toBe(-Infinity);
  });

  it.each([
    ['meters', []],
    ['hidden', [expect.stringMatching(/cannot read the retention of hidden.*INFLUXDB_TOKEN/)]],
  ])('check warns of %s only if its retention cannot be read', async (name, expected) => {
    const { env } = await serving(empty);
    const warnings: string[] = [];
    const report = {
      add: (status: string, ...details: string[]) => {
        if (status === 'warning') warnings.push(...details);
      },
      ask: (_: string, check: () => Promise<void>) => check().catch(() => undefined),
    };
    await checkServer(storeFor({ ...env, INFLUXDB_BUCKET: name }), report, () =>
      Promise.resolve(undefined),
    );
    expect(warnings).toEqual(expected);
  });

  it('a reply that the body is empty proves access', async () => {
    const { env } = await serving(empty, v2(400, 'writing requires points'));
    await storeFor(env).checkAccess();
    expect(await checkMappings(storeFor(env))).toEqual([]);
  });

  it('a missing mapping is told with the command that makes it', async () => {
    const { env } = await serving(empty, v2(404, 'no dbrp mapping found'));
    expect(await checkMappings(storeFor(env))).toEqual([
      expect.stringContaining('influx v1 dbrp create --db meters --rp autogen --default'),
    ]);
  });

  it('setup makes a bucket, and a mapping where the server makes none by itself', async () => {
    const { env, requests } = await serving(empty, v2(404, 'no dbrp mapping found'));
    const { outcome } = await setUpTarget(storeFor(env).client, targetOf('new/long'), false);
    expect(outcome).toBe('created');
    const posts = requests.filter(({ body }) => body);
    expect(posts.map(({ url, body }) => [url.pathname, JSON.parse(body)])).toEqual([
      ['/api/v2/buckets', { orgID: 'o1', name: 'new/long', retentionRules: [] }],
      [
        '/api/v2/dbrps',
        { orgID: 'o1', bucketID: 'b2', database: 'new', retention_policy: 'long', default: false },
      ],
    ]);
  });

  it('a type conflict is probed like that of 1.x', async () => {
    const keys = { columns: ['fieldKey', 'fieldType'], values: [['usage', 'integer']] };
    const conflict = v2Partial(
      'field type conflict: input field "usage" on measurement "usage_1m" is type float, already exists as type integer dropped=2',
    );
    const { env } = await serving({ status: 200, body: result({ series: [keys] }) }, conflict);
    expect(await storeFor(env).write(0, TWO)).toMatchObject({ all: true, blockedColumn: 0 });
  });
});
