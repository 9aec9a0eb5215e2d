import 'reflect-metadata';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { RequestMethod } from '@nestjs/common';
import { parse } from 'csv-parse/sync';
import { METERS_QUERY, USAGE_QUERY, type UsageAnswer } from '#usage';
import { UsageController } from '../../../apps/worker/src/http/usage.controller';
import { faults, Rig, startWorker, type Worker } from '../../support';
import { liveReading, range } from '../../support/meters';
import { faultsOf, paths } from './openapi';
import { day, DISPUTED, HOUSE, ODD_ID, SETTINGS, storeWeek } from './week';

const DAYS = { from: day(-5), to: day(-1) };
const BANDS = { bands: [{ name: 'day', from: '07:00', to: '22:00' }, { name: 'night' }] };

let rig: Rig;
let worker: Worker;
beforeAll(async () => {
  rig = await Rig.start({ env: SETTINGS });
  worker = await rig.startWorker();
  await storeWeek(rig);
});
afterAll(() => rig.stop());

/** Makes a request, and holds its reply to the OpenAPI document. */
async function ask(path: string, query?: Record<string, string>, init: RequestInit = {}) {
  const reply = await fetch(`${worker.url}${path}?${new URLSearchParams(query).toString()}`, init);
  const body = JSON.parse(await reply.text());
  const { responses } = (paths[path] ?? paths['/meters/{id}'])[init.method?.toLowerCase() ?? 'get'];
  expect(faultsOf(responses[reply.status] ?? responses.default, body)).toEqual([]);
  return reply.ok ? body : { status: reply.status, message: body.message };
}
const post = (body: unknown, query?: Record<string, string>) =>
  ask('/usage', query, {
    method: 'POST',
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
const refused = (status: number, cause: RegExp) => ({
  status,
  message: expect.stringMatching(cause),
});

test('the OpenAPI document has the routes and the parameters that the code has', () => {
  const handlers = Object.values(Object.getOwnPropertyDescriptors(UsageController.prototype));
  const routes = handlers
    .filter(({ value }) => Reflect.hasMetadata('method', value))
    .map(({ value }) => {
      const method = RequestMethod[Reflect.getMetadata('method', value)].toLowerCase();
      return `${method} /${String(Reflect.getMetadata('path', value)).replace('*id', '{id}')}`;
    });
  const described = Object.keys(paths).flatMap((path) =>
    Object.keys(paths[path]).map((method) => `${method} ${path}`),
  );
  expect(described.sort()).toEqual(routes.sort());

  const namesOf = (path: string): string[] =>
    paths[path].get.parameters.map(({ name }: { name: string }) => name);
  const keysOf = (object: object) => Object.keys(object).sort();
  const { properties } = paths['/usage'].post.requestBody.content['application/json'].schema;
  const tariff = USAGE_QUERY.shape.bands.unwrap().shape;
  expect([...namesOf('/usage'), 'bands', 'accounts'].sort()).toEqual(keysOf(USAGE_QUERY.shape));
  expect(keysOf(properties)).toEqual(keysOf(USAGE_QUERY.shape));
  expect(keysOf(properties.bands.properties)).toEqual(keysOf(tariff));
  expect(keysOf(properties.bands.properties.bands.items.properties)).toEqual(
    keysOf(tariff.bands.element.shape),
  );
  expect(keysOf(properties.accounts.items.properties)).toEqual(
    keysOf(USAGE_QUERY.shape.accounts.unwrap().element.shape),
  );
  expect(namesOf('/meters').sort()).toEqual(keysOf(METERS_QUERY.shape));
  for (const kind of ['gaps', 'events', 'versions']) {
    expect(namesOf('/usage')).toEqual(expect.arrayContaining(namesOf(`/usage/${kind}`)));
  }
});

test('one question gets the same rows and warnings from the command, HTTP and an application that only reads', async () => {
  const accounts = [
    { device: HOUSE, account: 'before', to: day(-3) },
    { device: HOUSE, account: 'after', from: day(-3) },
  ];
  const query = { ...DAYS, every: '1d', peak: '15m', estimate: true, bands: BANDS, accounts };
  expect(faultsOf(paths['/usage'].post.requestBody, query)).toEqual([]);
  const answer: UsageAnswer = await post(query);
  const meter = await ask(`/meters/${encodeURIComponent(ODD_ID)}`);
  expect(answer.rows.map(({ account }) => account)).toEqual(
    expect.arrayContaining(['', 'before', 'after']),
  );
  expect(answer.rows.flatMap(({ warnings }) => warnings)).not.toEqual([]);
  expect(answer.warnings).toContainEqual(expect.objectContaining({ kind: 'dead-letters' }));

  writeFileSync(join(rig.cwd, 'bands.json'), JSON.stringify(BANDS));
  const lines = accounts.map(({ device, account, from, to }) => [device, account, from, to].join());
  writeFileSync(join(rig.cwd, 'accounts.csv'), ['device,account,from,to', ...lines].join('\n'));
  const flags = `--from ${DAYS.from} --to ${DAYS.to} --every 1d --peak 15m --estimate --bands bands.json --accounts accounts.csv`;
  const { stdout, stderr } = await rig.sluice(['export', '--totals', ...flags.split(' ')]);
  expect(parse(stdout, { columns: true })).toEqual(
    answer.rows.map(({ account, from, to, band, values, samples, expectedSamples, warnings }) => {
      const cells = {
        account,
        from,
        to,
        band,
        ...values,
        samples,
        expected_samples: expectedSamples,
      };
      const texts = Object.entries(cells).map(([name, value]) => [name, String(value ?? '')]);
      return {
        ...Object.fromEntries(texts),
        warnings: warnings.map(({ text }) => text).join('; '),
      };
    }),
  );
  for (const { text } of answer.warnings) expect(stderr).toContain(text);
  expect(JSON.parse((await rig.sluice(['meter', ODD_ID, '--json'])).stdout)).toEqual(meter);

  const settings = Object.entries(rig.env).filter(([name]) =>
    /^(INFLUXDB|TIME|ROLLUP|USAGE)_/.test(name),
  );
  const calls = [
    ['totals', query],
    ['meter', ODD_ID],
    ['meters', { q: 'HOUSE' }],
    ['meter', 'none'],
    ['totals', { ...DAYS, every: '7m' }],
  ];
  const reader = await startWorker(
    {
      READER_SETTINGS: JSON.stringify(Object.fromEntries(settings)),
      READER_CALLS: JSON.stringify(calls),
    },
    { cwd: rig.cwd, program: join(__dirname, 'reader.mjs') },
  );
  expect((await reader.exited).code).toBe(0);
  const { answers, google } = await reader.logged(/^answered$/);
  expect(answers).toEqual([answer, meter, [HOUSE], null, refused(400, /^every: /)]);
  expect(google).toEqual([]);
});

test('a URL asks what a body does, and gives gaps, events and versions', async () => {
  const query = { ...DAYS, device: HOUSE, every: '1d' };
  const { rows } = await ask('/usage', { ...query, estimate: 'false', peak: '' });
  expect(rows).toEqual((await post(query)).rows);
  expect(rows).toMatchObject([96, 72, 96, 96].map((samples) => ({ device: HOUSE, samples })));
  const several = await worker.get(
    `/usage?from=${day(-6)}&to=today${'&device=x'.repeat(1100)}&device=..&device=${HOUSE}`,
  );
  expect(JSON.parse(several.body).rows).toMatchObject([
    { device: '..' },
    { device: HOUSE },
    { device: 'x' },
  ]);

  const ofHouse = { ...DAYS, device: HOUSE };
  expect((await ask('/usage/gaps', ofHouse)).rows).toMatchObject([{ missingSamples: 24 }]);
  expect((await ask('/usage/events', ofHouse)).rows).toContainEqual(
    expect.objectContaining({ kind: 'reset' }),
  );
  const versions = await ask('/usage/versions', {
    device: HOUSE,
    from: DISPUTED,
    to: DISPUTED.replace(/00$/, '01'),
  });
  expect(versions.rows).toMatchObject([{ values: { usage: 0.5 } }, { values: { usage: 1.75 } }]);
});

test('an id stays text, whatever it holds', async () => {
  expect(await ask('/meters', { q: '/B.C <' })).toEqual([ODD_ID]);
  expect(await ask('/meters', { q: '.*' })).toEqual([]);
  expect(await ask('/meters', { limit: '2' })).toEqual(['..', ODD_ID]);
  const withSlash = encodeURIComponent(ODD_ID).replace('%2F', '/');
  expect(await ask(`/meters/${withSlash}`)).toMatchObject({ device: ODD_ID, reporting: false });
  expect(await ask('/usage/meter', { id: '..' })).toMatchObject({ device: '..' });
  expect(await ask(`/meters/${HOUSE}`)).toMatchObject({
    reporting: true,
    deadLetters: [{ reasons: ['bad-value'] }],
  });
  expect(await ask(`/meters/${encodeURIComponent("house'\n\\")}`)).toEqual(
    refused(404, /^No device/),
  );
});

test('a bad query is refused with its cause', async () => {
  expect(await ask('/usage', { to: 'today' })).toEqual(refused(400, /^from: /));
  expect(await ask('/usage', { ...DAYS, device: '' })).toEqual(refused(400, /device is empty/));
  expect(await ask('/usage', { ...DAYS, devise: HOUSE })).toEqual(refused(400, /devise/));
  expect(await ask('/usage', { from: '2020-01-01', to: 'today', every: '1m' })).toEqual(
    refused(400, /over [\d,]+ /),
  );
  expect(await ask('/meters', { limit: '0' })).toEqual(refused(400, /^limit: /));
  expect(await ask('/meters/%E0')).toEqual(refused(400, /decode/));
  expect(await ask('/usage/meter')).toEqual(refused(400, /^id: /));
  expect(await post({ ...DAYS, bands: { bands: [] } })).toEqual(refused(400, /^bands, at bands/));
  expect(await post('{"from":')).toEqual(refused(400, /JSON/));
  expect(await post(undefined)).toEqual(refused(400, /query|from/));
  expect(await post(DAYS, { device: HOUSE })).toEqual(refused(400, /none in the URL/));
  expect(await post({ ...DAYS, device: 'x'.repeat(2 ** 21) })).toEqual(refused(413, /too large/));
});

test('a few queries run at once, live data passes them, and they stop when their clients go', async () => {
  const isOfSlowQuery = ({ statement }: { statement: string }) => statement.includes('slow-');
  const held = rig.proxy.on(isOfSlowQuery, faults.hold());
  const leaving = new AbortController();
  const { signal } = leaving;
  const replies = range(37).map((n) => ask('/usage', { ...DAYS, device: `slow-${n}` }, { signal }));
  const asked = () =>
    new Set(held.hits.map(({ statement }) => /slow-\d+/.exec(statement)![0])).size;
  expect(await Promise.race(replies)).toEqual(refused(429, /Too many/));
  await worker.until(() => asked() === 4);
  await rig.publish(liveReading('live'));
  await rig.allAcked();

  leaving.abort();
  await Promise.allSettled(replies);
  await worker.ready();
  const later = rig.proxy.on(isOfSlowQuery, faults.delay(0));
  held.release();
  expect((await ask('/usage', { ...DAYS, device: HOUSE })).rows).toHaveLength(1);
  expect([asked(), later.hits.length]).toEqual([4, 0]);
  expect(worker.logs.filter(({ level }) => level === 'error')).toEqual([]);
});

test('an outage of InfluxDB is reported, and not waited out', async () => {
  await rig.proxy.goDown();
  expect(await ask('/usage', DAYS)).toEqual(refused(503, /^InfluxDB at /));
});
