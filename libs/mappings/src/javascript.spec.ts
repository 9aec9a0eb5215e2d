import { gzipSync } from 'node:zlib';
import { sleep } from '#common';
import { createDecoder, createLayout, decodeOne, FORMAT_ATTRIBUTE } from '#readings';
import { inProcess } from './apply';
import { mappingOf } from './javascript';
import { loadMapping } from './load';
import type { MapFunction } from './map-function';
import { FakeClock } from '../../../test/support/fake-clock';

const NOW_MS = Date.UTC(2026, 6, 1, 12);
const READING = { deviceId: 'm', timestamp: new Date(NOW_MS) };

const decoderOf = (map: MapFunction) =>
  createDecoder(createLayout(), { mapper: inProcess(mappingOf(map)) });
const messageOf = (body: string | Buffer, attributes = {}) => ({
  data: Buffer.from(body),
  attributes,
  publishTimeMs: NOW_MS,
});
const run = (map: MapFunction, message = messageOf('{}')) =>
  decodeOne(decoderOf(map), message, NOW_MS);

it('reads an unzipped binary body, and may resolve to its result', async () => {
  const message = messageOf(gzipSync(Buffer.of(0xff, 1)), { 'content-encoding': 'gzip', id: 'm' });
  const map: MapFunction = ({ bytes, attributes, publishTime }) =>
    Promise.resolve({
      deviceId: attributes.id,
      timestamp: publishTime,
      usage: bytes.readUInt16BE(0),
    });
  expect((await run(map, message)).runs).toMatchObject([
    { series: { deviceId: 'm' }, minutes: [NOW_MS / 60_000], values: [0xff01] },
  ]);
});

it.each([null, undefined])('skips the message when it returns %s', async (result) => {
  expect(await run(() => result)).toMatchObject({ skipped: true, faults: [] });
});

it.each<[string, () => unknown, string, string]>([
  ['NaN', () => ({ ...READING, usage: NaN }), 'bad-value', 'NaN'],
  ['a BigInt', () => ({ ...READING, usage: 1n }), 'mapping-failed', 'BigInt'],
  ['a function', () => () => 1, 'mapping-failed', 'returned a function'],
  ['a rejection', () => Promise.reject(new RangeError('no')), 'mapping-failed', 'RangeError: no'],
])('gives a reason for %s', async (_, map, reason, why) => {
  const { faults } = await run(map as MapFunction);
  const deviceId = reason === 'bad-value' ? 'm' : undefined;
  expect(faults).toEqual([{ reason, deviceId, detail: expect.stringContaining(why) }]);
});

it('in TypeScript is refused, with the remedy', async () => {
  await expect(loadMapping({ path: 'map.ts', source: '' }, [])).rejects.toThrow('compile it');
});

it('fails when it reads data from a body that is not JSON', async () => {
  const { faults } = await run(({ data }) => data, messageOf('Online'));
  expect(faults).toEqual([
    { reason: 'mapping-failed', detail: expect.stringContaining('not JSON') },
  ]);
});

it('cannot change the message that a dead letter would keep', async () => {
  const message = messageOf('abc');
  await run(({ bytes }) => void bytes.fill(0), message);
  expect(message.data.toString()).toBe('abc');
});

it("is not given the messages of a batch that are in Sluice's own form", async () => {
  const own = messageOf('{}', { [FORMAT_ATTRIBUTE]: 'json' });
  const results = await decoderOf(() => null).reshape!([own, messageOf('1'), own], 'live');
  expect(results).toEqual([own, expect.objectContaining({ skipped: true }), own]);
});

it('gives up a promise that never settles, and allows a larger body more time', async () => {
  const clock = new FakeClock();
  const map: MapFunction = ({ bytes }) =>
    bytes.length === 1 ? new Promise(() => undefined) : sleep(clock, 30_000).then(() => READING);
  const mapper = inProcess(mappingOf(map), clock);
  const results: unknown[] = [];
  for (const size of [1, 2 ** 20]) {
    void mapper.map([messageOf(Buffer.alloc(size))], 'live').then(([one]) => results.push(one));
  }
  await clock.advance(4900);
  expect(results).toEqual([]);
  await clock.advance(500);
  const detail = expect.stringContaining('did not finish in 5 s');
  expect(results).toEqual([{ reason: 'mapping-failed', detail }]);
  await clock.advance(30_000);
  expect(results[1]).toEqual(Buffer.from(JSON.stringify(READING)));
});
