import { SluiceError } from '#common';
import { holdWorkers, migrated, reviseLayouts } from '#control';
import { prefixOf, Table } from '#influx';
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
    const byShard = await Promise.all(recorders.map((one) => recordsReached(one)));
    const plan = planMigration(byShard, settings, await recorders[0].control.wanted());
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

      return holdWorkers(
        recorders,
        { purpose: 'migrate', workers: 'must-be-stopped' },
        async (hold) => {
          const state = plan.changesMeaning ? 'mixed' : 'migrating';
          for (const { control } of recorders)
            await reviseLayouts(control, (layout) => ({ ...layout, state }));
          try {
            const summary = await goThrough(() => Promise.resolve(hold.check()));
            hold.check();
            if (plan.dropsJournal) for (const reader of recorders) await dropJournal(reader);
            // If the closed period is opened again, another migration can build what this one left.
            const whole = summary.left.every(({ reason }) => reason !== 'closed');
            for (const { control } of recorders) {
              const wanted = await control.wanted();
              await reviseLayouts(control, (layout) =>
                migrated(layout, wanted, whole ? 'complete' : 'partial'),
              );
            }
            return summary;
          } catch (cause) {
            const problem = `${(cause as Error).message}\nThe migration is unfinished, and no worker will start until \`sluice migrate\` has been run again`;
            throw new SluiceError('store-failed', problem, { cause });
          }
        },
      );
    });
  });
}
