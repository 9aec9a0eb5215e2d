import {
  gapsOf,
  pointsOf,
  type Query,
  rounded,
  type Row,
  rowAt,
  silentDevicesOf,
  versionsOf,
} from '#usage';
import { counted, SluiceError } from '#common';
import { type StoredRun } from '#storage';
import {
  type Column,
  formatMinute,
  fromRowValue,
  MS_PER_MINUTE,
  printable,
  resolutionOf,
} from '#readings';
import { SeriesColumns } from './columns';
import type { Cell, Table } from './table';

/** A query, with what it takes to print its answer. */
export interface Listing extends Query {
  readonly tagKeys: readonly string[];
  readonly groupKeys: readonly string[] | undefined;
  /** What puts every total in doubt. */
  readonly warningsForAll: readonly string[];
  /** Notes something for which `--strict` fails the command. */
  readonly doubt: (what: string) => void;
  readonly openTable: (header: readonly string[]) => Table;
}

const NAMED_DEVICES = 5;

/** Counts devices for a message, and keeps only the first few ids. */
export class DeviceCount {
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

const valueCells = (columns: readonly Column[], row: Row): Cell[] =>
  row.map((value, at) => fromRowValue(columns[at], value));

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
        ...valueCells(layout.fields, row),
      ]),
    );
  }
  const nothing = `${resolutionOf(layout, 'journal').measurement} holds nothing in this range`;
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
        yield [
          ...labels,
          timeCell(listing, minute),
          ...valueCells(stored, tier === 0 ? row : rounded(layout, row)),
        ];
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

export async function listGaps(listing: Listing): Promise<void> {
  const after = ['from', 'to', 'missing_samples'];
  const columns = new SeriesColumns(listing.layout.deviceTag, listing.tagKeys, {
    fields: [],
    after,
  });
  // The tags come last, so that the other columns keep their places whichever tags are stored.
  const table = listing.openTable(['device', ...after, ...columns.header.slice(1, -after.length)]);
  let count = 0;
  for await (const gaps of gapsOf(listing)) {
    count += gaps.length;
    await table.write(
      gaps.map(({ series, from, to, missing }) => {
        const [device, ...tags] = columns.cellsOf(series);
        return [device, timeCell(listing, from), timeCell(listing, to), missing, ...tags];
      }),
    );
  }
  await table.end();
  if (count > 0) listing.doubt(counted(count, 'gap'));
}

export async function listSilent(listing: Listing): Promise<void> {
  const names = { fields: [], after: ['last_reading'] };
  const columns = new SeriesColumns(listing.layout.deviceTag, listing.tagKeys, names);
  const table = listing.openTable(columns.header);
  let count = 0;
  for await (const lasts of silentDevicesOf(listing)) {
    count += lasts.length;
    await table.write(
      lasts.map(({ series, minute }) => [...columns.cellsOf(series), timeCell(listing, minute)]),
    );
  }
  await table.end();
  if (count > 0) listing.doubt(counted(count, 'silent device'));
}
