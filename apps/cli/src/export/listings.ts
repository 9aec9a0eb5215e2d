import {
  gapsOf,
  pointsOf,
  type Query,
  readingsDue,
  rounded,
  rowAt,
  samplesOf,
  totalsOf,
  versionsOf,
} from '#audit';
import { counted, SluiceError } from '#common';
import type { StoredRun } from '#influx';
import { formatMinute, JOURNAL_TIER, MS_PER_MINUTE, printable, resolutionOf } from '#readings';
import { SeriesColumns } from './columns';
import type { Cell, Table } from './table';

/** A query, with what it takes to print its answer. */
export interface Listing extends Query {
  readonly tagKeys: readonly string[];
  readonly openTable: (header: readonly string[]) => Table;
}

const NAMED_DEVICES = 5;

/** Counts devices for a message, and keeps only the first few ids. */
class DeviceCount {
  count = 0;
  private readonly first: string[] = [];
  private last: string | undefined;

  /** A device that is added several times in a row counts once. */
  add(deviceId: string): void {
    if (deviceId === this.last) return;
    this.last = deviceId;
    if (this.count++ < NAMED_DEVICES) this.first.push(printable(JSON.stringify(deviceId), 100));
  }

  get text(): string {
    const more = this.count > NAMED_DEVICES ? ', ...' : '';
    return `${counted(this.count, 'device')} (${this.first.join(', ')}${more})`;
  }
}

const timeCell = ({ layout }: Query, minute: number): Cell => ({
  iso: formatMinute(minute, layout.zone),
});

/** A time with its seconds, and with its milliseconds if it has any. */
function instantCell({ layout }: Query, ms: number): Cell {
  const minute = formatMinute(Math.floor(ms / MS_PER_MINUTE), layout.zone);
  const seconds = new Date(ms).toISOString().slice(17, 23).replace('.000', '');
  return { iso: minute.slice(0, 17) + seconds + minute.slice(19) };
}

export async function listVersions(listing: Listing): Promise<void> {
  const { layout, only, tagKeys, warn } = listing;
  const fields = layout.fields.map(({ name }) => name);
  const before = ['timestamp', 'published'];
  const columns = new SeriesColumns(layout.deviceTag, tagKeys, { before, fields });
  const table = listing.openTable(columns.header);
  const absent = new DeviceCount();
  for await (const versions of versionsOf(listing, (id) => absent.add(id))) {
    const labels = columns.cellsOf(versions[0].series);
    await table.write(
      versions.map(({ slotMs, publishedAtMs, row }) => [
        ...labels,
        instantCell(listing, slotMs),
        instantCell(listing, publishedAtMs),
        ...row,
      ]),
    );
  }
  const nothing = `${resolutionOf(layout, JOURNAL_TIER).measurement} holds nothing in this range`;
  if (only && absent.count > 0) warn(`${nothing} for ${absent.text}`);
  else if (!table.begun) warn(nothing);
  await table.end();
}

export async function listPoints(listing: Listing): Promise<void> {
  const { layout, tier = 0, only, tagKeys, warn } = listing;
  const { measurement, columns: stored } = layout.resolutions[tier];
  const fields = stored.map(({ name }) => name);
  const columns = new SeriesColumns(layout.deviceTag, tagKeys, { before: ['timestamp'], fields });
  const table = listing.openTable(columns.header);
  const [absent, crowded] = [new DeviceCount(), new DeviceCount()];
  function* rowsOf(runs: readonly StoredRun[]): Generator<Cell[]> {
    for (const run of runs) {
      const labels = columns.cellsOf(run.series);
      if (run.crowded.length > 0) crowded.add(run.series.deviceId);
      for (const [index, minute] of run.minutes.entries()) {
        const row = rowAt(run, index);
        yield [...labels, timeCell(listing, minute), ...(tier === 0 ? row : rounded(layout, row))];
      }
    }
  }
  for await (const runs of pointsOf(listing, (id) => absent.add(id)))
    await table.write(rowsOf(runs));

  const nothing = `${measurement} holds nothing in this range`;
  if (only && absent.count > 0) warn(`${nothing} for ${absent.text}`);
  else if (!table.begun) warn(nothing);
  if (crowded.count === 0) return table.end();
  const problem = `${measurement} has several points within one minute for ${crowded.text}, and only the first of each was printed. \`sluice verify\` lists them`;
  throw new SluiceError('bad-input', problem);
}

/** Prints one row for each series. A device with a total that is in doubt gets no row at all. */
export async function listTotals(listing: Listing): Promise<void> {
  const { layout, range, only, tagKeys, warn } = listing;
  const fields = layout.fields.map(({ name }) => name);
  const after = ['samples', 'expected_samples'];
  const columns = new SeriesColumns(layout.deviceTag, tagKeys, { fields, after });
  const table = listing.openTable(columns.header);
  const expected = readingsDue(listing, range);
  const [absent, short, recounted, refused] = Array.from({ length: 4 }, () => new DeviceCount());
  let firstProblem: string | undefined;
  for await (const batch of totalsOf(listing)) {
    const rows: Cell[][] = [];
    for (const { deviceId, totals, problem, disputed } of batch) {
      firstProblem ??= problem;
      const samples = totals.reduce((sum, { row }) => sum + samplesOf(row), 0);
      if (problem) refused.add(deviceId);
      else if (samples === 0) absent.add(deviceId);
      else if (samples < expected) short.add(deviceId);
      if (disputed && !problem) recounted.add(deviceId);
      // A device that was asked for by name gets a row even if nothing is stored for it.
      const blank =
        only && !problem && samples === 0 ? [{ series: { deviceId, key: '' }, row: [] }] : [];
      for (const { series, row } of [...totals, ...blank]) {
        const values = fields.map((_, column) => row.at(column) ?? null);
        rows.push([...columns.cellsOf(series), ...values, samplesOf(row), expected]);
      }
    }
    await table.write(rows);
  }

  if (recounted.count > 0) {
    warn(
      `The tiers disagree for ${recounted.text}, so each window was taken from the tier that holds all of it. \`sluice verify\` lists the differences`,
    );
  }
  if (short.count > 0) {
    warn(`Fewer samples than expected for ${short.text}; --gaps lists what is missing`);
  }
  const nothing = 'Nothing is stored in this range';
  if (absent.count > 0) warn(`${nothing} for ${absent.text}${only ? '' : ', left out'}`);
  else if (!table.begun && refused.count === 0) warn(nothing);
  if (firstProblem === undefined) return table.end();
  const problem = `No exact total, and so no row, for ${refused.text}. For the first, ${firstProblem}`;
  throw new SluiceError('bad-input', problem);
}

export async function listGaps(listing: Listing): Promise<void> {
  const table = listing.openTable(['device', 'from', 'to', 'missing_samples']);
  const time = (minute: number): Cell => timeCell(listing, minute);
  for await (const gaps of gapsOf(listing)) {
    await table.write(gaps.map((gap) => [gap.deviceId, time(gap.from), time(gap.to), gap.missing]));
  }
  await table.end();
}
