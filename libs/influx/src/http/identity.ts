import { jsonIn, type Reply } from './errors';

export type Flavour = '1.x' | '2.x' | '3' | 'cloud' | 'unknown';

export interface Identity {
  /** As the server gives it, or `unknown`. */
  readonly version: string;
  readonly flavour: Flavour;
  /** Why rollups cannot be exact on this server, and what to do. Undefined where they can. */
  readonly rollupsUnsafe: string | undefined;
}

const CLOUD_HOST = /\.(cloud2\.influxdata\.com|influxdb\.io)\.?$/;
const WAY_OUT =
  'Set ROLLUP_INTERVALS=none, with JOURNAL unset or off, to store the minutes alone, or use InfluxDB 1.x or 2.x';
const UNSAFE: Partial<Record<Flavour, string>> = {
  3: `InfluxDB 3 does not promise that a rewritten point replaces the old one, and a rollup is rewritten whenever its window changes. ${WAY_OUT}`,
  cloud: `InfluxDB Cloud does not promise that a write can be read at once, or that a rewritten point replaces the old one, and exact rollups need both. ${WAY_OUT}`,
};
const BY_MAJOR: Partial<Record<string, Flavour>> = { 1: '1.x', 2: '2.x', 3: '3' };

export function identityOf(url: string, { headers, body }: Reply): Identity {
  // 3.0 has no version header, only a body.
  const given = [headers['x-influxdb-version'], jsonIn(body).version];
  const version = given.find((text) => typeof text === 'string') ?? 'unknown';
  const build = String(headers['x-influxdb-build']);
  const cloud = CLOUD_HOST.test(new URL(url).hostname) || /cloud/i.test(`${build} ${version}`);
  const major = build === 'Core' ? '3' : /^v?(\d+)\./.exec(version)?.[1];
  const flavour = cloud ? 'cloud' : (BY_MAJOR[major ?? ''] ?? 'unknown');
  return { version, flavour, rollupsUnsafe: UNSAFE[flavour] };
}

/** InfluxDB 3 and Cloud have no retention policies that InfluxQL shows, and cannot delete points. */
export const hasPolicies = (flavour: Flavour): boolean => flavour !== '3' && flavour !== 'cloud';
