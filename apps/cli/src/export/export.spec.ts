import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { tempDir } from '../../../../test/support/files';
import { DAY, MemoryFleet, span, steady, T, without } from '../../../../test/support/memory-fleet';
import { describeMeter } from './meter';
import type { ExportOptions } from './options';
import { exportFrom } from './run';

const directory = tempDir('export');
let files = 0;
function fileOf(text: string) {
  const path = join(directory, `file-${++files}`);
  writeFileSync(path, text);
  return path;
}

async function totals(fleet: MemoryFleet, options: Partial<ExportOptions> = {}) {
  let text = '';
  const said: string[] = [];
  const rows = new Writable({
    write(chunk, _encoding, done) {
      text += String(chunk);
      done();
    },
  });
  const out = {
    rows,
    warn: (line: string) => said.push(line),
    tell: (line: string) => said.push(line),
  };
  const all = { ...span(0, 2 * DAY), totals: true, format: 'csv' as const, ...options };
  const error = await exportFrom(fleet.usage, all, out).catch((thrown: unknown) => thrown as Error);
  return { text, lines: text.split('\n').slice(0, -1), said, error: error?.message };
}

const hourly = (value = 1) => steady(60, -3 * DAY, 4 * DAY, () => value);
const newFleet = (env = {}) =>
  new MemoryFleet(env).send('007,site=x', hourly(0.1)).send('b,site=x', hourly(2));

it('says which instants and zone its range means', async () => {
  const range = { from: '2024-03-05', to: '2024-03-06' };
  expect((await totals(newFleet({ TIME_ZONE: 'Asia/Seoul' }), range)).said).toEqual([
    'From 2024-03-05T00:00:00+09:00 up to 2024-03-06T00:00:00+09:00, in Asia/Seoul',
  ]);
  expect((await totals(newFleet(), range)).said[0]).toContain('in UTC, as TIME_ZONE is not set');
});

it('prints an invoice by account, period, band and peak', async () => {
  const accounts = fileOf('device,account,from,to\n"=""007""",flat 1,,\nb,flat 1,2024-03-06,\n');
  const bands = fileOf('{"bands":[{"name":"day","from":"08:00","to":"20:00"},{"name":"night"}]}');
  const options = {
    ...span(DAY, 2 * DAY),
    accounts,
    bands,
    every: '1mo',
    peak: '1h',
    estimate: true,
    strict: true,
  };
  expect(await totals(newFleet(), options)).toMatchObject({
    lines: [
      'account,from,to,band,usage,usage_peak,usage_peak_at,usage_estimated,samples,expected_samples,warnings',
      'flat 1,2024-03-06T00:00:00Z,2024-03-07T00:00:00Z,day,25.2,2.1,2024-03-06T08:00:00Z,0,24,24,',
      'flat 1,2024-03-06T00:00:00Z,2024-03-07T00:00:00Z,night,25.2,2.1,2024-03-06T00:00:00Z,0,24,24,',
    ],
    error: undefined,
  });
});

it('keeps a tag apart from a column of the same name', async () => {
  const fleet = new MemoryFleet().send('a,band=b,device=d,from=f', hourly());
  expect((await totals(fleet, { every: '1mo' })).lines[0]).toBe(
    'device,band,tag_device,tag_from,from,to,usage,samples,expected_samples,warnings',
  );
});

it('fails --strict on a doubt about a row or about the whole answer, and not on a note', async () => {
  const fleet = newFleet().send('gappy,site=x', without(hourly(), 60, 120));
  expect((await totals(fleet, { strict: true })).error).toBe(
    'Failed by --strict: 1 row with warnings',
  );
  expect((await totals(fleet)).error).toBeUndefined();
  fleet.now = T + DAY;
  expect((await totals(fleet, { strict: true, device: ['b'] })).error).toBeUndefined();
  fleet.unsettled = new Error('no answer');
  expect((await totals(fleet, { strict: true, device: ['b'] })).error).toContain(
    'Failed by --strict: a job',
  );
});

it.each(['every', 'bands', 'peak', 'accounts', 'estimate', 'changedSince'])(
  'refuses %s without --totals',
  async (name) => {
    expect((await totals(newFleet(), { totals: false, [name]: 'x' })).error).toMatch(
      /^--[a-z-]+ needs --totals$/,
    );
  },
);

it('refuses a band that earlier ones hide, alone or together', async () => {
  const errorOf = async (...bands: object[]) => {
    const file = fileOf(JSON.stringify({ bands: [...bands, { name: 'rest' }] }));
    return (await totals(newFleet(), { bands: file })).error;
  };
  const peak = { name: 'peak', days: ['tue'], from: '17:00', to: '19:00' };
  const day = { name: 'day', from: '07:00', to: '18:00' };
  const night = { name: 'night', from: '18:00', to: '07:00' };
  expect(await errorOf({ ...day, to: '24:00' }, peak)).toContain('"peak" can never match');
  expect(await errorOf(day, night, peak)).toContain('"peak" can never match');
  expect(await errorOf(day, peak)).toBeUndefined();
  expect(await errorOf(peak, day, night)).toBeUndefined();
});

describe('a file of accounts', () => {
  const byAccount = async (text: string) => {
    const { lines, error } = await totals(newFleet({ TIME_ZONE: 'UTC' }), {
      accounts: fileOf(text),
      device: ['b'],
    });
    return error ?? lines.slice(1).map((line) => line.split(',', 2).join());
  };

  it.each([
    '\ufeffTenants\r\n\r\nAccount;Device;Note;From;To\r\nold;b;;;05.03.2024 18:00\r\nnew;b;moved in;05.03.2024 18:00;31.12.2024\r\n',
    'device\taccount\tfrom\tto\nb\told\t\t2024-03-05T19:00+01:00\nb\tnew\t2024/03/05 18:00:00\n',
  ])('is read as a spreadsheet may save it: %j', async (text) => {
    expect(await byAccount(text)).toEqual(['new,60', 'old,36']);
  });

  it.each([
    ['device,account\nb,x\n', /has no header with the columns device, account, from, to$/],
    [
      'device,account,from,to\nb,x,03/05/2024,\n',
      /line 2: "03\/05\/2024" is not a date .* only one way/,
    ],
    ['device,account,from,to\nb,,,\n', /line 2: its account is empty/],
    ['device,account,from,to\n5.41E+17,x,,\n', /line 2: .* a spreadsheet has rounded/],
    [
      'device,account,from,to\nb,Kim, Lee,,2025-01-01\n',
      /line 2: it has more cells than the header/,
    ],
    ['device,account,from,to\nb,"x,,\n', /line 2: a quote opens a cell/],
    ['device,account,from,to\nb,x,,\nb,y,,\n', /^--accounts: "x" and "y" both hold/],
  ])('%j is refused', async (text, message) => {
    expect(await byAccount(text)).toMatch(message);
  });
});

describe('--changed-since', () => {
  it.each(['csv', 'ndjson'] as const)(
    'prints only the rows that differ, are new or are gone, since some %s',
    async (format) => {
      const fleet = newFleet().send('gone,site=x', hourly());
      const changedSince = fileOf((await totals(fleet, { every: '1d', format })).text);
      const header =
        'device,site,from,to,usage,usage_before,usage_change,samples,expected_samples,warnings';
      expect((await totals(fleet, { every: '1d', changedSince })).lines).toEqual([header]);

      const later = newFleet()
        .send('007,site=x', [[T + DAY, 0.2]], DAY)
        .send('new', hourly());
      const days = [
        '2024-03-05T00:00:00Z,2024-03-06T00:00:00Z',
        '2024-03-06T00:00:00Z,2024-03-07T00:00:00Z',
      ];
      expect((await totals(later, { every: '1d', changedSince })).lines).toEqual([
        header,
        `"=""007""",x,${days[1]},2.5,2.4,0.1,24,24,`,
        ...days.map((day) => `new,,${day},24,,24,24,24,`),
        ...days.map((day) => `gone,x,${day},,24,-24,0,,`),
      ]);
    },
  );

  it('does not take a device that was not asked for to be gone', async () => {
    const changedSince = fileOf((await totals(newFleet(), {})).text);
    const later = newFleet().send('007,site=x', [[T + DAY, 0.2]], DAY);
    expect((await totals(later, { changedSince, device: ['007'] })).lines.slice(1)).toEqual([
      '"=""007""",x,4.9,4.8,0.1,48,48,',
    ]);
  });

  it('reads an output that a spreadsheet has saved with decimal commas', async () => {
    const saved =
      'device;site;usage;samples;expected_samples;warnings\r\n007;x;4,8;48;48;\r\nb;x;96,125;48;48;\r\n';
    expect((await totals(newFleet(), { changedSince: fileOf(saved) })).lines.slice(1)).toEqual([
      'b,x,96,96.125,-0.125,48,48,',
    ]);
  });

  it('reads one whose header, times and columns have been edited', async () => {
    const options = { every: '1d', peak: '1h' };
    const [header, ...rows] = (await totals(newFleet(), options)).lines;
    const edited = rows.map((row) => `${row.replaceAll('T00:00:00Z', ' 05:30+0530')},paid`);
    const changedSince = fileOf([`${header.toUpperCase()},Note`, ...edited].join('\n'));
    expect(await totals(newFleet(), { ...options, changedSince })).toMatchObject({
      lines: [expect.stringContaining('usage_peak_change')],
      error: undefined,
    });
  });

  it('refuses the output of another command, and a total that is no number', async () => {
    const { text } = await totals(newFleet(), { every: '1d' });
    expect(await totals(newFleet(), { changedSince: fileOf(text) })).toMatchObject({
      lines: [],
      error: expect.stringContaining(
        'has the column "from", so it is not an output of this command',
      ),
    });
    const spoilt = fileOf(text.replace(',48,24,', ',#####,24,'));
    expect((await totals(newFleet(), { every: '1d', changedSince: spoilt })).error).toMatch(
      /line 4: "#####" .* not a number/,
    );
  });
});

it('describes a meter in words, with nothing that a terminal would act on', async () => {
  const fleet = new MemoryFleet().send(
    'a,site=x\u001b',
    without(steady(60, -9 * DAY, 601), -120, -60),
  );
  fleet.now = T + 610;
  expect(describeMeter((await fleet.usage.meter('a'))!).split('\n')).toEqual([
    'a is reporting. Days are in UTC.',
    'Series:',
    '  site=x\\u{1b}: last read at 2024-03-05T10:00:00Z, usage=1, usually every 1h',
    'Today:',
    '  site=x\\u{1b}: usage=11 (11 samples)',
    'Yesterday:',
    '  site=x\\u{1b}: usage=23 (23 samples)',
    '    warning: 1 reading missing from 2024-03-04T22:00:00Z to 2024-03-04T23:00:00Z',
    'Gaps in the last week:',
    '  site=x\\u{1b}: 2024-03-04T22:00:00Z to 2024-03-04T23:00:00Z, 1 reading',
    'Events in the last week: none',
    'Dead letters: none',
  ]);
});
