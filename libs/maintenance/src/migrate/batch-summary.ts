import { isRegister, type Layout, type Windows } from '#readings';
import { isEqual } from '#usage';
import type { LeftWindows, MovedField, RebuildSummary } from './summary';
import { differs, differsIn, type Unit } from './survey';

/** Adds up what a migration does to one batch of devices. Units come in order of time. */
export class BatchSummary {
  private readonly fields = new Map<string, MovedField>();
  private readonly lastLeft = new Map<string, LeftWindows>();

  constructor(
    private readonly summary: RebuildSummary,
    private readonly layout: Layout,
    private readonly windows: readonly Windows[],
  ) {}

  add(unit: Unit): void {
    const { summary } = this;
    const { stored, left: reason, from, to, points, offEdge } = unit;
    if (!reason) {
      for (const point of points.filter(differs)) summary[point.stored ? 'rewritten' : 'added']++;
      summary.deleted += offEdge.length;
      this.addValues(unit);
      return;
    }
    let left = this.lastLeft.get(stored.series.key);
    if (left?.reason !== reason) {
      left = { series: stored.series, reason, from, to, windows: 0 };
      this.lastLeft.set(stored.series.key, left);
      summary.left.push(left);
    }
    left.to = to;
    left.windows++;
  }

  finish(): void {
    for (const moved of this.fields.values()) {
      const { from, to, before, after } = moved;
      if (from < to && !isEqual(before, after, false)) this.summary.moved.push(moved);
    }
  }

  /** Compares the coarsest rollups that are stored, since those are what a total is read from. */
  private addValues({ stored: { series }, points }: Unit): void {
    const known = points.filter(({ stored }) => stored);
    const tier = known.reduce((most, point) => Math.max(most, point.tier), 0);
    // Minutes that stay the same do not show that their total does.
    let isCompared = tier > 0;
    for (const point of points.filter((one) => one.tier === tier)) {
      for (const { name: field, fn, column, type } of this.layout.aggregates) {
        // Texts and booleans have only one function, and no total to move.
        if (type) continue;
        const [before, after] = [point.stored?.[column] ?? NaN, point.expected?.[column] ?? NaN];
        if (Number.isNaN(before) && !Number.isNaN(after)) isCompared = false;
        if (Number.isNaN(before + after)) continue;
        const key = `${column} ${series.key}`;
        const isTotal = fn === 'sum' || isRegister({ fn });
        const moved = this.fields.get(key) ?? {
          series,
          field,
          isTotal,
          from: Infinity,
          to: -Infinity,
          before: 0,
          after: 0,
        };
        this.fields.set(key, moved);
        const changes = differsIn(point, column);
        if (isTotal || (changes && moved.from === Infinity)) {
          moved.before += before;
          moved.after += after;
        }
        if (!changes) continue;
        moved.from = Math.min(moved.from, point.minute);
        moved.to = this.windows[tier].end(point.minute);
      }
    }
    if (!isCompared) this.summary.uncompared++;
  }
}
