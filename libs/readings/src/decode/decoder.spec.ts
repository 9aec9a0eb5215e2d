import { gzipSync } from 'node:zlib';
import { fieldNames, WORST_BODIES } from '../../../../test/e2e/replay/worst-bodies';
import { createDecoder } from './decoder';
import { createLayout, type Field, type LayoutOptions } from '../model/layout';
import { LIMITS } from '../model/limits';
import type { DecoderOptions } from './message';
import { tagsOf } from '../model/series';
import { Zone } from '../time/zone';

const T = Date.UTC(2026, 6, 1) / 1000;
const M = T / 60;
const NOW_MS = (T + 86_400) * 1000;
const GZIP = { 'content-encoding': 'gzip' };
const TWO: Field[] = [
  { name: 'a', fn: 'sum', int: false },
  { name: 'b', fn: 'mean', int: false },
];

type Setup = LayoutOptions & DecoderOptions & { attributes?: Record<string, string> };

function decode(body: unknown, setup: Setup = {}) {
  const data = Buffer.isBuffer(body)
    ? body
    : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  const message = { data, attributes: setup.attributes ?? {}, publishTimeMs: NOW_MS };
  const decoded = createDecoder(createLayout(setup), setup).decode(message, NOW_MS);
  return {
    ...decoded,
    rows: decoded.runs.map(({ series, minutes, values }) => [series.key, minutes, values]),
    reasons: decoded.faults.map(({ reason }) => reason),
    details: decoded.faults.map(({ detail }) => detail).join('\n'),
  };
}

const reading = (more = {}) => ({ deviceId: 'm', timestamp: T, usage: 1, ...more });
const group = (readings: unknown[], more = {}) => ({ deviceId: 'm', readings, ...more });

describe("a sum's max", () => {
  const fields: Field[] = [{ name: 'usage', fn: 'sum', int: false, limit: 50 }];

  it('refuses a reading beyond it, up or down, and keeps the others', () => {
    const readings = [50, 65_535, -50, '-9999', 0.4].map((usage, i) => ({
      timestamp: T + 60 * i,
      usage,
    }));
    const { rows, reasons, details } = decode(group(readings), { fields });
    expect(rows).toEqual([['device_id=m', [M, M + 2, M + 4], [50, -50, 0.4]]]);
    expect(reasons).toEqual(['bad-value', 'bad-value']);
    expect(details).toContain('reading 2: usage is 65535, which is beyond max=50');
  });
});

describe('numeric keys that USAGE_FIELDS lacks', () => {
  it('are named once each, from any reading, and are no fault', () => {
    const later = { timestamp: T + 60, kwh: 2, volts: '229.8', unit: 'kWh', on: true, none: null };
    const decoded = decode([reading({ deviceId: 7, kwh: 1 }), reading(later)]);
    expect(decoded).toMatchObject({ unlistedKeys: ['kwh', 'volts'], points: 2, faults: [] });
    expect(decode(reading()).unlistedKeys).toBeUndefined();
  });

  it('are named in line protocol', () => {
    const line = `power,device_id=m,floor=3 usage=1,amps=4i,state="on" ${T}`;
    expect(decode(line, { format: 'line-protocol' }).unlistedKeys).toEqual(['amps']);
  });

  it('are ten at most', () => {
    const many = Object.fromEntries(Array.from({ length: 500 }, (_, n) => [`k${n}`, n]));
    expect(decode(reading(many)).unlistedKeys).toHaveLength(10);
  });
});

describe('the shape of a body', () => {
  it('gives the same run for flat readings and for a group', () => {
    const tags = { site: 'seoul', area: 7 };
    const readings = [0, 1].map((i) => ({ timestamp: T + 60 * i + 59, usage: i + 0.5 }));
    const rows = [['area=7,device_id=m,site=seoul', [M, M + 1], [0.5, 1.5]]];
    expect(decode(group(readings, { tags }))).toMatchObject({ rows, points: 2, faults: [] });
    expect(decode(readings.map((r) => reading({ ...r, tags }))).rows).toEqual(rows);
  });

  it('makes one ascending run per series, however the readings are mixed', () => {
    const { rows } = decode([
      reading({ timestamp: T + 120, usage: 3, tags: { x: '1', y: '2' } }),
      reading({ tags: { x: '1' } }),
      reading({ deviceId: 'n', tags: { x: '1' } }),
      group([{ timestamp: T, usage: 2 }], { tags: { y: '2', x: 1 } }),
    ]);
    expect(rows).toEqual([
      ['device_id=m,x=1,y=2', [M, M + 2], [2, 3]],
      ['device_id=m,x=1', [M], [1]],
      ['device_id=n,x=1', [M], [1]],
    ]);
  });

  it.each([[[]], [group([])], [reading({ usage: null })], [reading({ usage: '' })]])(
    'finds no points and no fault in %j',
    (body) => expect(decode(body)).toMatchObject({ runs: [], points: 0, faults: [] }),
  );

  it('keeps the good readings, and numbers the bad ones through the message', () => {
    const result = decode([reading(), group([{ timestamp: T + 60, usage: 2 }, null]), [1]]);
    expect(result.points).toBe(2);
    expect(result.details).toMatch(/^reading 3: found null.*\nreading 4: found an array/);
  });

  it.each([
    ['a number', 5],
    ['readings that are not an array', { deviceId: 'm', readings: {} }],
    ['a field beside readings', group([], { usage: 1 })],
    ['another device within readings', group([reading({ deviceId: 'n' })])],
    ['other tags within readings', group([reading({ tags: { x: '1' } })])],
  ])('refuses %s', (_, body) => {
    expect(decode(body)).toMatchObject({ points: 0, reasons: ['bad-shape'] });
  });

  it('reads gzip, and a byte order mark', () => {
    const text = `\ufeff${JSON.stringify(reading())}\r\n`;
    expect(decode(text).points).toBe(1);
    expect(decode(gzipSync(text), { attributes: GZIP }).points).toBe(1);
  });

  it.each([
    ['an empty body', Buffer.alloc(0), {}, 'not JSON'],
    ['cut JSON', Buffer.from('{"deviceId":'), {}, 'not JSON'],
    ['Latin-1', Buffer.from(JSON.stringify(reading({ deviceId: 'é' })), 'latin1'), {}, 'UTF-8'],
    ['unmarked gzip', gzipSync('[]'), {}, 'content-encoding=gzip'],
    ['cut gzip', gzipSync('[]').subarray(0, 12), GZIP, 'does not unzip'],
  ])('says why it cannot read %s', (_, body, attributes, why) => {
    const { reasons, details } = decode(body, { attributes });
    expect(reasons).toEqual(['unreadable']);
    expect(details).toContain(why);
  });
});

describe('device ids and tags', () => {
  it.each(['a,b', 'a b', 'a=b', '"a"', "a'b", '계량기-1', '😀', '__proto__', '007'])(
    'reads %j back exactly',
    (text) => {
      const [{ series }] = decode(reading({ deviceId: text, tags: { [`k${text}`]: text } })).runs;
      expect(series.deviceId).toBe(text);
      expect(tagsOf(series.key)).toEqual({ device_id: text, [`k${text}`]: text });
    },
  );

  it.each([['a\\'], ['a\nb'], ['a\tb'], ['\u0085'], ['\ud800'], [2 ** 53], [1.5], [{}], [['a']]])(
    'refuses %j alone, as an id or a tag',
    (bad) => {
      const result = decode([reading({ deviceId: bad }), reading(), reading({ tags: { k: bad } })]);
      expect(result.rows).toEqual([['device_id=m', [M], [1]]]);
      expect(result.reasons).toEqual(['bad-device', 'bad-tag']);
    },
  );

  it('takes the id from the attribute only when the body has none', () => {
    const body = [reading({ deviceId: undefined }), reading({ deviceId: 0 })];
    const { runs } = decode(body, { attributes: { deviceId: 'attr' } });
    expect(runs.map(({ series }) => series.deviceId)).toEqual(['attr', '0']);
    expect(decode(body).reasons).toEqual(['bad-device']);
    expect(decode(reading({ deviceId: '' })).reasons).toEqual(['bad-device']);
  });

  it.each(['', 'time', '_field', '__proto__', 'device_id', 'usage', 'samples', 'a\\b'])(
    'refuses the tag key %j, unless TAG_KEYS leaves it out',
    (key) => {
      const body = reading({ tags: { [key]: 'x', site: 's' } });
      expect(decode(body)).toMatchObject({ points: 0, reasons: ['bad-tag'] });
      const kept = decode(body, { tagKeys: ['site', 'constructor'] });
      expect(kept.rows).toEqual([['device_id=m,site=s', [M], [1]]]);
    },
  );

  it('takes an empty or null tag for no tag, and a boolean for its text', () => {
    const { rows } = decode(reading({ tags: { a: '', b: null, on: true } }));
    expect(rows).toEqual([['device_id=m,on=true', [M], [1]]]);
  });

  it('refuses tags that are not an object', () => {
    expect(decode([reading(), reading({ tags: ['x'] })]).reasons).toEqual(['bad-tag']);
  });

  it('stores the id under DEVICE_TAG', () => {
    const { rows } = decode(reading({ tags: { site: 's' } }), { deviceTag: 'z meter' });
    expect(rows[0][0]).toBe('site=s,z\\ meter=m');
  });
});

describe('values', () => {
  it('turns none of null, "NaN" and 1e999 into 0, and stores a real 0', () => {
    const items = ['null', '"NaN"', '1e999', '0'].map(
      (value, i) => `{"deviceId":"m","timestamp":${T + 60 * i},"usage":${value}}`,
    );
    expect(decode(`[${items.join()}]`)).toMatchObject({
      rows: [['device_id=m', [M + 3], [0]]],
      gaps: 1,
      reasons: ['bad-value', 'bad-value'],
    });
  });

  it.each([
    ['0.420', 0.42],
    ['-1e3', -1000],
    ['.5', 0.5],
    ['-0', 0],
  ])('reads the string %j', (usage, value) => {
    expect(decode(reading({ usage })).runs[0].values).toEqual([value]);
  });

  it.each([[' '], ['1,5'], ['0x10'], ['Infinity'], ['1e999'], [true], [[1]], [{}]])(
    'refuses %j',
    (usage) =>
      expect(decode(reading({ usage }))).toMatchObject({ runs: [], reasons: ['bad-value'] }),
  );

  it('refuses a fraction or an inexact integer in an int field', () => {
    const body = [1.5, 2 ** 53, '9007199254740993', '7'].map((usage, i) =>
      reading({ usage, timestamp: T + 60 * i }),
    );
    const result = decode(body, { fields: [{ name: 'usage', fn: 'sum', int: true }] });
    expect(result.rows).toEqual([['device_id=m', [M + 3], [7]]]);
    expect(result.details).toMatch(/whole number\n.*2\^53.*\n.*2\^53/);
  });

  it("stores a reading's good fields beside a bad one", () => {
    const result = decode(reading({ a: 'x', b: 2 }), { fields: TWO });
    expect(result).toMatchObject({
      rows: [['device_id=m', [M], [NaN, 2]]],
      reasons: ['bad-value'],
    });
  });

  it('lists the keys of a reading that has none of the fields', () => {
    const fields: Field[] = [{ name: 'valueOf', fn: 'sum', int: false }];
    const { reasons, details } = decode(reading(), { fields });
    expect(reasons).toEqual(['no-fields']);
    expect(details).toContain('"deviceId", "timestamp", "usage"');
  });
});

describe('two readings in one minute', () => {
  const decodeMinute = (...readings: object[]) =>
    decode(group(readings.map((r) => ({ timestamp: T, ...r }))), { fields: TWO });

  it('merges different fields, and identical readings', () => {
    const result = decodeMinute({ a: 1 }, { b: 2, timestamp: T + 30 }, { a: 1, b: null });
    expect(result).toMatchObject({ rows: [['device_id=m', [M], [1, 2]]], faults: [] });
  });

  it('stores neither value of a field that conflicts, even if one comes again', () => {
    expect(decodeMinute({ a: 1, b: 5 }, { a: 2 }, { a: 1 })).toMatchObject({
      rows: [['device_id=m', [M], [NaN, 5]]],
      reasons: ['duplicate-minute'],
    });
    expect(decodeMinute({ a: 1 }, { a: 2 })).toMatchObject({ runs: [], points: 0 });
  });

  it('refuses equal amounts at different seconds only where a sum would lose one', () => {
    expect(decodeMinute({ a: 1, b: 5 }, { a: 1, b: 5, timestamp: T + 30 })).toMatchObject({
      rows: [['device_id=m', [M], [NaN, 5]]],
      reasons: ['duplicate-minute'],
    });
  });
});

describe('which times are taken', () => {
  it.each([
    [946_684_799, 0],
    [946_684_800, 1],
    [NOW_MS + 3_600_000, 1],
    [NOW_MS + 3_600_001, 0],
    [undefined, 0],
  ])('timestamp %j gives %d points', (timestamp, points) => {
    const reasons = points ? [] : ['bad-timestamp'];
    expect(decode(reading({ timestamp }))).toMatchObject({ points, reasons });
  });

  it('names the publish time when a reading is too far ahead of it', () => {
    const { details } = decode(reading({ timestamp: NOW_MS + 7_200_000 }));
    expect(details).toContain("over an hour ahead of the message's publish time");
  });

  it('reads a local time in TIME_ZONE', () => {
    const body = reading({ timestamp: '2026-07-01 09:00' });
    expect(decode(body, { zone: new Zone('Asia/Seoul') }).runs[0].minutes).toEqual([M]);
  });

  const twoMinutes = [reading({ timestamp: T - 1 }), reading()];

  it('refuses readings before CLOSED_BEFORE', () => {
    expect(decode(twoMinutes, { closedBeforeMinute: M })).toMatchObject({
      rows: [['device_id=m', [M], [1]]],
      reasons: ['closed-period'],
    });
  });

  it('counts readings past MAX_READING_AGE, with no fault', () => {
    const result = decode(twoMinutes, { maxAgeMinutes: 1440, closedBeforeMinute: M });
    expect(result).toMatchObject({ points: 1, tooOld: 1, faults: [] });
  });
});

describe('DEVICE_SAMPLE_PERCENT', () => {
  const fleet = Array.from({ length: 5000 }, (_, i) => reading({ deviceId: `meter-${i}` }));
  const kept = (samplePercent: number, body = fleet) =>
    decode(body, { samplePercent }).runs.map(({ series }) => series.deviceId);

  it('keeps about its share, and counts the rest', () => {
    const { points, unsampled } = decode(fleet, { samplePercent: 10 });
    expect(Math.abs(points - 500)).toBeLessThan(60);
    expect(points + unsampled).toBe(5000);
    expect([kept(0).length, kept(100).length]).toEqual([0, 5000]);
  });

  it('goes by the id alone, and a larger share contains a smaller', () => {
    const tagged = fleet.map((item) => ({ ...item, tags: { site: 's' } }));
    expect(kept(5, tagged)).toEqual(kept(5));
    expect(kept(20)).toEqual(expect.arrayContaining(kept(5)));
  });
});

describe('limits', () => {
  const manyTags = Object.fromEntries(Array.from({ length: 33 }, (_, i) => [`k${i}`, 'v']));
  const mebibyte = gzipSync(Buffer.alloc(2 ** 20, ' '));

  it('takes a leap year of minutes in one gzip message', () => {
    const items = Array.from(
      { length: 527_040 },
      (_, i) => `{"timestamp":${T - 60 * i},"usage":1}`,
    );
    const body = gzipSync(`{"deviceId":"m","readings":[${items.reverse().join()}]}`, { level: 1 });
    const { points, faults } = decode(body, { attributes: GZIP });
    expect([points, faults]).toEqual([527_040, []]);
  });

  it('stops unzipping a bomb at the limit', () => {
    const bomb = Buffer.concat(Array<Buffer>(8000).fill(mebibyte));
    expect(decode(bomb, { attributes: GZIP }).details).toContain('over 64 MiB');
  });

  it.each([
    ['readings', () => group(Array<number>(LIMITS.readings + 1).fill(0))],
    ['nested', () => '['.repeat(2 ** 21)],
    ['objects and arrays', () => `[${'{},'.repeat(LIMITS.jsonContainers)}{}]`],
    ['values', () => `[${'0,'.repeat(LIMITS.jsonValues)}0]`],
    ['33 tags', () => reading({ tags: manyTags })],
    ['513 characters', () => reading({ deviceId: 'x'.repeat(513) })],
    ['128 characters', () => reading({ tags: { ['k'.repeat(129)]: 'v' } })],
  ])('refuses a message past the limit: %s', (what, body) => {
    const { points, reasons, details } = decode(body());
    expect([points, reasons]).toEqual([0, ['over-limit']]);
    expect(details).toContain(what);
  });

  it.each([
    ['many keys', 1_000_000, '600000 different keys'],
    ['numbers as keys', 900_000, '600000 different keys'],
    ['many numbers', 5_990_000, '4300000 values'],
  ] as const)('refuses %s that would not fit in memory, without parsing', (name, count, what) => {
    const text = WORST_BODIES[name].text(count);
    const parse = jest.spyOn(JSON, 'parse');
    const { points, reasons, details } = decode(text);
    const parses = parse.mock.calls.length;
    parse.mockRestore();
    expect([points, reasons, parses]).toEqual([0, ['over-limit'], 0]);
    expect(details).toContain(`the JSON has over ${what}`);
  });

  it('refuses a small body whose rows would not fit, as each has room for every field', () => {
    const fields = fieldNames(1000).map((name) => ({ name, fn: 'sum' as const, int: false }));
    const { reasons, details } = decode(WORST_BODIES['one field of many'].text(10_000), { fields });
    expect(reasons).toEqual(['over-limit']);
    expect(details).toContain('its readings times USAGE_FIELDS');
  });

  it('says what the runs hold, by series, tag text, row and field', () => {
    const held = (body: unknown, setup?: Setup) => decode(body, setup).heldBytes;
    const one = held(reading());
    expect(held([])).toBe(0);
    expect(held([reading(), reading({ deviceId: 'n' })])).toBe(2 * one);
    expect(held([reading(), reading({ timestamp: T + 60 })])).toBe(one + 24);
    expect(held(reading({ a: 1 }), { fields: TWO })).toBe(one + 8);
    expect(held(reading({ tags: { k: '한'.repeat(500) } }))).toBeGreaterThan(one + 1000);
  });

  it('does not take brackets in text for nesting', () => {
    expect(decode(reading({ note: '"['.repeat(2 ** 19) })).points).toBe(1);
  });

  it('lists a few faults, and still the first of each reason', () => {
    const body = [...Array<object>(100).fill(reading({ usage: 'x' })), reading({ timestamp: 0 })];
    expect(decode(body).reasons).toEqual([...Array<string>(5).fill('bad-value'), 'bad-timestamp']);
  });

  it("quotes a sender's text briefly, with nothing that a terminal would act on", () => {
    const { details } = decode(reading({ usage: `\u001b[2J\u009b\u202e\n${'x'.repeat(9999)}` }));
    expect(details).toMatch(/^usage is "\\u001b\[2J\\u\{9b\}\\u\{202e\}\\nx+…; send/);
    expect(details.length).toBeLessThan(200);
  });
});
