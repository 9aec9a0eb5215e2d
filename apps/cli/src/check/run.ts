import {
  ALL_SETTINGS,
  loadSettings,
  type Settings,
  SettingsError,
  type SettingSource,
  type SettingName,
} from '#config';
import { fitJournalToServers } from '#influx';
import { checkDirectory } from '#dead-letters';
import { openMapping } from '#mappings';
import { checkPubsub } from '#pubsub';
import { printable } from '#readings';
import { printJson } from '../output';
import { type Finding, Findings, type Status } from './finding';
import { checkInflux } from './influx';

const LONGEST_LINE = 2000;

interface Report {
  /** Empty when the settings are wrong. */
  readonly sources: Readonly<Record<string, SettingSource>>;
  readonly findings: readonly Finding[];
}

async function checkMapping(settings: Settings, findings: Findings): Promise<void> {
  const file = settings.MESSAGE_MAPPING_FILE;
  if (file === undefined) return;
  await findings.require(async () => {
    await openMapping(file, settings.USAGE_FIELDS);
    findings.add('ok', `${file} compiles`);
  });
}

async function checkRedis({ REDIS_URL }: Settings, findings: Findings): Promise<void> {
  if (REDIS_URL === undefined) return;
  const { probeRedis } = await import('#fleet');
  const { address, problem } = await probeRedis(REDIS_URL);
  if (problem === undefined) findings.add('ok', `${address} runs the budget's script`);
  else
    findings.add(
      'failed',
      `${address}: ${problem}. Until it works, workers cannot share the leak rate`,
    );
}

async function check(): Promise<Report> {
  const findings = new Findings('Settings');
  let loaded;
  try {
    loaded = await fitJournalToServers<SettingName>(loadSettings(ALL_SETTINGS));
  } catch (error) {
    if (!(error instanceof SettingsError)) throw error;
    findings.add('failed', ...error.problems);
    findings.add('warning', ...error.warnings);
    findings.add('unknown', 'Nothing else is tried until the settings are valid');
    return { sources: {}, findings: findings.all };
  }
  const { settings, sources, warnings } = loaded;
  findings.add('ok', 'Valid');
  findings.add('warning', ...warnings);
  for (const name of ['DEVICE_SAMPLE_PERCENT', 'MAX_READING_AGE'] as const) {
    if (settings[name] === undefined) continue;
    findings.add('warning', `${name} discards readings; unset it outside development`);
  }
  const subjects = [findings];
  const reportOn = (subject: string): Findings => {
    const added = new Findings(subject);
    subjects.push(added);
    return added;
  };
  const redis = new Findings('Redis');
  const [influx] = await Promise.all([
    checkInflux(settings),
    checkMapping(settings, reportOn('Mapping')),
    checkDirectory(settings, reportOn('Dead-letter files')),
    checkPubsub(settings, reportOn),
    checkRedis(settings, redis),
  ]);
  return { sources, findings: [...subjects.flatMap(({ all }) => all), ...influx, ...redis.all] };
}

function print({ sources, findings }: Report): void {
  const set = Object.entries(sources).filter(([, { shown }]) => shown !== undefined);
  for (const [name, { shown = '', origin }] of set) {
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
  const report = await check();
  const ok = report.findings.every(({ status }) => status !== 'failed');
  if (!ok) process.exitCode = 1;
  if (!json) {
    print(report);
    return;
  }
  const settings = Object.fromEntries(
    Object.entries(report.sources).map(([name, { shown = null, origin }]) => [
      name,
      { value: shown, origin },
    ]),
  );
  printJson({ ok, settings, findings: report.findings });
}
