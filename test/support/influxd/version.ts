import { execFileSync } from 'node:child_process';
import { namedBy, onPath } from '../programs';

type Version = readonly [major: number, minor: number];

/** What Debian packages, which is used where no other server is installed. */
const DEBIAN: Version = [1, 6];

/** What only some servers have. A test may be skipped for want of one of these, and no other. */
export const INFLUX_FEATURES = {
  /** The caps on series, on a tag's values and on the size of a request. */
  'write limits': ([major]) => major === 1,
  'continuous queries': ([major]) => major === 1,
  /** FUTURE LIMIT and PAST LIMIT. */
  'write windows': ([major, minor]) => major === 1 && minor >= 12,
  /** The API of 2.x: buckets, tokens and DBRP mappings. */
  buckets: ([major]) => major === 2,
} satisfies Record<string, (version: Version) => boolean>;

export type InfluxFeature = keyof typeof INFLUX_FEATURES;

let version: Version | undefined;

/** This is synchronous because Jest must know what to skip before any test runs. */
export function influxHas(feature: InfluxFeature): boolean {
  return INFLUX_FEATURES[feature]((version ??= installedVersion()));
}

function installedVersion(): Version {
  const path = namedBy('TEST_INFLUXD')?.path ?? onPath('influxd');
  if (path === undefined) return DEBIAN;
  const said = execFileSync(path, ['version'], { encoding: 'utf8' });
  const found = /InfluxDB v?([12])\.(\d+)/.exec(said);
  if (!found) throw new Error(`${path} is not InfluxDB 1.x or 2.x. It says: ${said}`);
  return [Number(found[1]), Number(found[2])];
}
