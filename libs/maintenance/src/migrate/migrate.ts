import { SluiceError } from '#common';
import { closedBeforeOf } from '#config';
import { type Hold, holdWorkers, migrated, type RecordedLayout, reviseLayouts } from '#control';
import { formatMinute, MS_PER_MINUTE } from '#readings';
import { countDevices } from '#usage';
import { deleteUnder, measurementsIn } from '../measurements';
import {
  checkRollupsAreSafe,
  type MaintenanceSettings,
  type OpenShards,
  openShards,
  type Shard,
} from '../shard';
import { moveData } from './move';
import { hintsOf } from './old-hints';
import { bookingFromOf, type MigrationPlan, planMigration } from './plan';
import { EVERYTHING, Rebuild, type Seam } from './rebuild';
import { type LeftWindows, RebuildSummary } from './summary';

export interface MigrateJob {
  readonly settings: MaintenanceSettings;
  /** Is shown what would be done, before anything is. Unless it gives true, nothing is. */
  readonly approve: (plan: MigrationPlan, preview: RebuildSummary) => Promise<boolean>;
  /** Is called as each pass begins, and gives the function that is told how far it has come. */
  readonly startProgress?: (devices: number) => (devicesDone: number) => void;
}

export type MigrateResult = RebuildSummary | 'up-to-date' | 'declined';

/**
 * Brings stored data into line with the settings, and records them. It goes through the data once
 * to say what it would do, and once to do it.
 */
export function migrate(job: MigrateJob, open: OpenShards = openShards): Promise<MigrateResult> {
  return open(job.settings, async (shards) => {
    const plan = await planMigration(shards);
    if (!plan) return 'up-to-date';
    checkRollupsAreSafe(shards);
    return new Migration(job, plan, shards, open).run();
  });
}

class Migration {
  private seam: Seam;

  constructor(
    private readonly job: MigrateJob,
    private readonly plan: MigrationPlan,
    /** These are open under the settings that will be recorded. */
    private readonly shards: readonly Shard[],
    private readonly open: OpenShards,
  ) {
    // An interrupted migration has booked some series by its seam already.
    this.seam = { at: plan.pendingSeam, isFixed: plan.pendingSeam > -Infinity };
  }

  async run(): Promise<MigrateResult> {
    const { job, plan, shards } = this;
    const { movesFrom: from, settings } = plan;
    const oldBuckets = from && {
      INFLUXDB_BUCKET: from.minutes,
      INFLUXDB_ROLLUP_BUCKET: from.rollups,
    };
    const preview = await this.open({ ...settings, ...oldBuckets }, (old) => this.findSeam(old));
    if (plan.because === 'earlier-meaning' && preview.seam >= plan.meaningFrom) return 'up-to-date';
    preview.copied = await this.move();
    if (!(await job.approve(plan, preview))) return 'declined';

    return holdWorkers(shards, 'migrate', async (hold) => {
      const state = plan.changesMeaning ? 'mixed' : 'migrating';
      await this.record((layout) => ({ ...layout, state, pendingSeam: preview.seam }));
      const summary = await this.carryOut(hold).catch((cause: unknown) => {
        const problem = `${(cause as Error).message}\nThe migration is unfinished, and no worker will start until \`sluice migrate\` has been run again`;
        throw new SluiceError('store-failed', problem, { cause });
      });
      // The pass that writes begins at the seam, so only the preview has met the windows before it.
      if (plan.changesMeaning) summary.left = preview.left;
      return summary;
    });
  }

  /**
   * A new meaning holds for every series from one minute on, the seam, which lies after the last
   * window that cannot be rebuilt. What is booked depends on the seam, so each one gets a pass.
   */
  private async findSeam(shards: readonly Shard[]): Promise<RebuildSummary> {
    const { coarsest, queries, layout } = shards[0].reader;
    const present = coarsest.start(Math.floor(queries.nowMs() / MS_PER_MINUTE));
    let left: LeftWindows[] = [];
    for (;;) {
      const summary = await this.goThrough(shards);
      left = left.concat(summary.left);
      checkClosedEdge(shards[0], summary.left);
      if (!this.plan.changesMeaning || summary.left.length === 0)
        return Object.assign(summary, { left });
      const last = summary.left.reduce((a, b) => (a.to > b.to ? a : b));
      if (this.seam.at === present) {
        throw new SluiceError(
          'bad-input',
          `The window of ${last.series.key} that ends at ${formatMinute(last.to, layout.zone)} cannot be rebuilt, and workers must go on writing it. ${last.reason === 'closed' ? 'Set CLOSED_BEFORE earlier' : 'Send its minutes again, delete it with `sluice delete`, or migrate once it has ended'}`,
        );
      }
      // The seam cannot pass the present, so there the minutes that are still kept must do.
      const isFixed = this.seam.isFixed || last.to > present;
      this.seam = { at: Math.min(last.to, present), isFixed };
    }
  }

  private async carryOut(hold: Hold): Promise<RebuildSummary> {
    const { plan, shards, seam } = this;
    const copied = await this.move(hold);
    const summary = await this.open(plan.settings, (moved) => this.goThrough(moved, hold));
    summary.copied = copied;
    for (const shard of shards) {
      const { bucket } = shard.admin.measurementOf(0);
      const journal = { bucket, name: `${plan.settings.MEASUREMENT_PREFIX}_journal` };
      if (plan.dropsJournal) await deleteUnder(hold, shard, journal);
      const hints = hintsOf(shard);
      const stored = plan.rebooks ? await measurementsIn(shard, hints.bucket) : [];
      if (stored.some(({ name }) => name === hints.name)) await deleteUnder(hold, shard, hints);
    }
    const wanted = await shards[0].control.wanted();
    const seams = { meaningFrom: seam.at, bookingFrom: bookingFromOf(plan, seam.at) };
    await this.record((layout) =>
      plan.changesMeaning
        ? migrated(layout, wanted, 'complete', seams)
        : // If the closed period is opened again, another migration can build what this one left.
          migrated(layout, wanted, summary.hasUnbuilt ? 'partial' : 'complete'),
    );
    return summary;
  }

  private async goThrough(shards: readonly Shard[], hold?: Hold): Promise<RebuildSummary> {
    const { plan, seam } = this;
    const summary = new RebuildSummary(seam.at);
    if (!plan.rebuilds) return summary;
    const readers = shards.map(({ reader }) => reader);
    const onProgress = this.job.startProgress?.(await countDevices(readers, EVERYTHING));
    for (const shard of shards) await new Rebuild(shard, plan, seam, summary, hold).run(onProgress);
    return summary;
  }

  private async move(hold?: Hold): Promise<number> {
    const { movesFrom } = this.plan;
    let points = 0;
    for (const shard of this.shards)
      if (movesFrom) points += await moveData(shard, movesFrom, hold);
    return points;
  }

  private async record(revise: (layout: RecordedLayout) => RecordedLayout): Promise<void> {
    for (const { reader, control } of this.shards)
      await reader.paced(0, () => reviseLayouts(control, revise));
  }
}

function checkClosedEdge({ settings, reader }: Shard, left: readonly LeftWindows[]): void {
  const closedBefore = closedBeforeOf(settings) ?? -Infinity;
  const cut = left.find(({ reason, to }) => reason === 'closed' && to > closedBefore);
  if (!cut) return;
  const time = (minute: number): string => formatMinute(minute, reader.layout.zone);
  throw new SluiceError(
    'bad-settings',
    `CLOSED_BEFORE lies inside the window from ${time(reader.coarsest.start(closedBefore))} to ${time(cut.to)}, which would be built from both old and new rollups. Set it to one of those times for the migration`,
  );
}
