import { between, db, exported, influx, isoOf, minutes, T, times, useInflux } from './export-rig';
import { type Env, Rig } from '../../support';
import { REGISTER_CASES } from '../../support/register-cases';

useInflux();

interface Found {
  kind: string;
  device: string;
}

/** A worker stores and rolls up the readings, so that the commands find just what one leaves. */
async function store(settings: Record<string, string>, ...turns: unknown[][]) {
  const given: Env = { ...settings, ROLLUP_FLUSH_INTERVAL_MS: 20, INFLUXDB_READ_RATE: 1_000_000 };
  const rig = await Rig.start({ influx, proxy: false, env: given });
  try {
    await rig.startWorker();
    for (const bodies of turns) {
      await rig.publish(...bodies);
      await rig.allAcked();
    }
  } finally {
    await rig.stop();
  }
  const env = { ...settings, INFLUXDB_BUCKET: rig.database };
  const list = async (options: Parameters<typeof exported>[0], more = {}) => {
    const { lines, ...rest } = await exported(
      { format: 'ndjson', ...options },
      { ...env, ...more },
    );
    return { ...rest, rows: lines.map((line) => JSON.parse(line)) };
  };
  return { rig, list };
}

describe('what real meters do', () => {
  const options = [...new Set(REGISTER_CASES.map((meter) => meter.options))];
  const fieldOf = (option: string) => `e${options.indexOf(option)}`;
  const fields = options.map((option) => `${fieldOf(option)}:register${option}`);
  const meters = (nameOf: (option: string) => string) =>
    REGISTER_CASES.map(({ name, readings, options: option }) => ({
      deviceId: name,
      readings: readings.map((value, at) => ({
        timestamp: isoOf(T + at),
        [nameOf(option)]: value,
      })),
    }));
  const STOPPED = 'no reading in the range after [^;]*$';
  const SAYS: Record<string, string[]> = {
    jitter: ['1 reading passed over', 'off by -0.1'],
    'a reset': ['1 booked as a reset'],
    'a dip': ['1 reading passed over', 'off by -19700.1'],
    'a spike': ['1 reading passed over', 'off by 12007.99'],
    'a stuck sentinel': ['100 readings passed over'],
    'a deep rollback': ['fell by 3.1 at 2024-03-05T00:02:00Z'],
    'a shallow rollback': ['fell by 2.1'],
    'a swap': ['fell by 10801'],
    'a spike after a swap': ['fell by 10801', '1 reading passed over'],
    'a spike after a rollback': ['fell by 3.1', '1 reading passed over'],
    'a swap upwards': ['11499 unbooked: a step above max'],
    'zeros while booting': ['went from zeros to 20000'],
    'a wrap': ['50 booked across a wrap'],
    'a wrap of an idle meter': ['4 booked across a wrap'],
    'a spike that has not returned': ['12007.98 booked in one step'],
  };

  test('under register, each total is right, and both commands tell the same events', async () => {
    const { rig, list } = await store({ USAGE_FIELDS: fields.join() }, meters(fieldOf));
    // The first range is totalled from rollups, and the second from minutes.
    for (const length of [1440, 1439]) {
      const { rows, warnings, error } = await list({ totals: true, ...between(T, T + length) });
      for (const { name, total, options: option } of REGISTER_CASES) {
        const row = rows.find(({ device }) => device === name);
        expect([name, row[fieldOf(option)]]).toEqual([name, expect.closeTo(total, 6)]);
        // Each meter has only a few readings, and so stops long before the day ends.
        const says = RegExp(`${name in SAYS ? `${SAYS[name].join('.*')}.*; ` : '^'}${STOPPED}`);
        expect([name, row.warnings]).toEqual([name, expect.stringMatching(says)]);
        expect(row.warnings).not.toContain('disagree');
      }
      expect(warnings).toContain(`${REGISTER_CASES.length} rows with warnings`);
      expect(error).toBeUndefined();
    }

    const verify = ['verify', '--from', '2024-03-05', '--to', '2024-03-06'];
    const [json, strict] = await Promise.all([
      rig.sluice([...verify, '--json']),
      rig.sluice([...verify, '--strict']),
    ]);
    const { findings } = JSON.parse(json.stdout) as { findings: Found[] };
    expect(findings.map(({ device, kind }) => `${device}: ${kind}`).sort()).toEqual(
      REGISTER_CASES.flatMap(({ name, events }) => events.map((kind) => `${name}: ${kind}`)).sort(),
    );
    expect([json.code, strict.code]).toEqual([0, 1]);
    expect(strict.stdout).toContain('The rollups are right, but 17 events may make a total wrong.');
    expect(strict.stdout).not.toContain('No differences');
  });

  test('under counter, each total that register would book otherwise names register', async () => {
    const { list } = await store(
      { USAGE_FIELDS: 'usage:counter' },
      meters(() => 'usage'),
    );
    const { rows } = await list({ totals: true });
    for (const { name, total, events, options: option } of REGISTER_CASES) {
      const { usage, warnings } = rows.find(({ device }) => device === name);
      if (Math.abs(usage - total) > 1e-6) {
        expect([name, warnings]).toEqual([name, expect.stringContaining('register')]);
      } else if (events.length === 0 && option === '') {
        expect([name, warnings]).toEqual([name, expect.stringMatching(`^${STOPPED}`)]);
      }
    }
    expect(rows.find(({ device }) => device === 'a dip')).toMatchObject({
      usage: 20000.5,
      warnings: expect.stringContaining('counter books 20000.1 more than register would'),
    });
  });
});

describe('what only a look beyond one day or one range shows', () => {
  /** Hourly readings, the first of them some hours after `T`. */
  const hourly = (deviceId: string, from: number, values: number[], site = 'north') => ({
    deviceId,
    tags: { site },
    readings: values.map((usage, at) => ({ timestamp: isoOf(T + (from + at) * 60), usage })),
  });
  const rising = (first: number, count: number) => times(count).map((_, at) => first + at);

  test("a counter's glitch at a range's edge, and a tag that changed and changed back there", async () => {
    const { rig, list } = await store(
      { USAGE_FIELDS: 'usage:counter', ROLLUP_INTERVALS: '1h', TAG_KEYS: 'site' },
      [
        hourly('back', -60, rising(940, 10)),
        hourly('back', -50, rising(950, 50), 'south'),
        hourly('back', 0, rising(1000, 24)),
        hourly('clean', -3, rising(997, 30)),
        hourly('dipped', -3, [997, 998, 960, ...rising(1000, 24)]),
        hourly('spiked', -1, [...rising(999, 24), 1063, 1024, 1025]),
      ],
    );
    expect((await list({ totals: true })).rows).toMatchObject([
      { usage: 74, warnings: expect.stringMatching(/; 49 counted twice/) },
      { usage: 24, warnings: '' },
      { usage: 63, warnings: expect.stringMatching(/^counter books 38 more than register/) },
      { usage: 64, warnings: expect.stringMatching(/^counter books 41 more than register/) },
    ]);
    const { stdout } = await rig.sluice([
      'verify',
      '--from',
      '2024-03-05',
      '--to',
      '2024-03-06',
      '--json',
    ]);
    const { findings } = JSON.parse(stdout) as { findings: Found[] };
    expect(findings.map(({ device, kind }) => `${device}: ${kind}`).sort()).toEqual([
      'back: carried-in',
      'back: double-rise',
      'dipped: counter-rule',
      'spiked: counter-rule',
    ]);
  });

  test('an outage that ends as the range begins, which leaves no sample missing', async () => {
    await influx.write(db, [
      ...minutes('clean', T - 120, rising(999, 13), 120),
      ...minutes('outage', T - 7200, [940]),
      ...minutes('outage', T, rising(1000, 12), 120),
    ]);
    const env = { USAGE_FIELDS: 'usage:register', ROLLUP_INTERVALS: 'none' };
    expect((await exported({ totals: true, interval: '2h' }, env)).rows).toEqual([
      'clean,12,12,12,',
      'outage,71,12,12,60 booked at 2024-03-05T00:00:00Z includes use from before the range: no reading since 2024-02-29T00:00:00Z',
    ]);
  });

  test('a surge of a meter that is read once a day, with no hint stored', async () => {
    const surged = rising(5000, 11).map((value, day) => value + (day > 5 ? 4000 : 0));
    await influx.write(db, [
      ...minutes('clean', T - 1440, rising(5000, 11), 1440),
      ...minutes('surged', T - 1440, surged, 1440),
    ]);
    const env = { USAGE_FIELDS: 'usage:register', ROLLUP_INTERVALS: 'none' };
    expect((await exported({ totals: true, ...between(T, T + 14400) }, env)).rows).toEqual([
      'clean,10,10,14400,',
      expect.stringMatching(/^surged,4010,10,14400,4001 booked in one step/),
    ]);
  });
});

describe("month's end", () => {
  const MARCH = { from: '2024-03-01', to: '2024-04-01' };
  const START = T - 4 * 1440;
  const HOURS = 31 * 24;
  /** A reading for each hour from one up to another, of a register that rises by 1 an hour. */
  const hourly = (
    deviceId: string,
    site: string,
    from: number,
    to: number,
    offset: (hour: number) => number = () => 0,
  ) => ({
    deviceId,
    tags: { site },
    readings: Array.from({ length: to - from }, (_, at) => ({
      timestamp: isoOf(START + (from + at) * 60),
      usage: 5000 + from + at + offset(from + at),
    })),
  });
  const month = (id: string, site: string, offset?: (hour: number) => number) =>
    hourly(id, site, -2, HOURS + 2, offset);
  let fleet: Awaited<ReturnType<typeof store>>;
  const totals = (more = {}) => fleet.list({ ...MARCH, totals: true, interval: 'auto', ...more });
  const rowsOf = async (device: string) => (await totals({ device: [device] })).rows;

  beforeAll(async () => {
    fleet = await store(
      { USAGE_FIELDS: 'usage:register', ROLLUP_INTERVALS: '1h,1d', TAG_KEYS: 'site' },
      [
        month('clean', 'calm'),
        month('clean-too', 'calm'),
        month('swapped', 'north', (hour) => (hour >= 300 ? -4000 : 0)),
        month('surged', 'north', (hour) => (hour >= 300 ? 500 : 0)),
        month('spiked', 'north', (hour) => (hour === 300 ? 1e6 : 0)),
        hourly('moved', 'north', -2, 400),
        hourly('moved', 'south', 400, HOURS),
        hourly('recollected', 'north', -2, 400),
        hourly('away', 'north', -2, 100),
        hourly('away', 'north', 315, HOURS),
        hourly('away-at-the-end', 'north', -2, 600),
        hourly('away-at-the-end', 'north', 900, 902),
        hourly('stopped', 'east', -50, -20),
        hourly('unset', 'north', -2, 700),
        {
          ...hourly('unset', 'north', 0, 0),
          readings: [{ timestamp: '2000-01-01T00:05Z', usage: 5700 }],
        },
      ],
      [hourly('recollected', 'south', 376, HOURS)],
    );
  });

  test('a clean meter has no warning, and passes --strict', async () => {
    expect(await totals({ device: ['clean'], strict: true })).toEqual({
      rows: [
        {
          device: 'clean',
          site: 'calm',
          usage: HOURS,
          samples: HOURS,
          expected_samples: HOURS,
          warnings: '',
        },
      ],
      warnings: '',
      error: undefined,
    });
  });

  test.each([
    ['swapped', HOURS - 1, /^fell by 3999 at 2024-03-13T12:00:00Z/],
    ['surged', HOURS + 500, /^501 booked in one step/],
    ['spiked', HOURS, /^1 reading passed over/],
    ['away', HOURS - 216, /^216 unbooked: no reading for 9 days \(REGISTER_MAX_GAP\)/],
    ['away-at-the-end', 600, /^301 unbooked: no reading for 13 days \(REGISTER_MAX_GAP\)/],
    [
      'unset',
      700,
      /^1 reading stored from 2000-01-01T00:05:00Z: likely an unset clock; no reading in the range after 2024-03-30T03:00:00Z$/,
    ],
  ])('the meter "%s" is billed %d with a warning, and fails --strict', async (id, usage, says) => {
    const { rows, error } = await totals({ device: [id], strict: true });
    expect(rows).toMatchObject([{ usage, warnings: expect.stringMatching(says) }]);
    expect(error?.message).toBe('Failed by --strict: 1 row with warnings');
  });

  test('both rows of a meter that moved tell of the step that neither holds', async () => {
    const warnings = expect.stringMatching(
      /^1 unbooked: no series holds the step from site=north to site=south/,
    );
    expect(await rowsOf('moved')).toMatchObject([
      { site: 'north', usage: 400, warnings },
      { site: 'south', usage: HOURS - 401, warnings },
    ]);
  });

  test('both rows of a re-collection under a new tag tell of the minutes counted twice', async () => {
    const warnings = expect.stringMatching(/^24 minutes counted twice/);
    expect(await rowsOf('recollected')).toMatchObject([{ warnings }, { warnings }]);
  });

  test('verify lists the same meters, and does not say that all is well', async () => {
    const range = ['--from', MARCH.from, '--to', MARCH.to];
    const { stdout, code } = await fleet.rig.sluice(['verify', ...range, '--json']);
    const { findings, summary } = JSON.parse(stdout);
    const warned = (await totals()).rows.filter(({ warnings }) => warnings !== '');
    expect(new Set((findings as Found[]).map(({ device }) => device))).toEqual(
      new Set(warned.map(({ device }) => device)),
    );
    expect(findings).toContainEqual(
      expect.objectContaining({
        kind: 'unheld-step',
        device: 'moved',
        time: '2024-03-17T16:00:00Z',
        amount: 1,
      }),
    );
    expect([code, summary.differences, summary.events]).toEqual([0, 0, findings.length]);
  });

  test("a site's total carries its meters' warnings, and names the one that fell silent", async () => {
    const { rows } = await totals({ groupBy: 'site' });
    expect(rows).toMatchObject([
      { site: 'calm', usage: 2 * HOURS, expected_samples: 2 * HOURS, warnings: '' },
      { site: 'east', usage: null, warnings: 'stopped: silent since 2024-02-29T03:00:00Z' },
      { site: 'north', warnings: expect.stringContaining('swapped: fell by 3999') },
      { site: 'south', usage: HOURS - 401 + HOURS - 377 },
    ]);
  });

  test('--silent lists the meter that stopped', async () => {
    const { rows, error } = await fleet.list({ ...MARCH, silent: true, strict: true });
    expect(rows).toEqual([
      { device: 'stopped', site: 'east', last_reading: '2024-02-29T03:00:00Z' },
    ]);
    expect(error?.message).toContain('1 silent device');
  });
});
