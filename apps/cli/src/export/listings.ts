// Each listing prints one of a report's answers, and gives what `--strict` fails the command for.
import { counted, InputError } from '#common';
import { formatMinute, fromRowValue, quote } from '#readings';
import { type Row, rowAt } from '#rollup';
import type { StoredRun } from '#storage';
import {
  type ReadingVersion,
  type Report,
  rounded,
  seriesNameOf,
  type UsageGap,
  type UsageRow,
} from '#usage';
import { Changes } from './changes';
import { cellsOf, type Column, column, DEVICE, headerOf, type Named, tagColumn } from './columns';
import type { Sheet } from './files';
import type { Cell, Table } from './table';

/** A report, with what it takes to print it. */
export interface Listing {
  readonly report: Report;
  readonly openTable: (header: readonly string[]) => Table;
}

interface Point extends Named {
  readonly minute: number;
  readonly row: Row;
}

const SPAN: Column<{ from?: string; to?: string }>[] = [
  column('from', 'time', ({ from }) => from),
  column('to', 'time', ({ to }) => to),
];
const CLOSING: Column<UsageRow>[] = [
  column('samples', 'number', ({ samples }) => samples),
  column('expected_samples', 'number', ({ expectedSamples }) => expectedSamples),
  column('warnings', 'text', ({ warnings }) => warnings.map(({ text }) => text).join('; ')),
];

const tagColumns = async (report: Report): Promise<Column<Named>[]> =>
  (await report.tagKeys()).map(tagColumn);

/** Prints a stream of rows, and gives how many there were. */
async function print<T extends Named>(
  { openTable }: Listing,
  stream: AsyncIterable<Iterable<T>>,
  columns: readonly Column<T>[],
): Promise<number> {
  const table = openTable(headerOf(columns));
  let count = 0;
  function* cellsOfEach(rows: Iterable<T>): Generator<Cell[]> {
    for (const row of rows) {
      count++;
      yield cellsOf(columns, row);
    }
  }
  for await (const rows of stream) await table.write(cellsOfEach(rows));
  await table.end();
  return count;
}

export async function listVersions(listing: Listing): Promise<undefined> {
  await print<ReadingVersion>(listing, listing.report.versions(), [
    DEVICE,
    ...(await tagColumns(listing.report)),
    column('timestamp', 'time', ({ timestamp }) => timestamp),
    column('published', 'time', ({ published }) => published),
    ...listing.report.layout.fields.map(({ name, type }) =>
      column<ReadingVersion>(name, type ?? 'number', ({ values }) => values[name], 'field'),
    ),
  ]);
}

export async function listPoints(listing: Listing): Promise<undefined> {
  const { report } = listing;
  const { layout, question } = report;
  const { tier = 0 } = question;
  const { measurement, columns } = layout.resolutions[tier];
  let crowded: string | undefined;
  function* pointsOf(run: StoredRun): Generator<Point> {
    const { device, tags } = seriesNameOf(layout, run.series);
    if (run.crowded.length > 0) crowded ??= device;
    for (const [at, minute] of run.minutes.entries()) {
      const row = tier === 0 ? rowAt(run, at) : rounded(layout, rowAt(run, at));
      yield { device, tags, minute, row };
    }
  }
  async function* stream(): AsyncGenerator<Iterable<Point>> {
    for await (const runs of report.points()) yield* runs.map(pointsOf);
  }
  await print(listing, stream(), [
    DEVICE,
    ...(await tagColumns(listing.report)),
    column('timestamp', 'time', ({ minute }) => formatMinute(minute, layout.zone)),
    ...columns.map((stored, at) =>
      column<Point>(
        stored.name,
        stored.type ?? 'number',
        ({ row }) => fromRowValue(stored, row[at]),
        'field',
      ),
    ),
  ]);
  if (crowded === undefined) return;
  throw new InputError(
    `${measurement} has several points within one minute, as for the device ${quote(crowded)}, and only the first of each was printed. \`sluice verify\` lists them`,
  );
}

export async function listGaps(listing: Listing): Promise<string | undefined> {
  const count = await print<UsageGap>(listing, listing.report.gaps(), [
    DEVICE,
    ...SPAN,
    column('missing_samples', 'number', ({ missingSamples }) => missingSamples),
    // The tags come last, so that the other columns keep their places whichever tags are stored.
    ...(await tagColumns(listing.report)),
  ]);
  return count > 0 ? counted(count, 'gap') : undefined;
}

export async function listSilent(listing: Listing): Promise<string | undefined> {
  const count = await print(listing, listing.report.silent(), [
    DEVICE,
    ...(await tagColumns(listing.report)),
    column('last_reading', 'time', ({ lastReading }) => lastReading),
  ]);
  return count > 0 ? counted(count, 'silent device') : undefined;
}

/** The columns that say what a total is about. */
async function labelColumns(report: Report): Promise<Column<UsageRow>[]> {
  const { groupBy, accounts, every, bands } = report.question;
  const labels: Column<UsageRow>[] = [];
  if (accounts) labels.push(column('account', 'text', ({ account }) => account));
  if (groupBy) labels.push(...groupBy.map((key) => (key === 'device' ? DEVICE : tagColumn(key))));
  else if (!accounts) labels.push(DEVICE, ...(await tagColumns(report)));
  if (every) labels.push(...SPAN);
  if (bands) labels.push(column('band', 'text', ({ band }) => band));
  return labels;
}

function valueColumns({ valueNames, layout: { aggregates } }: Report): Column<UsageRow>[] {
  return valueNames.map((name, at) => {
    const isTime = at >= aggregates.length && name.endsWith('_peak_at');
    const holds = isTime ? 'time' : (aggregates.at(at)?.type ?? 'number');
    return column(name, holds, ({ values }) => values[name], 'field');
  });
}

/** Prints the totals or, given an earlier output, only those that have changed since. */
export async function listTotals(
  listing: Listing,
  earlier: Sheet | undefined,
): Promise<string | undefined> {
  const { report, openTable } = listing;
  const [labels, values] = [await labelColumns(report), valueColumns(report)];
  const columns = [...labels, ...values, ...CLOSING];
  const header = headerOf(columns);
  const named = columns.map((one, at) => ({ ...one, name: header[at] }));
  const changes =
    earlier &&
    new Changes(
      earlier,
      named.slice(0, labels.length),
      named.slice(labels.length, -CLOSING.length),
    );
  const table = openTable(header.toSpliced(-CLOSING.length, 0, ...(changes?.added ?? [])));
  let warned = 0;
  for await (const rows of report.totals()) {
    warned += rows.filter(({ warnings }) => warnings.length > 0).length;
    const cells = rows.map((row) => cellsOf(columns, row));
    await table.write(changes ? cells.flatMap((row) => changes.compare(row)) : cells);
  }
  // A device that was refused has no row, and must not be taken for one that is gone.
  if (!report.warnings.some(({ kind }) => kind === 'refused')) {
    await table.write(changes?.gone(report.question.only) ?? []);
    await table.end();
  }
  return warned > 0 ? `${counted(warned, 'row')} with warnings` : undefined;
}
