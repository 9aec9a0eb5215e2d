import { Writable } from 'node:stream';
import { counted } from '#common';
import { INFLUX_SETTINGS, LAYOUT_SETTINGS, loadSettings } from '#config';
import { openUsage } from '#usage';
import type { ExportOptions } from '../../../apps/cli/src/export/options';
import { exportFrom } from '../../../apps/cli/src/export/run';
import { type Influxd, startInfluxd, tempDir } from '../../support';

type Env = Record<string, string>;

export const minuteOf = (iso: string) => Date.parse(iso) / 60_000;
export const isoOf = (minute: number) =>
  new Date(minute * 60_000).toISOString().replace('.000', '');
export const between = (from: number, to: number) => ({ from: isoOf(from), to: isoOf(to) });
export const T = minuteOf('2024-03-05T00:00Z');
export const DAY = between(T, T + 1440);
export const TIERS = { ROLLUP_INTERVALS: '5m,1h,1d' };
export const MISFIT = 'the settings do not fit what is stored (sluice migrate)';
export const NO_READING = 'no reading in the range';
const directory = tempDir('export');

export let influx: Influxd;
export let db: string;

/** These warnings are about a span in minutes after `T`. */
export const missing = (from: number, to: number, count = to - from) =>
  `${counted(count, 'reading')} missing from ${isoOf(T + from)} to ${isoOf(T + to)}`;
export const disagree = (from: number, to: number) =>
  `the rollups and the minutes disagree from ${isoOf(T + from)} to ${isoOf(T + to)} (sluice verify)`;
export const times = (length: number, value = 1) => new Array<number>(length).fill(value);
export const point = (tier: string, series: string, minute: number, fields: string) =>
  `usage_${tier},device_id=${series} ${fields} ${minute * 60}`;
export const minutes = (series: string, from: number, values: number[], step = 1) =>
  values.map((value, i) => point('1m', series, from + i * step, `usage=${value}`));
/** Full windows of minutes that are each 1. */
export const full = (tier: string, length: number, series: string, from: number, count: number) =>
  times(count).map((_, i) =>
    point(tier, series, from + i * length, `usage=${length},samples=${length}i`),
  );

export const envWith = (env: Env): Env => ({
  ...influx.env,
  INFLUXDB_BUCKET: db,
  INFLUXDB_READ_RATE: '1000000',
  ...env,
});
export const settingsOf = (env: Env) =>
  loadSettings([...INFLUX_SETTINGS, ...LAYOUT_SETTINGS, 'CLOSED_BEFORE'], {
    env: envWith(env),
    directory,
  }).settings;

export async function exported(options: Partial<ExportOptions>, env: Env = {}) {
  let text = '';
  const warnings: string[] = [];
  const rows = new Writable({
    write(chunk, _encoding, done) {
      text += String(chunk);
      done();
    },
  });
  const opened = openUsage(settingsOf(env));
  const error = await exportFrom(
    opened.usage,
    { ...DAY, format: 'csv', ...options },
    { rows, warn: (warning) => warnings.push(warning), tell: () => undefined },
  )
    .catch((thrown: unknown) => thrown as Error)
    .finally(() => opened.close());
  const lines = text.split('\n').slice(0, -1);
  return { lines, rows: lines.slice(1), warnings: warnings.join('\n'), error };
}
export const totals = (options: Partial<ExportOptions> = {}, env?: Env) =>
  exported({ totals: true, ...options }, env);
export const gaps = (options: Partial<ExportOptions> = {}, env?: Env) =>
  exported({ gaps: true, ...options }, env);

/** Minutes are kept for two days, and rollups for ever. */
export async function shortRetention() {
  const env = {
    INFLUXDB_BUCKET: await influx.createDatabase({ retention: '2d' }),
    INFLUXDB_ROLLUP_BUCKET: db,
  };
  return { env, today: Math.floor(Date.now() / 86_400_000) * 1440 };
}

/** Call it once at the top of a suite. Each test gets a database of its own. */
export function useInflux() {
  beforeAll(async () => {
    influx = await startInfluxd();
  });
  beforeEach(async () => {
    db = await influx.createDatabase();
  });
  afterAll(() => influx.stop());
}
