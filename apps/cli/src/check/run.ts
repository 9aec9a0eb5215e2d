import { resolve } from 'node:path';
import {
  ALL_SETTINGS,
  loadSettings,
  type Settings,
  SettingsError,
  type SettingSource,
  type SettingName,
} from '#config';
import { checkWritable, megabytesIn } from '#dead-letters';
import { fitJournalToServers } from '#influx';
import { openMapping } from '#mappings';
import { printable } from '#readings';
import { printJson } from '../output';
import { checkInflux } from './influx';
import { checkPubsub } from './pubsub';
import { type Finding, Report, type Status } from './report';

const LONGEST_LINE = 2000;

type Origins = Readonly<Record<string, SettingSource>>;

async function checkMapping(settings: Settings, report: Report): Promise<void> {
  const file = settings.MESSAGE_MAPPING_FILE;
  if (file === undefined) return;
  await openMapping(file, settings.USAGE_FIELDS);
  report.add('ok', `${file} compiles`);
}

async function checkLetterFiles(settings: Settings, report: Report): Promise<void> {
  const directory = resolve(settings.DEAD_LETTER_DIR);
  try {
    await checkWritable(directory);
    report.add('ok', `This user may write to ${directory}`);
    const percent = Math.ceil((100 * (await megabytesIn(directory))) / settings.DEAD_LETTER_MAX_MB);
    if (percent === 0) return;
    report.add(
      'warning',
      `Dead letters are waiting, and take ${percent}% of DEAD_LETTER_MAX_MB; see \`sluice dead-letters list\``,
    );
  } catch (error) {
    // With a topic, files are only the fallback.
    report.add(
      settings.PUBSUB_DEAD_LETTER_TOPIC === undefined ? 'failed' : 'warning',
      `Cannot write to ${directory} (${(error as Error).message}); make it a writable directory, or change DEAD_LETTER_DIR`,
    );
  }
}

async function checkRedis({ REDIS_URL }: Settings, report: Report): Promise<void> {
  if (REDIS_URL === undefined) return;
  const { probeRedis } = await import('#fleet');
  const { address, problem } = await probeRedis(REDIS_URL);
  const effect = 'Until it works, workers cannot share the leak rate';
  if (problem === undefined) report.add('ok', `${address} runs the budget's script`);
  else report.add('failed', `${address}: ${problem}. ${effect}`);
}

/** What is checked once the settings are valid, by subject. */
const CHECKS = {
  Mapping: checkMapping,
  'Dead-letter files': checkLetterFiles,
  'Pub/Sub': checkPubsub,
  InfluxDB: checkInflux,
  Redis: checkRedis,
};

/** Gives each setting's value and origin, or none if the settings are wrong. */
async function checkAll(report: Report): Promise<Origins> {
  let loaded;
  try {
    loaded = await fitJournalToServers<SettingName>(loadSettings(ALL_SETTINGS));
  } catch (error) {
    if (!(error instanceof SettingsError)) throw error;
    report.add('failed', ...error.problems);
    report.add('warning', ...error.warnings);
    report.add('unknown', 'Nothing else is tried until the settings are valid');
    return {};
  }
  const { settings, sources, warnings } = loaded;
  report.add('ok', 'Valid');
  report.add('warning', ...warnings);
  for (const name of ['DEVICE_SAMPLE_PERCENT', 'MAX_READING_AGE'] as const) {
    if (settings[name] === undefined) continue;
    report.add('warning', `${name} discards readings; unset it outside development`);
  }
  await Promise.all(
    Object.entries(CHECKS).map(([subject, check]) =>
      report.about(subject, (part) => check(settings, part)),
    ),
  );
  return sources;
}

function print(origins: Origins, findings: readonly Finding[]): void {
  for (const [name, { shown, origin }] of Object.entries(origins)) {
    if (shown === undefined) continue;
    console.log(`${`${name}=${printable(shown, LONGEST_LINE)}`.padEnd(59)} ${origin}`);
  }
  let heading: string | undefined;
  for (const { status, subject, detail } of findings) {
    if (subject !== heading) console.log(`\n${(heading = subject)}`);
    console.log(`  ${status.padEnd(9)}${printable(detail, LONGEST_LINE)}`);
  }
  const count = (status: Status): number => findings.filter((f) => f.status === status).length;
  console.log(
    `\nFailed: ${count('failed')}. Warnings: ${count('warning')}. Could not be told: ${count('unknown')}.`,
  );
}

export async function runCheck({ json }: { json?: boolean }): Promise<void> {
  const report = new Report('Settings');
  const origins = await checkAll(report);
  const { findings, hasFailed } = report;
  if (hasFailed) process.exitCode = 1;
  if (!json) {
    print(origins, findings);
    return;
  }
  const settings = Object.fromEntries(
    Object.entries(origins).map(([name, { shown = null, origin }]) => [
      name,
      { value: shown, origin },
    ]),
  );
  printJson({ ok: !hasFailed, settings, findings });
}
