import { SluiceError } from '#common';
import { type PointSelection, Table } from '#influx';
import { formatMinute } from '#readings';
import { widened, readPieces, type Scope, type ShardReader } from '#usage';
import { Repairer } from '../verify/repairer';
import { BatchSummary } from './batch-summary';
import type { MigrationPlan } from './plan';
import type { RebuildSummary } from './summary';
import { differs, Survey, type Unit } from './survey';

/** From 1970 to 2200. A scan skips what is empty, so the length costs nothing. */
export const EVERYTHING: Scope = { range: { from: 0, to: 120_968_640 }, only: undefined };

export interface Pass {
  readonly plan: MigrationPlan;
  readonly summary: RebuildSummary;
  /** A pass that writes awaits this before each change. Without it, the pass only looks. */
  readonly beforeWrite?: () => Promise<void>;
  readonly onProgress: (devicesDone: number) => void;
}

/** The off-edge rollups of some units. Under another zone, most devices have the same stamps. */
function offEdgeOf(
  { store, layout }: ShardReader,
  units: readonly Unit[],
): [Table, PointSelection][] {
  const byStamp = new Map<string, [Table, PointSelection & { deviceIds: string[] }]>();
  for (const { stored, offEdge } of units) {
    for (const { tier, minute } of offEdge) {
      const entry = byStamp.get(`${tier} ${minute}`) ?? [
        new Table(store, store.targetOf(tier), layout.resolutions[tier].measurement),
        { deviceIds: [], from: minute, to: minute + 1 },
      ];
      entry[1].deviceIds.push(stored.series.deviceId);
      byStamp.set(`${tier} ${minute}`, entry);
    }
  }
  return [...byStamp.values()];
}

async function checkDeleteIsContained(table: Table, selection: PointSelection): Promise<void> {
  for (const other of await table.alsoReached()) {
    if ((await other.count(selection)).size === 0) continue;
    throw new SluiceError(
      'bad-settings',
      `${other.target.name} also holds ${table.measurement} at ${formatMinute(selection.from)}, and InfluxDB 1.x would delete that along with the old rollup in ${table.target.name}. Move those points first, or give this tier a new name with MEASUREMENT_NAMES`,
    );
  }
}

/**
 * Goes through one shard, and brings each rollup into line with the settings. It compares before it
 * writes and keeps no state, so a pass after an interrupted one writes only what is still to do.
 */
export async function rebuildShard(reader: ShardReader, pass: Pass): Promise<void> {
  const { plan, summary, beforeWrite, onProgress } = pass;
  const survey = new Survey(reader, plan);
  const repairer = new Repairer(reader, plan.rebuildSettings);
  const range = widened(EVERYTHING.range, reader.coarsest);
  const tiers = reader.tiersWithJournal;
  for await (const deviceIds of reader.deviceBatches(EVERYTHING)) {
    const batch = new BatchSummary(summary, reader.layout, reader.windows);
    for await (const piece of readPieces(reader, deviceIds, range, { tiers })) {
      const { units, inspected } = await survey.unitsOf(deviceIds, piece);
      for (const unit of units) batch.add(unit);
      onProgress(summary.devices);
      const open = units.filter(({ left }) => !left);
      const offEdge = offEdgeOf(reader, open);
      const points = open.flatMap((unit) => unit.points.filter(differs));
      if (!beforeWrite) {
        for (const one of offEdge) await reader.paced(1, () => checkDeleteIsContained(...one));
        continue;
      }
      // A fall needs its hint even where its window keeps its value.
      await repairer.storeHints(inspected);
      if (offEdge.length + points.length === 0) continue;
      await beforeWrite();
      for (const [table, selection] of offEdge) {
        await reader.paced(selection.deviceIds.length, () => table.delete(selection));
      }
      await repairer.repair(points);
      const refused = points.find(({ failure }) => failure !== undefined);
      if (refused) {
        throw new SluiceError(
          'store-failed',
          `For ${refused.series.key}, ${refused.failure ?? ''}`,
        );
      }
    }
    batch.finish();
    summary.devices += deviceIds.length;
  }
}
