import { createDecoder, createLayout, type Field } from '#readings';
import { lines, NOW, type Options, run } from '../../../../test/support/import';

const FIELDS: Field[] = [
  { name: 'usage', fn: 'sum', int: false, required: true },
  { name: 'status', fn: 'last', int: false, type: 'text' },
  { name: 'relay', fn: 'last', int: false, type: 'bool' },
];
const [T0, T1] = ['2026-01-01T00:00:00Z', '2026-01-01T00:01:00Z'];
const [S0, S1] = [T0, T1].map((time) => Date.parse(time) / 1000);
const table = (...rows: string[]) => lines('device,time,usage,status,relay', ...rows);

/** The readings that are published, all of which a worker must take. */
async function readings(name: string, content: string, flags: Partial<Options> = {}) {
  const { messages, texts } = await run({ [name]: content }, { usageFields: FIELDS, ...flags });
  const decoder = createDecoder(createLayout({ fields: FIELDS }));
  for (const message of messages)
    expect(decoder.decode({ ...message, publishTimeMs: NOW }, NOW).faults).toEqual([]);
  return texts.flatMap((text) => JSON.parse(text).readings);
}

describe('text and boolean fields', () => {
  const expected = [
    { timestamp: T0, usage: 1.5, status: 'a "b", c\\d\ne', relay: false },
    { timestamp: T1, usage: null, status: 'unknown', relay: true },
  ];

  it.each([
    ['a.csv', table(`m,${T0},1.5,"a ""b"", c\\d\ne",FALSE`, `m,${T1},,unknown,on`)],
    [
      'a.lp',
      lines(
        `p,device_id=m status="a \\"b\\", c\\\\d\ne" ${S0}`,
        `p,device_id=m status="unknown" ${S1}`,
        `p,device_id=m relay=f ${S0}`,
        `p,device_id=m relay=true ${S1}`,
        `p,device_id=m usage=1.5 ${S0}`,
      ),
    ],
    [
      'flux.csv',
      lines(
        '_time,_field,_value,device_id',
        `${T0},status,"a ""b"", c\\d\ne",m`,
        `${T1},status,unknown,m`,
        `${T0},relay,false,m`,
        `${T1},relay,true,m`,
        `${T0},usage,1.5,m`,
      ),
    ],
  ])('are carried from %s, with null for a required field that is empty', async (name, content) => {
    expect(await readings(name, content)).toEqual(expected);
  });

  it('keep a text that looks like a number as it is written', async () => {
    const found = await readings('a.csv', table(`m,${T0},1,007,`, `m,${T1},1,"1,50",n/a`));
    expect(found.map(({ status, relay }) => [status, relay])).toEqual([
      ['007', null],
      ['1,50', null],
    ]);
  });

  it('have the gaps that --gap names', async () => {
    const [{ status }] = await readings('a.csv', table(`m,${T0},1,void,`), { gap: ['void'] });
    expect(status).toBeNull();
  });

  it.each([
    [[`m,${T0},1,ok,maybe`], /line 2: "maybe" in column "relay" .*true or false/],
    [[`m,${T0},1,${'x'.repeat(513)},`], /line 2: .* in column "status" .*at most 512/],
    [[`m,${T0},,ok,`, `m,${T0},,hot,`], /line 3: status is "hot", and line 2 has "ok"/],
    [['m,31.31.26,,ok,', `m,${T0},1,ok,`], /line 2: "31.31.26" is not/],
  ])('are refused where a worker would refuse them', async (rows, message) => {
    await expect(readings('a.csv', table(...rows))).rejects.toThrow(message);
  });

  it('do not make a reading of the zeros in the hour that the clocks skip', async () => {
    const found = await readings('a.csv', table('m,2026-03-29 02:00,0,void,', `m,${T0},1,,`));
    expect(found).toMatchObject([{ timestamp: T0 }]);
  });
});

it.each([
  ['a.csv', lines('device,time,kwh,status', `m,${T0},1,ok`)],
  ['a.lp', `p,device_id=m kwh=1,status="ok" ${S0}`],
])('refuses %s without a required field', async (name, content) => {
  await expect(readings(name, content)).rejects.toThrow(
    `${name} has no usage, which USAGE_FIELDS marks as required; give --field usage=COL`,
  );
});

it('refuses a fraction for an int field', async () => {
  const usageFields = [{ name: 'usage', fn: 'sum' as const, int: true }];
  await expect(readings('a.csv', table(`m,${T0},1.5,,`), { usageFields })).rejects.toThrow(
    /line 2: "1.5" .*whole number/,
  );
});
