import { formatMinute, MS_PER_MINUTE, publishTimeOf, type Series } from '#readings';
import { readVersions } from '../scan/journal';
import { batchesOf, type Query } from '../scan/query';
import { type Row, rowAt } from '../scan/rows';

/** One version of a reading, as the journal keeps it. */
export interface Version {
  readonly series: Series;
  readonly slotMs: number;
  readonly publishedAtMs: number;
  readonly row: Row;
}

/** This many slots make a reply of a few megabytes. */
const SLOTS_PER_BATCH = 72_000;

/** Gives the journal device by device, and each slot's versions from the oldest to the newest. */
export async function* versionsOf(
  query: Query,
  onAbsent: (deviceId: string) => void,
): AsyncGenerator<Version[]> {
  const { layout, range, horizons } = query;
  if (!layout.journal) return;
  const { measurement, minutes, slotSeconds } = layout.journal;
  if (range.from < horizons[0]) {
    const since = formatMinute(horizons[0], layout.zone);
    query.warn(`${measurement} is kept only from ${since}, so earlier versions may be gone`);
  }
  // Only a batch of one device takes several requests, so a device's rows stay together.
  for await (const [reader, deviceIds] of batchesOf(query, SLOTS_PER_BATCH * minutes)) {
    const absent = new Set(deviceIds);
    for await (const runs of readVersions(reader, deviceIds, range)) {
      for (const run of deviceIds.flatMap((id) => runs.filter((r) => r.series.deviceId === id))) {
        absent.delete(run.series.deviceId);
        yield run.minutes.map((slot, index) => ({
          series: run.series,
          slotMs: Math.round(slot * MS_PER_MINUTE),
          publishedAtMs: publishTimeOf(slot, slotSeconds, run.versions[index]),
          row: rowAt(run, index),
        }));
      }
    }
    for (const id of absent) onAbsent(id);
  }
}
