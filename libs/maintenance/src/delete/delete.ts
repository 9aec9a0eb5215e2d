import { sleep, SluiceError, systemClock, UsageError } from '#common';
import { closedBeforeOf } from '#config';
import { describeStored, holdWorkers, type RecordedLayout } from '#control';
import { canSelectByTag, type PointSelection } from '#influx';
import { formatMinute, tagsOf } from '#readings';
import { recordsReached, withFormerFields } from '../migrate/plan';
import { overlap, widened, type ShardReader, withShards } from '#usage';
import type { WindowFinding } from '../verify/findings';
import type { VerifySettings } from '../verify/job';
import { checkEdges, verifyEdges } from './edges';
import { countAt, isSpan, type Place, placesOf, pointsAt } from './places';

/** A device that is still sending would keep a delete going for ever. */
const MOST_ROUNDS = 4;
/** A batch of rollups is given this long to be written, once it has been gathered. */
const OPEN_BATCH_MS = 1000;

/** The selected points of one measurement. */
export interface Found {
  readonly shard: string;
  readonly bucket: string;
  readonly measurement: string;
  /** It is in another retention policy, which InfluxDB 1.x deletes from as well. */
  readonly foreign: boolean;
  /** By series key, how many there are. */
  readonly points: ReadonlyMap<string, number>;
}

export interface DeleteJob {
  readonly settings: VerifySettings;
  /** Without a span, its times are infinite. */
  readonly selection: PointSelection;
  /** Is shown what would go, before anything does. Unless it gives true, nothing does. */
  readonly approve: (found: readonly Found[]) => Promise<boolean>;
  readonly warn: (warning: string) => void;
}

export type DeleteResult =
  | 'nothing-stored'
  | 'declined'
  /** Rollups near the span's edges that differ from their minutes, and that no repair may write. */
  | { readonly differing: readonly WindowFinding[] };

async function checkShard(reader: ShardReader, { selection, warn }: DeleteJob): Promise<void> {
  const { store, layout } = reader;
  const key = Object.keys(selection.tags ?? {}).find((one) => !canSelectByTag(store, one));
  if (key === layout.deviceTag)
    throw new UsageError(`${key} names the device; give it as --device`);
  if (key !== undefined)
    throw new UsageError(
      `InfluxQL cannot select by a tag named ${JSON.stringify(key)}; leave it out`,
    );
  if (!(await reader.control.records.canDelete())) {
    const problem = `InfluxDB at ${store.client.url} cannot delete points by InfluxQL, as only 1.x and 2.x can. Use the server's own tools, or let retention remove them`;
    throw new SluiceError('bad-settings', problem);
  }
  for (const mismatch of (await reader.paced(0, () => describeStored(reader.control))).problems) {
    // The edges of a span are built with the settings, and a whole series needs none of them.
    if (isSpan(selection)) throw new SluiceError('bad-settings', mismatch);
    warn(mismatch);
  }
}

async function checkPlace(place: Place, { settings, selection }: DeleteJob): Promise<void> {
  const { table, inside, withEdges, foreign } = place;
  const closedBefore = closedBeforeOf(settings) ?? -Infinity;
  const closed = { ...withEdges, ...overlap(withEdges, { from: -Infinity, to: closedBefore }) };
  if (selection.from < closedBefore && (await pointsAt(place, closed)) > 0) {
    const time = formatMinute(closedBefore, settings.TIME_ZONE);
    const problem = `${table.measurement} holds selected points from before CLOSED_BEFORE (${time}), so nothing was deleted. Give a span from then on or, to delete closed periods too, run this without that setting`;
    throw new SluiceError('bad-input', problem);
  }
  if (foreign && (await pointsAt(place, withEdges)) > (await pointsAt(place, inside))) {
    const problem = `${table.target.name} also holds ${table.measurement} at the span's edges. InfluxDB 1.x would delete those rollups too, and Sluice could not build them again there. Give a span of whole windows, or move those points first`;
    throw new SluiceError('bad-input', problem);
  }
}

/** Deletes from one shard while its workers hold their writes. */
async function deleteFrom(reader: ShardReader, places: readonly Place[]): Promise<void> {
  await holdWorkers([reader], { purpose: 'delete', workers: 'may-run' }, async (hold) => {
    for (const place of places.filter((one) => one.reader === reader)) {
      if ((await pointsAt(place, place.withEdges)) === 0) continue;
      hold.check();
      await reader.paced(0, () => place.table.delete(place.withEdges));
    }
  });
}

/** The shards on which some place holds points. */
async function shardsHolding(
  places: readonly Place[],
  selectionOf: (place: Place) => PointSelection,
): Promise<Set<ShardReader>> {
  const holding = new Set<ShardReader>();
  for (const place of places) {
    if (!holding.has(place.reader) && (await pointsAt(place, selectionOf(place))) > 0)
      holding.add(place.reader);
  }
  return holding;
}

/**
 * A worker may write a rollup from its cache after the delete. It then sees the mark and corrects
 * it, unless no row is left under it. So what is left once the open batches have ended goes too.
 */
async function deleteUntilGone(
  places: readonly Place[],
  first: Set<ShardReader>,
  { settings, selection }: DeleteJob,
): Promise<DeleteResult> {
  const repairEdges = async (): Promise<WindowFinding[]> =>
    isSpan(selection) ? (await verifyEdges(selection, settings, { repair: true })).differing : [];
  const { windows } = places[0].reader;
  const isStale = ({ kind, series, tier, minute }: WindowFinding): boolean =>
    kind === 'no-minutes' &&
    minute < selection.to &&
    windows[tier].end(minute) > selection.from &&
    Object.entries(selection.tags ?? {}).every(
      ([key, value]) => (new Map(Object.entries(tagsOf(series.key))).get(key) ?? '') === value,
    );

  for (let round = 1, holding = first; round <= MOST_ROUNDS; round++) {
    await Promise.all([...holding].map((reader) => deleteFrom(reader, places)));
    await repairEdges();
    await sleep(systemClock, 2 * settings.ROLLUP_FLUSH_INTERVAL_MS + OPEN_BATCH_MS);
    const differing = await repairEdges();
    const part = differing.some(isStale) ? 'withEdges' : 'inside';
    holding = await shardsHolding(places, (place) => place[part]);
    if (holding.size === 0) return { differing };
  }
  const problem = `Selected points were still arriving after ${MOST_ROUNDS} rounds of deleting. Stop what publishes them`;
  throw new SluiceError('store-failed', problem);
}

/** Deletes the selected points from every tier and shard, and builds the windows at the edges again. */
export function deletePoints(job: DeleteJob): Promise<DeleteResult> {
  const { selection } = job;
  return withShards(job.settings, async (readers) => {
    const places: Place[] = [];
    const layouts: RecordedLayout[] = [];
    for (const reader of readers) {
      await checkShard(reader, job);
      const records = await recordsReached(reader);
      layouts.push(...records.map(({ layout }) => layout));
      places.push(...(await reader.paced(0, () => placesOf(reader, records, selection))));
    }
    // Even an empty span is gone through, since its edges may be stale or an earlier run was killed.
    const around = isSpan(selection)
      ? { ...selection, ...widened(selection, readers[0].coarsest) }
      : selection;
    const holding = await shardsHolding(places, () => around);
    if (holding.size === 0) return 'nothing-stored';

    const settings = withFormerFields(job.settings, await readers[0].control.wanted(), layouts);
    const found: Found[] = [];
    for (const place of places.filter(({ reader }) => holding.has(reader))) {
      const { reader, table, inside, foreign } = place;
      await checkPlace(place, job);
      const points = await countAt(place, inside);
      if (points.size === 0) continue;
      found.push({
        shard: reader.shard,
        bucket: table.target.name,
        measurement: table.measurement,
        foreign,
        points,
      });
    }
    if (isSpan(selection)) await checkEdges(readers, selection, settings);
    if (!(await job.approve(found))) return 'declined';

    return deleteUntilGone(places, holding, { ...job, settings }).catch((cause: unknown) => {
      const problem = `${(cause as Error).message}\nThe delete is unfinished, and totals near it may be wrong until the same command has been run again`;
      throw new SluiceError('store-failed', problem, { cause });
    });
  });
}
