import type { Writable } from 'node:stream';
import { checkFields, commonHorizons, countDevices, storedTagKeys, withShards } from '#audit';
import {
  INFLUX_SETTINGS,
  type InfluxSettings,
  LAYOUT_SETTINGS,
  layoutOf,
  type LayoutSettings,
  loadSettings,
} from '#config';
import { JOURNAL_TIER } from '#readings';
import { settingsFor } from '../command';
import { warn } from '../output';
import { Progress } from '../progress';
import { rangeOf } from '../range-options';
import { listGaps, listPoints, listTotals, listVersions } from './listings';
import { type ExportOptions, intervalOf, tierOf } from './options';
import { Table } from './table';

/** Rejects if the range is refused or, after the rows that could be given, if any were left out. */
export async function exportTo(
  out: { rows: Writable & { isTTY?: boolean }; warn: (warning: string) => void },
  options: ExportOptions,
  settings: InfluxSettings & LayoutSettings,
): Promise<void> {
  const { totals, gaps, device: only } = options;
  const layout = layoutOf(settings);
  const range = rangeOf(options, layout.zone);
  const [tier, intervalMinutes] = [tierOf(options, layout), intervalOf(options)];
  const list = totals
    ? listTotals
    : gaps
      ? listGaps
      : tier === JOURNAL_TIER
        ? listVersions
        : listPoints;

  await withShards(settings, async (readers) => {
    const mayReadRollups = tier === undefined ? totals || gaps : tier > 0;
    for (const warning of await checkFields(readers, mayReadRollups)) out.warn(warning);
    const [tagKeys, horizons] = [await storedTagKeys(readers), await commonHorizons(readers)];
    const query = { readers, layout, range, only, tier, intervalMinutes, tagKeys, horizons };
    // On a terminal the rows themselves show the progress.
    const progress = out.rows.isTTY ? undefined : new Progress(await countDevices(readers, query));
    await list({
      ...query,
      openTable: (header) => new Table(header, options.format, out.rows),
      onProgress: (done) => progress?.update(done),
      warn(warning) {
        progress?.clear();
        out.warn(warning);
      },
    }).finally(() => progress?.clear());
  });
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
  const settings = settingsFor([...INFLUX_SETTINGS, ...LAYOUT_SETTINGS]);
  if (options.totals || options.gaps) (await waitingDeadLetters()).forEach(warn);
  await exportTo({ rows: process.stdout, warn }, options, settings);
}
