import { defaultRollupBucket, MAINTENANCE_SETTINGS } from '#maintenance';
import { printable } from '#readings';
import { settingsFor } from '../command';
import { printJson } from '../output';
import { setUpInflux } from './influx';
import { PUBSUB_SETTINGS, type PubsubFlags, setUpPubsub } from './pubsub';
import { setUpRetention } from './retention';

export interface SetupFlags extends PubsubFlags {
  readonly keepMinutes?: number;
  readonly json?: boolean;
}

export async function runSetup(options: SetupFlags): Promise<void> {
  const { dryRun = false, keepMinutes } = options;
  const given = settingsFor([...PUBSUB_SETTINGS, ...MAINTENANCE_SETTINGS]);
  // Rollups can outlast the minutes only in an InfluxDB bucket of their own.
  const needsBucket = keepMinutes !== undefined && given.INFLUXDB_ROLLUP_BUCKET === undefined;
  const settings = needsBucket
    ? { ...given, INFLUXDB_ROLLUP_BUCKET: defaultRollupBucket(given.INFLUXDB_BUCKET) }
    : given;
  const { steps, roles } = await setUpPubsub(settings, options);
  const buckets = await setUpInflux(settings, dryRun);
  steps.push(...buckets);
  if (keepMinutes !== undefined)
    steps.push(await setUpRetention(settings, keepMinutes, dryRun, buckets));

  const ok = steps.every(({ outcome }) => outcome !== 'failed');
  if (!ok) process.exitCode = 1;
  if (options.json) {
    printJson({ ok, dryRun, steps, roles });
    return;
  }
  for (const { outcome, kind, name, detail } of steps) {
    console.log(`${outcome.padEnd(13)}${kind.padEnd(13)}${name}`);
    if (detail) console.log(`${' '.repeat(26)}${printable(detail, 2000)}`);
  }
  console.log("\nThe worker's Google account needs these roles:");
  for (const { role, kind, name } of roles) console.log(`  ${role.padEnd(24)} on ${kind} ${name}`);
}
