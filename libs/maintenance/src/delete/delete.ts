import { sleep, SluiceError, UsageError } from '#common';
import { closedBeforeOf } from '#config';
import { holdWorkers } from '#control';
import { formatMinute } from '#readings';
import type { Finding } from '#rollup';
import type { Measurement, PointSelection, SeriesCount } from '#storage';
import { edgeFrom, overlap, widened } from '#usage';
import {
  holdsDevices,
  type MaintenanceSettings,
  misfitsOf,
  type OpenShards,
  openShards,
  type Shard,
  withFormerFields,
} from '../shard';
import { Edges } from './edges';

/** A device that is still sending would keep a delete going for ever. */
const MOST_ROUNDS = 4;
/** A batch of rollups is given this long to be written, once it has been gathered. */
const OPEN_BATCH_MS = 1000;

/** The selected points of one measurement. */
export interface SelectedPoints {
  readonly shard: string;
  readonly measurement: Measurement;
  /** It is in another retention policy, which InfluxDB 1.x deletes from as well. */
  readonly foreign: boolean;
  readonly counts: readonly SeriesCount[];
}

export interface DeleteJob {
  readonly settings: MaintenanceSettings;
  /** Without a span, its times are infinite. */
  readonly selection: PointSelection;
  /** Is shown what would go, before anything does. Unless it gives true, nothing does. */
  readonly approve: (found: readonly SelectedPoints[]) => Promise<boolean>;
  readonly warn: (warning: string) => void;
}

export type DeleteResult =
  | 'nothing-stored'
  | 'declined'
  /** Rollups near the span's edges that differ from their minutes, and that no repair may write. */
  | { readonly differing: readonly Finding[] };

/** A measurement of one shard that may hold selected points. */
interface Target {
  readonly shard: Shard;
  readonly measurement: Measurement;
  /** The points that go for good. */
  readonly inside: PointSelection;
  /** Those and the rollups at the span's edges, which are deleted and built again. */
  readonly withEdges: PointSelection;
  readonly foreign: boolean;
  /** It holds rollups or events, which a span's edges put back. */
  readonly isComputed: boolean;
}

const isSpan = ({ from }: PointSelection): boolean => Number.isFinite(from);

const countAt = (
  { shard, measurement }: Target,
  selection: PointSelection,
): Promise<SeriesCount[]> =>
  shard.reader.paced(selection.deviceIds.length, () => shard.admin.count(measurement, selection));

async function pointsAt(target: Target, selection: PointSelection): Promise<number> {
  return (await countAt(target, selection)).reduce((sum, { points }) => sum + points, 0);
}

/**
 * Finds every tier, including a journal or rollups that have left the settings. The coarsest
 * rollups come first, so that a delete which is killed leaves none that has lost its minutes.
 */
async function targetsOf(shard: Shard, selection: PointSelection): Promise<Target[]> {
  const { reader, admin, control } = shard;
  const buckets = await control.records.buckets();
  const targets: Target[] = [];
  const add = async (
    own: Measurement,
    isComputed: boolean,
    inside = selection,
    withEdges = selection,
  ): Promise<void> => {
    const isListed = ({ bucket, name }: Measurement): boolean =>
      targets.some(({ measurement }) => measurement.bucket === bucket && measurement.name === name);
    if (isListed(own)) return;
    for (const measurement of [own, ...(await reader.paced(0, () => admin.alsoDeleted(own)))]) {
      targets.push({
        shard,
        measurement,
        inside,
        withEdges,
        foreign: measurement !== own,
        isComputed,
      });
    }
  };
  for (const [tier, windows] of [...reader.windows.entries()].slice(1).reverse()) {
    const measurement = { ...admin.measurementOf(tier), bucket: buckets.rollups };
    if (!isSpan(selection)) await add(measurement, true);
    else {
      const inside = {
        ...selection,
        from: edgeFrom(windows, selection.from),
        to: windows.start(selection.to),
      };
      await add(measurement, true, inside, { ...selection, ...widened(selection, windows) });
    }
  }
  const minutes = { ...admin.measurementOf(0), bucket: buckets.minutes };
  // The journal goes before the minutes, so that none is built from it again.
  for (const bucket of new Set([buckets.rollups, buckets.minutes])) {
    for (const name of await reader.paced(0, () => admin.measurements(bucket))) {
      if (name === minutes.name || !holdsDevices(shard, name)) continue;
      await add({ bucket, name }, name === reader.layout.events.measurement);
    }
  }
  await add(minutes, false);
  return targets;
}

async function checkShards(
  shards: readonly Shard[],
  { selection, warn }: DeleteJob,
): Promise<void> {
  const tags = Object.entries(selection.tags ?? {});
  const storedKeys = new Set<string>();
  for (const { reader, admin, control } of shards) {
    for (const [key] of tags) {
      if (key === reader.layout.deviceTag)
        throw new UsageError(`${key} names the device; give it as --device`);
      if (admin.canSelectByTag(key)) continue;
      throw new UsageError(
        `InfluxQL cannot select by a tag named ${JSON.stringify(key)}; leave it out`,
      );
    }
    if (!(await admin.canDelete())) {
      const problem = `InfluxDB at ${control.records.url} cannot delete points by InfluxQL, as only 1.x and 2.x can. Use the server's own tools, or let retention remove them`;
      throw new SluiceError('bad-settings', problem);
    }
    for (const tier of tags.length > 0 ? reader.tiersWithJournal : []) {
      for (const key of await reader.paced(0, () => reader.queries.tagKeys(tier)))
        storedKeys.add(key);
    }
  }
  // Every series lacks a tag whose key is mistyped, so that would select them all.
  const unknown = tags.find(([key, value]) => value === '' && !storedKeys.has(key));
  if (unknown) {
    throw new UsageError(
      `No stored series has a tag named ${JSON.stringify(unknown[0])}, so --tag ${unknown[0]}= would select the whole device. The stored tags are ${[...storedKeys].sort().join(', ') || 'none'}`,
    );
  }
  for (const misfit of misfitsOf(shards)) {
    // The edges of a span are built with the settings, and a whole series needs none of them.
    if (isSpan(selection)) throw new SluiceError('bad-settings', misfit);
    warn(misfit);
  }
}

async function checkTarget(target: Target, { settings, selection }: DeleteJob): Promise<void> {
  const { shard, measurement, inside, withEdges, foreign } = target;
  const closedBefore = closedBeforeOf(settings) ?? -Infinity;
  const closed = { ...withEdges, ...overlap(withEdges, { from: -Infinity, to: closedBefore }) };
  if (selection.from < closedBefore && (await pointsAt(target, closed)) > 0) {
    const time = formatMinute(closedBefore, settings.TIME_ZONE);
    const problem = `${measurement.name} holds selected points from before CLOSED_BEFORE (${time}), so nothing was deleted. Give a span from then on or, to delete closed periods too, run this without that setting`;
    throw new SluiceError('bad-input', problem);
  }
  // Rollups that were moved away from the minutes have left stale copies there, which nobody reads.
  const isArchive =
    foreign && measurement.bucket !== (await shard.control.records.buckets()).minutes;
  if (isArchive && (await pointsAt(target, withEdges)) > (await pointsAt(target, inside))) {
    const problem = `${measurement.bucket} also holds ${measurement.name} at the span's edges. InfluxDB 1.x would delete those rollups too, and Sluice could not build them again there. Give a span of whole windows, or move those points first`;
    throw new SluiceError('bad-input', problem);
  }
}

async function anyHolds(
  targets: readonly Target[],
  selectionOf: (target: Target) => PointSelection,
): Promise<boolean> {
  for (const target of targets) if ((await pointsAt(target, selectionOf(target))) > 0) return true;
  return false;
}

/**
 * A worker may have computed a rollup before the hold, and write it afterwards. It then corrects it,
 * unless no row is left under it. So what is left once the open batches have ended goes too.
 */
async function deleteUntilGone(
  shards: readonly Shard[],
  targets: readonly Target[],
  { settings, selection }: DeleteJob,
): Promise<DeleteResult> {
  const edges = isSpan(selection) ? shards.map((shard) => new Edges(shard, selection)) : [];
  const mustBeEmpty = targets.filter(({ isComputed }) => !isComputed || !isSpan(selection));
  for (let round = 1; round <= MOST_ROUNDS; round++) {
    const differing = await holdWorkers(
      shards,
      { purpose: 'delete', workers: 'may-run' },
      async (hold) => {
        for (const target of targets) {
          const { shard, measurement, withEdges } = target;
          if ((await pointsAt(target, withEdges)) === 0) continue;
          hold.check();
          await shard.reader.paced(0, () => shard.admin.delete(measurement, withEdges));
        }
        return (await Promise.all(edges.map((edge) => edge.rebuild()))).flat();
      },
    );
    await sleep(shards[0].control.clock, 2 * settings.ROLLUP_FLUSH_INTERVAL_MS + OPEN_BATCH_MS);
    const stale = await Promise.all(edges.map((edge) => edge.areStale()));
    if (!stale.includes(true) && !(await anyHolds(mustBeEmpty, ({ inside }) => inside)))
      return { differing };
  }
  const problem = `Selected points were still arriving after ${MOST_ROUNDS} rounds of deleting. Stop what publishes them`;
  throw new SluiceError('store-failed', problem);
}

/** Deletes the selected points from every tier and shard, and builds the windows at the edges again. */
export async function deletePoints(
  job: DeleteJob,
  open: OpenShards = openShards,
): Promise<DeleteResult> {
  const { selection } = job;
  const settings = await open(job.settings, async (shards) => {
    await checkShards(shards, job);
    const layouts = shards.flatMap(({ meaning }) => meaning.layouts.map(({ layout }) => layout));
    return withFormerFields(job.settings, layouts);
  });
  return open(settings, async (shards) => {
    const targets = (await Promise.all(shards.map((shard) => targetsOf(shard, selection)))).flat();
    // Even an empty span is gone through, since its edges may be stale or an earlier run was killed.
    const around = isSpan(selection)
      ? { ...selection, ...widened(selection, shards[0].reader.coarsest) }
      : selection;
    if (!(await anyHolds(targets, () => around))) return 'nothing-stored';

    const found: SelectedPoints[] = [];
    const { resolutions } = shards[0].reader.layout;
    const rankOf = ({ measurement }: Target): number =>
      resolutions.find((tier) => tier.measurement === measurement.name)?.minutes ?? 0;
    for (const target of targets.toSorted((a, b) => rankOf(a) - rankOf(b))) {
      const { shard, measurement, inside, foreign } = target;
      await checkTarget(target, job);
      const counts = await countAt(target, inside);
      if (counts.length > 0) found.push({ shard: shard.name, measurement, foreign, counts });
    }
    for (const shard of isSpan(selection) ? shards : []) await new Edges(shard, selection).check();
    if (!(await job.approve(found))) return 'declined';

    return deleteUntilGone(shards, targets, job).catch((cause: unknown) => {
      const problem = `${(cause as Error).message}\nThe delete is unfinished, and totals near it may be wrong until the same command has been run again`;
      throw new SluiceError('store-failed', problem, { cause });
    });
  });
}
