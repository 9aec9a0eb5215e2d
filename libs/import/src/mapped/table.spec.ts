import { InputError } from '#common';
import { csv, lines, type Options, sums } from '../../../../test/support/import';

type Data = Readonly<Record<string, string>>;

const plain = ({ Meter, At, kWh }: Data) => ({ deviceId: Meter, timestamp: At, usage: kWh });
const mapped = (content: string, map: (data: Data) => unknown = plain, flags?: Partial<Options>) =>
  csv(content, {
    rowMapping: (data) => Promise.resolve(data).then(map),
    ...flags,
  });

const [HEADER, ONE, TWO] = ['Meter;At;kWh', '007;13.01.2026 10:00;0,5', '007;13.01.2026 10:01;2'];
const CLEAN = lines(HEADER, ONE, TWO);
const ROWS = [
  ['007', '2026-01-13T09:00:00Z', 0.5],
  ['007', '2026-01-13T09:01:00Z', 2],
];

describe('the table that a mapping is given', () => {
  it.each<[string, string, Partial<Options>?]>([
    ['clean', CLEAN],
    ['with tabs', CLEAN.replaceAll(';', '\t')],
    ['with commas', CLEAN.replace(',', '.').replaceAll(';', ',')],
    ['below titles', lines('Use, by meter;;', 'Customer;12', '', HEADER, ONE, TWO)],
    ['with its header again', lines(HEADER, ONE, HEADER, TWO)],
    ['with units and a total', lines(HEADER, ';local;kWh', ONE, TWO, ';Total;2,5')],
    ['with an unnamed first column', lines(`;${HEADER}`, `0;${ONE}`, `1;${TWO}`)],
    ['below a title as wide as itself', lines('a;b;c', HEADER, ONE, TWO), { headerLine: 2 }],
  ])('is read %s', async (_, content, flags = {}) => {
    expect((await mapped(content, plain, flags)).rows).toEqual(ROWS);
  });

  it('has every cell as text, and each row once and in order', async () => {
    const seen: Data[] = [];
    await mapped(lines('At;v;v;;w', '2026-01-01;1;2;3', '2026-01-02;4;5;;6'), (data) => {
      seen.push(data);
      return { deviceId: 'm', timestamp: data.At, usage: seen.length };
    });
    expect(seen).toEqual([
      { At: '2026-01-01', v: '1', 'v (2)': '2', '(4)': '3', w: '' },
      { At: '2026-01-02', v: '4', 'v (2)': '5', w: '6' },
    ]);
  });

  it.each([
    [lines(ONE, TWO), /no row looks like a header.*--header-line/],
    [
      lines(HEADER, ONE, 'At;Meter;kWh', TWO),
      /line 3: another header has "At" where line 1 has "Meter"/,
    ],
    [lines(HEADER, ONE, TWO, `${TWO};5`), /line 4: the row has 4 cells/],
  ])('is refused where its columns are in doubt', async (content, message) => {
    await expect(mapped(content)).rejects.toThrow(message);
  });
});

describe('what a mapping gives', () => {
  it('may be groups and arrays, with tags', async () => {
    const { bodies } = await mapped(CLEAN, ({ At }) => [
      { deviceId: 7, tags: { site: 'x', none: null }, readings: [{ timestamp: At, usage: 1 }] },
      { deviceId: 'b', timestamp: At, usage: 2 },
    ]);
    expect(bodies.map((b) => [b.deviceId, b.tags, b.readings.length])).toEqual([
      ['7', { site: 'x' }, 2],
      ['b', undefined, 2],
    ]);
  });

  it('keeps a number exact beside text with decimal commas', async () => {
    const { rows } = await mapped(CLEAN, (data) =>
      data.kWh === '2' ? { ...plain(data), usage: 1.234 } : plain(data),
    );
    expect(rows.map((row) => row[2])).toEqual([0.5, 1.234]);
  });

  it('follows the flags for devices, times and gaps', async () => {
    const flags = { device: 'house', timestampMarks: 'end' as const, gap: ['2'] };
    expect((await mapped(CLEAN, plain, flags)).rows).toEqual([
      ['house', '2026-01-13T08:59:00Z', 0.5],
    ]);
  });

  it('is reported where it is nothing, or has keys that are not stored', async () => {
    const { notes } = await mapped(CLEAN, (data) =>
      data.kWh === '2' ? undefined : { ...plain(data), volts: 230 },
    );
    expect(notes).toEqual([
      expect.stringMatching(/keys are left out .*"volts"/),
      'a.csv: skipped 1 row for which the mapping gives nothing (line 3)',
    ]);
  });

  const fail = () => Promise.reject(new InputError('the mapping failed: m.mjs, line 4'));
  it.each<[string, (data: Data) => unknown, RegExp]>([
    ['a throw', fail, /the mapping failed: m.mjs, line 4/],
    ['NaN', (data) => ({ ...plain(data), usage: 'NaN' }), /NaN for usage/],
    ['Infinity', (data) => ({ ...plain(data), usage: 'Infinity' }), /not a number/],
    ['a wrong column', (data) => ({ ...plain(data), usage: data.kwh }), /none of USAGE_FIELDS/],
    ['no device', (data) => ({ ...plain(data), deviceId: null }), /no device id from the mapping/],
    ['no time', (data) => ({ ...plain(data), timestamp: undefined }), /no time/],
    ['a rounded id', (data) => ({ ...plain(data), deviceId: 2 ** 60 }), /as text/],
    ['a nested value', (data) => ({ ...plain(data), usage: [1] }), /an array for usage/],
    ['a field beside readings', (data) => ({ ...plain(data), readings: [] }), /beside readings/],
    ['no reading', () => 5, /5 where a reading belongs/],
  ])('makes a bad row of %s', async (_, bad, message) => {
    const map = (data: Data) => (data.kWh === '0,5' ? bad(data) : plain(data));
    await expect(mapped(CLEAN, map)).rejects.toThrow(/^a.csv, line 2: [^]*--skip-bad-rows/);
    const { rows, badRows } = await mapped(CLEAN, map, { skipBadRows: true });
    expect([rows, badRows]).toEqual([[ROWS[1]], [expect.stringMatching(message)]]);
  });

  it('must have every required field', async () => {
    const usageFields = [...sums('usage'), { ...sums('cost')[0], required: true }];
    await expect(mapped(CLEAN, plain, { usageFields })).rejects.toThrow(/line 2: .* no cost/);
  });
});
