import { fromDevices, tagKeys } from '#influx';
import { acquireAll } from '#leaky-bucket';
import { type Column, type Series, seriesKey, toRowValue, type Tier } from '#readings';
import type { Range } from './range';
import type { ShardReader } from './shard-reader';

/** InfluxDB adds up this many values for about the cost of reading one series. */
const VALUES_PER_READ = 2000;

/** Some devices of one shard, at one tier and over a range. */
export interface Selection<T extends Tier = number> {
  readonly reader: ShardReader;
  readonly tier: T;
  readonly deviceIds: readonly string[];
  readonly range: Range;
  /** It nearly always finds nothing, so it costs one read whatever the number of devices. */
  readonly isLookup?: boolean;
}

/** Some devices of one shard over a range, at no tier in particular. */
export type Batch = Omit<Selection, 'tier'>;

/** One row of an answer. A cell that holds no value of its column's type is NaN. */
export interface Selected {
  readonly series: Series;
  readonly minute: number;
  readonly cells: number[];
}

/**
 * Has InfluxDB answer a statement, which is built around the selection's `FROM ... WHERE ...`.
 * The cells are numbers unless `columns` gives their types.
 */
export async function select(
  { reader, tier, deviceIds, range: { from, to }, isLookup }: Selection<Tier>,
  statementOf: (source: string) => string,
  columns: readonly Pick<Column, 'type'>[] = [],
): Promise<Selected[]> {
  if (deviceIds.length === 0 || from >= to) return [];
  const { store, layout } = reader;
  const statement = statementOf(fromDevices(store, tier, deviceIds, from, to));
  const [result] = await reader.paced(isLookup ? 1 : deviceIds.length, () =>
    store.client.query(store.targetOf(tier), [statement]),
  );
  return result.flatMap(({ tags = {}, values = [] }) => {
    const series = { deviceId: tags[layout.deviceTag], key: seriesKey(tags) };
    return values.map(([seconds, ...cells]) => ({
      series,
      minute: Math.floor(Number(seconds) / 60),
      cells: cells.map((cell, at) => toRowValue(columns.at(at) ?? {}, cell)),
    }));
  });
}

/** Sorts things into lists by some key, and keeps their order. */
export function groupedBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export const devicesOf = (some: Iterable<{ readonly series: Series }>): string[] => [
  ...groupedBy(some, ({ series }) => series.deviceId).keys(),
];

/** Charges the read rate for the values that InfluxDB went through to give an answer. */
export const payForValues = ({ readAllowance }: ShardReader, values: number): Promise<void> =>
  acquireAll(readAllowance, Math.floor(values / VALUES_PER_READ));

/** The keys of every tag that is stored at any tier, sorted and without the device tag. */
export async function storedTagKeys(readers: readonly ShardReader[]): Promise<string[]> {
  const keys = new Set<string>();
  for (const reader of readers) {
    for (const tier of reader.tiersWithJournal) {
      for (const key of await reader.paced(0, () => tagKeys(reader.store, tier))) keys.add(key);
    }
    keys.delete(reader.layout.deviceTag);
  }
  return [...keys].sort();
}
