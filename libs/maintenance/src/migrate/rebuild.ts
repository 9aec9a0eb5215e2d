import { SluiceError } from '#common';
import type { Hold } from '#control';
import { formatMinute } from '#readings';
import {
  devicesPerPiece,
  type Finding,
  isRepairable,
  type Piece,
  reconciled,
  type Reconciled,
  type ReconcileOptions,
  samplesOf,
} from '#rollup';
import type { Measurement, PointSelection, Range } from '#storage';
import { type Scope, widened } from '#usage';
import type { Shard } from '../shard';
import { keyOf, Writer } from '../writer';
import { CarriedDoubts } from './carried-doubts';
import type { LeftReason, RebuildSummary } from './summary';

/** From 1970 to 2200. A scan skips what is empty, so the length costs nothing. */
export const EVERYTHING: Scope = { range: { from: 0, to: 120_968_640 }, only: undefined };

export interface Pass {
  readonly rules: ReconcileOptions;
  readonly summary: RebuildSummary;
  /** A pass that writes has the workers held off. Without a hold, it only looks. */
  readonly hold?: Hold;
  /** The settings give every window the edges and the meaning that it has, as when it is only copied. */
  readonly keepsWindows: boolean;
  /** A reading at this minute may have its step booked before the seam already, and now after it too. */
  readonly bookedTwiceAt?: number;
  /** InfluxDB buckets that may hold stale copies of the rollups, which nobody reads. */
  readonly staleIn: readonly string[];
  readonly onProgress: (devicesDone: number) => void;
}

/** One series in one window of the coarsest tier. It is rebuilt whole or left whole. */
interface Unit extends Range {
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
    private readonly pass: Pass,
  ) {
    this.writer = new Writer(shard, { besideWorkers: false });
  }

  async run(): Promise<void> {
    const { shard, pass } = this;
    const { reader } = shard;
    const { rules, summary, hold } = pass;
    const from = rules.changesMeaning ? Math.max(0, rules.meaningFrom) : 0;
    const range = widened({ ...EVERYTHING.range, from }, reader.coarsest);
    for await (const deviceIds of reader.deviceBatches(
      EVERYTHING,
      devicesPerPiece(reader.layout),
    )) {
      const carried =
        hold && rules.changesMeaning ? await CarriedDoubts.read(shard, deviceIds, pass) : undefined;
      for await (const piece of reconciled(reader, deviceIds, range, rules)) {
        carried?.meet(piece);
        await this.rebuild(piece);
        pass.onProgress(summary.devices);
      }
      if (carried) await this.write([], carried.rows);
      summary.devices += deviceIds.length;
    }
  }

  private async rebuild(piece: Piece): Promise<void> {
    const { reader, admin } = this.shard;
    const { summary, hold, rules, keepsWindows } = this.pass;
    const units = this.unitsOf(piece);
    for (const unit of units) {
      if (unit.left === 'closed') {
        if (unit.findings.some(isUnbuilt)) summary.hasUnbuilt = true;
        // It differs because readings came after it was billed, and not because of this migration.
        else if (keepsWindows) continue;
      }
      if (unit.left) summary.addLeft(unit.one.series, unit.left, unit);
      else summary.addRebuilt(reader.layout, reader.windows, unit.one, unit);
    }
    const findings = units.flatMap((unit) => (unit.left ? [] : unit.findings));
    for (const finding of findings)
      summary[isOffEdge(finding) ? 'deleted' : finding.stored ? 'rewritten' : 'added']++;
    const deletes = this.deletesOf(findings.filter(isOffEdge));
    if (!hold) {
      for (const one of deletes) await this.checkDeleteIsContained(...one);
      return;
    }
    const lost = rules.changesMeaning ? units.find(({ left }) => left) : undefined;
    if (lost) {
      const problem = `Minutes of ${lost.one.series.key} from ${formatMinute(lost.from, reader.layout.zone)} on have gone since the migration began`;
      throw new SluiceError('store-failed', problem);
    }
    for (const [measurement, selection] of deletes) {
      hold.check();
      await reader.paced(selection.deviceIds.length, () => admin.delete(measurement, selection));
    }
    await this.write(
      findings.filter(isRepairable),
      piece.series.map(({ missingNotes }) => missingNotes),
    );
  }

  private async write(...[findings, notes]: Parameters<Writer['write']>): Promise<void> {
    this.pass.hold?.check();
    const refusals = await this.writer.write(findings, notes);
    const refused = findings.find((finding) => refusals.has(keyOf(finding)));
    if (!refused) return;
    const time = formatMinute(refused.minute, this.shard.reader.layout.zone);
    throw new SluiceError(
      'store-failed',
      `For ${refused.series.key} at ${time}: ${refusals.get(keyOf(refused)) ?? ''}`,
    );
  }

  private unitsOf({ series, range }: Piece): Unit[] {
    const { coarsest } = this.shard.reader;
    const { changesMeaning } = this.pass.rules;
    const units = series.flatMap((one) => {
      const own = new Map<number, Unit>();
      const unitAt = (minute: number): Unit => {
        // The event of a reading at the end of the piece belongs to its last window.
        const from = coarsest.start(Math.min(minute, range.to - 1));
        const unit = own.get(from) ?? { one, from, to: coarsest.end(from), findings: [] };
        own.set(from, unit);
        return unit;
      };
      if (one.best.length > 1) one.best.at(-1)?.minutes.forEach(unitAt);
      for (const finding of one.findings) {
        const unit = unitAt(finding.minute);
        unit.findings.push(finding);
        unit.left ??= reasonToLeave(finding);
      }
      // While the first rollups keep their meaning, higher tiers can be built from them alone.
      for (const { tier, minute } of one.unknowable) {
        if (changesMeaning || tier > 1) unitAt(minute).left ??= 'no-minutes';
      }
      return [...own.values()].sort((a, b) => a.from - b.from);
    });
    // Off-edge rollups are deleted by device, so one series that must keep them keeps the others'.
    const deviceWindow = ({ one, from }: Unit): string => `${from} ${one.series.deviceId}`;
    const moving = units.filter(({ findings }) => findings.some(isOffEdge));
    const kept = new Map(
      moving.filter(({ left }) => left).map((unit) => [deviceWindow(unit), unit.left]),
    );
    for (const unit of moving) unit.left ??= kept.get(deviceWindow(unit));
    return units;
  }

  /** Under another zone, most devices have the same stamps, so one delete serves them all. */
  private deletesOf(offEdge: readonly Finding[]): [Measurement, PointSelection][] {
    const byStamp = new Map<string, [Measurement, PointSelection & { deviceIds: string[] }]>();
    for (const { series, tier, minute } of offEdge) {
      const entry = byStamp.get(`${tier} ${minute}`) ?? [
        this.shard.admin.measurementOf(tier),
        { deviceIds: [], from: minute, to: minute + 1 },
      ];
      entry[1].deviceIds.push(series.deviceId);
      byStamp.set(`${tier} ${minute}`, entry);
    }
    return [...byStamp.values()];
  }

  private async checkDeleteIsContained(
    measurement: Measurement,
    selection: PointSelection,
  ): Promise<void> {
    const { reader, admin } = this.shard;
    for (const other of await reader.paced(0, () => admin.alsoDeleted(measurement))) {
      if (this.pass.staleIn.includes(other.bucket)) continue;
      if ((await reader.paced(1, () => admin.count(other, selection))).length === 0) continue;
      throw new SluiceError(
        'bad-settings',
        `${other.bucket} also holds ${other.name} at ${formatMinute(selection.from)}, and InfluxDB 1.x would delete that along with the old rollup in ${measurement.bucket}. Move those points first, or give this tier a new name with MEASUREMENT_NAMES`,
      );
    }
  }
}
