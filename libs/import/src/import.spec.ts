import { gunzipSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { createDecoder, createLayout, ROLLUP_FUNCTIONS } from '#readings';
import {
  type Content,
  csv,
  lines,
  NOW,
  type Options,
  run,
  saved,
  sums,
  table,
} from '../../../test/support/import';
import { numberIn } from './csv/numbers';
import { messageOfFile } from './files/one-message';
import type { ImportOptions } from './files/options';

const column = (...cells: string[]) => table(...cells.map((c, i) => `m;2026-01-13 10:0${i};${c}`));
const timesOf = async (times: string[], flags?: Partial<Options>) =>
  (await csv(table(...times.map((time, i) => `m;${time};${i + 1}`)), flags)).rows.map(
    (row) => row[1],
  );

describe('a CSV file as people save it', () => {
  const [header, one, two] = [
    'deviceId,timestamp,usage',
    '007,2026-01-13 10:00,0.5',
    '007,2026-01-13T10:01:00,1234.5',
  ];
  const clean = lines(header, one, two);
  const expected = [
    ['007', '2026-01-13T09:00:00Z', 0.5],
    ['007', '2026-01-13T09:01:00Z', 1234.5],
  ];
  const nfd = 'ZÄHLER'.normalize('NFD');

  it.each<[string, Content, Partial<Options>?]>([
    ['clean', clean],
    ['with tabs', clean.replaceAll(',', '\t')],
    ['with semicolons and decimal commas', clean.replaceAll(',', ';').replaceAll('.', ',')],
    ['with a mark and CRLF', `\ufeff${clean.replaceAll('\n', '\r\n')}`],
    ['with CR', clean.replaceAll('\n', '\r')],
    ['with every cell quoted and spaced', clean.replace(/[^,\n]+/g, ' "$&" ')],
    ['with blank rows', lines('', header, ',,', one, '  ', two, '', ',,')],
    ['with a trailing separator', clean.replaceAll('\n', ',\n')],
    ['with ids kept as text', clean.replaceAll('007', '="007"')],
    ['with other headers for the same', lines('Device ID,TIME ,Usage', one, two)],
    [
      'with date and time apart',
      lines('device_id,Date,Time,usage', one, two).replace(/13[ T]/g, '13,'),
    ],
    [
      'with a header in another form',
      lines(`${nfd},timestamp,usage`, one, two),
      { deviceColumn: 'zähler' },
    ],
    [
      'with a plus in a header',
      lines('deviceId,Time (UTC+1),usage', one, two),
      { time: 'Time (UTC+1)' },
    ],
    [
      'by column number',
      lines('Title', 'a,b,c', one, two),
      { deviceColumn: '1', time: '2', field: [['usage', '3']] },
    ],
    ['with no header', lines(one, two), { deviceColumn: '1', time: '2', field: [['usage', '3']] }],
    ['in UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le'), { encoding: 'utf-16le' }],
    [
      'in EUC-KR',
      Buffer.concat([
        Buffer.from('b0e8b7aeb1e2', 'hex'),
        Buffer.from(lines(',timestamp,usage', one, two)),
      ]),
      { encoding: 'euc-kr', deviceColumn: '계량기' },
    ],
  ])('gives the same readings %s', async (_, content, flags = {}) => {
    expect((await csv(content, flags)).rows).toEqual(expected);
  });

  it('reports every row that it skips, by line', async () => {
    const gaps = ['?', 'NaN', ''].map((gap) => `007,2026-01-13 10:05,${gap}`);
    const { rows, notes } = await csv(
      lines(
        '"Export\r\nof May"',
        'Meter;7',
        header,
        ',UTC+1,kWh',
        one,
        ...gaps,
        one,
        two,
        'Total,,1235',
      ),
    );
    expect(rows).toEqual(expected);
    expect(notes).toEqual([
      'a.csv: skipped 2 rows above the table (line 1, line 3)',
      'a.csv: skipped 1 row of text, such as units (line 5)',
      'a.csv: skipped 3 rows with no values (line 7, line 8, line 9)',
      'a.csv: skipped 1 row with no time below the table (line 12)',
      'a.csv: skipped 1 row with the same minute and values as an earlier one (line 10)',
    ]);
  });

  it.each<[string, Content, RegExp, Partial<Options>?]>([
    ['a rounded id', table('1,23457E+17;2026-01-13 10:00;1'), /line 2: .*spreadsheet has rounded/],
    [
      'equal amounts half a minute apart',
      lines(header, '007,2026-01-13 10:00:00,0.5', '007,2026-01-13 10:00:30,0.5'),
      /line 3: .*line 2 has 0.5 for the same series and minute/,
    ],
    ['no id', table(';2026-01-13 10:00;1'), /line 2: .*no device id/],
    ['a terminal code', table('\x1b[0m;2026-01-13 10:00;1'), /line 2: "\\u001b.*control character/],
    ['a row with no time', lines(header, one, '007,,2', two), /line 3: .*no time/],
    ['an unquoted decimal comma', lines(header, '007,2026-01-13 10:00,0,5'), /line 2: .*4 cells/],
    [
      'no header and a broken first time',
      lines('007,soon,1', one),
      /line 1: "soon"/,
      { deviceColumn: '1', time: '2', field: [['usage', '3']] },
    ],
    ['an open quote', lines(header, one, `"${two}`, one), /line 3: a quote/],
    ['two values for a minute', lines(header, one, `${one}1`), /line 3: .*line 2 has 0.5.*--tag/],
    ['a header that is there twice', lines(`${header},usage`, one), /line 1: .*columns 3 and 4/],
    [
      'unknown headers',
      lines('Title', 'Meter;When;kWh', 'a;b;1'),
      /--time.*--device.*--field.*line 2 are 1 "Meter", 2 "When", 3 "kWh"/s,
    ],
    ['other bytes than UTF-8', Buffer.from(`${clean}é\n`, 'latin1'), /--encoding/],
    ['local times and no zone', clean, /line 2: .*TIME_ZONE/, { zone: undefined }],
  ])('is refused with %s', async (_, content, error, flags = {}) => {
    await expect(csv(content, flags)).rejects.toThrow(error);
  });

  it('undoubles the quotes in an id that is kept as text', async () => {
    const { rows } = await csv(table('"=""=a""""b""";1767225600;1', '="c""d";1767225600;1'));
    expect(rows.map(([id]) => id)).toEqual(['=a"b', 'c"d']);
  });

  it('batches a day of each series into a message', async () => {
    const rows = Array.from(
      { length: 3000 },
      (_, i) => `m,${1_767_225_600 + (i >> 1) * 60},1,${'ab'[i % 2]}`,
    );
    const { bodies } = await csv(lines(`${header},phase`, ...rows), { tag: [['phase', 'Phase']] });
    expect(bodies.map(({ tags, readings }) => [tags.phase, readings.length])).toEqual([
      ['a', 1440],
      ['b', 1440],
      ['a', 60],
      ['b', 60],
    ]);
  });

  it('joins rows of one minute that fill different fields', async () => {
    const content = lines('time,usage,volts', '1767225600,1,', '1767225600,,230', '1767225660,2,');
    const { bodies } = await csv(content, { device: 'm', usageFields: sums('usage', 'volts') });
    expect(bodies[0].readings).toEqual([
      { timestamp: '2026-01-01T00:00:00Z', usage: 1, volts: 230 },
      { timestamp: '2026-01-01T00:01:00Z', usage: 2, volts: null },
    ]);
  });
});

describe('a CSV file and a message with the same readings', () => {
  type Row = [deviceId: string, seconds: number, a: number | null, b: number | null];

  async function outcomes(rows: Row[], fn: (typeof ROLLUP_FUNCTIONS)[number]) {
    const fields = ['a', 'b'].map((name) => ({ name, fn, int: false }));
    const decode = (body: unknown) => {
      const message = {
        data: Buffer.from(JSON.stringify(body)),
        attributes: {},
        publishTimeMs: NOW,
      };
      const { runs, faults } = createDecoder(createLayout({ fields })).decode(message, NOW);
      const stored = runs.map(({ series, minutes, values }) => ({ series, minutes, values }));
      return faults.length > 0 ? 'refused' : stored;
    };
    const readings = rows.map(([deviceId, s, a, b]) => ({
      deviceId,
      timestamp: 1_767_225_600 + s,
      a,
      b,
    }));
    const content = lines(
      'deviceId,timestamp,a,b',
      ...readings.map((r) => Object.values(r).join()),
    );
    const imported = await csv(content, { usageFields: fields }).then(
      ({ bodies }) => decode(bodies),
      (error: unknown) => (/same series and minute/.test(String(error)) ? 'refused' : error),
    );
    return { imported, sent: decode(readings) };
  }

  it.each(ROLLUP_FUNCTIONS)('treat equal values at two seconds of a %s alike', async (fn) => {
    const { imported, sent } = await outcomes(
      [
        ['m', 0, 5, null],
        ['m', 30, 5, null],
      ],
      fn,
    );
    expect(imported).toEqual(sent);
    expect(sent === 'refused').toBe(fn === 'sum');
  });

  it.each([
    [30, false],
    [0, true],
  ])("judge a repeat at second %d by its own field's time", async (second, isRefused) => {
    const { imported, sent } = await outcomes(
      [
        ['m', 0, 1, null],
        ['m', 30, null, 2],
        ['m', second, null, 2],
      ],
      'sum',
    );
    expect(imported).toEqual(sent);
    expect(sent === 'refused').toBe(isRefused);
  });

  it.each([
    ['Unicode form', ['Zähler'.normalize('NFC'), 'Zähler'.normalize('NFD')]],
    ['kind of space', ['m 1', 'm\u00a01']],
    ['invisible character', ['m1', 'm\u200b1']],
  ])('keep each %s in an id as it is written, and the file gets a note', async (_, ids) => {
    const { imported, sent } = await outcomes(
      ids.map((id) => [id, 0, 1, 1]),
      'sum',
    );
    expect(imported).toEqual(sent);
    expect(sent).toMatchObject(ids.map((deviceId) => ({ series: { deviceId } })));
    const { notes } = await csv(table(...ids.map((id) => `${id};1767225600;1`)));
    expect(notes).toEqual([expect.stringMatching(/stored as written.*\(line 3\)$/)]);
  });
});

describe('numbers in a CSV file', () => {
  it.each<[string[], number[], Partial<Options>?]>([
    [
      ['1,234', '0,160'],
      [1.234, 0.16],
    ],
    [
      ['1,234', '2.5'],
      [1234, 2.5],
    ],
    [
      ['1.234', '1.234,5'],
      [1234, 1234.5],
    ],
    [
      ['1\u00a0234,5', "1'000"],
      [1234.5, 1000],
    ],
    [
      ['12,34,567.5', '0'],
      [1_234_567.5, 0],
    ],
    [
      ['−1', '(2)', '3-', '４．５', '1.5E+03'],
      [-1, -2, -3, 4.5, 1500],
    ],
    [['1,234'], [1.234], { decimal: ',' }],
    [['1,234'], [1234], { decimal: '.' }],
  ])('reads %j as %j', async (cells, values, flags = {}) => {
    expect((await csv(column(...cells), flags)).rows.map((row) => row[2])).toEqual(values);
  });

  it.each<[string[], RegExp]>([
    [['12', '1,234'], /line 3: "1,234".*--decimal/],
    [['1.234'], /line 2: "1.234".*--decimal/],
    [['1.5', '1,5'], /line 3: "1,5".*line 2/],
    ...['#DIV/0!', 'about 3', '1e999', '0x10', '10²', '1 2'].map((cell): [string[], RegExp] => [
      [cell],
      /line 2: .*not a number/,
    ]),
  ])('refuses %j', async (cells, error) => {
    await expect(csv(column(...cells))).rejects.toThrow(error);
  });

  it('reads plain digits exactly as Number does, with either mark', () => {
    const decimals = fc.stringMatching(/^-?\d{1,12}(\.\d{0,12})?$/);
    const isExact = (text: string) =>
      numberIn(text, '.') === Number(text) &&
      numberIn(text.replace('.', ','), ',') === Number(text);
    fc.assert(fc.property(decimals, isExact), { seed: 1, numRuns: 3000 });
  });

  it('lets another column settle the mark only if it has three decimals too', async () => {
    const withOther = (other: string) =>
      csv(lines('device;time;usage;other', `m;1767225600;234,840;${other}`));
    expect((await withOther('0,418')).rows[0][2]).toBe(234.84);
    await expect(withOther('48.85')).rejects.toThrow('--decimal');
  });
});

describe('times in a CSV file', () => {
  it.each([
    ['2026/2/3 4:05', undefined],
    ['2026-02-03T08:35:00+05:30', undefined],
    ['1770087900', undefined],
    ['3 Feb 2026 04:05', undefined],
    ['February 3, 2026 4:05 am', undefined],
    ['1770087900000000000', undefined],
    ['3/2/2026 04:05:00', 'D/M/YYYY HH:mm:ss'],
    ['03/02/2026 04:05:00', 'D/M/YYYY HH:mm:ss'],
    ['3.2.2026 4:05', 'DD.MM.YYYY HH:mm:ss'],
    ['2/3/26 4:05 AM', 'M/D/YY h:mm A'],
    ['03 FEB 2026 04:05', 'D MMM YYYY HH:mm'],
    ['2026년 2월 3일 04:05', 'YYYY년 M월 D일 HH:mm'],
    ['202602030405', 'YYYYMMDDHHmm'],
    ['202602030405', undefined],
    ['20260203040500', undefined],
    ['20260203 4:05', undefined],
    ['20260203T030500Z', undefined],
    ['20260203T0505+0200', 'YYYYMMDDTHHmmZZ'],
  ])('reads %s with the format %s', async (time, timeFormat) => {
    expect(await timesOf([time], { timeFormat })).toEqual(['2026-02-03T03:05:00Z']);
  });

  it('takes 24:00 as the end of the day', async () => {
    expect(await timesOf(['2026-02-03 24:00'])).toEqual(['2026-02-03T23:00:00Z']);
  });

  it('lets a later date settle which comes first, day or month', async () => {
    expect((await timesOf(['01/02/2026 1:00', '13/02/2026 1:00']))[0]).toBe('2026-02-01T00:00:00Z');
    expect((await timesOf(['01/02/2026 1:00', '01/13/2026 1:00']))[0]).toBe('2026-01-02T00:00:00Z');
  });

  it.each<[string[], RegExp, string?]>([
    [['01/02/2026 10:00'], /line 2: .*day first or month first.*--time-format/],
    [['13/02/2026 10:00', '02/13/2026 10:00'], /line 3: .*day-first.*line 2/],
    [['30/02/2026 10:00'], /line 2: .*--time-format/, 'D/M/YYYY HH:mm'],
    [['1/13/2026 10:00'], /line 2: .*--time-format/, 'D/M/YYYY HH:mm'],
    [['1/2/2026 10:00'], /dayjs tokens/, '%d/%m/%Y %H:%M'],
    [['46056.5'], /spreadsheet's number/],
    [['2026020304'], /is 2034-.*--time-format/],
    [['2026-03-29 02:30', '2026-03-29 03:30'], /line 3: .*line 2 has 1.*clocks skip.*TIME_ZONE/],
    [['2025-10-26 02:30'], /line 2: .*occurs twice.*--repeated-hour/],
  ])('refuses %j', async (times, error, timeFormat = '') => {
    await expect(timesOf(times, timeFormat ? { timeFormat } : {})).rejects.toThrow(error);
  });

  it.each<[ImportOptions['repeatedHour'], string, string]>([
    ['first', '02:30', '00:30'],
    ['second', '02:30', '01:30'],
    ['in-order', '02:00 02:30 02:00 02:15 02:30', '00:00 00:30 01:00 01:15 01:30'],
    ['in-order', '02:00 02:00 02:30 02:30', '00:00 01:00 00:30 01:30'],
    ['in-order', '03:00 02:30 02:00 02:30 02:00', '02:00 01:30 01:00 00:30 00:00'],
  ])('reads the repeated hour %s: %s', async (repeatedHour, local, utc) => {
    const times = await timesOf(
      local.split(' ').map((time) => `2025-10-26 ${time}`),
      { repeatedHour },
    );
    expect(times.map((time) => time.slice(11, 16)).join(' ')).toBe(utc);
  });

  it('follows each series through the repeated hour, gaps included', async () => {
    const content = table(
      ...['a;@;', 'b;@;1', 'a;@;2', 'b;@;'].map((row) => row.replace('@', '2025-10-26 02:00')),
    );
    expect((await csv(content, { repeatedHour: 'in-order' })).rows).toEqual([
      ['b', '2025-10-26T00:00:00Z', 1],
      ['a', '2025-10-26T01:00:00Z', 2],
    ]);
  });

  it('finds no ambiguity in a row with no values', async () => {
    const { rows } = await csv(table('m;2025-10-26 02:30;', 'm;2025-10-26 03:00;1'));
    expect(rows).toEqual([['m', '2025-10-26T02:00:00Z', 1]]);
  });
});

describe('a file of messages', () => {
  const big =
    '{"deviceId":12345678901234567890,"usage":1.10,"tags":{"a":"é\u2028\\"]"},"x":[[],{},null]}';
  const whole = {
    data: btoa('{"w":1}'),
    attributes: { id: '7' },
    publishTime: '2026-01-01T00:00:00.5Z',
  };

  it.each([
    ['a.ndjson', `\ufeff${big}\r\n\r\n${big}`],
    ['a.txt', lines(big, big)],
    ['a.json', lines(big, big)],
    ['a.json', `[${big},${big}]`],
    ['a.ndjson', lines('[', `  ${big},`, `  ${big}`, ']')],
    ['a.json', lines(big, big).replaceAll('{"deviceId', '{\n  "deviceId')],
  ])('keeps the text of each in %s', async (name, content) => {
    expect((await run({ [name]: content })).texts).toEqual([big, big]);
  });

  it('carries bad lines, and says so', async () => {
    const { texts, notes } = await run({ 'a.ndjson': lines('{"cut', '[]', 'words') });
    expect(texts).toEqual(['{"cut', '[]', 'words']);
    expect(notes).toEqual(['a.ndjson: not valid JSON, so published as it is (line 1, line 3)']);
  });

  it.each([lines('[', '{},', '{"a":}', ']'), '[\n{},\n{"a":1'])(
    'names the line where %j breaks',
    async (content) => {
      await expect(run({ 'a.json': content })).rejects.toThrow('a.json, line 3: ');
    },
  );

  it('keeps a SenML pack whole', async () => {
    const pack = '[{"bn":"m:","bt":1.7e+09,"n":"power","v":1.0},{"n":"power","t":60,"v":2}]';
    expect((await run({ 'a.json': pack })).texts).toEqual([pack]);
  });

  it.each([
    ['alone', JSON.stringify(whole, null, 2)],
    ['from gcloud', JSON.stringify([{ ackId: 'x', message: whole }], null, 2)],
  ])('unwraps a Pub/Sub message %s, with its attributes and its time', async (_, content) => {
    const { messages } = await run({ 'a.json': content }, { attribute: [['run', '2']] });
    const attributes = { id: '7', run: '2', 'sluice-publish-time': '2026-01-01T00:00:00.500Z' };
    expect(messages).toMatchObject([{ text: '{"w":1}', attributes }]);
    expect(messageOfFile(saved('one.json', content), {})).toEqual({
      data: Buffer.from('{"w":1}'),
      attributes: { id: '7' },
      publishTimeMs: Date.parse(whole.publishTime),
    });
  });

  it("does not take a device's own data key for an envelope", async () => {
    expect((await run({ 'a.json': '{"data":"AAEC"}' })).texts).toEqual(['{"data":"AAEC"}']);
  });

  it('publishes a raw file byte for byte', async () => {
    const bytes = gzipSync('x');
    const { messages } = await run({ 'a.gz': bytes }, { inputFormat: 'raw', device: 'm' });
    expect(messages).toMatchObject([{ data: bytes, attributes: { deviceId: 'm' } }]);
  });

  it('refuses what Pub/Sub would, and a shift with no times to move', async () => {
    const files = { 'a.ndjson': '{}' };
    await expect(run(files, { attribute: [['k', 'x'.repeat(1025)]] })).rejects.toThrow('1024');
    await expect(run(files, { shiftToNow: true })).rejects.toThrow('needs times');
  });
});

describe('recorded times', () => {
  const at = (minute: string) => `{"timestamp":"2026-01-01T00:${minute}:10Z"}`;

  it('shift by whole minutes to end now, and nothing else changes', async () => {
    const body = (time: string) =>
      `{"n": 1.10,"tags":{"timestamp":1767225600},"readings":[{"timestamp": ${time}}]}`;
    const { texts } = await run(
      { 'a.ndjson': lines(body('1767225600'), at('05'), '{"timestamp":5}') },
      { shiftToNow: true },
    );
    expect(texts).toEqual([
      body('"2026-07-01T11:55:00Z"'),
      '{"timestamp":"2026-07-01T12:00:10Z"}',
      '{"timestamp":5}',
    ]);
  });

  const recording = (publishTime: string, attributes = {}) => ({
    'a.json': JSON.stringify({ data: btoa(at('00')), attributes, publishTime }),
  });
  const publishTimeOf = async (...args: Parameters<typeof run>) =>
    (await run(...args)).messages[0].attributes['sluice-publish-time'];

  it('keep the first publish time, in any spelling, and rows get none', async () => {
    const first = { 'sluice-publish-time': '20260101T0530+0500' };
    expect(await publishTimeOf(recording('2026-02-01T00:00:00Z', first))).toBe(
      '2026-01-01T00:30:00.000Z',
    );
    expect(await publishTimeOf({ 'a.csv': column('1') })).toBeUndefined();
  });

  it('never shift a publish time into the future', async () => {
    const shifted = (time: string) => publishTimeOf(recording(time), { shiftToNow: true });
    expect(await shifted('2026-01-01T00:00:12Z')).toBe('2026-07-01T12:00:12.000Z');
    expect(await shifted('2026-01-09T00:00:00Z')).toBe('2026-07-01T12:01:00.000Z');
  });

  it("do not read a publish time with no offset in the host's zone", async () => {
    const attribute = [['sluice-publish-time', '2026-01-01T00:30']] as const;
    const { messages, notes } = await run({ 'a.ndjson': at('00') }, { attribute });
    expect(messages[0].attributes).toEqual(Object.fromEntries(attribute));
    expect(notes).toEqual([expect.stringContaining('not ISO 8601 with an offset')]);
  });

  it('shift inside a gzip body', async () => {
    const message = {
      data: gzipSync(at('00')).toString('base64'),
      attributes: { 'content-encoding': 'gzip' },
    };
    const { messages } = await run({ 'a.json': JSON.stringify(message) }, { shiftToNow: true });
    expect(gunzipSync(messages[0].data).toString()).toContain('2026-07-01T12:00:10Z');
  });

  it('set the pace across files, and are never ahead of the clock when sent', async () => {
    const files = { 'a.ndjson': lines(at('00'), at('40')), 'b.ndjson': lines(at('20')) };
    const { messages } = await run(files, { speed: 10, shiftToNow: true });
    expect(messages.map(({ dueMs, text }) => [dueMs, text.slice(25, 30)])).toEqual([
      [0, '11:24'],
      [120_000, '11:44'],
      [240_000, '12:04'],
    ]);
  });

  it('put each row of a paced CSV file in a message of its own', async () => {
    const { messages } = await run({ 'a.csv': column('1', '2') }, { speed: 60 });
    expect(messages.map(({ dueMs }) => dueMs)).toEqual([0, 1000]);
  });
});
