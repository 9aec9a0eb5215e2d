import fc from 'fast-check';
import { InputError, UsageError } from '#common';
import {
  DAY,
  isoOf,
  MemoryFleet,
  minuteOf,
  span,
  steady,
  T,
  without,
} from '../../../test/support/memory-fleet';
import { isDoubt, Usage, type UsageQuery, type UsageRow } from '.';

const REGISTER = { USAGE_FIELDS: 'usage:register' };
const WEEK = span(0, 7 * DAY);
const around = (step: number, valueAt?: (offset: number) => number | number[]) =>
  steady(step, -8 * DAY, 9 * DAY, valueAt);
const used = (rows: UsageRow[], name = 'usage') => rows.map(({ values }) => values[name]);

test('an answer in which no meter has a reading is in doubt', async () => {
  const { usage } = new MemoryFleet({}).send('a', steady(15, 0, DAY));
  const { rows, warnings } = await usage.totals(span(100 * DAY, 101 * DAY));
  expect(rows).toEqual([]);
  expect(warnings.filter(isDoubt)).toMatchObject([{ kind: 'empty' }]);
});

describe('periods', () => {
  test('follow the local clock, and are cut by the range', async () => {
    const fleet = new MemoryFleet({ TIME_ZONE: 'Europe/Paris' }).send(
      'a',
      steady(15, 20 * DAY, 30 * DAY),
    );
    const rows = await fleet.rows({ from: '2024-03-30T12:00', to: '2024-04-02', every: '1d' });
    expect(
      rows.map(({ from, to, values, expectedSamples }) => [
        from,
        to,
        values.usage,
        expectedSamples,
      ]),
    ).toEqual([
      ['2024-03-30T12:00:00+01:00', '2024-03-31T00:00:00+01:00', 48, 48],
      ['2024-03-31T00:00:00+01:00', '2024-04-01T00:00:00+02:00', 92, 92],
      ['2024-04-01T00:00:00+02:00', '2024-04-02T00:00:00+02:00', 96, 96],
    ]);
  });

  test("a month starts on the day of `from`, or on a shorter month's last day", async () => {
    const fleet = new MemoryFleet().send('a', steady(DAY, -40 * DAY, 90 * DAY));
    const rows = await fleet.rows({ from: '2024-01-31', to: '2024-05-02', every: '1mo' });
    expect(rows.map(({ from, values }) => [from?.slice(0, 10), values.usage])).toEqual([
      ['2024-01-31', 29],
      ['2024-02-29', 31],
      ['2024-03-31', 30],
      ['2024-04-30', 2],
    ]);
  });

  test('the words for days and months mean their local starts', async () => {
    const fleet = new MemoryFleet({ TIME_ZONE: 'Asia/Seoul' });
    fleet.now = minuteOf('2023-12-31T16:00Z');
    const rangeOf = async (from: string, to: string) => {
      const { range } = (await fleet.usage.report({ from, to })).question;
      return [isoOf(range.from), isoOf(range.to)];
    };
    expect(await rangeOf('yesterday', 'today')).toEqual([
      '2023-12-30T15:00:00Z',
      '2023-12-31T15:00:00Z',
    ]);
    expect(await rangeOf('last-month', 'this-month')).toEqual([
      '2023-11-30T15:00:00Z',
      '2023-12-31T15:00:00Z',
    ]);
  });

  test('an edge that no retained tier resolves is refused by name', async () => {
    const fleet = new MemoryFleet({ ROLLUP_INTERVALS: '1h,1d' })
      .send('a', around(15))
      .expireBefore(20 * DAY);
    const accounts = [{ device: 'a', account: 'x', from: '2024-03-06T10:20' }];
    await expect(fleet.rows({ ...WEEK, accounts })).rejects.toThrow(
      '2024-03-06T10:20:00Z is inside a 1h window',
    );
    await expect(fleet.rows({ ...WEEK, peak: '15m' })).rejects.toThrow(InputError);
    expect(await fleet.brief({ ...span(0, 120), every: '1h' })).toEqual([[4], [4]]);
  });
});

describe('bands', () => {
  const weekdays = ['mon', 'tue', 'wed', 'thu', 'fri'] as const;
  const byBand = async (fleet: MemoryFleet, bands: UsageQuery['bands'], range = WEEK) =>
    Object.fromEntries(
      (await fleet.rows({ ...range, bands })).map(({ band, values }) => [band!, values.usage]),
    );

  test('take the first match by season, weekday, holiday and time, which may cross midnight', async () => {
    const bands: UsageQuery['bands'] = {
      holidays: ['2024-03-06'],
      bands: [
        { name: 'summer', months: [6, 7, 8] },
        { name: 'peak', days: [...weekdays], from: '11:00', to: '18:30' },
        { name: 'night', from: '23:00', to: '06:00' },
        { name: 'peak', days: ['holiday'], from: '12:00', to: '13:00' },
        { name: 'rest' },
      ],
    };
    expect(await byBand(new MemoryFleet().send('a', around(15)), bands)).toEqual({
      peak: 4 * 30 + 4,
      night: 7 * 28,
      rest: 672 - 124 - 196,
    });
  });

  test('may be in another zone than the stored days', async () => {
    const fleet = new MemoryFleet().send(
      'a',
      around(15, (offset) => (offset === 210 ? 100 : 1)),
    );
    const bands = {
      timeZone: 'Asia/Kolkata',
      bands: [{ name: 'nine', from: '09:00', to: '10:00' }, { name: 'rest' }],
    };
    expect(await byBand(fleet, bands, span(0, DAY))).toEqual({ nine: 103, rest: 92 });
  });

  test('a gap warns only in the band that it is in', async () => {
    const fleet = new MemoryFleet().send('a', without(around(15), 60, 120));
    const bands = { bands: [{ name: 'day', from: '07:00', to: '22:00' }, { name: 'night' }] };
    expect(await fleet.brief({ ...WEEK, bands })).toEqual([[420], [248, 'missing']]);
  });
});

describe('peaks', () => {
  test("are a rate per hour, and a group's is that of its meters' sum", async () => {
    const high = (at: number, own: number) => (offset: number) =>
      offset === at ? own : offset === 900 ? 4 : 1;
    const fleet = new MemoryFleet()
      .send('a,site=x', around(5, high(300, 5)))
      .send('b,site=x', around(5, high(600, 6)));
    const peaksOf = async (more: Partial<UsageQuery>) =>
      (await fleet.rows({ ...WEEK, peak: '15m', ...more })).map(({ values }) => [
        values.usage_peak,
        values.usage_peak_at,
      ]);
    expect(await peaksOf({})).toEqual([
      [28, isoOf(T + 300)],
      [32, isoOf(T + 600)],
    ]);
    expect(await peaksOf({ groupBy: 'site' })).toEqual([[48, isoOf(T + 900)]]);
  });

  test.each([-300, 20])(
    'a gap of 58 hours invents none, with minutes from day %d',
    async (keptFrom) => {
      const dial = around(15, (offset) => 9000 + offset / 10 + (offset > 615 ? 0.5 : 0));
      const failing = dial.map(
        ([at, value]) => [at, at >= T + 2000 && at < T + 2300 ? 0 : value] as const,
      );
      const fleet = new MemoryFleet(REGISTER).send('a,site=x', without(dial, DAY, DAY + 58 * 60));
      if (keptFrom < 0) fleet.send('zeros,site=y', failing);
      fleet.expireBefore(keptFrom * DAY);
      for (const more of [{}, { estimate: true }, { groupBy: 'site' }]) {
        for (const { values } of await fleet.rows({ ...WEEK, peak: '15m', ...more })) {
          expect(values).toMatchObject({
            usage: 1008.5,
            usage_peak: 8,
            usage_peak_at: isoOf(T + 615),
          });
        }
      }
    },
  );
});

describe('accounts', () => {
  const dial = around(60, (offset) => 9000 + offset / 60);
  const fleet = new MemoryFleet(REGISTER)
    .send('a', dial)
    .send('b', dial)
    .send('c', without(dial, -Infinity, 2 * DAY));
  const accounts = [
    { device: 'a', account: 'old', to: '2024-03-07T10:00' },
    { device: 'a', account: 'new', from: '2024-03-08' },
    { device: 'b', account: 'new', from: '', to: null },
    { device: 'c', account: 'late', from: '2024-03-07' },
    { device: 'never', account: 'vacant' },
  ];

  test('a move loses no step, and what no account holds has a row of its own', async () => {
    const rows = await fleet.rows({ ...WEEK, accounts });
    expect(
      rows.map(({ account, values, warnings }) => [
        account,
        values.usage,
        ...warnings.map(({ text }) => text),
      ]),
    ).toEqual([
      ['', 14, 'a: no account holds its use from 2024-03-07T10:00:00Z to 2024-03-08T00:00:00Z'],
      ['late', 120],
      ['new', 96 + 168],
      ['old', 58],
      ['vacant', null, 'never: no reading in the range'],
    ]);
  });

  test('a meter that stands still while no account holds it has no warning', async () => {
    const vacant = new MemoryFleet(REGISTER).send(
      'a',
      around(60, (at) => 9000 + Math.min(at, DAY)),
    );
    const moved = [{ device: 'a', account: 'old', to: '2024-03-06' }];
    expect(await vacant.brief({ ...WEEK, accounts: moved })).toEqual([[0], [DAY]]);
  });

  test('they combine with groups', async () => {
    const rows = await fleet.rows({ ...WEEK, accounts, groupBy: 'device', device: ['a', 'b'] });
    expect(rows.map(({ account, device }) => `${account!}/${device!}`)).toEqual([
      '/a',
      'new/a',
      'new/b',
      'old/a',
    ]);
  });
});

describe('estimates', () => {
  test("share a register's step by time, also beyond the range", async () => {
    const fleet = new MemoryFleet(REGISTER).send(
      'a',
      without(
        around(60, (at) => 9000 + at / 60),
        1201,
        3 * DAY + 240,
      ),
    );
    const query = { ...span(0, 4 * DAY), every: '1d' };
    expect(used(await fleet.rows(query))).toEqual([20, null, null, 76]);
    const rows = await fleet.rows({ ...query, estimate: true });
    expect([used(rows), used(rows, 'usage_estimated')]).toEqual([
      [24, 24, 24, 24],
      [4, 24, 24, 4],
    ]);
    expect(await fleet.rows({ ...span(DAY, 2 * DAY), estimate: 'true' })).toMatchObject([
      { values: { usage: 24, usage_estimated: 24 }, samples: 0 },
    ]);
  });

  test("give a sum's missing interval the mean of that time of day in the week before", async () => {
    const readings = around(60, (offset) =>
      (offset + 9 * DAY) % DAY === 600 ? 20 + Math.floor(offset / DAY) : 1,
    );
    const fleet = new MemoryFleet().send('a', without(readings, 600, 720));
    expect(await fleet.rows({ ...span(0, DAY), estimate: true })).toMatchObject([
      {
        values: { usage: 22 + 17, usage_estimated: 16 + 1 },
        samples: 22,
        warnings: [{ kind: 'missing' }],
      },
    ]);
  });
});

test('parts add up to the plain total across clock changes, gaps and shards', async () => {
  const CHANGES = {
    'Europe/Paris': '2024-03-31',
    'America/Havana': '2024-11-03',
    'Australia/Lord_Howe': '2024-04-07',
  };
  const offset = fc.integer({ min: -2 * DAY, max: 2 * DAY });
  const meter = fc.record({
    step: fc.constantFrom(5, 15, 60),
    phase: fc.nat(4),
    gaps: fc.array(fc.tuple(offset, fc.integer({ min: 1, max: 3000 })), { maxLength: 2 }),
    moves: offset,
  });
  const scenario = fc.record({
    zone: fc.constantFrom(...(Object.keys(CHANGES) as (keyof typeof CHANGES)[])),
    fn: fc.constantFrom('sum', 'register'),
    tiers: fc.constantFrom('5m', '15m,1d', '5m,1h,1d', 'none'),
    meters: fc.array(meter, { minLength: 1, maxLength: 3 }),
    edges: fc.uniqueArray(offset, { minLength: 3, maxLength: 3 }),
    estimate: fc.boolean(),
    every: fc.constantFrom('15m', '1h', '1d', '1mo'),
    night: fc.constantFrom('02:30', '06:00', '00:15'),
  });
  await fc.assert(
    fc.asyncProperty(
      scenario,
      async ({ zone, fn, tiers, meters, edges, estimate, every, night }) => {
        const fleet = new MemoryFleet(
          { TIME_ZONE: zone, USAGE_FIELDS: `usage:${fn}`, ROLLUP_INTERVALS: tiers, JOURNAL: 'off' },
          2,
        );
        const middle = minuteOf(`${CHANGES[zone]}T00:00Z`) - T;
        const [from, cut, to] = edges.map((edge) => middle + edge).sort((a, b) => a - b);
        let truth = 0;
        for (const [index, { step, phase, gaps }] of meters.entries()) {
          const valueAt = (at: number) =>
            fn === 'sum' ? 1 + (at % 7) / 8 : 5000 + at / 4 + (at % 7) / 8;
          const all = steady(step, middle - 4 * DAY + phase, middle + 5 * DAY, valueAt);
          const kept = gaps.reduce(
            (some, [at, length]) => without(some, middle + at, middle + at + length),
            all,
          );
          fleet.send(`m${index},site=s${index % 2}`, kept);
          const levelAt = (edge: number) => kept.findLast(([at]) => at <= T + edge)![1];
          const inside = kept.filter(([at]) => at >= T + from && at < T + to);
          truth +=
            fn === 'sum'
              ? inside.reduce((sum, [, value]) => sum + value, 0)
              : levelAt(to) - levelAt(from);
        }
        const totalOf = async (more: Partial<UsageQuery>) => {
          const rows = await fleet.rows({ ...span(from, to), estimate, ...more });
          const sum = (of: (row: UsageRow) => unknown) =>
            rows.reduce((all, row) => all + Number(of(row) ?? 0), 0);
          return [
            sum((row) => row.values.usage),
            sum((row) => row.values.usage_estimated),
            sum((row) => row.samples),
          ];
        };
        const whole = await totalOf({});
        if (!estimate) expect(whole[0]).toBeCloseTo(truth, 6);
        const bands = {
          bands: [
            { name: 'night', from: '22:00', to: night },
            { name: 'sunday', days: ['sun' as const] },
            { name: 'rest' },
          ],
        };
        const accounts = meters.flatMap(({ moves }, index) => [
          { device: `m${index}`, account: 'old', to: isoOf(T + middle + moves) },
          { device: `m${index}`, account: `new${index}`, from: isoOf(T + middle + moves + 90) },
        ]);
        const halves = [await totalOf(span(from, cut)), await totalOf(span(cut, to))];
        for (const parts of [
          await totalOf({ every }),
          await totalOf({ accounts }),
          await totalOf({ every, bands, accounts, groupBy: 'site', peak: '1h' }),
          halves[0].map((value, at) => value + halves[1][at]),
        ]) {
          expect(parts).toEqual(whole.map((value) => expect.closeTo(value, 5)));
        }
      },
    ),
    { seed: 23, numRuns: 25 },
  );
});

describe('a bad query', () => {
  const always = { name: 'rest' };
  test.each<[object, RegExp]>([
    [{ from: undefined }, /^from: must be given/],
    [{ to: 'soon' }, /^to: "soon" is not a date.*or give today, yesterday/],
    [{ to: '2024-03-12T10:00 02:00' }, /in a URL, write \+ as %2B$/],
    [{ to: '2024-04-31' }, /^to: 2024-04-31 is not a date of the calendar/],
    [{ to: '2024-03-05' }, /must be later than from/],
    [{ form: 'x' }, /Unrecognized key: "form"/],
    [{ device: '' }, /^device is empty/],
    [{ every: '7m' }, /^every: "7m" does not divide a day/],
    [{ peak: '1mo' }, /^peak: "1mo" must be written like/],
    [{ estimate: 'maybe' }, /^estimate: must be true or false/],
    [{ groupBy: 'sight' }, /^groupBy "sight" is not a stored tag; give one of device, site$/],
    [{ to: '2034-01-01', every: '15m' }, /over 120,000 steps/],
    [{ to: '2200-01-01' }, /longer than 30 years/],
    [
      { bands: { bands: [{ name: 'x', from: '7am', to: '09:00' }, always] } },
      /^bands, at bands\[0\].from: must be a time of day/,
    ],
    [{ bands: { bands: [{ name: 'x', from: '07:00' }, always] } }, /needs two different times/],
    [{ bands: { bands: [always, always] } }, /no later band can match/],
    [{ bands: { bands: [{ name: 'x', months: [1] }] } }, /must have no conditions/],
    [{ bands: { timeZone: 'Mars/Base', bands: [always] } }, /"Mars\/Base" is unknown/],
    [
      {
        accounts: [
          { device: 'a', account: 'x' },
          { device: 'a', account: 'y', from: '2024-03-06' },
        ],
      },
      /"x" and "y" both hold the device "a" at 2024-03-06/,
    ],
    [
      { accounts: [{ device: 'a', account: 'x', from: '2024-03-06', to: '2024-03-06' }] },
      /must end after it begins/,
    ],
  ])('%j is refused with its cause', async (more, message) => {
    const answer = new MemoryFleet().send('a,site=x', around(DAY)).rows({ ...WEEK, ...more });
    await expect(answer).rejects.toThrow(message);
    await expect(answer).rejects.toBeInstanceOf(UsageError);
  });

  test('so is one past the limit of rows', async () => {
    const usage = new Usage(new MemoryFleet().send('a', around(60)), 100);
    await expect(usage.totals({ ...WEEK, every: '1h' })).rejects.toThrow('over 100 rows');
  });
});

describe('a fleet of regular meters', () => {
  const newFleet = (env = {}) => {
    const fleet = new MemoryFleet({ ROLLUP_INTERVALS: '1d', JOURNAL: 'off', ...env });
    const valueAt = (offset: number) =>
      'USAGE_FIELDS' in env ? 9000 + offset : 2 + (offset % 7) / 10;
    for (let at = 0; at < 120; at++) fleet.send(`m${at}`, steady(720, -3 * DAY, 33 * DAY, valueAt));
    const methods = ['points', 'ends', 'aggregate', 'versions', 'registerEnds'] as const;
    const spies = methods.map((name) => jest.spyOn(fleet.nodes[0], name));
    return { fleet, statements: () => spies.reduce((sum, spy) => sum + spy.mock.calls.length, 0) };
  };

  test.each([{}, REGISTER])('costs three statements for each 50 devices, with %j', async (env) => {
    const { fleet, statements } = newFleet(env);
    expect(await fleet.rows(span(0, 31 * DAY))).toHaveLength(120);
    expect(statements()).toBe(9);
  });

  test('is read only as its rows are taken, and no further once the caller has gone', async () => {
    const { fleet, statements } = newFleet();
    const gone = new AbortController();
    const rows = (await fleet.usage.report(span(0, 31 * DAY), { signal: gone.signal })).totals();
    await rows.next();
    gone.abort(new Error('gone'));
    await expect(async () => {
      while (!(await rows.next()).done);
    }).rejects.toThrow('gone');
    expect(statements()).toBe(3);
  });
});

describe('a meter', () => {
  const fleet = new MemoryFleet(REGISTER, 2);
  fleet.now = T + 610;
  const dial = steady(
    15,
    -9 * DAY,
    601,
    (offset) => (offset < -2 * DAY ? 9000 : 5000) + offset / 15,
  );
  fleet
    .send('Meter-1,site=x', without(dial, -120, -60))
    .send(
      'meter-10',
      steady(15, -9 * DAY, -DAY, (at) => 9e4 + at),
    )
    .send('other', dial);
  const letter = {
    messageId: '7',
    published: isoOf(T),
    reasons: ['bad-value'],
    detail: 'no number',
  };
  fleet.deadLetters = {
    waiting: () => Promise.resolve([]),
    of: (id) => Promise.resolve(['Meter-1', 'refused'].includes(id) ? [letter] : []),
  };

  test('tells what a support desk needs', async () => {
    expect(await fleet.usage.meter('Meter-1')).toMatchObject({
      reporting: true,
      series: [
        {
          tags: { site: 'x' },
          intervalMinutes: 15,
          lastReading: { time: isoOf(T + 600), values: { usage: 5040 } },
        },
      ],
      today: [{ values: { usage: 40 }, warnings: [] }],
      yesterday: [{ values: { usage: 96 }, warnings: [{ kind: 'missing' }] }],
      gaps: [{ ...span(-120, -60), missingSamples: 4 }],
      events: [
        { kind: 'fall', amount: -3999 },
        { kind: 'carried-in', amount: 5 },
      ],
      deadLetters: [letter],
    });
    expect(await fleet.usage.meter('meter-10')).toMatchObject({
      reporting: false,
      today: [{ values: { usage: null } }],
    });
  });

  test('is unknown unless it has readings or dead letters', async () => {
    expect(await fleet.usage.meter('meter-1')).toBeUndefined();
    expect(await fleet.usage.meter('refused')).toMatchObject({
      reporting: false,
      series: [],
      deadLetters: [letter],
    });
  });

  test('is found by a part of its id, on any shard', async () => {
    expect(await fleet.usage.meters({ q: 'TER-1' })).toEqual(['Meter-1', 'meter-10']);
    expect(await fleet.usage.meters({ limit: '1' })).toEqual(['Meter-1']);
    await expect(fleet.usage.meters({ limit: 0 })).rejects.toThrow(UsageError);
  });

  test("gives a reading's versions", async () => {
    const corrected = new MemoryFleet().send('a', [[T + 0.5, 6]]).send('a', [[T + 0.5, 7]], 60);
    expect((await corrected.usage.versions({ ...span(0, 1), device: 'a' })).rows).toMatchObject([
      {
        timestamp: '2024-03-05T00:00:30Z',
        published: '2024-03-05T00:00:30Z',
        values: { usage: 6 },
      },
      { published: '2024-03-05T01:00:30Z', values: { usage: 7 } },
    ]);
  });
});

test('large queries run one at a time, and a small one passes them', async () => {
  const fleet = new MemoryFleet({}).send('a', around(60)).send('b', around(60));
  const order: string[] = [];
  const ask = (name: string, query: UsageQuery) =>
    fleet.usage.totals(query, { takeRows: () => order.push(name) });
  await Promise.all([
    ask('first', WEEK),
    ask('second', WEEK),
    ask('small', { ...WEEK, device: 'a' }),
  ]);
  expect(order.lastIndexOf('first')).toBeLessThan(order.indexOf('second'));
  expect(order.lastIndexOf('small')).toBeLessThan(order.indexOf('second'));
});
