import { field } from '#influx';
import { resolutionOf, type Series, type Tier } from '#readings';
import type { Range } from './range';
import { select, type Selected, type Selection } from './select';

export type End = 'first' | 'last';

/** The first or last points of each series, which InfluxDB finds without reading the others. */
export function endPoints(selection: Selection<Tier>, end: End, count = 1): Promise<Selected[]> {
  const { columns } = resolutionOf(selection.reader.layout, selection.tier);
  const names = columns.map(({ name }) => field(name)).join(',');
  const order = end === 'last' ? ' ORDER BY time DESC' : '';
  return select(
    selection,
    (from) => `SELECT ${names} ${from} GROUP BY *${order} LIMIT ${count}`,
    columns,
  );
}

/** A series with the minutes of its first and last points. */
export interface Lifetime {
  readonly series: Series;
  readonly first: number;
  readonly last: number;
}

/** The lifetime of each series that the devices have ever had, the oldest first. */
export async function lifetimesOf(selection: Selection): Promise<Lifetime[]> {
  const ever: Range = await selection.reader.historyAround(selection.range);
  const firsts = await endPoints({ ...selection, range: ever }, 'first');
  const lasts = await endPoints({ ...selection, range: ever }, 'last');
  const lastOf = new Map(lasts.map(({ series, minute }) => [series.key, minute]));
  return firsts
    .map(({ series, minute }) => ({
      series,
      first: minute,
      last: lastOf.get(series.key) ?? minute,
    }))
    .sort((a, b) => a.first - b.first);
}
