import fc from 'fast-check';
import { createDecoder } from './decoder';
import { createLayout } from '../model/layout';
import type { Decoded } from './message';
import { seriesKey, tagsOf } from '../model/series';
import { Zone } from '../time/zone';

const T = Date.UTC(2026, 6, 1) / 1000;
const NOW_MS = (T + 86_400) * 1000;
const RUNS = { seed: 20260701, numRuns: 600 };

const layout = createLayout({
  zone: new Zone('Europe/Paris'),
  fields: [
    { name: 'a', fn: 'mean', int: false },
    { name: 'b', fn: 'last', int: true },
  ],
});
const json = createDecoder(layout);
const lines = createDecoder(layout, { format: 'line-protocol' });
const messageOf = (body: string | Uint8Array, attributes = {}) => ({
  data: Buffer.from(body),
  attributes,
  publishTimeMs: NOW_MS,
});

function expectSound({ runs, points, faults }: Decoded) {
  expect(new Set(runs.map(({ series }) => series.key)).size).toBe(runs.length);
  expect(runs.reduce((sum, { minutes }) => sum + minutes.length, 0)).toBe(points);
  for (const { series, minutes, values } of runs) {
    const tags = tagsOf(series.key);
    expect([seriesKey(tags), tags.device_id]).toEqual([series.key, series.deviceId]);
    expect(Object.entries(tags).join()).not.toMatch(/[\\\p{Cc}\p{Cs}]/u);
    expect(minutes.length).toBeGreaterThan(0);
    expect(values).toHaveLength(minutes.length * 2);
    const unsound = minutes.filter((minute, row) => {
      const [a, b] = values.slice(row * 2);
      const ascends = Number.isInteger(minute) && (row === 0 || minute > minutes[row - 1]);
      const storable = Math.abs(a) !== Infinity && (Number.isNaN(b) || Number.isSafeInteger(b));
      return !ascends || !storable || (Number.isNaN(a) && Number.isNaN(b));
    });
    expect(unsound).toEqual([]);
  }
  expect(faults.length).toBeLessThan(16);
  // The decoder's last resort, which would hide an exception from this suite.
  const unsafe = /decoding failed|[\p{Cc}\p{Cs}]|.{600}/u;
  expect(faults.filter(({ detail }) => unsafe.test(detail))).toEqual([]);
}

const junk = fc.jsonValue({ maxDepth: 2, stringUnit: 'binary' });
const mostly = (good: fc.Arbitrary<unknown>) => fc.oneof({ weight: 6, arbitrary: good }, junk);
const text = fc.string({
  unit: fc.constantFrom(...'aab ,="\\\n한_'.split(''), '\ud800'),
  maxLength: 2,
});
const seconds = fc.integer({ min: T, max: T + 300 });
const measured = {
  timestamp: mostly(
    fc.oneof(
      seconds,
      seconds.map((s) => new Date(s * 1000).toISOString()),
    ),
  ),
  a: mostly(fc.double()),
  b: mostly(fc.nat(2)),
};
const named = { deviceId: mostly(text), tags: mostly(fc.dictionary(text, text, { maxKeys: 2 })) };
const items = fc.array(
  mostly(
    fc.oneof(
      fc.record({ ...named, ...measured }, { requiredKeys: ['deviceId', 'timestamp'] }),
      fc.record({ ...named, readings: mostly(fc.array(mostly(fc.record(measured)))) }),
    ),
  ),
);

it('gives readings or reasons for any bytes', () => {
  const property = fc.property(fc.uint8Array(), fc.constantFrom('gzip', ''), (bytes, encoding) => {
    const message = messageOf(bytes, { 'content-encoding': encoding });
    expectSound(json.decode(message, NOW_MS));
    expectSound(lines.decode(message, NOW_MS));
  });
  fc.assert(property, RUNS);
});

it('gives sound runs for messages that are nearly right', () => {
  let points = 0;
  const property = fc.property(items, (body) => {
    const decoded = json.decode(messageOf(JSON.stringify(body)), NOW_MS);
    expectSound(decoded);
    points += decoded.points;
  });
  fc.assert(property, RUNS);
  expect(points).toBeGreaterThan(200);
});

it('gives sound runs for damaged line protocol', () => {
  const whole = `e,device_id=m\\ 1,k=v a=1.5,b=2i,s="x \\" y" ${T}\ne,device_id=n a=2 ${T}000000000\n`;
  const edits = fc.array(fc.tuple(fc.nat(whole.length), fc.nat(2), text), { maxLength: 4 });
  const property = fc.property(edits, (list) => {
    const body = list.reduce(
      (s, [at, cut, put]) => s.slice(0, at) + put + s.slice(at + cut),
      whole,
    );
    expectSound(lines.decode(messageOf(body), NOW_MS));
  });
  fc.assert(property, RUNS);
});

it('stores exactly the sums that have no rival in their minute, in any order', () => {
  const sums = createDecoder(createLayout({ fields: [{ name: 'a', fn: 'sum', int: false }] }));
  const readings = fc.array(
    fc.record({ deviceId: fc.constantFrom('m', 'n'), timestamp: seconds, a: fc.nat(1) }),
    { maxLength: 20, size: 'max' },
  );
  const property = fc.property(readings, (body) => {
    const sent = new Map<string, Map<string, number>>();
    for (const { deviceId, timestamp, a } of body) {
      const place = `${deviceId} ${Math.floor(timestamp / 60)}`;
      // Equal amounts at two instants are rivals too, unless they are zero.
      const reading = a === 0 ? 'zero' : `${a} at ${timestamp}`;
      sent.set(place, (sent.get(place) ?? new Map<string, number>()).set(reading, a));
    }
    const sole = [...sent].filter(([, values]) => values.size === 1);
    const { runs, faults } = sums.decode(messageOf(JSON.stringify(body)), NOW_MS);
    const stored = runs.flatMap(({ series, minutes, values }) =>
      minutes.map((minute, row) => `${series.deviceId} ${minute} ${values[row]}`),
    );
    expect(stored.sort()).toEqual(sole.map(([place, [[, value]]]) => `${place} ${value}`).sort());
    expect(faults.length > 0).toBe(sole.length < sent.size);
  });
  fc.assert(property, RUNS);
});
