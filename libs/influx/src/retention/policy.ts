import { unlessMisconfigured } from '#storage';
import { mappedBucket, setBucketRetention } from './buckets';
import type { InfluxClient } from '../http/client';
import { writeFaultOf } from '../http/errors';
import { hasPolicies } from '../http/identity';
import { identifier } from '../http/influxql';
import type { InfluxNode } from '../http/node';
import { type Cell, recordsOf } from '../http/results';
import type { Target } from '../http/target';
import { escapeMeasurement } from '../write/lines';

/** A retention policy on 1.x, and a bucket's retention on 2.x. */
export interface Policy {
  /** Infinity where points are kept for ever. */
  readonly keepMinutes: number;
  readonly shardMinutes: number;
  /** The PAST LIMIT of 1.12, if set. Older points are kept, but can no longer be written. */
  readonly pastLimitMinutes?: number;
  /** The FUTURE LIMIT of 1.12, if set. */
  readonly futureLimitMinutes?: number;
}

const WEEK_MINUTES = 7 * 1440;
/** Go rounds times down from the year 1, which is why week-long shards begin on a Monday. */
const YEAR_ONE_MINUTE = -1_035_593_280;

/** Of a Go duration, such as `168h0m0s`. */
function minutesOf(duration: Cell | undefined): number {
  const part = (unit: string): number =>
    Number(RegExp(`([\\d.]+)${unit}`).exec(String(duration))?.[1] ?? 0);
  return part('h') * 60 + part('m(?!s)') + part('s') / 60;
}

/** The rows of `SHOW RETENTION POLICIES` for the target's database. */
export async function listPolicies(
  client: InfluxClient,
  target: Target,
): Promise<Record<string, Cell>[]> {
  const statement = `SHOW RETENTION POLICIES ON ${identifier(target.db)}`;
  return recordsOf((await client.query(target, [statement]))[0]);
}

/**
 * Whether this is 2.x and the target is not its database's default mapping. `SHOW TAG KEYS`,
 * `SHOW TAG VALUES`, a plain `SHOW MEASUREMENTS` and a plain `DELETE` then go to another bucket.
 */
export async function isNonDefaultMapping(client: InfluxClient, target: Target): Promise<boolean> {
  if (!target.rp || (await client.flavour()) !== '2.x') return false;
  return !(await listPolicies(client, target)).some((row) => row.default && row.name === target.rp);
}

/** Undefined where the server does not tell. */
export async function readPolicy(
  client: InfluxClient,
  target: Target,
): Promise<Policy | undefined> {
  const flavour = await client.flavour();
  if (!hasPolicies(flavour)) return undefined;
  // Over InfluxQL, 2.x says that every InfluxDB bucket is kept for ever.
  if (flavour === '2.x') {
    const bucket = await mappedBucket(client, target);
    const { everySeconds = 0, shardGroupDurationSeconds = 0 } = bucket?.retentionRules?.[0] ?? {};
    return (
      bucket && {
        keepMinutes: everySeconds / 60 || Infinity,
        shardMinutes: shardGroupDurationSeconds / 60 || WEEK_MINUTES,
      }
    );
  }
  const policies = await listPolicies(client, target);
  const policy = policies.find((row) => (target.rp ? row.name === target.rp : row.default));
  return (
    policy && {
      keepMinutes: minutesOf(policy.duration) || Infinity,
      shardMinutes: minutesOf(policy.shardGroupDuration) || WEEK_MINUTES,
      pastLimitMinutes: minutesOf(policy.pastWriteLimit) || undefined,
      futureLimitMinutes: minutesOf(policy.futureWriteLimit) || undefined,
    }
  );
}

/** Infinity if the target keeps points for ever, and undefined if the server does not tell. */
export async function readKeepMinutes(
  client: InfluxClient,
  target: Target,
): Promise<number | undefined> {
  // An account may be allowed to read points, and not the retention.
  return (await unlessMisconfigured(readPolicy(client, target)))?.keepMinutes;
}

/**
 * Like `readKeepMinutes`, for whoever writes. 2.x shows a retention only to a token that may read it,
 * but names it to anyone whose point is too old. So it is sent a point from 1970, which no server
 * stores, since a field may not be called `time`.
 */
export async function learnKeepMinutes(
  { client, layout }: InfluxNode,
  target: Target,
): Promise<number | undefined> {
  const shown = await readKeepMinutes(client, target);
  if (shown !== undefined || (await client.flavour()) !== '2.x') return shown;
  const reply = await client.write(
    target,
    `${escapeMeasurement(layout.marksMeasurement)} time=0 0`,
  );
  const { fault } = writeFaultOf(reply, { lines: 1, oneSeries: true }) ?? {};
  if (fault?.reason === 'point-refused') return Infinity;
  if (!fault && (reply.status >= 500 || reply.status === 429)) throw client.errorOf(reply, target);
  return minutesOf(/ of duration (\S+)/.exec(fault?.detail ?? '')?.[1]) || undefined;
}

/** The first minute of the shard group that holds `minute`. */
export function shardStart(policy: Policy | undefined, minute: number): number {
  return minute - ((minute - YEAR_ONE_MINUTE) % (policy?.shardMinutes ?? WEEK_MINUTES));
}

/** Sets how long the target keeps points, in whole minutes or Infinity. */
export async function setRetention(
  client: InfluxClient,
  target: Target,
  keepMinutes: number,
): Promise<void> {
  const kept = keepMinutes === Infinity ? 0 : keepMinutes;
  // Points expire a shard group at a time, which InfluxDB does not allow to outlast the retention.
  const shardMinutes = keepMinutes < 2 * 1440 ? 60 : keepMinutes < 180 * 1440 ? 1440 : WEEK_MINUTES;
  if ((await client.flavour()) === '2.x') {
    return setBucketRetention(client, target, kept * 60, shardMinutes * 60);
  }
  const policy = target.rp ?? (await listPolicies(client, target)).find((row) => row.default)?.name;
  await client.query(target, [
    `ALTER RETENTION POLICY ${identifier(String(policy))} ON ${identifier(target.db)} DURATION ${kept}m SHARD DURATION ${shardMinutes}m`,
  ]);
}
