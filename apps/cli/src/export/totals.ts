import { counted } from '#common';
import type { Report, UsageRow } from '#usage';
import { Changes, type TotalsShape } from './changes';
import { Columns } from './columns';
import type { Sheet } from './files';
import type { Listing } from './listings';
import type { Cell } from './table';

const CLOSING = ['samples', 'expected_samples', 'warnings'];

/** The columns of a report's totals, and a row's cells under them. */
async function shapeOf(
  report: Report,
): Promise<TotalsShape & { cellsOf: (row: UsageRow) => Cell[] }> {
  const { groupBy, accounts, every, bands } = report.question;
  const keys = groupBy ?? (accounts ? [] : ['device', ...(await report.tagKeys())]);
  // Without --group-by, a stored tag may itself be named `device`.
  const deviceAt = keys.indexOf('device');
  const tagKeys = keys.filter((_, at) => at !== deviceAt);
  const first = accounts ? ['account'] : [];
  const last = [...(every ? ['from', 'to'] : []), ...(bands ? ['band'] : [])];
  const names = report.valueNames;
  const columns = new Columns(tagKeys, names, [...first, ...last, ...CLOSING]);
  const withDevice = <T>(tags: readonly T[], device: T): T[] =>
    deviceAt < 0 ? [...tags] : tags.toSpliced(deviceAt, 0, device);
  const isTime = (name: string): boolean =>
    name.endsWith('_peak_at') && names.includes(name.slice(0, -3));
  return {
    labels: [...first, ...withDevice(columns.tags, 'device'), ...last],
    tags: groupBy ? [] : columns.tags,
    values: columns.fields,
    closing: CLOSING,
    cellsOf: (row) => [
      ...(accounts ? [row.account ?? null] : []),
      ...withDevice(columns.tagCells(row.tags), row.device ?? null),
      ...(every ? [{ iso: row.from ?? '' }, { iso: row.to ?? '' }] : []),
      ...(bands ? [row.band ?? null] : []),
      ...names.map((name) => {
        const value = row.values[name];
        return typeof value === 'string' && isTime(name) ? { iso: value } : value;
      }),
      row.samples,
      row.expectedSamples,
      row.warnings.map(({ text }) => text).join('; '),
    ],
  };
}

/** Prints the totals or, given an earlier output, only those that have changed since. */
export async function listTotals(
  { report, openTable }: Listing,
  earlier: Sheet | undefined,
): Promise<string | undefined> {
  const shape = await shapeOf(report);
  const changes = earlier && new Changes(earlier, shape);
  const table = openTable(changes?.header ?? [...shape.labels, ...shape.values, ...CLOSING]);
  let warned = 0;
  for await (const rows of report.totals()) {
    warned += rows.filter(({ warnings }) => warnings.length > 0).length;
    const cells = rows.map(shape.cellsOf);
    await table.write(changes ? cells.flatMap((row) => changes.compare(row)) : cells);
  }
  // A device that was refused has no row, and must not be taken for one that is gone.
  if (!report.warnings.some(({ kind }) => kind === 'refused')) {
    await table.write(changes?.gone() ?? []);
    await table.end();
  }
  return warned > 0 ? `${counted(warned, 'row')} with warnings` : undefined;
}
