import type { Writable } from 'node:stream';
import {
  checkFields,
  checkLayout,
  commonHorizons,
  countDevices,
  hasPartialLayout,
  storedTagKeys,
  withShards,
} from '#usage';
import { SluiceError, UsageError } from '#common';
import {
  INFLUX_SETTINGS,
  type InfluxSettings,
  LAYOUT_SETTINGS,
  layoutOf,
  type LayoutSettings,
  loadSettings,
  type Settings,
} from '#config';
import { storeSettingsFor } from '../command';
import { warn } from '../output';
import { Progress } from '../progress';
import { rangeOf } from '../range-options';
import { warnOfJobs } from './jobs';
import { listGaps, listPoints, listSilent, listVersions } from './listings';
import { type ExportOptions, groupKeysOf, intervalOf, tierOf } from './options';
import { Table } from './table';
import { listTotals } from './totals';

const MISMATCH = 'the settings do not fit what is stored (sluice migrate)';
const PARTIAL =
  'Not every rollup has been built under these settings, so some may keep an earlier meaning. `sluice verify` checks this range, and `sluice migrate` rebuilds them all';

/**
 * Rejects if the range is refused or, after the rows that could be given, if any were left out.
 * Under `--strict` it also rejects if anything is in doubt, which includes `earlierDoubts`.
 */
export async function exportTo(
  out: { rows: Writable & { isTTY?: boolean }; warn: (warning: string) => void },
  options: ExportOptions,
  settings: InfluxSettings & LayoutSettings & Partial<Pick<Settings, 'TAG_KEYS'>>,
  earlierDoubts: readonly string[] = [],
): Promise<void> {
  const { totals, gaps, silent, strict, device: only } = options;
  if (strict && !totals && !gaps && !silent)
    throw new UsageError('--strict needs --totals, --gaps or --silent');
  const doubts = [...earlierDoubts];
  const layout = layoutOf(settings);
  const range = rangeOf(options, layout.zone);
  const [tier, intervalMinutes] = [tierOf(options, layout), intervalOf(options)];
  const listStored = tier === 'journal' ? listVersions : listPoints;
  const list = totals ? listTotals : gaps ? listGaps : silent ? listSilent : listStored;

  await withShards(settings, async (readers) => {
    const mayReadRollups = tier === undefined ? totals || gaps : tier !== 'journal' && tier > 0;
    for (const warning of await checkFields(readers, mayReadRollups)) out.warn(warning);
    const mismatches = await checkLayout(readers);
    for (const warning of mismatches) out.warn(warning);
    if (mismatches.length > 0) doubts.push(MISMATCH);
    // The record does not say which windows were left, and a closed period keeps it so for good.
    // Hence this is no doubt for `--strict`, which could then never pass again.
    if (mayReadRollups && (await hasPartialLayout(readers))) out.warn(PARTIAL);
    if (totals && (await warnOfJobs(readers, out.warn))) doubts.push('a job is unfinished');
    const [tagKeys, horizons] = [await storedTagKeys(readers), await commonHorizons(readers)];
    const query = {
      readers,
      layout,
      range,
      only,
      tier: tier === 'journal' ? undefined : tier,
      intervalMinutes,
      tagKeys,
      horizons,
    };
    // On a terminal the rows themselves show the progress.
    const progress = out.rows.isTTY ? undefined : new Progress(await countDevices(readers, query));
    await list({
      ...query,
      declaredTags: settings.TAG_KEYS,
      groupKeys: groupKeysOf(options, layout, tagKeys),
      warningsForAll: mismatches.length > 0 ? [MISMATCH] : [],
      doubt: (what) => doubts.push(what),
      openTable: (header) => new Table(header, options.format, out.rows),
      onProgress: (done) => progress?.update(done),
      warn(warning) {
        progress?.clear();
        out.warn(warning);
      },
    }).finally(() => progress?.clear());
  });
  if (strict && doubts.length > 0)
    throw new SluiceError('bad-input', `Failed by --strict: ${doubts.join(', ')}`);
}

async function waitingDeadLetters(): Promise<string[]> {
  const { CLIENT_SETTINGS } = await import('#pubsub');
  const { deadLetterWarnings } = await import('#dead-letters');
  const { settings } = loadSettings(['DEAD_LETTER_DIR', 'PUBSUB_DEAD_LETTER_TOPIC']);
  if (settings.PUBSUB_DEAD_LETTER_TOPIC === undefined) return deadLetterWarnings(settings);
  try {
    return await deadLetterWarnings({ ...settings, ...loadSettings(CLIENT_SETTINGS).settings });
  } catch {
    // Totals need no Pub/Sub, so this only warns that the topic could not be asked.
    return deadLetterWarnings(settings);
  }
}

export async function runExport(options: ExportOptions): Promise<void> {
  const settings = await storeSettingsFor([...INFLUX_SETTINGS, ...LAYOUT_SETTINGS, 'TAG_KEYS']);
  const letters = options.totals || options.gaps ? await waitingDeadLetters() : [];
  letters.forEach(warn);
  const doubts = letters.length > 0 ? ['dead letters may hold readings of this range'] : [];
  await exportTo({ rows: process.stdout, warn }, options, settings, doubts);
}
