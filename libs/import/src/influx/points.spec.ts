import { lines, type Options, run, sums } from '../../../../test/support/import';

const [T0, T1] = ['2026-01-01T00:00:00Z', '2026-01-01T00:01:00Z'];
const [NS0, NS1] = [T0, T1].map((time) => `${Date.parse(time)}000000`);
const usageFields = sums('usage', 'amps');
const BODIES = [
  {
    deviceId: 'a 1',
    tags: { site: 'x,y' },
    readings: [
      { timestamp: T0, usage: 0.125, amps: 7 },
      { timestamp: T1, usage: 2 },
    ],
  },
  { deviceId: 'b', readings: [{ timestamp: T0, usage: 3 }] },
];

async function read(name: string, content: string, flags: Partial<Options> = {}) {
  const result = await run({ [name]: content }, { usageFields, ...flags });
  return { ...result, bodies: result.texts.map((text) => JSON.parse(text)) };
}

describe('a file of line protocol', () => {
  const head = String.raw`grid,device_id=a\ 1,site=x\,y`;
  const points = [
    `${head} usage=0.125 ${NS0}`,
    `${head} usage=2,note="two\n# \\"lines\\"" ${NS1}`,
    String.raw`grid,site=x\,y,device_id=a\ 1 amps=7i ${NS0}`,
    `grid,device_id=b usage=3e0 ${Date.parse(T0) / 1000}`,
  ];
  const ddl = ['# DDL', 'CREATE DATABASE db WITH NAME rp', '# DML', '# CONTEXT-DATABASE:db'];

  it.each([
    ['a.lp', lines(...points)],
    ['dump', lines(...ddl, ...points)],
    ['a.txt', lines(...points).replaceAll('\n', '\r\n')],
  ])("is recognised in %s, and sent by series in Sluice's own form", async (name, content) => {
    const { bodies, messages, notes } = await read(name, content);
    expect(bodies).toEqual(BODIES);
    expect(messages[0].attributes).toEqual({ 'sluice-format': 'json' });
    expect(notes).toEqual([
      expect.stringMatching(/tags are kept.*"site"/),
      expect.stringMatching(/fields are left out.*"note"/),
    ]);
  });

  it('takes other names for the device, the fields and the tags', async () => {
    const { bodies } = await read('a.lp', `kWh,entity=e,room=r,domain=d value=4 ${NS1}`, {
      deviceColumn: 'entity',
      field: [['usage', 'value']],
      tag: [['site', 'room']],
      timestampMarks: 'end',
    });
    expect(bodies).toEqual([
      { deviceId: 'e', tags: { site: 'r' }, readings: [{ timestamp: T0, usage: 4 }] },
    ]);
  });

  it('never mixes readings with their rollups', async () => {
    const [minute, hour] = [
      `usage_1m,device_id=b usage=3 ${NS0}`,
      `usage_1h,device_id=b usage=9 ${NS1}`,
    ];
    await expect(read('a.lp', lines(minute, hour), { skipBadRows: true })).rejects.toThrow(
      /line 2: .*--measurement/,
    );
    expect((await read('a.lp', lines(minute, hour), { measurement: 'usage_1m' })).bodies).toEqual([
      BODIES[1],
    ]);
    const twoPolicies = lines(...ddl, minute, '# CONTEXT-RETENTION-POLICY:year', minute);
    await expect(read('a.lp', twoPolicies)).rejects.toThrow('"db/year"');
  });

  it.each([
    ['grid usage', /not line protocol/],
    ['grid,device_id=c usage=1', /no time/],
    [`grid,host=c usage=1 ${NS0}`, /"host".*--device-column/],
    [`grid,device_id=c usage=true ${NS0}`, /"true".*not a number/],
    [`grid,device_id=c\\d usage=1 ${NS0}`, /backslash/],
  ])('refuses the line %s, or skips it if asked', async (line, problem) => {
    const content = lines(line, points[3]);
    await expect(read('a.lp', content)).rejects.toThrow(problem);
    expect(await read('a.lp', content, { skipBadRows: true })).toMatchObject({
      bodies: [BODIES[1]],
      badRows: [expect.stringMatching(problem)],
    });
  });

  it('stops at a text that never ends, which would swallow good lines', async () => {
    const content = lines(`grid,device_id=c note="cut ${NS0}`, points[3]);
    await expect(read('a.lp', content, { skipBadRows: true })).rejects.toThrow(/line 1: a quote/);
  });
});

describe('the CSV of a Flux query', () => {
  const annotated = lines(
    '#group,false,false,true,false,false,true,true,true,true',
    '#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,double,string,string,string,string',
    '#default,_result,,,,,,,,',
    ',result,table,_start,_time,_value,_field,_measurement,device_id,site',
    `,,0,${T0},${T0},0.125,usage,grid,a 1,"x,y"`,
    `,,0,${T0},${T1},2,usage,grid,a 1,"x,y"`,
    `,,1,${T0},${T0},7,amps,grid,a 1,"x,y"`,
    `,,2,${T0},${T0},50,hertz,grid,a 1,"x,y"`,
    '',
    '#default,_result,,,,,,',
    ',result,table,_measurement,device_id,_field,_value,_time',
    `,,3,grid,b,usage,3,${T0}`,
  );

  it.each([
    ['annotated', annotated],
    ['with no annotations', annotated.replace(/^#.*\n/gm, '').replaceAll('\n', '\r\n')],
    [
      'with a default',
      annotated.replace('_result,,,,,,\n', '_result,,,b,,,\n').replace('grid,b', 'grid,'),
    ],
    ['with semicolons', annotated.replace(/,(?!y)/g, ';')],
  ])("gives each table's fields and tags, %s", async (_, content) => {
    const { bodies, notes } = await read('a.csv', content);
    expect(bodies).toEqual(BODIES);
    expect(notes[0]).toMatch(/tags are kept.*\("site"\)/);
    expect(notes[1]).toMatch(/fields are left out.*"hertz"/);
  });

  it.each([
    [`${annotated}\n,error,reference\n,out of memory,\n`, /line 14: .*cut short/],
    [`${annotated},,3,grid,b,usage,3`, /line 13: .*7 cells/],
    [annotated.replace('0.125', '"1,250"'), /line 5: .*--decimal/],
  ])('is refused when it is damaged (case %#)', async (content, problem) => {
    await expect(read('a.csv', content)).rejects.toThrow(problem);
  });

  it('stays a plain table when --field names the column of values', async () => {
    const content = lines('_time,_value,_field,device_id', `${T0},3,kwh,b`);
    const { bodies, notes } = await read('a.csv', content, { field: [['usage', '_value']] });
    expect([bodies, notes]).toEqual([[BODIES[1]], [expect.stringContaining('all fields')]]);
  });
});
