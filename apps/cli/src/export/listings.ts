import { counted, InputError } from '#common';
import { formatMinute, fromRowValue, type Layout, quote } from '#readings';
import { rowAt } from '#rollup';
import type { StoredRun } from '#storage';
import { type Report, rounded, seriesNameOf } from '#usage';
import { Columns } from './columns';
import type { Cell, Table } from './table';

/** A report, with what it takes to print it. */
export interface Listing {
  readonly report: Report;
  readonly layout: Layout;
  readonly openTable: (header: readonly string[]) => Table;
}

/** Prints one of a report's answers. It gives what `--strict` fails the command for, if anything. */
export type List = (listing: Listing) => Promise<string | undefined>;

/** Prints a stream of rows, and gives how many there were. */
async function print<T>(
  table: Table,
  stream: AsyncIterable<T[]>,
  cellsOf: (row: T) => Cell[],
): Promise<number> {
  let count = 0;
  for await (const rows of stream) {
    count += rows.length;
    await table.write(rows.map(cellsOf));
  }
  await table.end();
  return count;
}

export const listVersions: List = async ({ report, layout, openTable }) => {
  const names = layout.fields.map(({ name }) => name);
  const columns = new Columns(await report.tagKeys(), names, ['timestamp', 'published']);
  const table = openTable(['device', ...columns.tags, 'timestamp', 'published', ...columns.fields]);
  await print(table, report.versions(), ({ device, tags, timestamp, published, values }) => [
    device,
    ...columns.tagCells(tags),
    { iso: timestamp },
    { iso: published },
    ...names.map((name) => values[name]),
  ]);
  return undefined;
};

export const listPoints: List = async ({ report, layout, openTable }) => {
  const { tier = 0 } = report.question;
  const { measurement, columns: stored } = layout.resolutions[tier];
  const columns = new Columns(
    await report.tagKeys(),
    stored.map(({ name }) => name),
    ['timestamp'],
  );
  const table = openTable(['device', ...columns.tags, 'timestamp', ...columns.fields]);
  let crowded: string | undefined;
  function* rowsOf(runs: readonly StoredRun[]): Generator<Cell[]> {
    for (const run of runs) {
      const { device, tags } = seriesNameOf(layout, run.series);
      const labels = [device, ...columns.tagCells(tags)];
      if (run.crowded.length > 0) crowded ??= device;
      for (const [index, minute] of run.minutes.entries()) {
        const row = tier === 0 ? rowAt(run, index) : rounded(layout, rowAt(run, index));
        const values = row.map((value, at) => fromRowValue(stored[at], value));
        yield [...labels, { iso: formatMinute(minute, layout.zone) }, ...values];
      }
    }
  }
  for await (const runs of report.points()) await table.write(rowsOf(runs));
  await table.end();
  if (crowded === undefined) return undefined;
  throw new InputError(
    `${measurement} has several points within one minute, as for the device ${quote(crowded)}, and only the first of each was printed. \`sluice verify\` lists them`,
  );
};

export const listGaps: List = async ({ report, openTable }) => {
  const fixed = ['from', 'to', 'missing_samples'];
  const columns = new Columns(await report.tagKeys(), [], fixed);
  // The tags come last, so that the other columns keep their places whichever tags are stored.
  const count = await print(
    openTable(['device', ...fixed, ...columns.tags]),
    report.gaps(),
    (gap) => [
      gap.device,
      { iso: gap.from },
      { iso: gap.to },
      gap.missingSamples,
      ...columns.tagCells(gap.tags),
    ],
  );
  return count > 0 ? counted(count, 'gap') : undefined;
};

export const listSilent: List = async ({ report, openTable }) => {
  const columns = new Columns(await report.tagKeys(), [], ['last_reading']);
  const table = openTable(['device', ...columns.tags, 'last_reading']);
  const count = await print(table, report.silent(), ({ device, tags, lastReading }) => [
    device,
    ...columns.tagCells(tags),
    { iso: lastReading },
  ]);
  return count > 0 ? counted(count, 'silent device') : undefined;
};
