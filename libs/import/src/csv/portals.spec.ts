import { csv, lines, type Options, run, table } from '../../../../test/support/import';

const timesOf = async (header: string, times: string[], flags: Partial<Options> = {}) => {
  const content = lines(`${header};usage`, ...times.map((time, i) => `${time};${i + 1}`));
  return (await csv(content, { device: 'm', time: header, ...flags })).rows.map((row) => row[1]);
};

describe('two files in one run', () => {
  const day = (...values: number[]) => table(...values.map((v, i) => `m;2026-01-13 1${i}:00;${v}`));

  it.each<Partial<Options>>([{}, { speed: 60 }, { skipBadRows: true }, { journal: 'auto' }])(
    'are refused where they give a series different values, with %j',
    async (flags) => {
      await expect(run({ 'in.csv': day(1, 2), 'out.csv': day(1, -3) }, flags)).rejects.toThrow(
        /out.csv gives usage -3 for "m" at 2026-01-13T10:00:00Z, and in.csv gives 2/,
      );
    },
  );

  it('are compared whatever the order of their tags', async () => {
    const rowMapping = ({ time, usage, ...tags }: Record<string, string>) =>
      Promise.resolve({ timestamp: time, usage, tags });
    const files = {
      'a.csv': lines('time,usage,site,phase', '1768294800,1,x,L'),
      'b.csv': lines('time,usage,phase,site', '1768294800,5,L,x'),
    };
    await expect(run(files, { device: 'm', rowMapping })).rejects.toThrow(/b.csv gives usage 5/);
  });

  it('are compared whatever their formats', async () => {
    const files = { 'a.csv': day(1), 'b.lp': 'p,device_id=m usage=5 1768294800' };
    await expect(run(files)).rejects.toThrow(/b.lp gives usage 5.*a.csv gives 1/);
  });

  it.each([
    ['repeat each other', day(1, 2, 3)],
    ['interleave', day(7, 8).replaceAll(':00', ':30')],
    ['are of other devices', day(7, 8).replaceAll('m;', 'n;')],
  ])('pass in silence where they %s', async (_, other) => {
    const { messages, notes } = await run({ 'a.csv': day(1, 2), 'b.csv': other });
    expect([messages.length, notes]).toEqual([2, []]);
  });
});

describe('a header that names a zone', () => {
  it.each(['Time UTC', 'timestamp_utc', 'ReadAtUtc', 'Zeit (UTC)'])(
    '%s is believed',
    async (name) => {
      expect(await timesOf(name, ['2026-06-01 10:00', '2026-06-01 12:00+01:00'])).toEqual([
        '2026-06-01T10:00:00Z',
        '2026-06-01T11:00:00Z',
      ]);
    },
  );

  it.each([
    ['Time (GMT)', '10:00'],
    ['Time (UTC+1)', '09:00'],
    ['Time UTC-03:30', '13:30'],
  ])('%s must agree with TIME_ZONE, if that is set', async (name, utc) => {
    const times = ['2026-06-01 10:00'];
    await expect(timesOf(name, times)).rejects.toThrow(/header says .*TIME_ZONE is Europe\/Paris/);
    expect(await timesOf(name, times, { zone: undefined })).toEqual([`2026-06-01T${utc}:00Z`]);
  });

  it.each(['Outcome time', 'Local time (not UTC)'])('is not seen in %s', async (name) => {
    expect(await timesOf(name, ['2026-06-01 10:00'])).toEqual(['2026-06-01T08:00:00Z']);
  });
});

describe('values in the hour that the clocks skip', () => {
  it('are those of the next hour, with a note', async () => {
    const { rows, notes } = await csv(table('m;2026-03-29 02:00;4', 'm;2026-03-29 04:00;8'));
    expect(rows.map((row) => row.slice(1))).toEqual([
      ['2026-03-29T01:00:00Z', 4],
      ['2026-03-29T02:00:00Z', 8],
    ]);
    expect(notes).toEqual([expect.stringMatching(/clocks skip.*\(line 2\)/)]);
  });

  it('clash with those of the next hour, even where they are equal', async () => {
    const content = table('m;2026-03-29 02:00;4', 'm;2026-03-29 03:00;4');
    await expect(csv(content)).rejects.toThrow(/line 3: .*clocks skip/);
  });

  it('are added to those of the next hour where one row holds the whole day', async () => {
    const rowMapping = ({ day, ...hours }: Record<string, string>) =>
      Promise.resolve(
        Object.entries(hours).map(([at, usage]) => ({ timestamp: `${day} ${at}`, usage })),
      );
    const content = lines('day,01:00,02:00,03:00', '2026-03-29,1,2,2');
    const { rows, notes } = await csv(content, { device: 'm', rowMapping });
    expect(rows.map((row) => row.slice(1))).toEqual([
      ['2026-03-29T00:00:00Z', 1],
      ['2026-03-29T01:00:00Z', 4],
    ]);
    expect(notes).toContainEqual(expect.stringContaining('the two are added'));
  });
});

describe('a span as the time', () => {
  it.each([
    ['2026-01-13 10:00 to 2026-01-13 10:30', '2026-01-13 10:30 to 2026-01-13 11:00'],
    ['13.01.2026 10:00 - 13.01.2026 10:30', '13.01.2026 10:30 - 13.01.2026 11:00'],
    ['2026/01/13 10:00～10:30', '2026/01/13 10:30~11:00'],
    ['2026-01-13 10:00-10:30', '2026-01-13 10:30-11:00'],
    ['2026-01-13 10:00 AM – 10:30 AM', '2026-01-13 10:30 AM – 12:00 PM'],
    ['2026-01-13T09:00Z/2026-01-13T09:30Z', '2026-01-13T09:30Z/2026-01-13T10:00Z'],
  ])('gives its start in %s, whichever edge other times mark', async (...times) => {
    const starts = ['2026-01-13T09:00:00Z', '2026-01-13T09:30:00Z'];
    expect(await timesOf('Period', times)).toEqual(starts);
    expect(await timesOf('Period', times, { usualMarks: 'end' })).toEqual(starts);
  });

  it('is not seen in an offset, nor in a dash between a date and its time', async () => {
    expect(await timesOf('t', ['2026-01-13 04:00-05:00', '2026-01-13 04:30-05:00'])).toEqual([
      '2026-01-13T09:00:00Z',
      '2026-01-13T09:30:00Z',
    ]);
    const timeFormat = 'DD/MM/YYYY - HH:mm';
    expect(await timesOf('t', ['13/01/2026 - 10:00'], { timeFormat })).toEqual([
      '2026-01-13T09:00:00Z',
    ]);
  });

  it.each(['1:00 - 2:00 PM', '01:00 to 02:00 UTC'])(
    'is refused where only its end says all: %s',
    async (span) => {
      await expect(timesOf('t', [`2026-01-13 ${span}`])).rejects.toThrow('line 2');
    },
  );
});

it.each([
  ['2026-01-13 오전 12:15', '2026. 1. 13. 오후 1:15', undefined],
  ['2026/01/13 午前0:15', '2026年1月13日 午後1:15', undefined],
  ['2026/1/13 上午 12:15:00', '2026/1/13 下午 01:15:00', undefined],
  ['13/1/2026 12:15 π.μ.', '13/1/2026 1:15 μ.μ.', undefined],
  ['13/1/2026 12:15 a. m.', '13/1/2026 1:15 p. m.', undefined],
  ['26.01.13 오전 12:15', '26.01.13 오후 1:15', 'YY.MM.DD A h:mm'],
])('reads the local words for AM and PM in %s', async (night, noon, timeFormat) => {
  expect(await timesOf('t', [night, noon], { timeFormat })).toEqual([
    '2026-01-12T23:15:00Z',
    '2026-01-13T12:15:00Z',
  ]);
});

it.each([
  ['a.xlsx', '504b030414000000', undefined],
  ['a.csv', 'd0cf11e0a1b11ae1', 'windows-1252'],
])('says that %s is a workbook', async (name, hex, encoding) => {
  await expect(run({ [name]: Buffer.from(hex, 'hex') }, { encoding })).rejects.toThrow(
    /is a workbook.*save the sheet as CSV/,
  );
});

it('keeps exactly the text that an export has quoted', async () => {
  const cells = ['a', '"=""a """', '=" a"', '="a""&""b"&"c "'];
  const { rows } = await csv(table(...cells.map((cell) => `${cell};1767225600;1`)));
  expect(rows.map(([id]) => id)).toEqual(['a', 'a ', ' a', 'a"&"bc ']);
});

it('lets a row far down the file settle the date order and the decimal mark', async () => {
  const filler = Array.from({ length: 5000 }, (_, i) => `m${i};01/02/2026 1:00;1,234`);
  const { rows } = await csv(table(...filler, 'm;13/02/2026 1:00;0,5'));
  expect(rows[0]).toEqual(['m0', '2026-02-01T00:00:00Z', 1.234]);
});

it.each<[string, string, Partial<Options>]>([
  ['numbered records', lines('1,m', '2,1767225600,5,x,y', '3,end', '9'), {}],
  ['--header-line 0', lines('A,m', 'B,1767225600,5,x,y', 'C,end', 'Z'), { headerLine: 0 }],
])('gives a mapping rows of every width, and no header, with %s', async (_, content, flags) => {
  const widths: number[] = [];
  const rowMapping = (data: Record<string, string>) => {
    widths.push(Object.keys(data).length);
    return Promise.resolve(data['(3)'] ? { timestamp: data['(2)'], usage: data['(3)'] } : null);
  };
  const { rows } = await csv(content, { device: 'm', rowMapping, ...flags });
  expect([rows, widths]).toEqual([[['m', '2026-01-01T00:00:00Z', 5]], [2, 5, 2, 1]]);
});
