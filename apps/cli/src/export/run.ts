import type { Writable } from 'node:stream';
import { InputError } from '#common';
import { layoutOf, loadSettings } from '#config';
import { deadLetterPortOf } from '#dead-letters';
import { formatMinute, type Layout } from '#readings';
import {
  type DeadLetterPort,
  isDoubt,
  openUsage,
  type Usage,
  type UsageQuery,
  type UsageSettings,
} from '#usage';
import { storeSettingsFor } from '../command';
import { warn } from '../output';
import { Progress } from '../progress';
import { readAccounts, readBands, readEarlierTotals } from './files';
import { type List, listGaps, listPoints, listSilent, listVersions } from './listings';
import { checkFlags, type ExportOptions, flagOf } from './options';
import { Table } from './table';
import { listTotals } from './totals';

/** What `--strict` says of the warnings that concern a whole answer, which have been printed in full. */
const STRICT_CAUSES = new Map([
  ['job', 'a job is unfinished, or may be'],
  ['dead-letters', 'dead letters may hold readings of this range'],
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

async function listFor({
  totals,
  gaps,
  silent,
  resolution,
  changedSince,
  device,
}: ExportOptions): Promise<List> {
  if (totals) {
    const earlier = changedSince === undefined ? undefined : await readEarlierTotals(changedSince);
    return (listing) => listTotals(listing, earlier, device);
  }
  if (gaps) return listGaps;
  if (silent) return listSilent;
  return resolution === 'journal' ? listVersions : listPoints;
}

/**
 * Rejects if the range is refused or, after the rows that could be given, if any were left out.
 * Under `--strict` it also rejects if anything is in doubt.
 */
export async function exportFrom(
  usage: Usage,
  layout: Layout,
  options: ExportOptions,
  out: ExportOutput,
): Promise<void> {
  checkFlags(options);
  const list = await listFor(options);
  let progress: Progress | undefined;
  const report = await usage.report(await queryOf(options), {
    nameOf: flagOf,
    onProgress: (done) => progress?.update(done),
  });
  const [from, to] = [report.question.range.from, report.question.range.to].map((minute) =>
    formatMinute(minute, layout.zone),
  );
  out.tell(`From ${from} up to ${to}, in ${layout.zone?.name ?? 'UTC, as TIME_ZONE is not set'}`);

  // On a terminal the rows themselves show the progress.
  if (!out.rows.isTTY) progress = new Progress(await report.countDevices());
  const openTable = (header: readonly string[]): Table =>
    new Table(header, options.format, out.rows);
  const inRows = await list({ report, layout, openTable }).finally(() => {
    progress?.clear();
    for (const { kind, text } of report.warnings) if (kind !== 'refused') out.warn(text);
  });
  if (inRows && options.totals) out.warn(`${inRows}; read the last column before you bill`);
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

export async function exportTo(
  out: ExportOutput,
  options: ExportOptions,
  settings: UsageSettings,
  letters?: DeadLetterPort,
): Promise<void> {
  const opened = openUsage(settings, { deadLetters: letters });
  await exportFrom(opened.usage, layoutOf(settings), options, out).finally(() => opened.close());
}

export async function runExport(options: ExportOptions): Promise<void> {
  const out = { rows: process.stdout, warn, tell: console.error };
  const settings = await storeSettingsFor(['CLOSED_BEFORE']);
  await exportTo(
    out,
    options,
    settings,
    deadLetterPortOf((names) => loadSettings(names).settings),
  );
}
