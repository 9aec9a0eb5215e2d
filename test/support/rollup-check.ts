import { type InfluxClient, quoteName, type Series } from './influx-client';

export interface RollupCheckOptions {
  /** As in USAGE_FIELDS, by name. InfluxQL has no function to check a `register` against. */
  readonly fields?: Readonly<Record<string, 'sum' | 'mean' | 'min' | 'max' | 'last'>>;
  readonly interval?: string;
  readonly timeZone?: string;
  readonly minutesMeasurement?: string;
  readonly rollupMeasurement?: string;
  readonly rollupBucket?: string;
  /** `false` where no one field is in every minute, since InfluxQL counts fields, not points. */
  readonly samplesField?: string | false;
}

export interface RollupCheck {
  /** How many windows the minutes fill. Assert this too: no windows have no differences. */
  readonly windows: number;
  /** A line for each value that is wrong, missing, or has no minutes behind it. */
  readonly differences: string[];
}

type Values = Partial<Record<string, unknown>>;

/** Compares every stored window with InfluxDB's own `GROUP BY time()` over the stored minutes. */
export async function checkRollups(
  influx: InfluxClient,
  bucket: string,
  options: RollupCheckOptions = {},
): Promise<RollupCheck> {
  const { fields = { usage: 'sum' }, interval = '5m', samplesField = 'samples' } = options;
  const { minutesMeasurement = 'usage_1m', rollupMeasurement = `usage_${interval}` } = options;
  const names = Object.keys(fields);
  const columns = names.flatMap((name) => [
    `${fields[name]}(${quoteName(name)}) AS ${quoteName(name)}`,
    `count(${quoteName(name)}) AS ${quoteName(`${name}_count`)}`,
  ]);
  const zone = options.timeZone === undefined ? '' : ` tz('${options.timeZone}')`;
  // Without bounds the query would end at the present, and a reading may be an hour ahead.
  const ownQuery =
    `SELECT ${columns.join(', ')} FROM ${quoteName(minutesMeasurement)} ` +
    `WHERE time >= '1999-01-01' AND time < now() + 2d GROUP BY time(${interval}), * fill(none)${zone}`;
  const storedQuery = `SELECT * FROM ${quoteName(rollupMeasurement)} GROUP BY *`;
  const expected = byWindow(await influx.series(bucket, ownQuery));
  const stored = byWindow(await influx.series(options.rollupBucket ?? bucket, storedQuery));

  const differences = [...stored.keys()]
    .filter((window) => !expected.has(window))
    .map((window) => `${window}: is stored, but has no minutes`);
  for (const [window, own] of expected) {
    const actual = stored.get(window);
    if (!actual) {
      differences.push(`${window}: is missing`);
      continue;
    }
    const wanted: Values = {};
    for (const name of names) {
      wanted[name] = own[name];
      if (fields[name] === 'mean' && own[name] != null)
        wanted[`${name}_count`] = own[`${name}_count`];
    }
    const counts = names.map((name) => Number(own[`${name}_count`] ?? 0));
    if (samplesField !== false) wanted[samplesField] = Math.max(...counts);
    for (const [name, value] of Object.entries(wanted)) {
      if (sameValue(actual[name], value)) continue;
      differences.push(`${window}: ${name} is ${String(actual[name])}, not ${String(value)}`);
    }
  }
  return { windows: expected.size, differences };
}

/** Floats are equal within a relative 1e-9, since the order of a sum moves its last digits. */
export function sameValue(a: unknown, b: unknown): boolean {
  if (typeof a !== 'number' || typeof b !== 'number') return (a ?? null) === (b ?? null);
  return Math.abs(a - b) <= 1e-9 * Math.max(Math.abs(a), Math.abs(b));
}

function byWindow(pieces: Series[]): Map<string, Values> {
  const windows = new Map<string, Values>();
  for (const { tags = {}, columns, values = [] } of pieces) {
    const series = JSON.stringify(Object.fromEntries(Object.entries(tags).filter(([, v]) => v)));
    for (const row of values) {
      const start = new Date(Number(row[0]) * 1000).toISOString();
      windows.set(`${series} at ${start}`, Object.fromEntries(columns.map((c, i) => [c, row[i]])));
    }
  }
  return windows;
}
