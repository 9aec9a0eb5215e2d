// Requests about whole measurements, whether or not the settings still name them. Each keeps to the
// read rate, and is made again through a short outage.
import { type Hold, type RecordedLayout, storedMeasurementsOf } from '#control';
import { layoutOf, type LayoutSettings } from '#config';
import type { AdminStore, Measurement, PointSelection, RawPoint, SeriesCount } from '#storage';
import type { Reader } from '#usage';

export interface PacedNode {
  readonly admin: AdminStore;
  readonly reader: Pick<Reader, 'paced'>;
}

/** What follows the prefix in the name of a measurement that has a series for each device. */
const PER_DEVICE = /^_(\d+[mhd]|journal|events|hints)$/;

/** Whether a measurement holds devices' points that Sluice wrote, under these settings or earlier ones. */
export function holdsDevices(
  settings: LayoutSettings,
  layouts: readonly RecordedLayout[],
  name: string,
): boolean {
  const prefix = settings.MEASUREMENT_PREFIX;
  return (
    layoutOf(settings).resolutions.some(({ measurement }) => measurement === name) ||
    layouts.flatMap(storedMeasurementsOf).includes(name) ||
    (name.startsWith(prefix) && PER_DEVICE.test(name.slice(prefix.length)))
  );
}

/** The measurements that have fields in an InfluxDB bucket. */
export async function measurementsIn(
  { reader, admin }: PacedNode,
  bucket: string,
): Promise<Measurement[]> {
  const found: Measurement[] = [];
  // InfluxDB 1.x lists those of every policy of the database.
  for (const name of await reader.paced(0, () => admin.measurements(bucket))) {
    const types = await reader.paced(0, () => admin.fieldTypes({ bucket, name }));
    if (types.size > 0) found.push({ bucket, name });
  }
  return found;
}

export const devicesIn = (
  { reader, admin }: PacedNode,
  measurements: readonly Measurement[],
): AsyncGenerator<string, undefined> =>
  admin.devices(measurements, { attempt: (request) => reader.paced(0, request) });

export const countSelected = (
  { reader, admin }: PacedNode,
  measurement: Measurement,
  selection: PointSelection,
): Promise<SeriesCount[]> =>
  reader.paced(selection.deviceIds.length, () => admin.count(measurement, selection));

export const totalOf = (counts: readonly SeriesCount[], of: 'points' | 'values'): number =>
  counts.reduce((sum, count) => sum + count[of], 0);

export async function* pagesOf(
  { reader, admin }: PacedNode,
  measurement: Measurement,
  selection: PointSelection,
): AsyncGenerator<RawPoint[]> {
  for (let afterNs: bigint | undefined; ;) {
    const request = (): Promise<RawPoint[]> => admin.page(measurement, selection, afterNs);
    const page = await reader.paced(selection.deviceIds.length, request);
    if (page.length === 0) return;
    yield page;
    afterNs = page.reduce((last, { timeNs }) => (timeNs > last ? timeNs : last), page[0].timeNs);
  }
}

/** Deletes some points, or all of them. No attempt begins once the hold has lapsed. */
export function deleteUnder(
  hold: Hold,
  { reader, admin }: PacedNode,
  measurement: Measurement,
  selection?: PointSelection,
): Promise<void> {
  return reader.paced(0, () => {
    hold.check();
    return admin.delete(measurement, selection);
  });
}

/**
 * InfluxDB 1.x deletes from every retention policy of a database. This names one that would lose
 * points to a delete, apart from the `expected` ones.
 */
export async function bystanderOf(
  node: PacedNode,
  measurement: Measurement,
  selection: PointSelection,
  expected: readonly string[],
): Promise<string | undefined> {
  for (const other of await node.reader.paced(0, () => node.admin.alsoDeleted(measurement))) {
    if (expected.includes(other.bucket)) continue;
    if ((await countSelected(node, other, selection)).length > 0) return other.bucket;
  }
  return undefined;
}
