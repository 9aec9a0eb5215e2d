import type { Writable } from 'node:stream';
import {
  INFLUX_SETTINGS,
  type InfluxSettings,
  LAYOUT_SETTINGS,
  layoutOf,
  type LayoutSettings,
  loadSettings,
} from '#config';
import { MS_PER_MINUTE } from '#readings';
import { settingsFor } from '../command';
import { warn } from '../output';
import { Progress } from '../progress';
import { checkFields } from '../walk/fields';
import { rangeOf } from '../walk/range';
import { countWalked, inBatches, type Walker, withWalkers } from '../walk/walker';
import { Gaps } from './gaps';
import { type ExportOptions, intervalOf, type Job, type Listing, tierOf } from './job';
import { Points } from './points';
import { Source } from './source';
import { Table } from './table';
import { Totals } from './totals';

export interface Output {
  readonly rows: Writable & { isTTY?: boolean };
  readonly warn: (warning: string) => void;
}

/** By tier, the oldest minute that every shard keeps. */
async function horizonsOf(walkers: readonly Walker[]): Promise<number[]> {
  const byShard = await Promise.all(walkers.map((walker) => walker.keepMinutes()));
  return byShard[0].map((_, tier) => {
    const keepMinutes = Math.min(...byShard.map((kept) => kept[tier] ?? Infinity));
    return Math.ceil(Date.now() / MS_PER_MINUTE - keepMinutes);
  });
}

/** Rejects if the range is refused or, after the rows that could be given, if any were left out. */
export async function exportTo(
  { rows: out, warn }: Output,
  options: ExportOptions,
  settings: InfluxSettings & LayoutSettings,
): Promise<void> {
  const layout = layoutOf(settings);
  const range = rangeOf(options, layout.zone);
  const [tier, intervalMinutes] = [tierOf(options, layout), intervalOf(options)];
  const only = options.device;
  const tiers = [...layout.resolutions.keys()];

  await withWalkers(settings, layout, async (walkers) => {
    const mayReadRollups = tier === undefined ? options.totals || options.gaps : tier > 0;
    const unstored = await checkFields(
      walkers,
      ({ repairable }) => !repairable || !!mayReadRollups,
    );
    for (const warning of unstored) warn(warning);
    const sources = walkers.map((walker) => new Source(walker));
    const keys = await Promise.all(sources.map((source) => source.tagKeys()));
    const tagKeys = [...new Set(keys.flat())].sort();
    const horizons = await horizonsOf(walkers);
    const job: Job = { layout, range, tier, intervalMinutes, only, tagKeys, horizons, warn };
    const listing: Listing = new (options.totals ? Totals : options.gaps ? Gaps : Points)(job);
    const table = new Table(listing.header, options.format, out);
    // On a terminal the rows themselves are the progress.
    const progress = out.isTTY ? undefined : new Progress(await countWalked(walkers, tiers, only));
    let done = 0;
    try {
      for (const source of sources) {
        for await (const batch of inBatches(
          source.walker.devices(tiers, only),
          listing.batchSize,
        )) {
          await table.write(listing.rows(source, batch));
          progress?.update((done += batch.length));
        }
      }
    } finally {
      progress?.clear();
    }
    if (done === 0 && options.gaps) warn('No device is stored, so none has gaps');
    const failure = listing.end();
    if (failure !== undefined) throw new Error(failure);
    await table.end();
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
