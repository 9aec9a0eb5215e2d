import { type StoredRun } from '#storage';
import { formatMinute } from '#readings';
import { batchesOf, type Query } from '../scan/query';
import { readPieces, ROWS_PER_REQUEST } from '../scan/series';

/**
 * Gives the stored points of one tier, device by device. A device may come as several runs, and
 * one that has no points in the range is given to `onAbsent`.
 */
export async function* pointsOf(
  query: Query,
  onAbsent: (deviceId: string) => void,
): AsyncGenerator<StoredRun[]> {
  const { layout, range, horizons, tier = 0 } = query;
  const { minutes, measurement } = layout.resolutions[tier];
  if (range.from < horizons[tier]) {
    const since = formatMinute(horizons[tier], layout.zone);
    query.warn(`${measurement} is kept only from ${since}, so earlier points may be gone`);
  }
  // Only a batch of one device is read in several pieces, so a device's rows stay together.
  const pieceMinutes = ROWS_PER_REQUEST * minutes;
  for await (const [reader, deviceIds] of batchesOf(query, pieceMinutes)) {
    const absent = new Set(deviceIds);
    const cut = { tiers: [tier], windows: reader.windows[0], pieceMinutes };
    for await (const piece of readPieces(reader, deviceIds, range, cut)) {
      const runs = piece.series.flatMap(({ tiers }) => tiers[tier] ?? []);
      for (const { series } of runs) absent.delete(series.deviceId);
      yield deviceIds.flatMap((id) => runs.filter(({ series }) => series.deviceId === id));
    }
    for (const id of absent) onAbsent(id);
  }
}
