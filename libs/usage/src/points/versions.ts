import { formatMinute, type Series, timesOfPoint } from '#readings';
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

/** This many minutes of all its devices fit in one request. */
const MINUTES_PER_BATCH = 14_400;

/** Gives the journal device by device, and each slot's versions from the oldest to the newest. */
export async function* versionsOf(
  query: Query,
  onAbsent: (deviceId: string) => void,
): AsyncGenerator<Version[]> {
  const { layout, range, horizons } = query;
  const { journal } = layout;
  if (!journal) return;
  const { measurement } = journal;
  if (range.from < horizons[0]) {
    const since = formatMinute(horizons[0], layout.zone);
    query.warn(`${measurement} is kept only from ${since}, so earlier versions may be gone`);
  }
  // Only a batch of one device takes several requests, so a device's rows stay together.
  for await (const [reader, deviceIds] of batchesOf(query, MINUTES_PER_BATCH)) {
    const absent = new Set(deviceIds);
    for await (const runs of readVersions(reader, deviceIds, range)) {
      for (const run of deviceIds.flatMap((id) => runs.filter((r) => r.series.deviceId === id))) {
        absent.delete(run.series.deviceId);
        yield run.minutes.map((_, index) => ({
          series: run.series,
          ...timesOfPoint(journal, run, index),
          row: rowAt(run, index),
        }));
      }
    }
    for (const id of absent) onAbsent(id);
  }
}
