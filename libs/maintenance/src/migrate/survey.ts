// Decides, for each series and coarsest window of a piece, what a migration can rebuild.
import { SluiceError } from '#common';
import { closedBeforeOf } from '#config';
import { type StoredRun } from '#storage';
import { formatMinute, lowerBound, type Rows } from '#readings';
import {
  isEqual,
  type Range,
  pairWindows,
  type Row,
  rowAt,
  samplesOf,
  type Piece,
  type StoredSeries,
  type ShardReader,
} from '#usage';
import { isAboutWindow, type WindowFinding } from '../verify/findings';
import { Inspector } from '../verify/inspector';
import type { Stamp } from '../verify/off-edge';
import type { MigrationPlan } from './plan';
import type { LeftReason } from './summary';

/** One series in one window of the coarsest tier. It is rebuilt whole or left whole. */
export interface Unit extends Range {
  readonly stored: StoredSeries;
  /** The tier that it is built from: the minutes or, where those are gone, the first rollups. */
  readonly base: 0 | 1;
  /** Each point above the base, with what is stored and what it should be. */
  readonly points: WindowFinding[];
  readonly offEdge: Stamp[];
  left?: LeftReason;
}

const NO_ROWS: Rows = { minutes: [], values: [] };

function rowsWhere(run: StoredRun, test: (minute: number) => boolean): StoredRun {
  const kept = [...run.minutes.keys()].filter((row) => test(run.minutes[row]));
  const minutes = kept.map((row) => run.minutes[row]);
  return { ...run, minutes, values: kept.flatMap((row) => rowAt(run, row)) };
}

function rowOf(rows: Rows, minute: number): Row | undefined {
  const row = lowerBound(rows.minutes, minute);
  return rows.minutes[row] === minute ? rowAt(rows, row) : undefined;
}

/** A write merges fields, so it cannot take away a value that the rebuilt point lacks. */
export const differsIn = ({ stored, expected }: WindowFinding, column: number): boolean =>
  !Number.isNaN(expected?.[column] ?? NaN) &&
  !isEqual(
    stored?.[column] ?? NaN,
    expected?.[column] ?? NaN,
    [stored, expected].every((row) => Number.isInteger(row?.[column])),
  );

export const differs = (point: WindowFinding): boolean =>
  point.expected?.some((_, column) => differsIn(point, column)) ?? false;

export class Survey {
  private readonly inspector: Inspector;
  private readonly closedBefore: number;

  constructor(
    private readonly reader: ShardReader,
    private readonly plan: MigrationPlan,
  ) {
    this.inspector = new Inspector(reader, plan.rebuildSettings);
    this.closedBefore = closedBeforeOf(plan.rebuildSettings) ?? -Infinity;
  }

  /** Also gives the piece as it was inspected, from which its registers' hints can be stored. */
  async unitsOf(
    deviceIds: readonly string[],
    piece: Piece,
  ): Promise<{ units: Unit[]; inspected: Piece }> {
    const { coarsest } = this.reader;
    const horizons = (await this.reader.horizons()).map((horizon) => horizon ?? -Infinity);
    const bySeries = new Map(
      piece.series.map((stored) => [stored.series.key, this.divide(stored, horizons[0])]),
    );
    const unitAt = (key: string, minute: number): Unit | undefined =>
      bySeries.get(key)?.get(coarsest.start(minute));

    // The inspector is shown no rollup above the base, so it says what each of them should be.
    const series = piece.series.map((stored) => ({
      ...stored,
      tiers: stored.tiers.map((run, tier) =>
        run && tier > 0
          ? rowsWhere(run, (minute) => unitAt(stored.series.key, minute)?.base === tier)
          : run,
      ),
    }));
    const inspected = { ...piece, series };
    const findings = await this.inspector.inspect(deviceIds, inspected);
    for (const finding of findings.filter(isAboutWindow)) {
      const { kind, tier, minute } = finding;
      const unit = unitAt(finding.series.key, minute);
      if (!unit || (unit.base === 1 && tier <= 1)) continue;
      if (kind === 'crowded-minute') unit.left ??= 'crowded';
      unit.points.push({ ...finding, stored: rowOf(unit.stored.tiers[tier] ?? NO_ROWS, minute) });
    }

    const units = [...bySeries.values()].flatMap((own) => [...own.values()]);
    for (const unit of units) unit.left ??= await this.reasonToLeave(unit, horizons);
    // Off-edge rollups are deleted by device, so one series that must keep them keeps the others'.
    const placeOf = ({ stored, from }: Unit): string => `${from} ${stored.series.deviceId}`;
    const moving = units.filter(({ offEdge }) => offEdge.length > 0);
    const kept = new Map(
      moving.filter(({ left }) => left).map((unit) => [placeOf(unit), unit.left]),
    );
    for (const unit of moving) unit.left ??= kept.get(placeOf(unit));
    return { units, inspected };
  }

  /** Gives a series' units by their starts, with no points yet. */
  private divide(stored: StoredSeries, horizon: number): Map<number, Unit> {
    const { coarsest, windows } = this.reader;
    const short = this.shortOfMinutes(stored);
    const units = new Map<number, Unit>();
    const unitAt = (minute: number): Unit => {
      const [from, to] = [coarsest.start(minute), coarsest.end(minute)];
      const base = from < horizon || short.has(from) ? 1 : 0;
      const unit = units.get(from) ?? { stored, from, to, base, points: [], offEdge: [] };
      units.set(from, unit);
      return unit;
    };
    for (const minute of stored.journalMinutes?.minutes ?? []) unitAt(minute);
    for (const tier of this.reader.tiers) {
      for (const minute of stored.tiers[tier]?.minutes ?? []) {
        const { offEdge } = unitAt(minute);
        if (windows[tier].start(minute) !== minute) offEdge.push({ tier, minute });
      }
    }
    return new Map([...units].sort(([a], [b]) => a - b));
  }

  /** The starts of the units in which a rollup was made from more minutes than are stored now. */
  private shortOfMinutes({ tiers }: StoredSeries): Set<number> {
    const { coarsest, windows, layout } = this.reader;
    const short = new Set<number>();
    const judgedBy = new Map<number, number>();
    for (const tier of this.reader.tiers.slice(1)) {
      const edges = windows[tier];
      for (const window of pairWindows(edges, tiers[0] ?? NO_ROWS, tiers[tier] ?? NO_ROWS)) {
        const { minute, stored, from, to } = window;
        const unit = coarsest.start(minute);
        // The finest rollups judge, since a longer window may have ended elsewhere in another zone.
        if (!stored || edges.start(minute) !== minute || (judgedBy.get(unit) ?? tier) < tier)
          continue;
        judgedBy.set(unit, tier);
        const clocksChange = edges.end(minute) - minute !== layout.resolutions[tier].minutes;
        if (to === from || (!clocksChange && to - from < samplesOf(stored))) short.add(unit);
      }
    }
    return short;
  }

  private async reasonToLeave(unit: Unit, horizons: number[]): Promise<LeftReason | undefined> {
    const { from, to, base, points, offEdge, stored } = unit;
    const changed = points.filter(differs);
    if (base === 1) {
      const unsound =
        this.plan.changesMeaning ||
        !this.hasRows(stored, 1, unit) ||
        offEdge.some(({ tier }) => tier === 1 || from < horizons[1]) ||
        // With no minutes to decide between them, tiers that disagree are both kept.
        changed.some((point) => point.stored);
      if (unsound) return 'no-minutes';
    }
    for (const stamp of offEdge) if (!(await this.hasRowsUnder(unit, stamp))) return 'no-minutes';
    const closed =
      changed.some(({ held }) => held === 'closed') ||
      offEdge.some(
        ({ tier, minute }) => this.reader.windows[tier].end(minute) <= this.closedBefore,
      );
    if (!closed) return undefined;
    if (to <= this.closedBefore) return 'closed';
    const { zone } = this.reader.layout;
    throw new SluiceError(
      'bad-settings',
      `CLOSED_BEFORE lies inside the window from ${formatMinute(from, zone)} to ${formatMinute(to, zone)}, which would be built from both old and new rollups. Set it to one of those times for the migration`,
    );
  }

  private hasRows({ tiers }: StoredSeries, tier: number, { from, to }: Range): boolean {
    const minutes = tiers[tier]?.minutes ?? [];
    return lowerBound(minutes, from) < lowerBound(minutes, to);
  }

  /** An off-edge rollup reaches into the next unit, whose rows may be the only ones under it. */
  private async hasRowsUnder({ stored, base }: Unit, { tier, minute }: Stamp): Promise<boolean> {
    const { reader } = this;
    const range = { from: minute, to: minute + reader.layout.resolutions[tier].minutes };
    return (
      this.hasRows(stored, base, range) ||
      (await reader.firstStored([base], [stored.series.deviceId], range)) < Infinity
    );
  }
}
