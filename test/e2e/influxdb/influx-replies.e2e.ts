// InfluxDB 2.x, 3 and Cloud are not run here. These are the kinds of reply that their sources and
// manuals show, beside those of a struggling 1.x and of proxies.
import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { FakeClock } from '#common';
import { checkMappings } from '#influx';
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

const T = minuteOf('2024-03-05T10:00');
const TWO = [slice('a', [T]), slice('b', [T])];
const SPAN = { series: seriesOf('a'), from: T, to: T + 5 };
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
  storeFor({ ...(await mockInflux(() => canned)).env, ...env });

afterEach(closeAll);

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

  it('is not made when there is nothing to send or to read', async () => {
    const { env, requests } = await mockInflux(() => ({ status: 500 }));
    expect(await storeFor(env).write(0, [slice('a', [T], [NaN])])).toEqual({ kind: 'stored' });
    expect(await storeFor(env).read(0, [])).toEqual([]);
    expect(requests).toEqual([]);
  });

  it('holds 50 devices to a statement, and several statements', async () => {
    const { env, requests } = await mockInflux(() => ({ status: 500 }));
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
    expect(await failureOf(store.ping())).toEqual(away);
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
    expect(await (await answering(canned)).identify()).toMatchObject({
      flavour,
      rollupsUnsafe: why && expect.stringMatching(why),
    });
  });

  it('is not InfluxDB if /ping is a web page', async () => {
    const store = await answering({ status: 200, body: '<html>' });
    expect(await failureOf(store.ping())).toMatchObject({ kind: 'misconfigured' });
  });
});

describe('on 2.x', () => {
  const serving = (query: Canned, write: Canned = { status: 204 }) =>
    mockInflux(({ url }) => {
      if (url.pathname === '/ping') return V2_PING;
      if (url.pathname === '/write') return write;
      if (url.pathname === '/query') return query;
      if (url.searchParams.get('name') !== 'meters') return v2(404, 'bucket not found');
      return { status: 200, body: { buckets: [{ retentionRules: [{ everySeconds: 86_400 }] }] } };
    });
  const empty = { status: 200, body: result({}) };

  it('the horizon comes from the InfluxDB bucket', async () => {
    const { env } = await serving(empty);
    const store = storeFor({
      ...env,
      INFLUXDB_BUCKET: 'meters/autogen',
      INFLUXDB_ROLLUP_BUCKET: 'mapped',
    });
    expect(Math.abs((await store.horizon(0)) - (nowMinute() - 1440))).toBeLessThan(5);
    expect(await store.horizon(1)).toBe(-Infinity);
  });

  it('a complaint that the body is empty proves access', async () => {
    const { env } = await serving(empty, v2(400, 'writing requires points'));
    await storeFor(env).checkAccess();
    expect(await checkMappings(storeFor(env))).toEqual([]);
  });

  it('a missing mapping is told with the command that makes it', async () => {
    const { env } = await serving({
      status: 200,
      body: result({ error: 'database not found: x' }),
    });
    expect(await checkMappings(storeFor(env))).toEqual([
      expect.stringContaining('influx v1 dbrp create --db meters --rp autogen --default'),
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
