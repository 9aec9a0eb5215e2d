import { SluiceError } from '#common';
import { formatMinute, type Layout } from '#readings';
import { DEVICES_PER_BATCH, type Scope, type ShardReader } from './shard-reader';

/** Which points, totals or gaps are asked for. */
export interface Query extends Scope {
  readonly readers: readonly ShardReader[];
  readonly layout: Layout;
  /** The tier to read, or undefined for the one that suits the range. */
  readonly tier: number | undefined;
  /** How often the devices report, or `auto` to judge each series by its own readings. */
  readonly intervalMinutes: number | 'auto';
  /** `TAG_KEYS`, which may tell a device's channels apart. */
  readonly declaredTags: readonly string[] | undefined;
  /** By tier, the oldest minute that every shard keeps. */
  readonly horizons: readonly number[];
  readonly warn: (warning: string) => void;
  readonly onProgress: (devicesDone: number) => void;
}

export async function commonHorizons(readers: readonly ShardReader[]): Promise<number[]> {
  const byShard = await Promise.all(readers.map((reader) => reader.horizons()));
  return readers[0].tiers.map((tier) => Math.max(...byShard.map((own) => own[tier] ?? -Infinity)));
}

/** The tier that was asked for, or else the finest that keeps the whole range. It throws if that has begun to expire. */
export function finestKept({ layout, horizons, range, tier: asked }: Query): number {
  const tier =
    asked ??
    Math.max(
      0,
      horizons.findIndex((horizon) => horizon <= range.from),
    );
  if (range.from >= horizons[tier]) return tier;
  const since = formatMinute(horizons[tier], layout.zone);
  const problem = `${layout.resolutions[tier].measurement} is kept only from ${since}, so before then a missing reading cannot be told from an expired one. Give a later --from`;
  throw new SluiceError('bad-input', problem);
}

/** A small server adds up this many minutes, a month of 50 devices, well within the timeout. */
const MINUTES_PER_SUM = 2_250_000;

/** Goes through every shard, in batches whose devices have at most `mostMinutes` between them. */
export async function* batchesOf(
  query: Query,
  mostMinutes = MINUTES_PER_SUM,
): AsyncGenerator<[ShardReader, string[]]> {
  const { readers, range, onProgress } = query;
  const size = Math.min(DEVICES_PER_BATCH, Math.floor(mostMinutes / (range.to - range.from))) || 1;
  let done = 0;
  for (const reader of readers) {
    for await (const deviceIds of reader.deviceBatches(query, size)) {
      yield [reader, deviceIds];
      onProgress((done += deviceIds.length));
    }
  }
}
