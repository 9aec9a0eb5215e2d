import { unstoredFields, type UnstoredFields } from '#influx';
import type { Walker } from './walker';

/** Throws if a measurement that is `needed` has none of the fields. Gives warnings of the rest. */
export async function checkFields(
  walkers: readonly Walker[],
  needed: (measurement: UnstoredFields) => boolean,
): Promise<string[]> {
  const byShard = walkers.map((walker) => walker.retry(() => unstoredFields(walker.store)));
  const found = (await Promise.all(byShard)).flat();
  const fatal = found.find((measurement) => measurement.none && needed(measurement));
  if (fatal) throw new Error(fatal.detail);
  return [...new Set(found.map(({ detail }) => detail))];
}
