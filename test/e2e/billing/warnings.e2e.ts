import { between, exported, influx, isoOf, T, useInflux } from './export-rig';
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
  const meters = REGISTER_CASES.map(({ name, readings, options: option }) => ({
    deviceId: name,
    readings: readings.map((value, at) => ({ timestamp: isoOf(T + at), [fieldOf(option)]: value })),
  }));
  // Each meter has only a few readings, and so stops long before the day ends.
  const STOPPED = '[\\d,]+ readings missing [^;]*$';
  const SAYS: Record<string, string[]> = {
    jitter: ['1 reading passed over', 'off by -0.1'],
    'a reset': ['a step of 1 .* booked as a reset'],
    'a dip': ['1 reading passed over', 'off by -19700.1'],
    'a spike': ['1 reading passed over', 'off by 12007.99'],
    'a stuck sentinel': ['100 readings passed over'],
    'a deep rollback': ['fell by 3.1 at 2024-03-05T00:02:00Z'],
    'a shallow rollback': ['fell by 2.1'],
    'a swap': ['fell by 10801'],
    'a spike after a swap': ['1 reading passed over', 'fell by 10801'],
    'a spike after a rollback': ['1 reading passed over', 'fell by 3.1'],
    'a swap upwards': ['a step of 11499 .* above max'],
    'zeros while booting': ['went from zeros to 20000'],
    'a wrap': ['a step of 50 .* across a wrap'],
    'a wrap of an idle meter': ['a step of 4 .* across a wrap'],
    'a spike that has not returned': ['a jump of 12007.98 .* unbooked'],
  };

  test('each total is right, and both commands tell the same events', async () => {
    const { rig, list } = await store({ USAGE_FIELDS: fields.join() }, meters);
    // The first range is totalled from rollups, and the second from minutes.
    for (const length of [1440, 1439]) {
      const { rows, warnings, error } = await list({ totals: true, ...between(T, T + length) });
      for (const { name, total, events, options: option } of REGISTER_CASES) {
        const row = rows.find(({ device }) => device === name);
        expect([name, row[fieldOf(option)]]).toEqual([name, expect.closeTo(total, 6)]);
        const told = events.length > 0 ? `${(SAYS[name] ?? []).join('.*')}.*; ` : '^';
        const says = RegExp(told + STOPPED);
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
    expect(strict.stdout).toContain(
      `The rollups are right, but ${findings.length} events may make a total wrong.`,
    );
    expect(strict.stdout).not.toContain('No differences');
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
        month('surged', 'north', (hour) => (hour >= 300 ? 50_000 : 0)),
        month('spiked', 'north', (hour) => (hour === 300 ? 1e6 : 0)),
        hourly('moved', 'north', -2, 400),
        hourly('moved', 'south', 400, HOURS + 2),
        hourly('recollected', 'north', -2, 400),
        hourly('away', 'north', -2, 100),
        hourly('away', 'north', 315, HOURS + 2),
        hourly('away-at-the-end', 'north', -2, 600),
        hourly('away-at-the-end', 'north', 900, 902),
        hourly('stopped', 'east', -50, -20),
        hourly('unset', 'north', -2, 700),
        {
          ...hourly('unset', 'north', 0, 0),
          readings: [{ timestamp: '2000-01-01T00:05Z', usage: 5700 }],
        },
      ],
      [hourly('recollected', 'south', 376, HOURS + 2)],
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
    ['surged', HOURS - 1, /^a jump of 50001 at 2024-03-13T12:00:00Z is unbooked/],
    ['spiked', HOURS, /^1 reading passed over/],
    ['away', HOURS, /^215 readings missing from 2024-03-05T04:00:00Z to 2024-03-14T03:00:00Z$/],
    [
      'away-at-the-end',
      599,
      /^no reading from 2024-03-25T23:00:00Z to 2024-04-07T12:00:00Z: the rise of 301 /,
    ],
    [
      'unset',
      699,
      /1 reading stored from 2000-01-01T00:05:00Z: likely an unset clock; 44 readings missing from 2024-03-30T04:00:00Z/,
    ],
  ])('the meter "%s" is billed %d with a warning, and fails --strict', async (id, usage, says) => {
    const { rows, error } = await totals({ device: [id], strict: true });
    expect(rows).toMatchObject([{ usage, warnings: expect.stringMatching(says) }]);
    expect(error?.message).toBe('Failed by --strict: 1 row with warnings');
  });

  test('both rows of a meter that moved tell of the step that neither holds', async () => {
    const warnings = expect.stringMatching(
      /^a step of 1 .* no series holds the change from site=north to site=south$/,
    );
    expect(await rowsOf('moved')).toMatchObject([
      { site: 'north', usage: 399, warnings },
      { site: 'south', usage: HOURS - 400, warnings },
    ]);
  });

  test('both rows of a re-collection under a new tag tell of the minutes counted twice', async () => {
    const warnings = expect.stringMatching(/^24 readings counted twice/);
    expect(await rowsOf('recollected')).toMatchObject([{ warnings }, { warnings }]);
  });

  test('verify lists the same meters, and does not say that all is well', async () => {
    const range = ['--from', MARCH.from, '--to', MARCH.to];
    const { stdout, code } = await fleet.rig.sluice(['verify', ...range, '--json']);
    const { findings, summary } = JSON.parse(stdout);
    // Missing readings are no event. `--gaps` lists those.
    const onlyLacks = /^(\d+ readings missing|no reading in the range)[^;]*$|^$/;
    const warned = (await totals()).rows.filter(({ warnings }) => !onlyLacks.test(warnings));
    expect(new Set((findings as Found[]).map(({ device }) => device))).toEqual(
      new Set(warned.map(({ device }) => device)),
    );
    expect(findings).toContainEqual(
      expect.objectContaining({
        kind: 'unheld-step',
        device: 'moved',
        to: '2024-03-17T16:00:00Z',
        amount: 1,
      }),
    );
    expect([code, summary.differences, summary.events]).toEqual([0, 0, findings.length]);
  });

  test("a site's total carries its meters' warnings, and names the one that fell silent", async () => {
    const { rows } = await totals({ groupBy: 'site' });
    expect(rows).toMatchObject([
      { site: 'calm', usage: 2 * HOURS, expected_samples: 2 * HOURS, warnings: '' },
      {
        site: 'east',
        usage: null,
        warnings: 'stopped: no reading in the range: the last was at 2024-02-29T03:00:00Z',
      },
      { site: 'north', warnings: expect.stringContaining('swapped: fell by 3999') },
      { site: 'south', usage: HOURS - 400 + HOURS - 376 },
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
