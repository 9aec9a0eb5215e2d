import type { StoredRun } from '#influx';
import { type Layout, lowerBound, type Rows, type Windows } from '#readings';
import { rollUp } from '#rollup';
import { isEqual } from '../walk/layout';
import type { StoredSeries } from '../walk/series';
import { type Finding, isRepairable, type WindowFinding } from './findings';
import { RegisterTrail } from './registers';

export interface Rules {
  readonly layout: Layout;
  /** By tier, as are the horizons. */
  readonly windows: readonly Windows[];
  readonly horizons: readonly number[];
  /** Minutes before this may have expired. Where retention is unknown, it is past the horizon. */
  readonly minutesKeptFrom: number;
  readonly closedBefore: number;
}

export interface Tally {
  windows: number;
  /** Windows that cannot be checked, because what they were made from has expired. */
  expired: number;
}

type Row = readonly number[];

/**
 * Recomputes one series' rollups, lowest tier first. Each tier is built from what the one below
 * would hold after a repair, so a wrong window shows in every tier that it spoils.
 */
export class Audit {
  private readonly found: WindowFinding[] = [];
  private readonly trail: RegisterTrail;
  private readonly minutes: StoredRun;

  constructor(
    private readonly rules: Rules,
    private readonly stored: StoredSeries,
    private readonly tally: Tally,
  ) {
    this.minutes = this.runAt(0);
    const { layout, minutesKeptFrom } = rules;
    this.trail = new RegisterTrail(layout, this.minutes, stored.before, minutesKeptFrom);
  }

  findings(): Finding[] {
    let below: Rows = this.minutes;
    for (let tier = 1; tier < this.rules.windows.length; tier++) below = this.tier(tier, below);
    this.holdUnderExpired();
    return [...this.found, ...this.trail.unbooked];
  }

  private runAt(tier: number): StoredRun {
    const { series, tiers } = this.stored;
    return tiers[tier] ?? { series, minutes: [], values: [], crowded: [] };
  }

  private tier(tier: number, below: Rows): Rows {
    const windows = this.rules.windows[tier];
    const width = this.rules.layout.resolutions[tier].columns.length;
    const rollups = this.runAt(tier);
    const result: Rows = { minutes: [], values: [] };
    for (let from = 0, at = 0; from < below.minutes.length || at < rollups.minutes.length;) {
      const next = from < below.minutes.length ? windows.start(below.minutes[from]) : Infinity;
      const start = Math.min(next, rollups.minutes.at(at) ?? Infinity);
      const to = start === next ? lowerBound(below.minutes, windows.end(start)) : from;
      const stored =
        rollups.minutes[at] === start ? rollups.values.slice(at * width, ++at * width) : undefined;
      const row = this.window(tier, start, stored, { rows: below, from, to });
      from = to;
      if (!row) continue;
      result.minutes.push(start);
      result.values.push(...row);
    }
    return result;
  }

  /** Gives the row that the tier above is built from. */
  private window(
    tier: number,
    minute: number,
    stored: Row | undefined,
    source: { rows: Rows; from: number; to: number },
  ): Row | undefined {
    const { layout, windows, horizons, minutesKeptFrom, closedBefore } = this.rules;
    const { columns } = layout.resolutions[tier];
    const end = windows[tier].end(minute);
    const steps = tier === 1 ? this.trail.pass(source.from, source.to) : undefined;
    const expected =
      source.to > source.from
        ? rollUp(layout, tier, { ...source, previous: steps?.previous })
        : undefined;
    const differs = (column: number): boolean =>
      !isEqual(stored?.[column] ?? NaN, expected?.[column] ?? NaN, columns[column].int);

    const outlives = stored !== undefined && minute < minutesKeptFrom;
    if (
      minute < Math.max(horizons[tier - 1], horizons[tier]) ||
      (outlives && (tier === 1 || !expected)) ||
      steps?.doubtful.some((field) => has(stored, field) && differs(field))
    ) {
      this.tally.expired++;
      return stored;
    }
    this.tally.windows++;

    const find = (kind: WindowFinding['kind']): WindowFinding => {
      const finding = { kind, series: this.stored.series, tier, minute, stored, expected };
      this.found.push(finding);
      return finding;
    };
    if (windows[tier].start(minute) !== minute || crowds(this.runAt(tier), minute, minute + 1)) {
      find('off-edge');
      return stored;
    }
    if (!expected || (tier === 1 && crowds(this.minutes, minute, end))) {
      find(expected ? 'crowded-minute' : 'no-minutes');
      return stored;
    }

    // Another program's rollups below may have no counts to add up.
    const compared = tier > 1 && lacksCounts(source) ? layout.fields.length : columns.length;
    const differing = [...columns.keys()].filter((column) => column < compared && differs(column));
    if (differing.length === 0) return stored;
    // A write merges fields, so none can take away a value that has no minutes under it.
    const mendable = differing.filter((column) => has(expected, column));
    if (mendable.length === 0) {
      find('no-minutes');
      return stored;
    }
    const onlyCounts = mendable.every(
      (column) => column >= layout.fields.length && !has(stored, column),
    );
    const finding = find(!stored ? 'missing' : onlyCounts ? 'missing-counts' : 'wrong-values');
    if (end <= closedBefore) finding.held = 'closed';
    else if (outlives && !onlyCounts) finding.held = 'expired';
    return expected.map((value, column) =>
      stored && !mendable.includes(column) ? stored[column] : value,
    );
  }

  /**
   * A repair goes on into the tiers above, so it must not begin under a rollup that is kept. Only
   * where the tier below has all that rollup's samples may its unexpired windows be repaired.
   */
  private holdUnderExpired(): void {
    const { windows, minutesKeptFrom } = this.rules;
    for (const above of this.found.filter(({ held }) => held === 'expired')) {
      const rebuildable = (above.stored?.at(-1) ?? NaN) <= (above.expected?.at(-1) ?? NaN);
      for (const finding of this.found) {
        const under = windows[above.tier].start(finding.minute) === above.minute;
        const spared = rebuildable && finding.minute >= minutesKeptFrom;
        if (under && !spared && isRepairable(finding)) finding.held = 'expired';
      }
    }
  }
}

const has = (row: Row | undefined, column: number): boolean => !Number.isNaN(row?.[column] ?? NaN);

const crowds = ({ crowded }: StoredRun, from: number, to: number): boolean =>
  lowerBound(crowded, from) < lowerBound(crowded, to);

function lacksCounts({ rows, from, to }: { rows: Rows; from: number; to: number }): boolean {
  const width = rows.values.length / rows.minutes.length;
  for (let row = from; row < to; row++) {
    if (Number.isNaN(rows.values[(row + 1) * width - 1])) return true;
  }
  return false;
}
