import { PUBLISH_TIME_ATTRIBUTE } from './attributes';
import { createDecoder, decodeOne } from './decoder';
import { createLayout, type LayoutOptions, type RollupFunction } from '../model/layout';
import { type DecoderOptions, FORMAT_ATTRIBUTE, type Mapper } from './message';
import { formatMinute } from '../time/boundary';
import { Zone } from '../time/zone';

const NOW_MS = Date.parse('2026-07-02T00:00:00Z');
const zone = new Zone('Europe/Berlin');

const unchanged: Mapper = { map: (messages) => Promise.resolve(messages.map(({ data }) => data)) };

type Setup = LayoutOptions &
  DecoderOptions & { attributes?: Record<string, string>; publishTimeMs?: number };

async function decodeBody(body: string, setup: Setup) {
  const { attributes = {}, publishTimeMs = NOW_MS } = setup;
  const decoder = createDecoder(createLayout(setup), setup);
  const message = { data: Buffer.from(body), attributes, publishTimeMs };
  const decoded = await decodeOne(decoder, message, NOW_MS);
  return {
    ...decoded,
    times: decoded.runs.flatMap(({ minutes, seconds }) =>
      minutes.map((minute, row) => formatMinute(minute, undefined, seconds?.[row])),
    ),
    values: decoded.runs.flatMap(({ values }) => values),
    problems: decoded.faults.map(({ reason, detail }) => `${reason}: ${detail}`).join('\n'),
  };
}

const decode = (readings: [timestamp: string, usage: number][], setup: Setup = {}) =>
  decodeBody(
    JSON.stringify(readings.map(([timestamp, usage]) => ({ deviceId: 'm', timestamp, usage }))),
    setup,
  );

describe('several readings of a minute in one message', () => {
  const at = (second: string) => `2026-07-01T10:00:${second}Z`;
  const usage = (fn: RollupFunction, int = false) => [{ name: 'usage', fn, int }];
  const shuffled: [string, number][] = [
    [at('50'), 3],
    [at('10'), 9],
    [at('30'), 1],
    [at('20'), 1],
    [at('10'), 9],
  ];

  it.each<[RollupFunction, number]>([
    ['mean', 3.5],
    ['min', 1],
    ['max', 9],
    ['last', 3],
    ['register', 3],
  ])('are folded by %s in order of time, and a repeat counts once', async (fn, value) => {
    for (const journal of ['off', '1m'] as const) {
      const result = await decode(shuffled, { fields: usage(fn), journal });
      expect(result).toMatchObject({ times: [at('00')], values: [value], problems: '' });
    }
  });

  it('give a whole mean for an int field', async () => {
    expect((await decode(shuffled, { fields: usage('mean', true) })).values).toEqual([4]);
  });

  it('are refused for a sum, which names the setting', async () => {
    const { values, problems } = await decode(shuffled, { journal: '1m' });
    expect([values, problems]).toEqual([
      [],
      expect.stringMatching(/^duplicate-minute.*JOURNAL=auto/),
    ]);
  });

  it.each<RollupFunction>(['sum', 'mean', 'register'])(
    'are all kept for a %s by JOURNAL=1s',
    async (fn) => {
      expect(await decode(shuffled, { fields: usage(fn), journal: '1s' })).toMatchObject({
        times: ['10', '20', '30', '50'].map(at),
        values: [9, 1, 1, 3],
        problems: '',
      });
    },
  );

  it('are folded within a second by JOURNAL=1s, except for a sum', async () => {
    const readings: [string, number][] = [
      [at('07.100'), 2],
      [at('07.900'), 4],
    ];
    const mean = await decode(readings, { fields: usage('mean'), journal: '1s' });
    expect(mean).toMatchObject({ times: [at('07')], values: [3] });
    expect((await decode(readings, { journal: '1s' })).problems).toMatch(
      /one second of the minute/,
    );
  });

  it('contradict each other at one instant, whatever the function', async () => {
    const { values, problems } = await decode([...shuffled, [at('30'), 2]], {
      fields: usage('max'),
    });
    expect([values, problems]).toEqual([[], expect.stringMatching(/1 and 2.*send one of them/)]);
  });

  it('are refused if their mean overflows', async () => {
    const huge = ['10', '20'].map((second): [string, number] => [at(second), 1.7e308]);
    expect((await decode(huge, { fields: usage('mean') })).problems).toMatch(
      /^bad-value.*too large/,
    );
  });

  it('keep each of the sixty seconds', async () => {
    const times = Array.from({ length: 60 }, (_, second) => at(String(second).padStart(2, '0')));
    const result = await decode(
      times.map((time) => [time, 1]),
      { journal: '1s' },
    );
    expect(result.times).toEqual(times);
  });
});

describe('TIMESTAMP_MARKS=end', () => {
  const end: Setup = { timestampMarks: 'end', zone };
  const MIDNIGHT = '2026-07-01T00:00:00Z';

  it.each<[string, string, Setup?]>([
    [MIDNIGHT, '2026-06-30T23:59:00Z'],
    ['2026-07-01T00:00:03Z', '2026-06-30T23:59:00Z', { journal: '1m' }],
    [MIDNIGHT, '2026-06-30T23:59:59Z', { journal: '1s' }],
    ['2026-06-30T24:00', '2026-06-30T21:59:00Z'],
    // The instant at which the clocks go forward has two names.
    ['2026-03-29T02:00:00', '2026-03-29T00:59:00Z'],
    ['2026-03-29T03:00:00', '2026-03-29T00:59:00Z'],
    ['2025-10-26T02:00+01:00', '2025-10-26T00:59:00Z'],
    ['2025-10-26T03:00', '2025-10-26T01:59:00Z'],
    [MIDNIGHT, '2026-06-30T23:59:00Z', { mapper: unchanged }],
    [MIDNIGHT, MIDNIGHT, { attributes: { [FORMAT_ATTRIBUTE]: 'json' } }],
    [MIDNIGHT, MIDNIGHT, { attributes: { [FORMAT_ATTRIBUTE]: 'json' }, mapper: unchanged }],
  ])('stores %s as %s (case %#)', async (timestamp, stored, setup = {}) => {
    expect((await decode([[timestamp, 1]], { ...end, ...setup })).times).toEqual([stored]);
  });

  it('shifts line protocol', async () => {
    const line = `power,device_id=m usage=1 ${Date.parse(MIDNIGHT)}`;
    const { times } = await decodeBody(line, { ...end, format: 'line-protocol' });
    expect(times).toEqual(['2026-06-30T23:59:00Z']);
  });

  it.each([
    ['2026-03-29T02:15', /does not occur/],
    ['2025-10-26T02:00', /occurs twice/],
  ])('still refuses %s', async (timestamp, problem) => {
    expect((await decode([[timestamp, 1]], end)).problems).toMatch(problem);
  });

  it('shifts before the other checks', async () => {
    const closedBeforeMinute = Date.parse(MIDNIGHT) / 60_000;
    const closed = await decode([[MIDNIGHT, 1]], { ...end, closedBeforeMinute });
    expect(closed.problems).toMatch(/^closed-period/);
    expect((await decode([[MIDNIGHT, 1]], { ...end, maxAgeMinutes: 1440 })).tooOld).toBe(1);
    expect((await decode([['2026-07-02T01:01:00Z', 1]], end)).points).toBe(1);
  });
});

it('counts the readings of a clock that was never set, and names the device', async () => {
  const times = [
    '1970-01-01T00:05Z',
    '2000-01-01T00:05Z',
    '2000-03-01T00:00Z',
    '2001-01-01T00:00Z',
  ];
  expect(await decode(times.map((time) => [time, 1]))).toMatchObject({
    points: 3,
    unsetClock: 3,
    unsetClockDevice: 'm',
    problems: expect.stringMatching(/reading 1: .*before 2000/),
  });
});

describe.each([undefined, 'data'])('sluice-publish-time, with the mapping %s', (mapping) => {
  const sent = (setup: Setup) =>
    decode([['2026-07-01T10:00Z', 1]], { journal: '1m', mapping, ...setup });
  const dated = (time: string) => ({ attributes: { [PUBLISH_TIME_ATTRIBUTE]: time } });

  it.each([
    '2026-07-01T12:00:00.123456789Z',
    '2026-07-01T14:00:00,5+02:00',
    '2026-07-01T06:30-0530',
    '20260701T120000Z',
    '2026-07-01T21+09',
    '2026-07-02T00:05:00Z',
  ])('may be %s', async (time) => {
    expect(await sent(dated(time))).toMatchObject({ points: 1, problems: '' });
  });

  it.each([
    ['1782900000', /"1782900000"; send/],
    ['yesterday', /"yesterday"; send/],
    ['2026-07-01T12:00:00', /"2026-07-01T12:00:00"; send .* offset/],
    ['2026-07-02T00:05:01Z', /in the future/],
    ['1970-01-01T00:00:09Z', /before 2000/],
  ])('may not be %s where it decides a version', async (time, problem) => {
    const { points, problems } = await sent({ ...dated(time), zone });
    expect([points, problems]).toEqual([0, expect.stringMatching(problem)]);
    expect((await sent({ ...dated(time), journal: 'off' })).points).toBe(1);
  });

  it('is checked after the subscriber has taken it out of the attributes', async () => {
    const { problems } = await sent({ publishTimeMs: NOW_MS + 3_600_000 });
    expect(problems).toMatch(/^bad-timestamp.*2026-07-02T01:00:00.000Z.*in the future/);
  });
});
