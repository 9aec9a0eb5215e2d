import { listMeasurements, type PointSelection, prefixOf, Table, targetsOf } from '#influx';
import type { GroupLayout } from '#control';
import { edgeFrom, type Range, widened, type ShardReader } from '#usage';

/** A measurement of one shard that may hold selected points. */
export interface Place {
  readonly reader: ShardReader;
  readonly table: Table;
  /** The points that go for good. */
  readonly inside: PointSelection;
  /** Those and the rollups at the span's edges, which are deleted and built again. */
  readonly withEdges: PointSelection;
  /** It is in a retention policy that the settings do not name. */
  readonly foreign: boolean;
}

/** What follows the prefix in the name of a measurement that has a series for each device. */
const PER_DEVICE = /^_(\d+[mhd]|journal)$/;

export const isSpan = ({ from }: Range): boolean => Number.isFinite(from);

/** Finds every tier, including a journal or rollups that have left the settings. */
export async function placesOf(
  reader: ShardReader,
  records: readonly GroupLayout[],
  selection: PointSelection,
): Promise<Place[]> {
  const { store, layout } = reader;
  const places: Place[] = [];
  const add = async (table: Table, inside = selection, withEdges = selection): Promise<void> => {
    for (const one of [table, ...(await table.alsoReached())]) {
      places.push({ reader, table: one, inside, withEdges, foreign: one !== table });
    }
  };

  const configured = layout.resolutions.map(({ measurement }) => measurement);
  const recorded = records.flatMap(({ layout: { tiers, formerMeasurements } }) => [
    ...tiers.map(({ measurement }) => measurement),
    ...formerMeasurements,
  ]);
  const prefix = prefixOf(store);
  const isOurs = (name: string): boolean =>
    recorded.includes(name) ||
    // A span's hints stay, since they tell which windows around it must be rolled up again.
    (name === layout.hints.measurement && !isSpan(selection)) ||
    (name.startsWith(prefix) && PER_DEVICE.test(name.slice(prefix.length)));
  // The journal goes first, so that no minute is built from it again.
  for (const target of targetsOf(store)) {
    for (const name of await listMeasurements(store.client, target)) {
      const isReached = places.some(
        ({ table, foreign }) =>
          foreign && table.measurement === name && table.target.db === target.db,
      );
      if (isOurs(name) && !configured.includes(name) && !isReached)
        await add(new Table(store, target, name));
    }
  }
  for (const [tier, windows] of reader.windows.entries()) {
    const table = new Table(store, store.targetOf(tier), configured[tier]);
    if (!isSpan(selection)) {
      await add(table);
      continue;
    }
    const inside = { from: edgeFrom(windows, selection.from), to: windows.start(selection.to) };
    await add(table, { ...selection, ...inside }, { ...selection, ...widened(selection, windows) });
  }
  return places;
}

/** By series key, how many points a place holds. */
export const countAt = (
  { reader, table }: Place,
  selection: PointSelection,
): Promise<Map<string, number>> =>
  reader.paced(selection.deviceIds.length, () => table.count(selection));

export async function pointsAt(place: Place, selection: PointSelection): Promise<number> {
  return [...(await countAt(place, selection)).values()].reduce((sum, count) => sum + count, 0);
}
