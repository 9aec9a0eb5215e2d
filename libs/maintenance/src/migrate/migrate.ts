import { sleep, SluiceError, systemClock } from '#common';
import {
  LAYOUT_TRUSTED_MS,
  LayoutRecords,
  prefixOf,
  type RecordedLayout,
  recordedSettingsOf,
  revised,
  Table,
} from '#influx';
import { watchForWorkers } from '#sharding';
import { type ShardReader, countDevices, withShards } from '#usage';
import type { VerifySettings } from '../verify/job';
import { checkRepairIsSafe } from '../verify/repairer';
import { type MigrationPlan, planMigration, recordsReached } from './plan';
import { EVERYTHING, type Pass, rebuildShard } from './rebuild';
import type { RebuildSummary } from './summary';

export interface MigrateJob {
  readonly settings: VerifySettings;
  /** Is shown what would be done, before anything is. Unless it gives true, nothing is. */
  readonly approve: (plan: MigrationPlan, preview: RebuildSummary) => Promise<boolean>;
  /** Is called as each pass begins, and gives the function that is told how far it has come. */
  readonly startProgress: (devices: number) => (devicesDone: number) => void;
}

/** Revises the record of every group that the migration reaches, or makes the first one. */
async function record(
  readers: readonly ShardReader[],
  settings: VerifySettings,
  revise: (layout: RecordedLayout) => RecordedLayout,
): Promise<void> {
  const first = revised([], recordedSettingsOf(settings), 'complete');
  for (const reader of readers) {
    const records = new LayoutRecords(reader.store);
    const found = await recordsReached(reader, settings);
    for (const previous of found.length > 0 ? found : [undefined]) {
      const group = previous?.group ?? settings.WRITER_GROUP;
      const layout = revise(previous?.layout ?? first);
      await reader.paced(0, () => records.write(group, layout, previous));
      const winner = await reader.paced(0, () => records.read(group));
      if (winner?.layout.state === layout.state) continue;
      const problem = `A worker or another migration has just written ${records.measurement} of shard ${reader.shard}. Stop it first`;
      throw new SluiceError('store-failed', problem);
    }
  }
}

async function dropJournal(reader: ShardReader): Promise<void> {
  const { store } = reader;
  await reader.paced(0, () =>
    new Table(store, store.targetOf(0), `${prefixOf(store)}_journal`).empty(),
  );
}

/**
 * Brings stored data into line with the settings, and records them. It goes through the data
 * twice: once to say what it would do, and once to do it.
 */
export function migrate(job: MigrateJob): Promise<RebuildSummary | 'up-to-date' | 'declined'> {
  const { settings } = job;
  return withShards(settings, async (recorders) => {
    const byShard = await Promise.all(recorders.map((one) => recordsReached(one, settings)));
    const plan = planMigration(byShard, settings);
    if (!plan) return 'up-to-date';
    await Promise.all(recorders.map(checkRepairIsSafe));

    return withShards(plan.rebuildSettings, async (readers) => {
      const goThrough = async (beforeWrite?: Pass['beforeWrite']): Promise<RebuildSummary> => {
        const counts = { devices: 0, added: 0, rewritten: 0, deleted: 0, uncompared: 0 };
        const summary = { ...counts, moved: [], left: [] };
        if (!plan.rebuilds) return summary;
        const onProgress = job.startProgress(await countDevices(readers, EVERYTHING));
        for (const reader of readers) {
          await rebuildShard(reader, { plan, summary, beforeWrite, onProgress });
        }
        return summary;
      };
      if (!(await job.approve(plan, await goThrough()))) return 'declined';

      const nodes = readers.map(({ shard: name, store }) => ({ name, store }));
      const checkNoWorker = await watchForWorkers(nodes);
      const state = plan.changesMeaning ? 'mixed' : 'migrating';
      await record(recorders, settings, (layout) => ({ ...layout, state }));
      try {
        // An idle worker shows no mark. It stops once it has seen the record, before it rolls up.
        await sleep(systemClock, LAYOUT_TRUSTED_MS);
        const summary = await goThrough(checkNoWorker);
        await checkNoWorker();
        if (plan.dropsJournal) for (const reader of recorders) await dropJournal(reader);
        // If the closed period is opened again, another migration can build what this one left.
        const whole = summary.left.every(({ reason }) => reason !== 'closed');
        const wanted = recordedSettingsOf(settings);
        await record(recorders, settings, (layout) =>
          revised([layout], wanted, whole ? 'complete' : 'partial'),
        );
        return summary;
      } catch (cause) {
        const problem = `${(cause as Error).message}\nThe migration is unfinished, and no worker will start until \`sluice migrate\` has been run again`;
        throw new SluiceError('store-failed', problem, { cause });
      }
    });
  });
}
