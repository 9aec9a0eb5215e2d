import { UsageError } from '#common';
import { defaultRollupBucket, MAINTENANCE_SETTINGS } from '#maintenance';
import {
  Admin,
  CLIENT_SETTINGS,
  createClient,
  planSetup,
  rolesOf,
  SETUP_SETTINGS,
  type SetupOptions,
} from '#pubsub';
import { printable } from '#readings';
import { settingsFor } from '../command';
import { printJson } from '../output';
import { setUpInflux } from './influx';
import { setUpRetention } from './retention';
import { type Step, step } from './step';

export interface SetupFlags extends SetupOptions {
  readonly json?: boolean;
  readonly keepMinutes?: number;
}

export async function runSetup(options: SetupFlags): Promise<void> {
  const { dryRun = false, keepMinutes } = options;
  const given = settingsFor([...CLIENT_SETTINGS, ...SETUP_SETTINGS, ...MAINTENANCE_SETTINGS]);
  // Rollups can outlast the minutes only in an InfluxDB bucket of their own.
  const needsBucket = keepMinutes !== undefined && given.INFLUXDB_ROLLUP_BUCKET === undefined;
  const settings = needsBucket
    ? { ...given, INFLUXDB_ROLLUP_BUCKET: defaultRollupBucket(given.INFLUXDB_BUCKET) }
    : given;
  const client = createClient(settings);
  const roles = rolesOf(client, settings);
  const steps: Step[] = [];
  try {
    const tasks = await planSetup(await Admin.connect(client), settings, options);
    for (const { kind, name, run } of tasks) steps.push(await step(kind, name, run));
  } catch (error) {
    if (error instanceof UsageError) throw error;
    const detail = (error as Error).message;
    steps.push({ kind: 'pubsub', name: settings.PUBSUB_PROJECT_ID, outcome: 'failed', detail });
  } finally {
    await client.close();
  }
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
