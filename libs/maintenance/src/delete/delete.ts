import { isDeepStrictEqual } from 'node:util';
import { sleep, SluiceError, UsageError } from '#common';
import { closedBeforeOf } from '#config';
import { holdWorkers } from '#control';
import { formatMinute } from '#readings';
import type { Finding } from '#rollup';
import type { Measurement, PointSelection, SeriesCount } from '#storage';
import { edgeFrom, overlap, widened } from '#usage';
import { countSelected, deleteUnder, holdsDevices, totalOf } from '../measurements';
import {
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

/** A measurement of one shard that may hold selected points. */
interface Target {
  readonly shard: Shard;
  readonly measurement: Measurement;
  /** It is in another retention policy, which InfluxDB 1.x deletes from as well. */
  readonly foreign: boolean;
  /** The points that go for good. */
  readonly inside: PointSelection;
  /** Those and the rollups at a span's edges, which are deleted and built again. */
  readonly withEdges: PointSelection;
  /** Building a span's edges may store points in it again. */
  readonly isRebuilt: boolean;
}

export interface SelectedPoints extends Pick<Target, 'shard' | 'measurement' | 'foreign'> {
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

const isSpan = ({ from }: PointSelection): boolean => Number.isFinite(from);

const pointsAt = async ({ shard, measurement }: Target, points: PointSelection): Promise<number> =>
  totalOf(await countSelected(shard, measurement, points), 'points');

/** Finds every tier, including a journal or rollups that have left the settings. */
async function targetsOf(shard: Shard, selection: PointSelection): Promise<Target[]> {
  const { reader, admin, control, settings, meaning } = shard;
  const buckets = await control.records.buckets();
  const [minutes, ...rollups] = reader.layout.resolutions.map(({ measurement }, tier) => ({
    bucket: tier === 0 ? buckets.minutes : buckets.rollups,
    name: measurement,
  }));
  const others: Measurement[] = [];
  for (const bucket of new Set([buckets.rollups, buckets.minutes])) {
    for (const name of await reader.paced(0, () => admin.measurements(bucket))) {
      if (name !== minutes.name && holdsDevices(settings, meaning.layouts, name))
        others.push({ bucket, name });
    }
  }
  const targets: Target[] = [];
  // The coarsest rollups go first, so that a delete which is killed leaves none that has lost its
  // minutes. The journal goes before the minutes, so that none is built from it again.
  for (const own of [...rollups.toReversed(), ...others, minutes]) {
    if (targets.some(({ measurement }) => isDeepStrictEqual(measurement, own))) continue;
    const tier = rollups.indexOf(own) + 1;
    const windows = isSpan(selection) && tier > 0 ? reader.windows[tier] : undefined;
    const { from, to } = selection;
    const inside = windows ? { from: edgeFrom(windows, from), to: windows.start(to) } : {};
    const target = {
      shard,
      inside: { ...selection, ...inside },
      withEdges: { ...selection, ...(windows && widened(selection, windows)) },
      isRebuilt: isSpan(selection) && (tier > 0 || own.name === reader.layout.events.measurement),
    };
    for (const measurement of [own, ...(await reader.paced(0, () => admin.alsoDeleted(own)))])
      targets.push({ ...target, measurement, foreign: measurement !== own });
  }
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
    if (!(await control.records.canDelete())) {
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
  edges: readonly Edges[],
  { settings }: DeleteJob,
): Promise<DeleteResult> {
  const mustBeEmpty = targets.filter(({ isRebuilt }) => !isRebuilt);
  for (let round = 1; round <= MOST_ROUNDS; round++) {
    const differing = await holdWorkers(shards, 'delete', async (hold) => {
      for (const target of targets) {
        const { shard, measurement, withEdges } = target;
        if ((await pointsAt(target, withEdges)) > 0)
          await deleteUnder(hold, shard, measurement, withEdges);
      }
      return (await Promise.all(edges.map((edge) => edge.rebuild()))).flat();
    });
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
    return withFormerFields(shards);
  });
  return open(settings, async (shards) => {
    const targets = (await Promise.all(shards.map((shard) => targetsOf(shard, selection)))).flat();
    // Even an empty span is gone through if its edges may be stale, as after a run that was killed.
    const around = isSpan(selection)
      ? { ...selection, ...widened(selection, shards[0].reader.coarsest) }
      : selection;
    const edges = isSpan(selection) ? shards.map((shard) => new Edges(shard, selection)) : [];
    if (!(await anyHolds(targets, () => around))) {
      const lacking = await Promise.all(edges.map((edge) => edge.mayLackRise()));
      if (!lacking.includes(true)) return 'nothing-stored';
    }

    const found: SelectedPoints[] = [];
    const { resolutions } = shards[0].reader.layout;
    const rankOf = ({ measurement }: Target): number =>
      resolutions.find((tier) => tier.measurement === measurement.name)?.minutes ?? 0;
    for (const target of targets.toSorted((a, b) => rankOf(a) - rankOf(b))) {
      await checkTarget(target, job);
      const counts = await countSelected(target.shard, target.measurement, target.inside);
      if (counts.length > 0) found.push({ ...target, counts });
    }
    for (const edge of edges) await edge.check();
    if (!(await job.approve(found))) return 'declined';

    return deleteUntilGone(shards, targets, edges, job).catch((cause: unknown) => {
      const problem = `${(cause as Error).message}\nThe delete is unfinished, and totals near it may be wrong until the same command has been run again`;
      throw new SluiceError('store-failed', problem, { cause });
    });
  });
}
