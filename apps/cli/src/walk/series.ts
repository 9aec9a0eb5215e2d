import type { StoredRun } from '#influx';
import type { Series } from '#readings';
import type { RegisterReading } from '#storage';
import { registersOf } from './layout';
import type { Range } from './range';
import type { Walker } from './walker';

/** What one series has stored over whole windows of the coarsest tier. */
export interface StoredSeries {
  readonly series: Series;
  readonly tiers: (StoredRun | undefined)[];
  /** By field, each register's last reading before those windows. */
  readonly before: (RegisterReading | undefined)[];
}

/** Every tier of some devices. `before` is left for `findPrevious`. */
export async function readSeries(
  walker: Walker,
  deviceIds: readonly string[],
  range: Range,
): Promise<StoredSeries[]> {
  const found = new Map<string, StoredSeries>();
  for (const tier of walker.store.layout.resolutions.keys()) {
    for (const run of await walker.read(tier, deviceIds, range)) {
      const { series } = run;
      const stored: StoredSeries = found.get(series.key) ?? { series, tiers: [], before: [] };
      stored.tiers[tier] = run;
      found.set(series.key, stored);
    }
  }
  return [...found.values()];
}

/** Looks in a range for the previous reading of each register that has minutes and lacks one. */
export async function findPrevious(
  walker: Walker,
  all: readonly StoredSeries[],
  range: Range,
  fields: readonly number[] = registersOf(walker.store.layout),
): Promise<void> {
  const { store } = walker;
  for (const field of fields) {
    const lacking = all.filter(({ tiers, before }) => tiers[0] && !before[field]);
    const spans = lacking.map(({ series }) => ({ series, ...range }));
    const found = await walker.paced(spans.length, () => store.readRegister(field, 'last', spans));
    lacking.forEach(({ before }, index) => (before[field] = found[index]));
  }
}
