import { groupedBy, SluiceError } from '#common';
import type { Hold } from '#control';
import { formatMinute, type Tier } from '#readings';
import { registerFields } from '#registers';
import {
  countIn,
  devicesPerPiece,
  type Finding,
  isRepairable,
  type Piece,
  reconciled,
  type Reconciled,
  type ReconcileOptions,
  samplesOf,
} from '#rollup';
import type { Range } from '#storage';
import { type Scope, widened } from '#usage';
import { bystanderOf, deleteUnder } from '../measurements';
import { recordedRules, type Shard } from '../shard';
import { Writer } from '../writer';
import { type Hint, readHints, storeUnchecked } from './old-hints';
import { bookingFromOf, type MigrationPlan } from './plan';
import type { LeftReason, RebuildSummary } from './summary';

/** From 1970 to 2200. A scan skips what is empty, so the length costs nothing. */
export const EVERYTHING: Scope = { range: { from: 0, to: 120_968_640 }, only: undefined };

/** The minute from which the rollups get their new meaning. It is -Infinity if all of them do. */
export interface Seam {
  readonly at: number;
  /**
   * A register's steps for a week after lost minutes are normally left, which moves the seam on. Once
   * it cannot move, they are built from the minutes that remain.
   */
  readonly isFixed: boolean;
}

/** One series in one window of the coarsest tier. It is rebuilt whole or left whole. */
interface TopWindow extends Range {
  readonly one: Reconciled;
  readonly findings: Finding[];
  left?: LeftReason;
}

const isOffEdge = ({ kind }: Finding): boolean => kind === 'off-edge';

/** A window with no readings holds only a register's step, which a closed period may lack on purpose. */
const isUnbuilt = (finding: Finding): boolean =>
  isOffEdge(finding) || (finding.kind === 'missing' && samplesOf(finding.expected) > 0);

function reasonToLeave(finding: Finding): LeftReason | undefined {
  const { kind, held } = finding;
  if (held === 'closed') return 'closed';
  if (kind === 'crowded-minute' || held === 'off-edge') return 'crowded';
  return isRepairable(finding) || (isOffEdge(finding) && !held) ? undefined : 'no-minutes';
}

/**
 * Goes through one shard, and brings each rollup and event into line with the settings. It compares
 * before it writes and keeps no state, so a pass after an interrupted one writes only what is left.
 */
export class Rebuild {
  private readonly writer: Writer;

  constructor(
    private readonly shard: Shard,
    private readonly plan: MigrationPlan,
    private readonly seam: Seam,
    private readonly summary: RebuildSummary,
    /** A pass that writes has the workers held off. Without a hold, it only looks. */
    private readonly hold: Hold | undefined,
  ) {
    this.writer = new Writer(shard, { besideWorkers: false });
  }

  async run(onProgress?: (devicesDone: number) => void): Promise<void> {
    const { shard, plan, seam, summary } = this;
    const { reader } = shard;
    const range = widened({ ...EVERYTHING.range, from: Math.max(0, seam.at) }, reader.coarsest);
    const judgesHints = this.hold !== undefined && plan.changesMeaning;
    const batches = reader.deviceBatches(EVERYTHING, devicesPerPiece(reader.layout));
    for await (const deviceIds of batches) {
      const hints = judgesHints ? await readHints(shard, deviceIds) : [];
      let unchecked = hints.filter(({ minute }) => minute < seam.at);
      for await (const piece of reconciled(reader, deviceIds, range, this.rules())) {
        if (judgesHints) unchecked = unchecked.concat(this.uncheckedIn(piece, hints));
        await this.rebuild(piece);
        onProgress?.(summary.devices);
      }
      this.hold?.check();
      await storeUnchecked(this.writer, reader.layout, unchecked);
      summary.devices += deviceIds.length;
    }
  }

  private rules(): ReconcileOptions {
    const { shard, plan, seam } = this;
    const { changesMeaning } = plan;
    const names = shard.reader.layout.fields.map(({ name }) => name);
    return {
      ...recordedRules(shard),
      changesMeaning,
      deletesOffEdge: true,
      meaningFrom: changesMeaning ? seam.at : plan.meaningFrom,
      bookingFrom: changesMeaning ? bookingFromOf(plan, seam.at) : plan.bookingFrom,
      staleSteps: seam.isFixed ? EVERYTHING.range : undefined,
      newRegisters: plan.newRegisters.map((name) => names.indexOf(name)),
    };
  }

  /** The readings of a piece that cannot be judged, since the readings around them may be gone. */
  private uncheckedIn({ range, series }: Piece, hints: readonly Hint[]): Hint[] {
    const { plan, seam } = this;
    // A reading on the seam may have had its step booked before the seam, and now has it after too.
    const mayBookTwice = plan.rebooks
      ? plan.because === 'unfinished' && seam.at !== plan.pendingSeam
      : plan.changes.some(({ setting, to }) => setting === 'TIMESTAMP_MARKS' && to === 'end');
    const inRange = (minute: number): boolean => minute >= range.from && minute < range.to;
    const spanOf = (minute: number): Range => ({ from: minute, to: minute + 1 });
    return series.flatMap((one) => {
      const unsure = hints.filter(
        ({ series: { key }, minute }) =>
          key === one.series.key && inRange(minute) && one.registersUnsure(spanOf(minute)),
      );
      if (!mayBookTwice || !inRange(seam.at) || countIn(one.best[0], spanOf(seam.at)) === 0)
        return unsure;
      const fields = registerFields(this.shard.reader.layout);
      return [...unsure, { series: one.series, minute: seam.at, fields }];
    });
  }

  private async rebuild(piece: Piece): Promise<void> {
    const { plan, summary, hold } = this;
    const { layout, windows } = this.shard.reader;
    const tops = this.topWindowsOf(piece);
    const onlyMoves =
      !plan.because && plan.changes.every(({ setting }) => setting.endsWith('_BUCKET'));
    for (const top of tops) {
      if (top.left === 'closed') {
        if (top.findings.some(isUnbuilt)) summary.hasUnbuilt = true;
        // It differs because readings came after it was billed, and not because of this migration.
        else if (onlyMoves) continue;
      }
      if (top.left) summary.addLeft(top.one.series, top.left, top);
      else summary.addRebuilt(layout, windows, top.one, top);
    }
    const lost = tops.find(({ left }) => left);
    if (hold && plan.changesMeaning && lost) {
      const problem = `Minutes of ${lost.one.series.key} from ${formatMinute(lost.from, layout.zone)} on have gone since the migration began`;
      throw new SluiceError('store-failed', problem);
    }
    const findings = tops.flatMap((top) => (top.left ? [] : top.findings));
    for (const finding of findings)
      summary[isOffEdge(finding) ? 'deleted' : finding.stored ? 'rewritten' : 'added']++;
    // Under another zone, most devices have the same stamps, so one delete serves them all.
    const byStamp = groupedBy(
      findings.filter(isOffEdge),
      ({ tier, minute }) => `${tier} ${minute}`,
    );
    for (const offEdge of byStamp.values()) {
      const deviceIds = offEdge.map(({ series }) => series.deviceId);
      await this.deleteOffEdge(offEdge[0].tier, offEdge[0].minute, deviceIds);
    }
    if (!hold) return;
    hold.check();
    const notes = piece.series.map(({ missingNotes }) => missingNotes);
    await this.writer.write(findings.filter(isRepairable), notes);
    const refused = findings.find(({ failure }) => failure !== undefined);
    if (!refused) return;
    const problem = `For ${refused.series.key} at ${formatMinute(refused.minute, layout.zone)}: ${refused.failure ?? ''}`;
    throw new SluiceError('store-failed', problem);
  }

  private topWindowsOf({ series, range }: Piece): TopWindow[] {
    const { coarsest } = this.shard.reader;
    const tops = series.flatMap((one) => {
      const own = new Map<number, TopWindow>();
      const topAt = (minute: number): TopWindow => {
        // The event of a reading at the end of the piece belongs to its last window.
        const from = coarsest.start(Math.min(minute, range.to - 1));
        const top = own.get(from) ?? { one, from, to: coarsest.end(from), findings: [] };
        own.set(from, top);
        return top;
      };
      if (one.best.length > 1) one.best.at(-1)?.minutes.forEach(topAt);
      for (const finding of one.findings) {
        const top = topAt(finding.minute);
        top.findings.push(finding);
        top.left ??= reasonToLeave(finding);
      }
      // While the first rollups keep their meaning, higher tiers can be built from them alone.
      for (const { tier, minute } of one.unknowable) {
        if (this.plan.changesMeaning || tier > 1) topAt(minute).left ??= 'no-minutes';
      }
      return [...own.values()].sort((a, b) => a.from - b.from);
    });
    // Off-edge rollups are deleted by device, so one series that must keep them keeps the others'.
    const moving = tops.filter(({ findings }) => findings.some(isOffEdge));
    for (const own of groupedBy(
      moving,
      ({ one, from }) => `${from} ${one.series.deviceId}`,
    ).values()) {
      const reason = own.find(({ left }) => left)?.left;
      for (const top of own) top.left ??= reason;
    }
    return tops;
  }

  /** The preview makes sure that the delete will reach nothing else. */
  private async deleteOffEdge(tier: Tier, minute: number, deviceIds: string[]): Promise<void> {
    const { shard, hold } = this;
    const measurement = shard.admin.measurementOf(tier);
    const selection = { deviceIds, from: minute, to: minute + 1 };
    if (hold) return deleteUnder(hold, shard, measurement, selection);
    const bystander = await bystanderOf(shard, measurement, selection, this.plan.buckets);
    if (bystander === undefined) return;
    throw new SluiceError(
      'bad-settings',
      `${bystander} also holds ${measurement.name} at ${formatMinute(minute)}, and InfluxDB 1.x would delete that along with the old rollup in ${measurement.bucket}. Move those points first, or give this tier a new name with MEASUREMENT_NAMES`,
    );
  }
}
