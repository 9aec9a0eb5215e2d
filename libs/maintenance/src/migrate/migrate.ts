import { SluiceError } from '#common';
import { closedBeforeOf } from '#config';
import {
  type Hold,
  holdWorkers,
  meaningFromOf,
  migrated,
  type RecordedLayout,
  reviseLayouts,
} from '#control';
import { formatMinute, MS_PER_MINUTE } from '#readings';
import type { ReconcileOptions } from '#rollup';
import { countDevices } from '#usage';
import {
  checkRollupsAreSafe,
  type MaintenanceSettings,
  measurementsIn,
  type OpenShards,
  openShards,
  recordedRules,
  type Shard,
} from '../shard';
import { hintsOf } from './carried-doubts';
import { journalOf, moveData } from './move';
import { type MigrationPlan, planMigration } from './plan';
import { EVERYTHING, Rebuild } from './rebuild';
import { RebuildSummary } from './summary';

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
  /** Whether the seam cannot move on to where no excursion can have begun among lost minutes. */
  private isSeamFixed: boolean;
  private readonly pendingSeam: number;

  constructor(
    private readonly job: MigrateJob,
    private readonly plan: MigrationPlan,
    /** These are open under the settings that will be recorded. */
    private readonly shards: readonly Shard[],
    private readonly open: OpenShards,
  ) {
    this.pendingSeam = Math.max(...plan.layouts.map(({ pendingSeam = -Infinity }) => pendingSeam));
    // An interrupted migration has booked some series by its seam already.
    this.isSeamFixed = this.pendingSeam > -Infinity;
  }

  async run(): Promise<MigrateResult> {
    const { job, plan, shards, open } = this;
    const { movesFrom, settings } = plan;
    const whereItLies = movesFrom
      ? {
          ...settings,
          INFLUXDB_BUCKET: movesFrom.minutes,
          INFLUXDB_ROLLUP_BUCKET: movesFrom.rollups,
        }
      : settings;
    const preview = await open(whereItLies, (sources) => this.preview(sources));
    const seamNow = Math.max(...plan.layouts.map(meaningFromOf));
    if (plan.because === 'earlier-meaning' && preview.seam >= seamNow) return 'up-to-date';
    preview.copied = await this.move();
    if (!(await job.approve(plan, preview))) return 'declined';

    return holdWorkers(shards, { purpose: 'migrate', workers: 'must-be-stopped' }, async (hold) => {
      const state = plan.changesMeaning ? 'mixed' : 'migrating';
      const pendingSeam = preview.seam > -Infinity ? preview.seam : undefined;
      await this.record((layout) => ({ ...layout, state, pendingSeam }));
      try {
        return await this.carryOut(preview, hold);
      } catch (cause) {
        const problem = `${(cause as Error).message}\nThe migration is unfinished, and no worker will start until \`sluice migrate\` has been run again`;
        throw new SluiceError('store-failed', problem, { cause });
      }
    });
  }

  /**
   * A new meaning holds for every series from one minute on, the seam, which lies after the last
   * window that cannot be rebuilt. What is booked depends on the seam, so each one gets a pass.
   */
  private async preview(shards: readonly Shard[]): Promise<RebuildSummary> {
    const { plan } = this;
    const { coarsest, queries, layout } = shards[0].reader;
    const present = coarsest.start(Math.floor(queries.nowMs() / MS_PER_MINUTE));
    const left: RebuildSummary['left'] = [];
    let seam = this.pendingSeam;
    for (;;) {
      const summary = await this.goThrough(shards, seam);
      for (const one of summary.left) left.push(one);
      this.checkClosedEdge(shards[0], summary);
      if (!plan.changesMeaning || summary.left.length === 0)
        return Object.assign(summary, { left, seam });
      const last = summary.left.reduce((a, b) => (a.to > b.to ? a : b));
      if (seam === present) {
        throw new SluiceError(
          'bad-input',
          `The window of ${last.series.key} that ends at ${formatMinute(last.to, layout.zone)} cannot be rebuilt, and workers must go on writing it. ${last.reason === 'closed' ? 'Set CLOSED_BEFORE earlier' : 'Send its minutes again, delete it with `sluice delete`, or migrate once it has ended'}`,
        );
      }
      seam = Math.min(last.to, present);
      // Where minutes are kept for less than an excursion can last, those that are left must do.
      this.isSeamFixed ||= last.to > present;
    }
  }

  private checkClosedEdge({ settings, reader }: Shard, { left }: RebuildSummary): void {
    const closedBefore = closedBeforeOf(settings) ?? -Infinity;
    const cut = left.find(({ reason, to }) => reason === 'closed' && to > closedBefore);
    if (!cut) return;
    const [from, to] = [reader.coarsest.start(closedBefore), cut.to].map((minute) =>
      formatMinute(minute, reader.layout.zone),
    );
    throw new SluiceError(
      'bad-settings',
      `CLOSED_BEFORE lies inside the window from ${from} to ${to}, which would be built from both old and new rollups. Set it to one of those times for the migration`,
    );
  }

  private async carryOut(preview: RebuildSummary, hold: Hold): Promise<RebuildSummary> {
    const { plan, shards } = this;
    const { seam } = preview;
    const copied = await this.move(hold);
    const summary = await this.open(plan.settings, (rebuilt) =>
      this.goThrough(rebuilt, seam, hold),
    );
    for (const shard of shards) {
      const { reader, admin } = shard;
      const hints = hintsOf(shard);
      const stored = plan.rebooks ? await measurementsIn(shard, hints.bucket) : [];
      const obsolete = stored.filter(({ name }) => name === hints.name);
      if (plan.dropsJournal) obsolete.unshift(journalOf(shard));
      for (const measurement of obsolete) {
        hold.check();
        await reader.paced(0, () => admin.delete(measurement));
      }
    }
    // If the closed period is opened again, another migration can build the tier that this one left.
    const isPartial = !plan.changesMeaning && summary.hasUnbuilt;
    const wanted = await shards[0].control.wanted();
    const meaning = plan.changesMeaning
      ? { meaningFrom: seam, bookingFrom: this.bookingFrom(seam) }
      : {};
    await this.record((layout) =>
      migrated(layout, wanted, isPartial ? 'partial' : 'complete', meaning),
    );
    return Object.assign(summary, {
      copied,
      seam,
      left: plan.changesMeaning ? preview.left : summary.left,
    });
  }

  private async goThrough(
    shards: readonly Shard[],
    seam: number,
    hold?: Hold,
  ): Promise<RebuildSummary> {
    const { plan, job } = this;
    const summary = new RebuildSummary();
    if (!plan.rebuilds) return summary;
    const onProgress =
      job.startProgress?.(
        await countDevices(
          shards.map(({ reader }) => reader),
          EVERYTHING,
        ),
      ) ?? ((): void => undefined);
    const staleIn = await this.shards[0].control.bucketsOf(await this.shards[0].control.read());
    const marksMove = plan.changes.some(
      ({ setting, to }) => setting === 'TIMESTAMP_MARKS' && to === 'end',
    );
    const seamMoved = plan.because === 'unfinished' && seam !== this.pendingSeam;
    const bookedTwiceAt = (plan.rebooks ? seamMoved : marksMove) ? seam : undefined;
    const keepsWindows =
      !plan.because && plan.changes.every(({ setting }) => setting.endsWith('_BUCKET'));
    const pass = { summary, hold, keepsWindows, staleIn, bookedTwiceAt, onProgress };
    for (const shard of shards)
      await new Rebuild(shard, { ...pass, rules: this.rulesOf(shard, seam) }).run();
    return summary;
  }

  private rulesOf(shard: Shard, seam: number): ReconcileOptions {
    const { layouts, changesMeaning } = this.plan;
    const { fields } = shard.reader.layout;
    return {
      ...recordedRules(shard),
      changesMeaning,
      meaningFrom: changesMeaning ? seam : Math.max(...layouts.map(meaningFromOf)),
      bookingFrom: this.bookingFrom(changesMeaning ? seam : Infinity),
      staleSteps: this.isSeamFixed ? EVERYTHING.range : undefined,
      newRegisters: this.plan.newRegisters.map((name) =>
        fields.findIndex((field) => field.name === name),
      ),
    };
  }

  /** Windows that an earlier release booked hold no step of the reading at their end. */
  private bookingFrom(seam: number): number {
    const { rebooks, layouts } = this.plan;
    return rebooks
      ? seam
      : Math.min(seam, Math.max(...layouts.map(({ bookingFrom }) => bookingFrom)));
  }

  private async move(hold?: Hold): Promise<number> {
    const { movesFrom } = this.plan;
    let points = 0;
    for (const shard of this.shards)
      points += movesFrom ? await moveData(shard, movesFrom, hold) : 0;
    return points;
  }

  private async record(revise: (layout: RecordedLayout) => RecordedLayout): Promise<void> {
    for (const { reader, control } of this.shards)
      await reader.paced(0, () => reviseLayouts(control, revise));
  }
}
