import { isRegister, type Layout, numberAt, type Rows, type Series, type Windows } from '#readings';
import { isEqual, paired, type Reconciled, rowsIn, samplesOf } from '#rollup';
import type { Range } from '#storage';

/**
 * `closed`: it ends by `CLOSED_BEFORE`. `no-minutes`: minutes that it needs have expired or been
 * deleted. `crowded`: another program has stored several points within one of its minutes.
 */
export type LeftReason = 'closed' | 'no-minutes' | 'crowded';

/** The coarsest windows of one series that cannot be rebuilt, from the first to the last. */
export interface LeftWindows {
  readonly series: Series;
  readonly reason: LeftReason;
  readonly from: number;
  to: number;
  windows: number;
}

/** One field of one series, whose stored rollups get other values. */
export interface MovedField {
  readonly series: Series;
  readonly field: string;
  /** The span from the first rollup that changes to the last. */
  from: number;
  to: number;
  /** The values are totals over every rebuilt window. Otherwise they are the first changed rollup's. */
  readonly isTotal: boolean;
  before: number;
  after: number;
}

const NO_ROWS: Rows = { minutes: [], values: [] };
const NOT_MOVED = { from: Infinity, to: -Infinity, before: 0, after: 0 };

/** Adds up what a migration does. The windows of a series come in order of time. */
export class RebuildSummary {
  devices = 0;
  /** Points that are added, rewritten, deleted for being off their windows' edges, or copied. */
  added = 0;
  rewritten = 0;
  deleted = 0;
  copied = 0;
  /** The coarsest windows in which some value has no stored rollup to be compared with. */
  uncompared = 0;
  left: LeftWindows[] = [];
  /** Whether some closed window lacks a rollup, or has one with other edges. */
  hasUnbuilt = false;
  private readonly lastLeft = new Map<string, LeftWindows>();
  /** The keys of the series that have some stored rollup to be compared with. */
  private readonly compared = new Set<string>();
  private readonly fields = new Map<string, MovedField>();

  /** `seam` is the minute before which windows keep their old meaning. */
  constructor(readonly seam = -Infinity) {}

  get moved(): MovedField[] {
    return [...this.fields.values()].filter(
      ({ series, from, to, before, after }) =>
        this.compared.has(series.key) && from < to && !isEqual(before, after, false),
    );
  }

  addLeft(series: Series, reason: LeftReason, { from, to }: Range): void {
    let left = this.lastLeft.get(series.key);
    if (left?.reason !== reason) {
      left = { series, reason, from, to, windows: 0 };
      this.lastLeft.set(series.key, left);
      this.left.push(left);
    }
    left.to = to;
    left.windows++;
  }

  /** Compares the coarsest rollups that a window has stored, since those are what a total is read from. */
  addRebuilt(
    layout: Layout,
    windows: readonly Windows[],
    { series, stored, best }: Pick<Reconciled, 'series' | 'stored' | 'best'>,
    window: Range,
  ): void {
    const storedAt = (tier: number): Rows => rowsIn(stored.tiers[tier] ?? NO_ROWS, window);
    const storedTier = windows.findLastIndex((edges, index) => {
      const { minutes } = storedAt(index);
      return minutes.length > 0 && minutes.every((minute) => edges.start(minute) === minute);
    });
    if (storedTier > 0) this.compared.add(series.key);
    // Minutes that stay the same do not show that their total does, so a rollup is always compared.
    const tier = storedTier > 0 ? storedTier : windows.length - 1;
    const oldRows = storedTier > 0 ? storedAt(tier) : NO_ROWS;
    const newRows = tier > 0 ? rowsIn(best[tier], window) : NO_ROWS;
    let isCompared = tier > 0;
    for (const [minute, old, rebuilt] of paired(oldRows, newRows)) {
      const rollup = { from: minute, to: windows[tier].end(minute) };
      // A register's step may move into a window that has no reading, or out of one.
      const holdsOnlyStep = samplesOf(old ?? rebuilt) === 0;
      // Texts and booleans have only one function, and no total to move.
      for (const { name: field, fn, column } of layout.aggregates.filter(({ type }) => !type)) {
        const isTotal = fn === 'sum' || isRegister({ fn });
        const [before, after] = [old, rebuilt].map((row) =>
          !row && isTotal && holdsOnlyStep ? 0 : numberAt(row, column),
        );
        if (Number.isNaN(before)) isCompared &&= Number.isNaN(after);
        else if (!Number.isNaN(after))
          this.addValue({ series, field, isTotal, before, after, ...rollup });
      }
    }
    if (!isCompared) this.uncompared++;
  }

  /** Takes one field of one rollup. */
  private addValue(value: MovedField): void {
    const key = `${value.field} ${value.series.key}`;
    const moved = this.fields.get(key) ?? { ...value, ...NOT_MOVED };
    this.fields.set(key, moved);
    const changes = !isEqual(value.before, value.after, false);
    if (value.isTotal || (changes && moved.from === Infinity)) {
      moved.before += value.before;
      moved.after += value.after;
    }
    if (!changes) return;
    moved.from = Math.min(moved.from, value.from);
    moved.to = value.to;
  }
}
