import { counted } from '#common';
import type { UsageRow } from '#usage';
import { Changes, type TotalsColumn, type TotalsShape } from './changes';
import { Columns } from './columns';
import type { Sheet } from './files';
import type { Listing } from './listings';
import type { Cell } from './table';

const CLOSING = ['samples', 'expected_samples', 'warnings'];

/** The columns of a report's totals, and a row's cells under them. */
async function shapeOf({
  report,
  layout,
}: Listing): Promise<TotalsShape & { cellsOf: (row: UsageRow) => Cell[] }> {
  const { groupBy, accounts, every, bands } = report.question;
  const keys = groupBy ?? (accounts ? [] : ['device', ...(await report.tagKeys())]);
  // Without --group-by, a stored tag may itself be named `device`.
  const deviceAt = keys.indexOf('device');
  const withDevice = <T>(tags: readonly T[], device: T): T[] =>
    deviceAt < 0 ? [...tags] : tags.toSpliced(deviceAt, 0, device);
  const named = (holds: TotalsColumn['holds'], ...names: string[]): TotalsColumn[] =>
    names.map((name) => ({ name, holds }));
  const first = accounts ? named('text', 'account') : [];
  const last = [
    ...(every ? named('time', 'from', 'to') : []),
    ...(bands ? named('text', 'band') : []),
  ];
  const names = report.valueNames;
  const fixed = [...[...first, ...last].map(({ name }) => name), ...CLOSING];
  const columns = new Columns(
    keys.filter((_, at) => at !== deviceAt),
    names,
    fixed,
  );
  const values = columns.fields.map((name, at): TotalsColumn => {
    const isTime = at >= layout.aggregates.length && name.endsWith('_peak_at');
    return { name, holds: isTime ? 'time' : (layout.aggregates.at(at)?.type ?? 'number') };
  });
  return {
    labels: [
      ...first,
      ...withDevice<TotalsColumn>(named('tag', ...columns.tags), { name: 'device', holds: 'text' }),
      ...last,
    ],
    values,
    closing: CLOSING,
    cellsOf: (row) => [
      ...(accounts ? [row.account ?? null] : []),
      ...withDevice(columns.tagCells(row.tags), row.device ?? null),
      ...(every ? [{ iso: row.from ?? '' }, { iso: row.to ?? '' }] : []),
      ...(bands ? [row.band ?? null] : []),
      ...names.map((name, at) => {
        const value = row.values[name];
        return typeof value === 'string' && values[at].holds === 'time' ? { iso: value } : value;
      }),
      row.samples,
      row.expectedSamples,
      row.warnings.map(({ text }) => text).join('; '),
    ],
  };
}

/** Prints the totals or, given an earlier output, only those that have changed since. */
export async function listTotals(
  listing: Listing,
  earlier: Sheet | undefined,
  devices: readonly string[] | undefined,
): Promise<string | undefined> {
  const { report, openTable } = listing;
  const shape = await shapeOf(listing);
  const names = [...shape.labels, ...shape.values].map(({ name }) => name);
  const changes = earlier && new Changes(earlier, shape);
  const table = openTable(changes?.header ?? [...names, ...CLOSING]);
  let warned = 0;
  for await (const rows of report.totals()) {
    warned += rows.filter(({ warnings }) => warnings.length > 0).length;
    const cells = rows.map(shape.cellsOf);
    await table.write(changes ? cells.flatMap((row) => changes.compare(row)) : cells);
  }
  // A device that was refused has no row, and must not be taken for one that is gone.
  if (!report.warnings.some(({ kind }) => kind === 'refused')) {
    await table.write(changes?.gone(devices) ?? []);
    await table.end();
  }
  return warned > 0 ? `${counted(warned, 'row')} with warnings` : undefined;
}
