import { closeAll, minuteOf } from '../influxdb/influx-rig';
import {
  type Env,
  type FaultProxy,
  type Influxd,
  runSluice,
  startFaultProxy,
  startInfluxd,
} from '../../support';

export const T = minuteOf('2024-03-05T10:00');
export const DAY = ['--from', '2024-03-05', '--to', '2024-03-06'];
export const EVER = ['--from', '2000-01-01', '--to', '2200-01-01'];

export let influx: Influxd;
export let proxy: FaultProxy;
export let db: string;

export const minutes = (tags: string, from: number, values: number[]) =>
  values.map((value, i) => `usage_1m,device_id=${tags} usage=${value} ${(from + i) * 60}`);
export const rollup = (tags: string, minute: number, fields: string) =>
  `usage_5m,device_id=${tags} ${fields} ${minute * 60}`;
export const ones = (length: number) => new Array<number>(length).fill(1);
export const stored = async (measurement = 'usage_5m', bucket = db) =>
  (await influx.points(bucket, measurement)).map(({ usage, samples }) => [usage, samples]);

export const envWith = (env: Env): Env => ({
  ...influx.env,
  INFLUXDB_URL: proxy.url,
  INFLUXDB_BUCKET: db,
  INFLUXDB_READ_RATE: 1_000_000,
  ROLLUP_FLUSH_INTERVAL_MS: 1,
  ...env,
});
export const run = (args: string[], env: Env = {}) =>
  runSluice(['verify', ...args], { env: envWith(env) });

export async function verify(args: string[], env?: Env) {
  const { code, stdout, stderr } = await run([...args, '--json'], env);
  if (stdout === '') throw new Error(stderr);
  return { code, stderr, ...JSON.parse(stdout) };
}

/** Call it once at the top of a suite. Each test gets a database of its own. */
export function useInflux() {
  beforeAll(async () => {
    influx = await startInfluxd();
  });
  beforeEach(async () => {
    [db, proxy] = await Promise.all([influx.createDatabase(), startFaultProxy(influx.url)]);
  });
  afterEach(async () => {
    closeAll();
    await proxy.stop();
  });
  afterAll(() => influx.stop());
}
