import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../files';
import { InfluxClient } from '../influx-client';
import { freePort, LOOPBACK } from '../ports';
import { findInfluxd } from '../programs';
import { Server } from '../server';
import type { Influxd } from './influxd';
import { InfluxdV1 } from './v1';
import { InfluxdV2 } from './v2';
import { influxHas } from './version';

/**
 * Sections of 1.x's influxdb.conf, such as `{ data: { 'max-values-per-tag': 10 } }`. On 2.x each
 * option becomes the flag that took its place.
 */
export type InfluxConfig = Readonly<Record<string, Record<string, string | number | boolean>>>;

export interface InfluxdOptions {
  readonly config?: InfluxConfig;
  /** Turns authentication on. On 2.x it is always on. */
  readonly auth?: boolean;
  /** For a suite that kills the server or reads its pid: TEST_INFLUXDB_URL is then not used. */
  readonly own?: boolean;
}

const V2_FLAG_PREFIXES: Record<string, string> = {
  data: 'storage',
  retention: 'storage-retention',
  coordinator: 'influxql',
};
/** 2.x has one kind of index and never cuts a reply, so a test of these holds there as it is. */
const NEEDLESS_ON_V2 = ['index-version', 'max-row-limit'];

/**
 * Starts and sets up a real InfluxDB, 1.x or 2.x, on loopback and with reporting off. With no
 * option, it borrows the 1.x server in TEST_INFLUXDB_URL if that is set.
 */
export async function startInfluxd({ config, auth, own }: InfluxdOptions = {}): Promise<Influxd> {
  const borrowed = process.env.TEST_INFLUXDB_URL;
  if (borrowed && !config && !auth && !own) return borrow(new URL(borrowed));

  const [{ path, env }, port] = await Promise.all([findInfluxd(), freePort()]);
  const dir = tempDir('influxd');
  const url = `http://${LOOPBACK}:${port}`;
  const isV2 = influxHas('buckets');
  const args = isV2
    ? flagsOfV2(dir, port, config)
    : ['-config', await writeConfigOfV1(dir, port, auth === true, config)];
  const answers = () =>
    fetch(`${url}/ping`, { headers: { connection: 'close' } }).then(
      () => true,
      () => false,
    );
  // 2.x would otherwise read a config file that lies in the working directory.
  const apart = { ...env, HOME: dir, INFLUXD_CONFIG_PATH: dir };
  const server = new Server({ program: path, args: ['run', ...args], env: apart, answers });
  await server.restart();
  if (isV2) return new InfluxdV2(url, { server, dir }).onboard();
  if (!auth) return new InfluxdV1(url, undefined, { server, dir });

  const admin = { username: 'admin', password: 'admin-password' };
  const create = `CREATE USER ${admin.username} WITH PASSWORD '${admin.password}' WITH ALL PRIVILEGES`;
  await new InfluxClient(url).query('', create);
  return new InfluxdV1(url, admin, { server, dir });
}

function borrow(url: URL): Influxd {
  const [username, password] = [url.username, url.password].map(decodeURIComponent);
  const address = url.origin + url.pathname.replace(/\/$/, '');
  return new InfluxdV1(address, username === '' ? undefined : { username, password });
}

/** An option that 2.x does not have becomes an unknown flag, which stops it with that name. */
function flagsOfV2(dir: string, port: number, config: InfluxConfig = {}): string[] {
  const translated = Object.entries(config).flatMap(([section, options]) =>
    Object.entries(options)
      // A limit of 0 is no limit, which is the default of 2.x.
      .filter(([key, value]) => !NEEDLESS_ON_V2.includes(key) && !(/^max-/.test(key) && !value))
      .map(([key, value]) => `--${V2_FLAG_PREFIXES[section] ?? section}-${key}=${String(value)}`),
  );
  return [
    '--reporting-disabled',
    `--http-bind-address=${LOOPBACK}:${port}`,
    `--bolt-path=${join(dir, 'influxd.bolt')}`,
    `--engine-path=${join(dir, 'engine')}`,
    '--log-level=error',
    ...translated,
  ];
}

async function writeConfigOfV1(dir: string, port: number, auth: boolean, more: InfluxConfig = {}) {
  const base: InfluxConfig = {
    // Upstream and Debian spell the switch for usage reports differently.
    '': {
      'reporting-disabled': true,
      'reporting-enabled': false,
      'bind-address': `${LOOPBACK}:${await freePort()}`,
    },
    meta: { dir: join(dir, 'meta') },
    data: { dir: join(dir, 'data'), 'wal-dir': join(dir, 'wal'), 'query-log-enabled': false },
    http: { 'bind-address': `${LOOPBACK}:${port}`, 'log-enabled': false, 'auth-enabled': auth },
    monitor: { 'store-enabled': false },
    logging: { level: 'warn', 'suppress-logo': true },
  };
  const lines = Object.keys({ ...base, ...more }).flatMap((section) => [
    section && `[${section}]`,
    ...Object.entries({ ...base[section], ...more[section] }).map(
      ([key, value]) => `${key} = ${JSON.stringify(value)}`,
    ),
  ]);
  const file = join(dir, 'influxdb.conf');
  writeFileSync(file, lines.join('\n'));
  return file;
}
