import type { Writable } from 'node:stream';
import { InputError } from '#common';
import { loadSettings } from '#config';
import { deadLetterPortOf } from '#dead-letters';
import { formatMinute } from '#readings';
import { isDoubt, openUsage, type Usage, type UsageQuery } from '#usage';
import { storeSettingsFor } from '../command';
import { warn } from '../output';
import { Progress } from '../progress';
import { readAccounts, readBands, readEarlierTotals } from './files';
import { listGaps, listPoints, listSilent, listTotals, listVersions } from './listings';
import { checkFlags, type ExportOptions, flagOf } from './options';
import { Table } from './table';

/** What `--strict` says of the warnings that concern a whole answer, which have been printed in full. */
const STRICT_CAUSES = new Map([
  ['job', 'a job is unfinished, or may be'],
  ['dead-letters', 'dead letters may hold readings of this range'],
  ['empty', 'nothing is stored in this range'],
  ['settings', 'the settings do not fit what is stored'],
]);

export interface ExportOutput {
  readonly rows: Writable & { isTTY?: boolean };
  readonly warn: (warning: string) => void;
  readonly tell: (remark: string) => void;
}

async function queryOf(options: ExportOptions): Promise<UsageQuery> {
  const { from, to, groupBy, every, peak, estimate, interval } = options;
  const { device, resolution, bands, accounts } = options;
  return {
    ...{ from, to, groupBy, every, peak, estimate, interval },
    device: device && [...device],
    resolution: resolution === 'journal' ? undefined : resolution,
    bands: bands === undefined ? undefined : await readBands(bands),
    accounts: accounts === undefined ? undefined : await readAccounts(accounts),
  };
}

/**
 * Rejects if the range is refused or, after the rows that could be given, if any were left out.
 * Under `--strict` it also rejects if anything is in doubt.
 */
export async function exportFrom(
  usage: Usage,
  options: ExportOptions,
  out: ExportOutput,
): Promise<void> {
  checkFlags(options);
  const { totals, gaps, silent, resolution, changedSince } = options;
  const earlier = changedSince === undefined ? undefined : await readEarlierTotals(changedSince);
  let progress: Progress | undefined;
  const report = await usage.report(await queryOf(options), {
    nameOf: flagOf,
    onProgress: (done) => progress?.update(done),
  });
  const { layout } = report;
  const [from, to] = [report.question.range.from, report.question.range.to].map((minute) =>
    formatMinute(minute, layout.zone),
  );
  out.tell(`From ${from} up to ${to}, in ${layout.zone?.name ?? 'UTC, as TIME_ZONE is not set'}`);

  // On a terminal the rows themselves show the progress.
  if (!out.rows.isTTY) progress = new Progress(await report.countDevices());
  const openTable = (header: readonly string[]): Table =>
    new Table(header, options.format, out.rows);
  const listing = { report, openTable };
  const list = (): Promise<string | undefined> => {
    if (totals) return listTotals(listing, earlier);
    if (gaps) return listGaps(listing);
    if (silent) return listSilent(listing);
    return resolution === 'journal' ? listVersions(listing) : listPoints(listing);
  };
  const inRows = await list().finally(() => {
    progress?.clear();
    for (const { kind, text } of report.warnings) if (kind !== 'refused') out.warn(text);
  });
  if (inRows && totals) out.warn(`${inRows}; read the last column before you bill`);
  const refusal = report.warnings.find(({ kind }) => kind === 'refused');
  if (refusal) throw new InputError(refusal.text);
  const kinds = new Set(report.warnings.filter(isDoubt).map(({ kind }) => kind));
  const doubts = [
    ...[...kinds].map((kind) => STRICT_CAUSES.get(kind) ?? kind),
    ...(inRows ? [inRows] : []),
  ];
  if (options.strict && doubts.length > 0)
    throw new InputError(`Failed by --strict: ${doubts.join(', ')}`);
}

/** Opens the service with the command's settings, and closes it once `use` has ended. */
export async function withUsage(use: (usage: Usage) => Promise<void>): Promise<void> {
  const settings = await storeSettingsFor(['CLOSED_BEFORE']);
  const deadLetters = deadLetterPortOf((names) => loadSettings(names).settings);
  const opened = openUsage(settings, { deadLetters });
  await use(opened.usage).finally(() => opened.close());
}

export function runExport(options: ExportOptions): Promise<void> {
  const out = { rows: process.stdout, warn, tell: console.error };
  return withUsage((usage) => exportFrom(usage, options, out));
}
