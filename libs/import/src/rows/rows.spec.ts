import { createDecoder, createLayout, formatMinute, type RollupFunction } from '#readings';
import { csv, lines, NOW, type Options, run, table } from '../../../../test/support/import';
import type { Reading } from './reading';
import { REMEMBERED_ROWS, RowWindow } from './window';

const T = 1_767_225_600;
const usage = (fn: RollupFunction) => [{ name: 'usage', fn, int: false }];

/** What a worker holds once each message has replaced the slots that it has. */
async function stored(content: string, fn: RollupFunction, flags: Partial<Options> = {}) {
  const { messages, notes } = await run({ 'a.csv': content }, { usageFields: usage(fn), ...flags });
  const layout = createLayout({ fields: usage(fn), journal: flags.journal });
  const decoder = createDecoder(layout, { timestampMarks: flags.usualMarks });
  const slots: Record<string, number> = {};
  for (const message of messages) {
    const { runs, faults } = decoder.decode({ ...message, publishTimeMs: NOW }, NOW);
    expect(faults).toEqual([]);
    for (const { minutes, seconds, values } of runs) {
      minutes.forEach(
        (minute, row) => (slots[formatMinute(minute, undefined, seconds?.[row])] = values[row]),
      );
    }
  }
  return { slots, notes, messages: messages.length };
}

describe('several rows of a minute', () => {
  const mixed = table(
    `m;${T + 50};3`,
    `m;${T + 60};7`,
    `m;${T + 10};8`,
    `m;${T + 30};1`,
    `m;${T + 10};8`,
  );

  it.each<[RollupFunction, number]>([
    ['mean', 4],
    ['min', 1],
    ['max', 8],
    ['last', 3],
    ['register', 3],
  ])('give one %s, whether or not they are paced', async (fn, value) => {
    const slots = { '2026-01-01T00:00:00Z': value, '2026-01-01T00:01:00Z': 7 };
    expect(await stored(mixed, fn)).toMatchObject({ slots, messages: 1 });
    expect(await stored(mixed, fn, { rate: 5 })).toMatchObject({ slots, messages: 2 });
  });

  it('are not parted where a message is full', async () => {
    const rows = Array.from(
      { length: 7 * 300 },
      (_, i) => `m;${T + Math.floor(i / 7) * 60 + (i % 7)};${i % 7}`,
    );
    const { slots, messages } = await stored(table(...rows), 'mean');
    expect([Object.values(slots), messages]).toEqual([Array(300).fill(3), 2]);
  });

  it('are refused for a sum, unless JOURNAL=1s keeps each', async () => {
    await expect(stored(mixed, 'sum', { journal: '1m' })).rejects.toThrow(/line 4: .*JOURNAL=1s/);
    expect((await stored(mixed, 'sum', { journal: '1s' })).slots).toEqual({
      '2026-01-01T00:00:10Z': 8,
      '2026-01-01T00:00:30Z': 1,
      '2026-01-01T00:00:50Z': 3,
      '2026-01-01T00:01:00Z': 7,
    });
  });

  it('contradict each other at one instant, whatever lies between', async () => {
    const content = table(`m;${T};1`, `m;${T + 5};2`, `m;${T};2`);
    await expect(stored(content, 'last')).rejects.toThrow(/line 4: .*line 2 has 1/);
  });

  it.each([0, 3, 9])('meet within the remembered rows from row %d', (first) => {
    for (let second = first + 1; second <= first + 10; second++) {
      const rows = Array.from({ length: 40 }, (_, line) => {
        const ms = line === second ? first * 60_000 + 1 : line * 60_000;
        return { line, ms, values: [1], isMoved: false };
      });
      const sizes: number[] = [];
      const window = new RowWindow({
        spanMs: 60_000,
        fieldCount: 1,
        rowsPerMessage: 1,
        roundRows: 10,
      });
      const take = (_: string, span: unknown[]) => sizes.push(span.length);
      for (const row of rows) if (window.add('m', row)) window.release(take);
      window.release(take, true);
      expect(sizes.sort()).toEqual([...Array(38).fill(1), 2]);
    }
  });

  it('wait until their series has enough for a message, and all come out once', () => {
    const window = new RowWindow({
      spanMs: 60_000,
      fieldCount: 1,
      rowsPerMessage: 15,
      roundRows: 10,
    });
    const given: Record<string, number[]> = { busy: [], quiet: [] };
    const take = (series: string, [{ values }]: Reading[]) => given[series].push(Number(values[0]));
    const all = Array.from({ length: 50 }, (_, line) => line);
    for (const line of all) {
      const reading = { line, ms: -line * 60_000, values: [line], isMoved: false };
      if (window.add(line % 5 ? 'busy' : 'quiet', reading)) window.release(take);
    }
    expect([given.busy.length, given.quiet.length]).toEqual([31, 0]);
    window.release(take, true);
    expect(given).toEqual({
      busy: all.filter((line) => line % 5),
      quiet: all.filter((line) => line % 5 === 0),
    });
  });

  it('get a note where they are too far apart to meet', async () => {
    const rows = Array.from({ length: 2 * REMEMBERED_ROWS }, (_, i) => `m;${T + i * 60};1`);
    const content = table(rows.join('\n'), `m;${T + 1};2`);
    const { notes } = await run({ 'a.csv': content }, { usageFields: usage('mean') });
    expect(notes).toEqual([expect.stringContaining('far apart')]);
  });

  it('stay in one message with JOURNAL=auto, which keeps each second', async () => {
    const { texts } = await run({ 'a.csv': mixed }, { journal: 'auto', rate: 5 });
    const values = texts.map((text) =>
      JSON.parse(text).readings.map((r: { usage: number }) => r.usage),
    );
    expect(values).toEqual([[8, 1, 3], [7]]);
  });
});

describe('times that close their intervals', () => {
  const end = { timestampMarks: 'end' } as const;
  const day = (date: string, cells: string) =>
    table(
      ...cells.split(' ').map((cell) => `m;${date} ${cell.includes(';') ? cell : `${cell};1`}`),
    );
  const clocksOf = async (content: string, flags: Partial<Options>) =>
    (await csv(content, flags)).rows.map((row) => row[1].slice(11, 16)).join(' ');

  it.each<[Partial<Options>, string, number]>([
    [{ usualMarks: 'end' }, '2025-12-31T23:59:00Z', 1],
    [{ usualMarks: 'end', journal: '1s' }, '2025-12-31T23:59:59Z', 1],
    [end, '2025-12-31T23:59:00Z', 0],
    [{ usualMarks: 'end', timestampMarks: 'start' }, '2026-01-01T00:00:00Z', 0],
  ])('are shifted once at most with %j', async (flags, time, hints) => {
    const { slots, notes } = await stored(table(`m;${T};1`), 'sum', flags);
    expect(slots).toEqual({ [time]: 1 });
    expect(notes.filter((note) => /exported.*--timestamp-marks start/.test(note))).toHaveLength(
      hints,
    );
  });

  it.each([
    ['01:30 03:00 03:30', '00:29 00:59 01:29'],
    ['01:30 02:00 03:30', '00:29 00:59 01:29'],
    ['01:30 03:00;0 03:30', '00:29 00:59 01:29'],
    ['01:30 02:00 02:30;0 03:00;0 03:30', '00:29 00:59 01:29'],
    ['01:30 02:00;0 02:30;0 03:00 03:30', '00:29 00:59 01:29'],
  ])('hold where the clocks go forward, in %s', async (cells, clocks) => {
    expect(await clocksOf(day('2026-03-29', cells), end)).toBe(clocks);
  });

  it.each([
    ['02:00 02:30 02:00 02:30 03:00', '23:59 00:29 00:59 01:29 01:59'],
    ['02:00 02:30 03:00 02:30 03:00', '23:59 00:29 00:59 01:29 01:59'],
    ['01:00 02:00 02:00 03:00', '22:59 23:59 00:59 01:59'],
    ['01:00 02:00 03:00 03:00', '22:59 23:59 00:59 01:59'],
    ['04:00 03:00 03:00 02:00', '02:59 01:59 00:59 23:59'],
    ['04:00 03:00 02:00 02:00', '02:59 01:59 00:59 23:59'],
    ['00:00 03:00', '21:59 01:59'],
  ])('hold where the clocks go back, in %s', async (cells, clocks) => {
    expect(await clocksOf(day('2025-10-26', cells), { ...end, repeatedHour: 'in-order' })).toBe(
      clocks,
    );
  });

  it.each<[string, string, boolean]>([
    ['Period End', '2026-01-13 10:00', true],
    ['readingEndTime', '2026-01-13 10:00', true],
    ['hour_ending', '2026-01-13 10:00', true],
    ['Calendar time', '2026-01-13 10:00', false],
    ['time', '2026-01-13 00:15,2026-01-13 24:00', true],
    ['time', '2026-01-13T23:00Z,2026-01-12T23:30Z', true],
    ['time', '2026-01-13 00:00,2026-01-14 00:00', false],
  ])('are suspected under the header %s, with %s: %s', async (time, times, isSuspect) => {
    const content = lines(`${time};usage`, ...times.split(',').map((cell) => `${cell};1`));
    const { notes } = await csv(content, { device: 'm', time });
    expect(notes).toEqual(isSuspect ? [expect.stringContaining('--timestamp-marks end')] : []);
    expect((await csv(content, { device: 'm', time, timestampMarks: 'start' })).notes).toEqual([]);
  });

  it("must be stated for Sluice's own export, which the setting would shift again", async () => {
    const content = lines('device,timestamp,usage', 'm,2026-01-01T00:14:00Z,1');
    await expect(csv(content, { usualMarks: 'end' })).rejects.toThrow('--timestamp-marks start');
    const { rows } = await csv(content, { usualMarks: 'end', timestampMarks: 'start' });
    expect(rows).toEqual([['m', '2026-01-01T00:14:00Z', 1]]);
  });

  it('get a note where the setting would move whole days', async () => {
    const { notes } = await csv(table('m;2026-01-13;1'), { usualMarks: 'end' });
    expect(notes).toContainEqual(expect.stringContaining('each row closes the day before'));
  });
});

describe('rows that hold no reading', () => {
  it('are the zeros of the skipped hour, but not a value there', async () => {
    const { rows, notes } = await csv(table('m;2025-03-30 02:15;0,0', 'm;2025-03-30 03:00;0'));
    expect(rows).toEqual([['m', '2025-03-30T01:00:00Z', 0]]);
    expect(notes).toEqual([
      'a.csv: skipped 1 row of zeros in the hour that the clocks skip (line 2)',
    ]);
    expect((await csv(table('m;2025-03-30 02:15;0,1'))).rows).toEqual([
      ['m', '2025-03-30T01:15:00Z', 0.1],
    ]);
  });

  it('are those with a usual word, or one of --gap, which settles no decimal mark', async () => {
    const cells = ['Unavailable', 'unknown', 'OFFLINE', '-9999.0', '-9999', '1,000', '0,5'];
    const content = table(...cells.map((cell, i) => `m;${T + i * 60};${cell}`));
    const { rows } = await csv(content, { gap: ['offline', '-9999'] });
    expect(rows.map((row) => row[2])).toEqual([1, 0.5]);
    await expect(csv(content)).rejects.toThrow(/line 4: "OFFLINE".*--gap/);
  });
});

it('reads a compact date as the start of its day', async () => {
  expect((await csv(table('m;20260214;1'))).rows).toEqual([['m', '2026-02-13T23:00:00Z', 1]]);
  await expect(csv(table('m;14022026;1'))).rejects.toThrow('--time-format');
});

it('notes a clock that was never set', async () => {
  const { rows, notes } = await csv(table('m;2000-01-01 09:00;1'));
  expect([rows.length, notes]).toEqual([1, [expect.stringContaining('clock was not set')]]);
});

it('refuses joined tables whose columns differ', async () => {
  const joined = (header: string) =>
    csv(lines('time;usage;volts', `${T};1;230`, header, `${T + 60};2;3`), { device: 'm' });
  expect((await joined('time;usage;volts')).rows).toHaveLength(2);
  await expect(joined('time;volts;usage')).rejects.toThrow(/line 3: another header has "volts"/);
});

describe('--skip-bad-rows', () => {
  const skipBadRows = true;
  const linesIn = (problems: string[]) =>
    problems.map((text) => Number(/line (\d+)/.exec(text)?.[1]));

  it('publishes the good rows, and lists every other', async () => {
    const content = table(
      'm;2026-01-13 10:00;1',
      'm;2026-01-13 10:01;high',
      ';2026-01-13 10:02;1',
      'm;;1',
      'm;2026-02-30 10:03;1',
      'm;2026-01-13 10:04;1;5',
      'm;1999-01-13 10:05;1',
      'm;2026-03-29 25:30;1',
      'm;2026-01-13 10:06;2',
      'Total;;9',
    );
    const { rows, badRows, notes } = await csv(content, { skipBadRows });
    expect(rows.map((row) => row[2])).toEqual([1, 2]);
    expect(linesIn(badRows)).toEqual([3, 4, 5, 6, 7, 8, 9]);
    expect(badRows[0]).toMatch(/"high" in column "usage" is not a number/);
    expect(notes[0]).toMatch(/skipped 7 rows that cannot be stored/);
    await expect(csv(content)).rejects.toThrow(/line 3: .*--skip-bad-rows/s);
  });

  it('publishes none of the values that clash', async () => {
    const content = table(`m;${T};1`, `m;${T};2`, `m;${T + 60};5`, `m;${T};1`);
    const { rows, badRows } = await csv(content, { skipBadRows });
    expect([rows.map((row) => row[2]), linesIn(badRows).sort()]).toEqual([[5], [2, 3, 5]]);
  });

  it("keeps a bad row's place in the repeated hour", async () => {
    const content = table('m;2025-10-26 02:00;x', 'm;2025-10-26 02:00;1');
    const { rows } = await csv(content, { skipBadRows, repeatedHour: 'in-order' });
    expect(rows).toEqual([['m', '2025-10-26T01:00:00Z', 1]]);
  });

  it.each<[string, RegExp, Partial<Options>?]>([
    ['m;01/02/2026 10:00;1', /day first or month first/],
    ['m;13/01/2026 10:00;1\nm;01/14/2026 10:00;1', /not a day-first time/],
    ['m;2026-01-13 10:00;1,234', /--decimal/],
    ['m;2025-10-26 02:00;1', /--repeated-hour/],
    ['m;2026-01-13 10:00;1', /TIME_ZONE/, { zone: undefined }],
  ])('still stops at %j, which a flag or a setting must settle', async (row, error, flags = {}) => {
    await expect(csv(table(row), { skipBadRows, ...flags })).rejects.toThrow(error);
  });
});
