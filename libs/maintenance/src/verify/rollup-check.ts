import { type Layout, lowerBound, type Rows, type Windows } from '#readings';
import { readingsBefore, type RegisterEvent, registerFields, rollUp, type Steps } from '#rollup';
import {
  isEqual,
  stepsOf,
  isCount,
  pairWindows,
  type Row,
  rowAt,
  type StoredWindow,
  type StoredSeries,
} from '#usage';
import { isRepairable, type WindowFinding } from './findings';
import { checkMinutes } from './journal-check';

export interface Rules {
  readonly layout: Layout;
  readonly windows: readonly Windows[];
  /** By tier, the oldest minute that retention keeps. */
  readonly horizons: readonly number[];
  /** Minutes before this may have expired. Where retention is unknown, it is past the horizon. */
  readonly minutesKeptFrom: number;
  readonly closedBefore: number;
}

export interface WindowCounts {
  windows: number;
  /** Windows that cannot be checked, because what they were made from has expired. */
  expiredWindows: number;
}

const NO_ROWS: Rows = { minutes: [], values: [] };

/**
 * Recomputes one series' rollups, lowest tier first. Each tier is built from what the one below
 * would hold after a repair, so a wrong window shows in every tier that it spoils.
 */
export class RollupCheck {
  private found: WindowFinding[] = [];
  private steps: Steps | undefined;

  constructor(
    private readonly rules: Rules,
    private readonly stored: StoredSeries,
    private readonly counts: WindowCounts,
  ) {}

  findings(): WindowFinding[] {
    const { windows } = this.rules;
    const minutes = checkMinutes(this.rules, this.stored);
    this.found = minutes.findings;
    let below = minutes.repaired;
    this.steps = stepsOf(this.rules.layout, this.stored, below);
    for (let tier = 1; tier < windows.length; tier++) {
      const repaired: Rows = { minutes: [], values: [] };
      for (const window of pairWindows(windows[tier], below, this.stored.tiers[tier] ?? NO_ROWS)) {
        const row = this.check(tier, window);
        if (!row) continue;
        repaired.minutes.push(window.minute);
        repaired.values.push(...row);
      }
      below = repaired;
    }
    this.holdUnderExpired();
    return this.found;
  }

  /** Rolls up minutes. It adds to `doubtful` each register whose previous reading may be gone. */
  private rollUpMinutes({ rows, from, to }: StoredWindow, doubtful: number[]): Row {
    const { layout, horizons, minutesKeptFrom } = this.rules;
    const { steps } = this;
    const onRegisterEvent = ({ kind, field, minute }: RegisterEvent): void => {
      const reach = minute - layout.registerGapMinutes;
      if (kind === 'first' && reach < minutesKeptFrom) doubtful.push(field);
    };
    // An excursion may have begun among the minutes that are gone.
    if (steps && rows.minutes[from] - layout.registerGapMinutes < horizons[0]) {
      doubtful.push(...registerFields(layout).filter((at) => layout.fields[at].fn === 'register'));
    }
    const previous = readingsBefore(rows, from, registerFields(layout), this.stored.before, layout);
    return rollUp(layout, 1, { rows, from, to, previous, steps, onRegisterEvent });
  }

  /** Notes what is wrong with one window, and gives the row that the tier above is built from. */
  private check(tier: number, window: StoredWindow): Row | undefined {
    const { layout, windows, horizons, minutesKeptFrom, closedBefore } = this.rules;
    const { minute, stored } = window;
    const { columns } = layout.resolutions[tier];
    const end = windows[tier].end(minute);
    const doubtful: number[] = [];
    let expected: Row | undefined;
    if (window.to > window.from) {
      expected = tier === 1 ? this.rollUpMinutes(window, doubtful) : rollUp(layout, tier, window);
    }
    const differs = (column: number): boolean =>
      !isEqual(stored?.[column] ?? NaN, expected?.[column] ?? NaN, columns[column].int);

    const outlivesMinutes = stored !== undefined && minute < minutesKeptFrom;
    if (
      minute < Math.max(horizons[tier - 1], horizons[tier]) ||
      (outlivesMinutes && (tier === 1 || !expected)) ||
      doubtful.some((field) => has(stored, field) && differs(field))
    ) {
      this.counts.expiredWindows++;
      return stored;
    }
    this.counts.windows++;

    const find = (kind: WindowFinding['kind']): WindowFinding => {
      const finding = { kind, series: this.stored.series, tier, minute, stored, expected };
      this.found.push(finding);
      return finding;
    };
    if (windows[tier].start(minute) !== minute || this.isCrowded(tier, minute, minute + 1)) {
      find('off-edge');
      return stored;
    }
    if (!expected || (tier === 1 && this.isCrowded(0, minute, end))) {
      find(expected ? 'crowded-minute' : 'no-minutes');
      return stored;
    }

    // Another program's rollups below may have no counts to add up.
    const skipsCounts = tier > 1 && lacksCounts(window);
    const differing = [...columns.keys()].filter(
      (column) => differs(column) && !(skipsCounts && isCount(layout, column)),
    );
    if (differing.length === 0) return stored;
    // A write merges fields, so none can take away a value that has no minutes under it.
    const mendable = differing.filter((column) => has(expected, column));
    if (mendable.length === 0) {
      find('no-minutes');
      return stored;
    }
    const onlyCounts = mendable.every((column) => isCount(layout, column) && !has(stored, column));
    const finding = find(!stored ? 'missing' : onlyCounts ? 'missing-counts' : 'wrong-values');
    if (end <= closedBefore) finding.held = 'closed';
    else if (outlivesMinutes && !onlyCounts) finding.held = 'expired';
    return expected.map((value, column) =>
      stored && !mendable.includes(column) ? stored[column] : value,
    );
  }

  private isCrowded(tier: number, from: number, to: number): boolean {
    const crowded = this.stored.tiers[tier]?.crowded ?? [];
    return lowerBound(crowded, from) < lowerBound(crowded, to);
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

const lacksCounts = ({ rows, from, to }: StoredWindow): boolean =>
  rows.minutes.slice(from, to).some((_, at) => Number.isNaN(rowAt(rows, from + at).at(-1)));
