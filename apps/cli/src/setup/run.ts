import { UsageError } from '#common';
import { INFLUX_SETTINGS, LAYOUT_SETTINGS } from '#config';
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
import { type Step, step } from './step';

export async function runSetup(options: SetupOptions & { json?: boolean }): Promise<void> {
  const { dryRun = false } = options;
  const settings = settingsFor([
    ...CLIENT_SETTINGS,
    ...SETUP_SETTINGS,
    ...INFLUX_SETTINGS,
    ...LAYOUT_SETTINGS,
  ]);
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
  steps.push(...(await setUpInflux(settings, dryRun)));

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
