import { field } from '#influx';
import { MS_PER_MINUTE } from '#readings';
import { endPoints } from '../scan/ends';
import { type Batch, devicesOf, select } from '../scan/select';
import type { UnsetClock } from './event';

/** A clock that loses power starts again in 1970 or 2000, and runs on from there until it is set. */
const UNSET = { from: 0, to: Date.UTC(2001, 0, 1) / MS_PER_MINUTE };

/**
 * Finds readings at times that no meter's clock should tell. They belong to some other range, so
 * InfluxDB 3 is not searched for them.
 */
export async function unsetClocksOf({ reader, deviceIds }: Batch): Promise<UnsetClock[]> {
  if (await reader.listsOnlyTheRange()) return [];
  // Such minutes are soon past any retention, and leave only their rollups.
  const tier = Math.max(
    0,
    (await reader.horizons()).findIndex((horizon = 0) => horizon < UNSET.to),
  );
  const { columns } = reader.layout.resolutions[tier];
  const calls = (tier === 0 ? columns : columns.slice(-1)).map(
    ({ name }) => `${tier === 0 ? 'count' : 'sum'}(${field(name)})`,
  );
  const selection = { reader, tier, deviceIds, range: UNSET };
  const counts = await select(
    { ...selection, isLookup: true },
    (from) => `SELECT ${calls.join(',')} ${from} GROUP BY *`,
  );
  const firsts = await endPoints({ ...selection, deviceIds: devicesOf(counts) }, 'first');
  return firsts.map(({ series, minute }) => {
    const cells = counts.find((count) => count.series.key === series.key)?.cells ?? [];
    const readings = Math.max(1, ...cells.map((cell) => cell || 0));
    return { kind: 'unset-clock', series, minute, readings };
  });
}
