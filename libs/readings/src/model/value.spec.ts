import { createDecoder } from '../decode/decoder';
import { createLayout, type Field } from './layout';
import { LIMITS } from './limits';

const T = Date.UTC(2026, 6, 1) / 1000;
const FIELDS: Field[] = [
  { name: 'status', fn: 'last', int: false, type: 'text' },
  { name: 'relay', fn: 'last', int: false, type: 'bool' },
];
const REQUIRED: Field[] = [{ name: 'usage', fn: 'sum', int: false, required: true }, ...FIELDS];

/** A string is a body of line protocol, and anything else is sent as JSON. */
function decode(body: unknown, fields = FIELDS) {
  const isLines = typeof body === 'string';
  const data = Buffer.from(isLines ? body : JSON.stringify(body));
  const decoded = createDecoder(createLayout({ fields }), {
    format: isLines ? 'line-protocol' : 'json',
  }).decode({ data, attributes: {}, publishTimeMs: T * 1000 }, T * 1000);
  return { ...decoded, values: decoded.runs.flatMap(({ values }) => values) };
}

const reading = (more: object, second = 0) => ({ deviceId: 'm', timestamp: T + second, ...more });

describe('a text field', () => {
  it.each([
    ['ok', 'ok'],
    ['1e999', '1e999'],
    ['NaN', 'NaN'],
    [' 007 ', ' 007 '],
    ['a "b"\\\n\u0000😀', 'a "b"\\\n\u0000😀'],
    [404, '404'],
    [false, 'false'],
  ])('holds %j as %j', (status, held) => {
    expect(decode(reading({ status }))).toMatchObject({ values: [held, NaN], faults: [] });
  });

  it('takes a text up to the limit, and counts its memory', () => {
    const [short, long] = [1, LIMITS.textLength].map((length) =>
      decode(reading({ status: 'é'.repeat(length) })),
    );
    expect(long.faults).toEqual([]);
    expect(long.heldBytes - short.heldBytes).toBe(2 * (LIMITS.textLength - 1));
  });

  it.each([
    ['one that is too long', 'x'.repeat(LIMITS.textLength + 1)],
    ['half of a surrogate pair', 'a\ud83d'],
    ['an object', {}],
    ['an array', ['ok']],
  ])('refuses %s, and keeps the rest of the reading', (_, status) => {
    expect(decode(reading({ status, relay: true }))).toMatchObject({
      values: [NaN, 1],
      faults: [{ reason: 'bad-value', detail: expect.stringContaining('at most 512 characters') }],
    });
  });

  it('reads the escapes of line protocol', () => {
    const line = `e,device_id=m status="a \\"b\\", c=\\\\\\n\nd\\\\",relay=F ${T}`;
    expect(decode(line)).toMatchObject({ values: ['a "b", c=\\\\n\nd\\', 0], faults: [] });
  });
});

describe('a boolean field', () => {
  it.each([true, 'true', 'T', 'ON', 1, '1'])('takes %j as true', (relay) => {
    expect(decode(reading({ relay })).values).toEqual([NaN, 1]);
  });

  it.each([false, 'False', 'f', 'off', 0, '0'])('takes %j as false', (relay) => {
    expect(decode(reading({ relay })).values).toEqual([NaN, 0]);
  });

  it.each([2, 'open', 'true\n', [true]])('refuses %j', (relay) => {
    expect(decode(reading({ relay })).faults).toMatchObject([
      { reason: 'bad-value', detail: expect.stringContaining('send true or false') },
    ]);
  });
});

it('takes null and an empty text as gaps', () => {
  expect(decode(reading({ status: '', relay: null }))).toMatchObject({ gaps: 2, points: 0 });
});

it('keeps the last of a minute, in whatever order the readings come', () => {
  const readings = [
    reading({ status: '1e999' }, 50),
    reading({ status: 'early', relay: true }, 10),
    reading({ relay: false }, 30),
  ];
  expect(decode(readings)).toMatchObject({ values: ['1e999', 0], faults: [] });
});

it('refuses two values at one instant, and quotes them', () => {
  const { faults } = decode([
    reading({ status: '1', relay: true }),
    reading({ status: '1.0\n', relay: false }),
  ]);
  expect(faults.map(({ detail }) => detail)).toEqual([
    expect.stringContaining('"1" and "1.0\\n"'),
    expect.stringContaining('true and false'),
  ]);
});

it.each([
  [true, 'last:bool'],
  ['ok', 'last:text'],
])('names the type that would take %j in a numeric field', (usage, advice) => {
  expect(decode(reading({ usage }), REQUIRED).faults[0].detail).toContain(advice);
});

describe('a required field', () => {
  it.each([reading({ kwh: 1, status: 'ok' }), `e,device_id=m kwh=1,status="ok" ${T}`])(
    'is a fault where it is missing, and the rest is stored: %j',
    (body) => {
      expect(decode(body, REQUIRED)).toMatchObject({
        values: [NaN, 'ok', NaN],
        faults: [
          { reason: 'no-fields', detail: expect.stringMatching(/usage is required.*"kwh"/) },
        ],
      });
    },
  );

  it('may be a gap', () => {
    expect(decode(reading({ usage: null, status: 'ok' }), REQUIRED).faults).toEqual([]);
  });
});

it.each([
  ['a value', reading({ relay: 2 }), 'm'],
  ['a time', reading({ timestamp: 'noon' }), 'm'],
  ['a tag', reading({ deviceId: 7, tags: { time: 'x' } }), '7'],
  ['the tags', reading({ tags: 3 }), 'm'],
  ['a minute', [reading({ relay: true }), reading({ relay: false })], 'm'],
  ['a group', { deviceId: 'm', readings: [3] }, 'm'],
  ['the id', [reading({ relay: true }), reading({ deviceId: '' })], undefined],
  ['the shape', [reading({ relay: true }), 3], undefined],
])('names the device of a fault in %s, where it is known', (_, body, deviceId) => {
  expect(decode(body).faults.map((fault) => fault.deviceId)).toEqual([deviceId]);
});
