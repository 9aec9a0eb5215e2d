import { InputError } from '#common';
import {
  DAY,
  isoOf,
  MemoryFleet,
  type Sent,
  span,
  steady,
  T,
  without,
} from '../../../../test/support/memory-fleet';

const REGISTER = { USAGE_FIELDS: 'usage:register' };
const WEEK = span(0, 7 * DAY);
/** Readings from before the week until after it. */
const around = (step: number, valueAt?: (offset: number) => number | number[]) =>
  steady(step, -3 * DAY, 9 * DAY, valueAt);
/** A household's use, which varies and never repeats from day to day. */
const household = (offset: number) => 0.3 + (Math.abs(offset * 7919) % 211) / 1000;
const changed = (readings: Sent[], offset: number, value: number) =>
  readings.map((one): Sent => (one[0] === T + offset ? [one[0], value] : one));
const runningTotal = (readings: Sent[], total = 5000) =>
  readings.map(([minute, value]): Sent => [minute, (total += value)]);
const anything = expect.anything();

describe('a clean meter has no warning', () => {
  const sunshine = (offset: number) => {
    const height = Math.sin((2 * Math.PI * (offset - 360)) / DAY);
    return Math.max(0, height) * [0.02, 1, 0.6, 0.05][Math.floor(offset / DAY + 4) % 4];
  };
  const charger = (standby: number) => (offset: number) =>
    offset >= 2 * DAY + 1200 && offset < 2 * DAY + 1245 ? 2.75 : standby;
  const METERS: Record<string, Sent[]> = {
    'a household': around(15, household),
    'a solar panel': around(15, sunshine),
    'a solar panel that is read each minute': around(1, sunshine),
    'a house that exports at noon': around(15, (offset) => 0.2 - sunshine(offset)),
    'an idle meter': around(60, () => 0),
    'a meter that is idle but for one hour': around(60, (offset) => (offset === 600 ? 40 : 0)),
    'a charger that draws in a burst': around(15, charger(0)),
    'a charger with a standby load': around(15, charger(0.0005)),
    'a charger that is read each minute': around(1, charger(0.0005)),
    'a meter that is read once a day': around(DAY, household),
    'a meter that is read at seven minutes past': steady(15, 7 - 3 * DAY, 9 * DAY, household),
  };

  test.each(Object.keys(METERS))('%s, as deltas or as a register', async (name) => {
    const deltas = new MemoryFleet().send('a', METERS[name]);
    const options = name.includes('exports') ? ':net' : '';
    const register = new MemoryFleet({ USAGE_FIELDS: `usage:register${options}` });
    for (const fleet of [deltas, register.send('a', runningTotal(METERS[name]))]) {
      for (const query of [WEEK, span(2 * DAY, 3 * DAY), { ...WEEK, every: '1d' }]) {
        expect(await fleet.says(query)).toBe('');
      }
    }
  });

  test('a pump that runs for one minute a day has no outlier on a day that lacks a reading', async () => {
    const readings = around(1, (offset) => (offset % DAY === 600 ? 50 : 0.001));
    const fleet = new MemoryFleet().send('a', without(readings, DAY + 5, DAY + 6));
    expect(await fleet.brief(WEEK)).toEqual([[anything, 'missing']]);
  });

  test("a charger's first burst is no outlier beside its first few readings", async () => {
    const readings = [70, 70.01, 70.02, 82, 82.01].map((value, at): Sent => [T + at, value]);
    const fleet = new MemoryFleet(REGISTER).send('a', readings);
    expect(await fleet.brief(span(0, DAY))).toEqual([[anything, 'missing']]);
  });

  test('a solar register that is silent at night', async () => {
    const readings = runningTotal(around(15, sunshine)).filter(([at]) => sunshine(at - T) > 1e-9);
    const fleet = new MemoryFleet(REGISTER).send('a', readings);
    expect(await fleet.says({ ...span(DAY, 2 * DAY), every: '1d' })).toBe('');
  });

  test('a solar register that sleeps from after sunset, once its minutes have expired', async () => {
    const isAwake = ([at]: Sent) => Math.abs((Math.abs(at - T) % DAY) - 720) <= 420;
    const fleet = new MemoryFleet(REGISTER);
    fleet.send('a', runningTotal(around(15, sunshine)).filter(isAwake)).expireBefore(20 * DAY);
    expect(await fleet.says(WEEK)).toBe('');
  });

  test('a register in a fleet whose other meters send other fields', async () => {
    const fleet = new MemoryFleet({ USAGE_FIELDS: 'usage:register,delta:sum,gas:register' });
    const dial = runningTotal(around(15, sunshine));
    const send = (id: string, readings: Sent[]) =>
      fleet.send(
        id,
        readings.map(([at, value]): Sent => [at, value, NaN, NaN]),
      );
    send(
      'asleep at night',
      dial.filter(([at]) => sunshine(at - T) > 1e-9),
    );
    send('read once more', [...dial, [T + DAY + 7, dial[4 * 96][1]]]);
    expect(await fleet.says(span(DAY, 2 * DAY))).toBe('');
  });

  test.each([1, 15])('a meter of %d minutes whose clock wobbles by a second', async (step) => {
    const wobble = (minute: number) => ((minute * minute * 31) % 7 < 3 ? -1 : 1) / 60;
    const readings = around(step, household).map(([at, value]): Sent => [
      at + wobble((at - T) / step),
      value,
    ]);
    const fleet = new MemoryFleet().send('a', readings);
    expect(await fleet.says(WEEK)).toBe('');
    expect(await fleet.says(span(90, 200))).toBe('');
    const lossy = new MemoryFleet().send('a', without(readings, DAY + 299, DAY + 300.5));
    expect(await lossy.says(WEEK)).toMatch(
      /^[12] readings? missing from 2024-03-06T0[45]:[05][09]/,
    );
  });

  test('a meter whose clock wobbles across midnight, once its minutes have expired', async () => {
    const isEarly = (offset: number) =>
      offset % DAY === 0 ? offset === 3 * DAY : offset % 2 !== 0;
    const readings = around(15, household).map(([at, value]): Sent => [
      at + (isEarly(at - T) ? -1 : 1) / 60,
      value,
    ]);
    for (const lost of [0, 1]) {
      const fleet = new MemoryFleet().send(
        'a',
        without(readings, 3 * DAY + 599, 3 * DAY + 599 + 2 * lost),
      );
      fleet.expireBefore(20 * DAY);
      for (const query of [WEEK, span(3 * DAY, 4 * DAY)])
        expect(await fleet.says(query)).toMatch(lost ? /^1 reading missing [^;]*$/ : /^$/);
    }
  });

  test('six deltas a minute, and a day that is sent again as it was', async () => {
    const fleet = new MemoryFleet().send('a', steady(1 / 6, -DAY, 2 * DAY));
    fleet.send('b', around(15, household)).send('b', steady(15, 0, DAY, household), DAY);
    expect(await fleet.brief(span(0, DAY))).toEqual([[6 * DAY], [anything]]);
  });

  test.each([{}, REGISTER])('channels side by side, with %j', async (env) => {
    const fleet = new MemoryFleet(env);
    const as = (readings: Sent[]) => ('USAGE_FIELDS' in env ? runningTotal(readings) : readings);
    fleet.send('a,phase=1', as(around(15, household)));
    fleet.send('a,phase=2', as(around(15, (offset) => 2 * household(offset))));
    fleet.send('a,phase=idle', as(around(15, () => 0)));
    // This one's second channel was added long ago.
    fleet.send('b,flow=in', as(steady(60, -60 * DAY, 9 * DAY, household)));
    fleet.send('b,flow=out', as(steady(60, -DAY, 9 * DAY, () => 0.1)));
    expect(await fleet.says(WEEK)).toBe('');
    expect(await fleet.rows({ ...WEEK, groupBy: 'device' })).toMatchObject([
      { samples: 3 * 672, expectedSamples: 3 * 672 },
      { samples: 2 * 168, expectedSamples: 2 * 168 },
    ]);
  });

  test('steady loads that are equal, and a channel that now and then sends a zero', async () => {
    const fleet = new MemoryFleet().send('a,phase=1', around(15)).send('a,phase=2', around(15));
    fleet.send('b,flow=in', around(15, household)).send(
      'b,flow=out',
      steady(900, DAY, 3 * DAY, () => 0),
    );
    expect(await fleet.says(WEEK)).toBe('');
  });

  test('a day and a night tariff that take turns, and a meter whose tags changed', async () => {
    const isDay = ([minute]: Sent) => minute % DAY >= 420 && minute % DAY < 1320;
    const fleet = new MemoryFleet()
      .send('a,tariff=day', around(15, household).filter(isDay))
      .send(
        'a,tariff=night',
        around(15, household).filter((one) => !isDay(one)),
      )
      .send('b,firmware=1', steady(15, -3 * DAY, 3000, household))
      .send('b,firmware=2', steady(15, 3000, 9 * DAY, household));
    expect(await fleet.says({ ...WEEK, every: '1d' })).toBe('');
    expect(await fleet.rows({ ...WEEK, groupBy: 'device' })).toMatchObject([
      { samples: 672, expectedSamples: 672 },
      { samples: 672, expectedSamples: 672 },
    ]);
  });

  test('a field that is sent less often than the others, or never', async () => {
    const fleet = new MemoryFleet({ USAGE_FIELDS: 'usage:sum,volts:mean,gas:sum' });
    fleet.send(
      'a',
      around(15, (offset) => [offset % 60 === 0 ? 1 : NaN, 230, NaN]),
    );
    expect(await fleet.brief(WEEK)).toEqual([[168]]);
  });

  test.each([60, 120, DAY])('a meter of %d minutes as the clocks change', async (step) => {
    const fleet = new MemoryFleet({ TIME_ZONE: 'Europe/Paris' }).send(
      'a',
      steady(step, 20 * DAY, 240 * DAY, household),
    );
    expect(await fleet.says({ from: '2024-03-29', to: '2024-04-03' })).toBe('');
    expect(await fleet.says({ from: '2024-10-25', to: '2024-10-29' })).toBe('');
  });

  test('a range that has not ended', async () => {
    const fleet = new MemoryFleet(REGISTER).send('a', runningTotal(steady(1, -3 * DAY, 600)));
    fleet.now = T + 601;
    expect(await fleet.usage.totals({ from: 'today', to: '2024-03-06' })).toMatchObject({
      rows: [{ values: { usage: 599 }, samples: 600, expectedSamples: DAY, warnings: [] }],
      warnings: [{ kind: 'note', text: 'The range has not ended yet' }],
    });
  });
});

describe('a doubt is on the row that it concerns, with its time and amount', () => {
  const byDay = { ...span(0, 3 * DAY), every: '1d' };

  test.each([65535, -9999])('one delta of %d among deltas near 0.4', async (wild) => {
    for (const step of [1, 15]) {
      const fleet = new MemoryFleet().send('a', changed(around(step, household), DAY + 600, wild));
      expect(await fleet.brief(byDay)).toEqual([[anything], [anything, 'outlier'], [anything]]);
      expect(await fleet.says(span(DAY, 2 * DAY))).toContain(
        `a reading of ${wild} at 2024-03-06T10:00:00Z`,
      );
    }
    const alone = new MemoryFleet().send('a', changed(steady(1, 0, DAY, household), 600, wild));
    expect(await alone.brief(span(0, DAY))).toEqual([[anything, 'outlier']]);
  });

  describe.each([65535, -9999])('a delta of %d', (wild) => {
    const kinds = async (fleet: MemoryFleet) => (await fleet.brief(span(DAY, 2 * DAY)))[0].slice(1);

    test.each([1 / 12, 60, DAY])('from a meter that reports every %d minutes', async (step) => {
      const readings = steady(step, -DAY, 3 * DAY, () => 0.4);
      expect(await kinds(new MemoryFleet().send('a', changed(readings, DAY, wild)))).toEqual([
        'outlier',
      ]);
    });

    test.each(['5m,1h', '1h', '1d'])('of which only %s rollups are left', async (tiers) => {
      const fleet = new MemoryFleet({ ROLLUP_INTERVALS: tiers });
      fleet.send('a', changed(around(1, household), DAY + 600, wild)).expireBefore(20 * DAY);
      expect(await kinds(fleet)).toEqual(['outlier']);
    });

    test.each([
      ['twice in a row', [DAY + 600, DAY + 615]],
      ['five times in a day', [0, 1, 2, 3, 4].map((hour) => DAY + 60 * hour)],
      ['on the days around as well', [600, DAY + 600, 2 * DAY + 600]],
    ])('that comes %s', async (_, offsets) => {
      const readings = around(15, (at) => (offsets.includes(at) ? wild : household(at)));
      expect(await kinds(new MemoryFleet().send('a', readings))).toEqual(['outlier']);
    });
  });

  test('an outlier just outside the range is passed by, also where there are no rollups', async () => {
    const readings = without(changed(around(15, household), -DAY - 600, 65535), DAY, DAY + 15);
    const fleet = new MemoryFleet({ ROLLUP_INTERVALS: 'none' }).send('a', readings);
    expect(await fleet.brief(WEEK)).toEqual([[anything, 'missing']]);
  });

  test('a sentinel that is stuck for an hour', async () => {
    const fleet = new MemoryFleet().send(
      'a',
      around(1, (at) => (at >= 60 && at < 120 ? 65535 : household(at))),
    );
    expect(await fleet.says(WEEK)).toMatch(
      /a reading of 65535 .*57 more like that, making 3932100 in all/,
    );
  });

  test('a register that is sent to a sum', async () => {
    const day = new MemoryFleet().send(
      'a',
      steady(1, 0, DAY, (offset) => 5000 + offset),
    );
    expect(await day.brief(span(0, DAY))).toEqual([[8_236_080, 'register-in-sum']]);
    const daily = new MemoryFleet().send('a', runningTotal(around(DAY, household)));
    expect(await daily.says(WEEK)).toContain('the function must be register');
  });

  test('232 of 2,976 intervals are missing', async () => {
    const readings = without(steady(15, -3 * DAY, 33 * DAY, household), 5000, 5000 + 232 * 15);
    const fleet = new MemoryFleet().send('a', readings);
    expect(await fleet.rows(span(0, 31 * DAY))).toMatchObject([
      {
        samples: 2744,
        expectedSamples: 2976,
        warnings: [
          {
            kind: 'missing',
            text: '232 readings missing from 2024-03-08T11:30:00Z to 2024-03-10T21:30:00Z',
          },
        ],
      },
    ]);
    expect(await fleet.says(span(0, 3 * DAY))).toBe('');
  });

  test('many small gaps are told as a few, with their sum', async () => {
    const fleet = new MemoryFleet().send(
      'a',
      around(15, household).filter((_, at) => at % 12 !== 0),
    );
    expect(await fleet.says(WEEK)).toMatch(
      /^(1 reading missing [^;]*; ){3}53 more like that, making 56 in all$/,
    );
  });

  describe('a meter that loses readings on most days', () => {
    const FORTNIGHT = span(0, 14 * DAY);
    /** Its days lack from one to five readings, so they have no count in common. */
    const lossy = (step: number) =>
      steady(step, -3 * DAY, 16 * DAY, household).filter(([at]) => {
        const [day, slot] = [Math.floor((at - T) / DAY) + 5, (at % DAY) / step];
        return slot % 7 !== 3 || slot > 7 * (day % 5) + 3;
      });
    const totalOf = (readings: Sent[]) =>
      readings.reduce((sum, [at, use]) => sum + (at >= T && at < T + 14 * DAY ? use : 0), 0);

    test.each([1, 15])('is told by days, and no minute is sent, every %d minutes', async (step) => {
      const fleet = new MemoryFleet().send('a', lossy(step));
      const reads = jest.spyOn(fleet.nodes[0], 'points');
      const [row] = await fleet.rows(FORTNIGHT);
      expect(row.values.usage).toBeCloseTo(totalOf(lossy(step)), 6);
      expect([row.samples + 40, row.expectedSamples]).toEqual([
        (14 * DAY) / step,
        (14 * DAY) / step,
      ]);
      expect(row.warnings.map(({ text }) => text)).toEqual([
        '1 reading missing from 2024-03-05T00:00:00Z to 2024-03-06T00:00:00Z',
        '2 readings missing from 2024-03-06T00:00:00Z to 2024-03-07T00:00:00Z',
        '3 readings missing from 2024-03-07T00:00:00Z to 2024-03-08T00:00:00Z',
        '11 more like that, making 40 in all',
      ]);
      expect(reads.mock.calls.map(([{ tier }]) => tier)).toEqual([3, 'events']);
    });

    test('has each gap listed, and warns only in the band that lacks readings', async () => {
      const fleet = new MemoryFleet().send('a', lossy(15));
      const { rows } = await fleet.usage.gaps(FORTNIGHT);
      expect([rows.length, rows[0]]).toMatchObject([40, { ...span(45, 60), missingSamples: 1 }]);
      const bands = { bands: [{ name: 'day', from: '09:00', to: '22:00' }, { name: 'night' }] };
      expect(await fleet.brief({ ...FORTNIGHT, bands })).toEqual([
        [anything],
        [anything, 'missing'],
      ]);
    });

    test('is totalled from its minutes if its rollups are short as well', async () => {
      const fleet = new MemoryFleet().send('a', lossy(15)).lose([1, 2, 3], 4 * DAY, 5 * DAY);
      expect(await fleet.brief(FORTNIGHT)).toEqual([
        [expect.closeTo(totalOf(lossy(15)), 6), 'missing', 'tiers-disagree'],
      ]);
    });

    test('is totalled from its minutes if a rollup has all its samples, but not a correction', async () => {
      const fleet = new MemoryFleet().send('a', lossy(15));
      const { database } = fleet.nodes[0];
      const day = { key: 'device_id=a', minute: T + 4 * DAY };
      const [use, samples] = database.get(3, day.key, day.minute)!;
      database.put(3, { ...day, values: [use + 1, samples] });
      expect(await fleet.brief(FORTNIGHT)).toEqual([
        [expect.closeTo(totalOf(lossy(15)), 6), 'missing', 'tiers-disagree'],
      ]);
    });

    test('still warns of an outlier, and counts each missing reading once', async () => {
      const fleet = new MemoryFleet().send('a', changed(lossy(15), DAY + 600, 65535));
      expect(await fleet.says(FORTNIGHT)).toMatch(/^a reading of 65535 .*making 40 in all$/);
    });

    test('does not take a wobbling clock for more losses', async () => {
      const wobbling = lossy(1).map(([at, use], index): Sent => [
        at + (index % 3 ? 1 : -1) / 60,
        use,
      ]);
      expect(await new MemoryFleet().send('a', wobbling).says(FORTNIGHT)).toMatch(
        /making 40 in all$/,
      );
    });
  });

  test('49 samples where 48 are due', async () => {
    for (const readings of [steady(30, 0, DAY), around(30)]) {
      const fleet = new MemoryFleet().send('a', [...readings, [T + 615, 1]]);
      expect(await fleet.says(span(0, DAY))).toBe(
        '1 reading more than one every 30m from 2024-03-05T10:00:00Z to 2024-03-05T10:30:00Z: some use may be stored twice',
      );
    }
  });

  test('a meter that reported last period has a row, and one that is long retired has none', async () => {
    const fleet = new MemoryFleet()
      .send('lately,site=x', steady(60, -25 * DAY, -20 * DAY))
      .send('later,site=x', steady(60, 40 * DAY, 42 * DAY))
      .send('retired,site=x', steady(60, -90 * DAY, -80 * DAY));
    const { rows, warnings } = await fleet.usage.totals(span(0, 31 * DAY));
    expect(rows).toEqual([
      {
        device: 'lately',
        tags: { site: 'x' },
        values: { usage: null },
        samples: 0,
        expectedSamples: 744,
        warnings: [
          {
            kind: 'missing',
            text: 'no reading in the range: the last was at 2024-02-13T23:00:00Z',
          },
        ],
      },
    ]);
    expect(warnings[0].text).toContain('1 device ("retired"), left out');
  });

  test('a meter that is installed after the range is passed by, unless it is named', async () => {
    const fleet = new MemoryFleet().send('a', around(60));
    fleet.send('soon', steady(60, 7 * DAY, 9 * DAY)).send('later', steady(60, 40 * DAY, 42 * DAY));
    expect(await fleet.usage.totals(WEEK)).toMatchObject({ rows: [{ device: 'a' }], warnings: [] });
    expect(await fleet.usage.gaps(WEEK)).toEqual({ rows: [], warnings: [] });
    expect(await fleet.brief({ ...WEEK, device: 'later' })).toEqual([[null, 'missing']]);
  });

  test('a summed field that is missing from some minutes while others go on', async () => {
    const fleet = new MemoryFleet({ USAGE_FIELDS: 'usage:sum,volts:mean' });
    fleet.send(
      'a',
      around(1, (offset) => [offset === DAY + 7 || offset === DAY + 8 ? NaN : 1, 230]),
    );
    expect(await fleet.brief(byDay)).toEqual([[DAY], [DAY - 2, 'missing-field'], [DAY]]);
    expect(await fleet.says(WEEK)).toContain('usage: 2 values missing from 2024-03-06T00:07:00Z');
  });

  test.each([
    ['a day', DAY, 2 * DAY, 96],
    ['the whole range', 0, 3 * DAY, 288],
    ['more than the range', -3 * DAY + 600, 3 * DAY, 288],
  ])('%s is re-collected with corrected values under a new site', async (_, from, to, count) => {
    const fleet = new MemoryFleet({ TAG_KEYS: 'site' }).send('a,site=old', around(15, household));
    fleet.send(
      'a,site=new',
      steady(15, from, to, (offset) => household(offset) + 0.01),
      9 * DAY,
    );
    expect(await fleet.brief(span(0, 3 * DAY))).toEqual([
      [anything, 'two-series'],
      [anything, 'two-series'],
    ]);
    expect(await fleet.says({ ...span(0, 3 * DAY), groupBy: 'device' })).toBe(
      `a: ${count} readings counted twice, under both site=new and site=old, from ${isoOf(T + Math.max(0, from))} to ${isoOf(T + to)}`,
    );
  });

  test.each([
    ['has only that day', DAY, 3 * DAY, 2],
    ['goes on, and the copy comes at once', 9 * DAY, 0, 1.1],
  ])(
    "a meter's first day is corrected under a new site, and it %s",
    async (_, end, delay, factor) => {
      const corrected = steady(15, 0, DAY, (offset) => factor * household(offset));
      const fleet = new MemoryFleet().send('a,site=old', steady(15, 0, end, household));
      expect(await fleet.send('a,site=new', corrected, delay).says(span(0, DAY))).toContain(
        '96 readings counted twice',
      );
    },
  );

  test('all that a meter has sent is corrected under a new site, unlike a slow channel', async () => {
    const fleet = new MemoryFleet().send('a,site=old', around(15, household));
    fleet.send(
      'a,site=new',
      around(15, (offset) => household(offset) + 0.01),
      600,
    );
    expect(await fleet.says(WEEK)).toContain('672 readings counted twice');
    fleet.now = T + 9 * DAY;
    expect(await fleet.says(WEEK)).toBe('');
  });

  test.each([
    ['24 hourly deltas, then the day again as one reading', 60, DAY, 47],
    ['quarter hours, then hours', 15, 60, 42],
  ])('%s', async (_, first, second, total) => {
    for (const original of [
      around(first, () => first / 60),
      steady(first, 0, DAY, () => first / 60),
    ]) {
      const fleet = new MemoryFleet().send('a', original).send(
        'a',
        steady(second, 0, DAY, () => second / 60),
        2 * DAY,
      );
      expect(await fleet.brief(span(0, DAY))).toEqual([[total, 'resent-total']]);
    }
  });

  test.each([
    ['a week of quarter hours, as hours', 15, 60, 0, 7 * DAY],
    ['six of its hours', 15, 60, DAY + 480, DAY + 840],
    ['a week of minutes, as quarter hours', 1, 15, 0, 7 * DAY],
  ])(
    'a span that is sent again although no day stands out: %s',
    async (_, step, again, from, to) => {
      const totals = steady(again, from, to, (offset) =>
        steady(step, offset, offset + again, household).reduce((sum, [, value]) => sum + value, 0),
      );
      const fleet = new MemoryFleet().send('a', around(step, household)).send('a', totals, 9 * DAY);
      expect(await fleet.says(WEEK)).toContain(`seems to be the total from ${isoOf(T + from)}`);
    },
  );

  test('but not a week that is corrected reading by reading, which is not even read in full', async () => {
    const fleet = new MemoryFleet().send('a', around(15, household));
    fleet.send('a', steady(15, 0, 7 * DAY), 9 * DAY);
    const reads = jest.spyOn(fleet.nodes[0], 'points');
    expect(await fleet.brief(WEEK)).toEqual([[168 * 4]]);
    expect(reads.mock.calls.map(([{ tier }]) => tier)).toEqual([3, 'events']);
  });

  test('but not a single reading that is corrected upwards', async () => {
    const fleet = new MemoryFleet().send('a', around(60)).send('a', [[T + 120, 15]], DAY);
    expect(await fleet.brief(span(0, DAY))).toEqual([[38]]);
  });

  test.each([
    ['only the delta of :00 comes late', [0, 10, 20, 30, 40, 50], [0], 'JOURNAL=1s'],
    ['an outage splits a minute of two deltas', [0, 30], [30], 'JOURNAL=1s'],
    [
      'six deltas are re-collected under other stamps',
      [3, 13, 23, 33, 43, 53],
      [0, 10, 20, 30, 40, 50],
      'JOURNAL=1m',
    ],
  ])('a minute that the journal cannot decide: %s', async (_, seconds, late, remedy) => {
    const at = (minute: number, some: number[]) =>
      some.map((second): Sent => [T + minute + second / 60, 1]);
    const live = [0, 1, 2, 3, 4].flatMap((minute) =>
      at(
        minute,
        seconds.filter((one) => minute !== 2 || !late.includes(one)),
      ),
    );
    const fleet = new MemoryFleet().send('a', live).send('a', at(2, late), DAY);
    expect(await fleet.says(span(0, 5))).toMatch(
      RegExp(`^[^;]*minute 2024-03-05T00:02:00Z[^;]*${remedy}[^;]*$`),
    );
  });

  test('several deltas a minute under TIMESTAMP_MARKS=end', async () => {
    const fleet = new MemoryFleet({ TIMESTAMP_MARKS: 'end' })
      .send('a', steady(1 / 6, 0, 60))
      .send('b', steady(1, 0, 60));
    expect(await fleet.brief(span(0, 60))).toEqual([[360, 'early-deltas'], [60]]);
    expect(await fleet.says(span(0, 60))).toContain('JOURNAL=1s');
  });

  test('a meter that reports less often than the range is divided', async () => {
    const fleet = new MemoryFleet().send('a', around(60));
    expect(await fleet.rows({ ...WEEK, peak: '15m' })).toMatchObject([
      { values: { usage: 168, usage_peak: null }, warnings: [{ kind: 'too-coarse' }] },
    ]);
  });

  test('a function that the older rollups lack is taken from the minutes', async () => {
    const fleet = new MemoryFleet({ USAGE_FIELDS: 'usage:sum+max', ROLLUP_INTERVALS: '1h' });
    fleet.send(
      'a',
      around(15, (offset) => (offset === 60 ? 2 : 1)),
    );
    for (const [minute, row] of fleet.nodes[0].database.tier(1).get('device_id=a')!) {
      if (minute < T + 600) row[1] = NaN;
    }
    expect(await fleet.rows(WEEK)).toMatchObject([
      { values: { usage_max: 2 }, warnings: [{ kind: 'tiers-disagree' }] },
    ]);
  });

  test.each([1, 2, 3])('a wrong rollup of tier %i, on a day that lacks a reading', async (tier) => {
    const fleet = new MemoryFleet().send('a', without(around(15), DAY + 600, DAY + 615));
    expect(await fleet.brief(WEEK)).toEqual([[7 * 96 - 1, 'missing']]);
    fleet.nodes[0].database
      .tier(tier)
      .get('device_id=a')!
      .get(T + DAY)![0] = 7;
    expect(await fleet.brief(WEEK)).toEqual([[7 * 96 - 1, 'missing', 'tiers-disagree']]);
  });

  test.each([
    ['every tier', ['journal', 0, 1, 2, 3], [5 * 96, 'missing']],
    ['the minutes', ['journal', 0], [7 * 96]],
    ['the rollups', [1, 2, 3], [7 * 96, 'tiers-disagree']],
  ] as const)('InfluxDB leaves out a file of %s', async (_, tiers, row) => {
    const fleet = new MemoryFleet().send('a', around(15)).lose(tiers, DAY, 3 * DAY);
    expect(await fleet.brief(WEEK)).toEqual([row]);
  });
});

describe('a register', () => {
  const dial = (step = 60) => around(step, (offset) => 5000 + offset / 60);

  test('books four days between five midnights, and warns while the last is lacking', async () => {
    const readings = [1000, 1010, 1020, 1030, 1100].map((value, day): Sent => [
      T + day * DAY,
      value,
    ]);
    const days = span(0, 4 * DAY);
    expect(await new MemoryFleet(REGISTER).send('a', readings).brief(days)).toEqual([[100]]);
    expect(await new MemoryFleet(REGISTER).send('a', readings.slice(0, 4)).brief(days)).toEqual([
      [30, 'only-zeros'],
    ]);
  });

  test('warns on each side of an edge that a gap crosses, though one has all its samples', async () => {
    const fleet = new MemoryFleet(REGISTER).send(
      'a',
      without(
        steady(60, 7 - 9 * DAY, 9 * DAY, (at) => 5000 + at / 60),
        -5 * DAY,
        0,
      ),
    );
    expect(await fleet.says(span(0, DAY))).toBe(
      'no reading from 2024-02-28T23:07:00Z to 2024-03-05T00:07:00Z: the rise of 121 in that time is all booked at its end',
    );
    expect(await fleet.brief(span(-7 * DAY, 0))).toEqual([[48, 'carried-in', 'missing']]);
    expect(await fleet.brief(span(-7 * DAY, DAY))).toEqual([[192, 'missing']]);
  });

  test('warns of its stored events, also once their minutes have expired', async () => {
    const swapped = around(60, (offset) => (offset < DAY + 600 ? 5000 : 1000) + offset / 60);
    const fleet = new MemoryFleet(REGISTER).send('a', swapped).send('clean', dial());
    for (const expiry of [-300 * DAY, 20 * DAY]) {
      const one = fleet.expireBefore(expiry);
      const days = await one.brief({ ...span(0, 3 * DAY), every: '1d' });
      expect(days).toEqual([[24], [23, 'fall'], [24], [24], [24], [24]]);
      expect(await one.says(WEEK)).toBe(
        'fell by 3999 at 2024-03-06T10:00:00Z: the use in that step is unbooked',
      );
    }
  });

  test.each([1, 60, DAY])('read every %d minutes warns of a jump that it books', async (step) => {
    const jumped = around(step, (at) => 90_000 + at / step + (at > DAY + 600 ? 3000 : 0));
    const fleet = new MemoryFleet(REGISTER).send('a', jumped);
    expect(await fleet.brief(span(DAY, 2 * DAY))).toEqual([[3000 + DAY / step, 'outlier']]);
    expect(await fleet.says(WEEK)).toContain('a step of 3001 at');
    expect(await fleet.says(span(2 * DAY, 3 * DAY))).toBe('');
  });

  test('that stands still for two days and then catches up has no outlier', async () => {
    const stuck = around(1, (at) => 90_000 + (at > 0 && at < 2 * DAY + 9 ? 0 : at));
    expect(await new MemoryFleet(REGISTER).send('a', stuck).says(WEEK)).toBe('');
  });

  test('warns if it gives only zeros while its meter goes on', async () => {
    const fleet = new MemoryFleet(REGISTER).send(
      'a',
      around(60, (at) => (at < 2 * DAY ? 5000 + at / 60 : 0)),
    );
    expect(await fleet.says(WEEK)).toContain('only zeros or no values since 2024-03-06T23:00:00Z');
  });

  test('warns where its rise was lost at an expired minute, or at a deleted span', async () => {
    const expired = new MemoryFleet(REGISTER)
      .send('a', without(dial(), DAY, 5 * DAY))
      .expireBefore(2 * DAY);
    // The worker found no reading before the one that ended the silence, and so booked nothing.
    expired
      .lose([1], 5 * DAY - 5, 5 * DAY)
      .lose([2], 5 * DAY - 60, 5 * DAY)
      .lose([3], 4 * DAY, 5 * DAY);
    expect(await expired.brief(WEEK)).toEqual([[71, 'missing']]);
    expect(await expired.brief(span(4 * DAY, 7 * DAY))).toEqual([[48, 'carried-in', 'missing']]);
    const deleted = new MemoryFleet(REGISTER)
      .send('a', dial())
      .lose(['journal', 0, 1, 2, 3], DAY, 2 * DAY);
    expect(await deleted.brief(WEEK)).toEqual([[144, 'missing']]);
  });

  test('is totalled from its minutes where the range cuts a rollup, or there are none', async () => {
    for (const ROLLUP_INTERVALS of ['5m,1h,1d', 'none']) {
      const fleet = new MemoryFleet({ ...REGISTER, ROLLUP_INTERVALS }).send(
        'a',
        around(1, (at) => 9000 + at),
      );
      expect(await fleet.brief(span(2, DAY + 3))).toEqual([[DAY + 1]]);
    }
  });

  test('warns if it is totalled from minutes near others that have expired', async () => {
    const fleet = new MemoryFleet(REGISTER).send('a', dial(1)).expireBefore(0);
    expect(await fleet.brief(span(0, 62))).toEqual([[anything, 'lost-minutes']]);
    expect(await fleet.brief(span(0, 60))).toEqual([[1]]);
  });

  test("has its glitch passed over and told at a range's edge, and a daily one its jump", async () => {
    const fleet = new MemoryFleet(REGISTER)
      .send('dipped', changed(dial(), 0, 4960))
      .send('spiked', changed(dial(), DAY - 60, 5063))
      .send(
        'surged',
        around(DAY, (at) => 5000 + at / DAY + (at > 0 ? 4000 : 0)),
      );
    expect(await fleet.brief(span(0, DAY))).toEqual([
      [25, 'passed-over'],
      [24, 'passed-over'],
      [0, 'surge'],
    ]);
  });

  test("whose tags change back at a range's edge warns of the step that reaches in", async () => {
    const readings = steady(60, 7 - 5 * DAY, 3 * DAY, (at) => 5000 + at / 60);
    const fleet = new MemoryFleet(REGISTER).send('a,site=north', without(readings, -3000, 0)).send(
      'a,site=south',
      readings.filter(([at]) => at >= T - 3000 && at < T),
    );
    expect((await fleet.brief(span(0, DAY)))[0]).toEqual([74, 'carried-in', 'double-rise']);
  });

  test('whose tags change has a step that neither series holds', async () => {
    const fleet = new MemoryFleet(REGISTER)
      .send('a,site=north', without(dial(), 3000, Infinity))
      .send('a,site=south', without(dial(), -Infinity, 3000));
    expect(await fleet.brief(WEEK)).toEqual([
      [49, 'unheld-step'],
      [118, 'unheld-step'],
    ]);
    expect(await fleet.says({ ...WEEK, groupBy: 'device' })).toBe(
      'a: a step of 1 at 2024-03-07T02:00:00Z is unbooked: no series holds the change from site=north to site=south',
    );
  });

  test('whose tags change and change back has a rise that both series hold', async () => {
    const fleet = new MemoryFleet(REGISTER)
      .send('a,site=north', without(dial(), DAY, DAY + 3000))
      .send(
        'a,site=south',
        steady(60, DAY, DAY + 3000, (at) => 5000 + at / 60),
      );
    expect(await fleet.brief(WEEK)).toEqual([[168, 'double-rise'], [49]]);
    expect(await fleet.says(WEEK)).toContain('a rise of 49 is counted twice');
  });

  test('with readings at an unset clock says so where some are missing', async () => {
    const stray: Sent = [Date.UTC(2000, 0, 1, 0, 5) / 60_000, 5700];
    const fleet = new MemoryFleet(REGISTER).send('a', [stray, ...without(dial(), 600, 700)]);
    expect(await fleet.says(WEEK)).toContain(
      '1 reading stored from 2000-01-01T00:05:00Z: likely an unset clock',
    );
    expect(await fleet.says(span(DAY, 2 * DAY))).toBe('');
  });
});

describe('what concerns more than one meter', () => {
  const newFleet = () => new MemoryFleet().send('a', around(60)).send('b', around(60));
  const twoDays = { ...span(0, 2 * DAY), every: '1d' };

  test('a job warns on the rows that it may have touched and, until it ends, on the whole answer', async () => {
    const fleet = newFleet();
    const range = { from: T + DAY + 5, to: T + DAY + 9 };
    fleet.unsettled = [
      { id: 'half', state: 'running', pointsStored: 3, touched: { ...range, deviceIds: ['a'] } },
      { id: 'vague', state: 'idle', pointsStored: 3 },
    ];
    expect(await fleet.brief(twoDays)).toEqual([[24], [24, 'job'], [24], [24]]);
    expect((await fleet.usage.totals(twoDays)).warnings).toEqual([
      { kind: 'job', text: expect.stringContaining('"half" is unfinished') },
      { kind: 'job', text: expect.stringContaining('"vague" is unfinished') },
    ]);
    fleet.unsettled = [{ id: 'cut', state: 'cancelled', pointsStored: 516, touched: range }];
    expect(await fleet.says({ ...span(0, 2 * DAY), groupBy: [] })).toMatch(
      /^the job "cut" was cancelled after 516 points[^;]*$/,
    );
  });

  test('jobs that cannot be read are a doubt', async () => {
    const fleet = newFleet();
    fleet.unsettled = new Error('no answer');
    expect((await fleet.usage.totals(WEEK)).warnings).toEqual([
      { kind: 'job', text: expect.stringMatching(/could not be read.*no answer/) },
    ]);
  });

  test('rollups of an earlier meaning warn, and those after them do not', async () => {
    const fleet = newFleet();
    fleet.stored = { meaningFrom: T + DAY };
    expect(await fleet.brief({ ...twoDays, device: 'a' })).toEqual([[24, 'earlier-meaning'], [24]]);
    expect(await fleet.brief({ ...WEEK, device: 'a' })).toEqual([[168, 'earlier-meaning']]);
  });

  test('a server that cannot hold a journal is said on every total', async () => {
    const fleet = newFleet();
    fleet.stored = { journalRisk: 'JOURNAL is off' };
    expect(await fleet.brief(WEEK)).toEqual([
      [168, 'no-journal'],
      [168, 'no-journal'],
    ]);
  });

  test('a closed window that later readings would change warns', async () => {
    const event = {
      kind: 'closed',
      field: 0,
      minute: T + 60,
      from: T + 60,
      to: T + 65,
      amount: -7,
      readings: 1,
    } as const;
    expect(await newFleet().addEvents('b', [event]).brief(twoDays)).toEqual([
      [24],
      [24],
      [24, 'closed'],
      [24],
    ]);
  });

  test('a range whose every tier has expired or moved is refused', async () => {
    const fleet = newFleet();
    fleet.nodes[0].keep = { minutes: 30 * DAY, rollups: 90 * DAY };
    await expect(fleet.rows(WEEK)).rejects.toThrow(
      /cannot be totalled exactly.*usage_1d is kept only from/,
    );
    const moved = new MemoryFleet();
    moved.stored = { misfits: ['INFLUXDB_ROLLUP_BUCKET has changed'] };
    await expect(moved.rows({ ...WEEK, device: 'a' })).rejects.toThrow(InputError);
  });
});
