// The one judge of which tier is right. `verify`, `migrate`, `delete` and a recount all go by it.
import {
  encodeEvents,
  isRegister,
  type Layout,
  lowerBound,
  rollupShapeOf,
  type Rows,
  type Run,
} from '#readings';
import { bookRegisters, registerFields } from '#registers';
import type { Range } from '#storage';
import { lacksNote, noteOf } from '../compute/findings';
import { addWindow, rollUpMinutes } from '../compute/first-tier';
import { rollUp } from '../compute/functions';
import { eventFindings } from './events';
import { LostMinutes } from './lost-minutes';
import {
  type HeldBecause,
  isRepairable,
  type Reconciled,
  type Rules,
  type StoredSeries,
  type WindowFinding,
} from './model';
import {
  addRow,
  countIn,
  hasValue,
  isEqual,
  noRows,
  overlaid,
  paired,
  type Row,
  rowAt,
  rowsIn,
  samplesOf,
  type Stamp,
  withOtherEdges,
} from '../compute/rows';

/** A day is this much longer when the clocks go back. */
const CLOCK_CHANGE_MINUTES = 60;

/** A total has the columns of a rollup, also where none is stored. */
function withRollupColumns(layout: Layout): Layout {
  const [minutes, first] = [layout.resolutions[0], layout.resolutions.at(1)];
  if (first) return layout;
  const columns = [...rollupShapeOf(layout.fields).columns, { name: 'samples', int: true }];
  return { ...layout, resolutions: [minutes, { ...minutes, columns }] };
}

/**
 * Says which of one series' windows and events are right, wrong or unknowable. It recomputes the
 * lowest tier first, and builds each from the best rows of the one below, so a wrong window shows
 * in every tier that it spoils. It never proposes to replace a window with one made from less.
 */
export function reconcile(rules: Rules, stored: StoredSeries): Reconciled {
  return new Reconciliation(rules, stored).result();
}

class Reconciliation {
  private readonly findings: WindowFinding[] = [];
  private readonly unknowable: Reconciled['unknowable'][number][] = [];
  private readonly best: Rows[] = [];
  private readonly minutes: Run;
  private readonly lost: LostMinutes;
  /** Minutes before this may have expired. */
  private readonly keptFrom: number;
  private readonly registers: readonly number[];
  private readonly otherEdges: Stamp[];
  private judged = 0;

  constructor(
    private readonly rules: Rules,
    private readonly stored: StoredSeries,
  ) {
    this.keptFrom = stored.firstMinute ?? rules.horizons[0];
    this.registers = registerFields(rules.layout);
    this.otherEdges = withOtherEdges(stored.tiers, rules.windows);
    this.minutes = { series: stored.series, ...this.judgeMinutes() };
    this.lost = new LostMinutes(rules, stored, this.minutes);
  }

  result(): Reconciled {
    const { rules, stored, best, minutes, lost } = this;
    const { layout, windows, range, bookingFrom } = rules;
    const options = { period: range, bookingFrom };
    const first = windows.length > 1 ? rollUpMinutes(layout, minutes, options) : undefined;
    const booking = first?.booking ?? bookRegisters(layout, minutes, options);
    // With no rollups, workers book nothing, and so store no event of a register.
    const { events, odd } = first?.booking ?? { events: [], odd: [] };
    best.push(minutes);
    for (let tier = 1; first && tier < windows.length; tier++) {
      const computed = tier === 1 ? first.rollups : this.rolledUp(tier);
      const held = rowsIn(stored.tiers[tier] ?? noRows(), range);
      best.push(noRows());
      for (const [minute, there, expected] of paired(held, computed)) {
        const row = this.judge(tier, minute, there, expected);
        if (row && windows[tier].start(minute) === minute) addRow(best[tier], minute, row);
      }
    }
    this.holdUnderExpired();
    const left = [...this.unknowable, ...this.findings.filter((finding) => !isRepairable(finding))];
    const leftStarts = new Set(left.filter(({ tier }) => tier === 1).map(({ minute }) => minute));
    const findings = [...this.findings, ...eventFindings(rules, stored, events, lost, leftStarts)];
    const offEdge = this.offEdgeInRange();
    // A second set of rollups beside those with other edges would count twice.
    if (offEdge.length > 0 && !rules.deletesOffEdge) {
      for (const finding of findings.filter(isRepairable)) finding.held = 'off-edge';
    }
    return {
      series: stored.series,
      stored,
      best,
      findings,
      offEdge,
      unknowable: this.unknowable,
      judged: this.judged,
      missingNotes: encodeEvents(
        layout.fields,
        stored.series,
        odd.map(noteOf).filter((note) => lacksNote(layout, stored.events ?? noRows(), note)),
      ),
      totalOf({ from, to }) {
        const total = { series: stored.series, ...noRows() };
        addWindow(withRollupColumns(layout), minutes, booking, from, to, total);
        return total.minutes.length > 0 ? total.values : undefined;
      },
      registersUnsure: (span) => lost.isUnsure(span),
    };
  }

  /** A minute or a field that the journal lacks was stored before there was one, and is right. */
  private judgeMinutes(): Rows {
    const { layout, range, horizons, closedBefore, meaningFrom } = this.rules;
    const { series, tiers, journal } = this.stored;
    if (!journal) return tiers[0] ?? noRows();
    const best = noRows();
    for (const [minute, stored, given] of paired(tiers[0] ?? noRows(), journal.minutes)) {
      const isJudged = given && minute >= Math.max(horizons[0], meaningFrom);
      const expected = isJudged ? overlaid(stored, given) : stored;
      const isRight = layout.fields.every(({ int }, at) =>
        isEqual(stored?.[at] ?? NaN, expected?.[at] ?? NaN, int),
      );
      const held = minute < closedBefore ? 'closed' : undefined;
      if (!isRight && minute >= range.from && minute < range.to) {
        const kind = stored ? 'wrong-minute' : 'missing-minute';
        this.findings.push({ kind, series, tier: 0, minute, stored, expected, held });
      }
      const row = isRight || held ? stored : expected;
      if (row) addRow(best, minute, row);
    }
    return best;
  }

  private rolledUp(tier: number): Rows {
    const { layout, windows } = this.rules;
    const rows = this.best[tier - 1];
    const rollups = noRows();
    for (let from = 0, to; from < rows.minutes.length; from = to) {
      to = lowerBound(rows.minutes, windows[tier].end(rows.minutes[from]));
      const start = windows[tier].start(rows.minutes[from]);
      addRow(rollups, start, rollUp(layout, tier, { rows, from, to }));
    }
    return rollups;
  }

  /** Notes what is wrong with one window, and gives the row to go by. */
  private judge(tier: number, minute: number, stored?: Row, computed?: Row): Row | undefined {
    const { layout, windows, closedBefore } = this.rules;
    const window = { from: minute, to: windows[tier].end(minute) };
    const expected = this.withoutStaleSteps(stored, computed);
    const { series } = this.stored;
    const find = (kind: WindowFinding['kind'], held?: HeldBecause): void => {
      this.findings.push({ kind, series, tier, minute, stored, expected, held });
    };
    if (windows[tier].start(minute) !== minute) {
      this.judged++;
      find('off-edge', this.holdOfOffEdge(tier, minute, stored));
      return stored;
    }
    const differing = this.differingColumns(tier, window, stored, expected);
    if (this.isUnknowable(tier, window, stored, expected, differing)) {
      this.unknowable.push({ tier, minute, stored });
      return stored;
    }
    this.judged++;

    // A write merges fields, so none can take away a value that has no minutes under it.
    const mendable = differing.filter((column) => hasValue(expected, column));
    if (this.isCrowded(tier, { from: minute, to: minute + 1 })) find('off-edge', 'off-edge');
    else if (tier === 1 && this.isCrowded(0, window)) find('crowded-minute');
    else if (differing.length === 0) return stored;
    else if (!expected || mendable.length === 0) find('no-minutes');
    else {
      const isValue = (column: number): boolean =>
        layout.aggregates.some((aggregate) => aggregate.column === column);
      const onlyCounts = mendable.every((column) => !isValue(column) && !hasValue(stored, column));
      const loss = stored && !onlyCounts ? this.lossIn(tier, window, stored, expected) : undefined;
      const held = window.to <= closedBefore ? 'closed' : loss;
      find(!stored ? 'missing' : onlyCounts ? 'missing-counts' : 'wrong-values', held);
      if (!stored || !held) return overlaid(stored, expected);
    }
    return stored;
  }

  /** A stored value cannot be unset, so a step that is now booked elsewhere is replaced by 0. */
  private withoutStaleSteps(stored: Row | undefined, computed: Row | undefined): Row | undefined {
    const { fields } = this.rules.layout;
    if (!stored) return computed;
    const isOnlySteps = stored.at(-1) === 0;
    const row =
      computed ??
      (isOnlySteps ? stored.map((_, at) => (at === stored.length - 1 ? 0 : NaN)) : undefined);
    return row?.map((value, column) => {
      if (column >= fields.length || !Number.isNaN(value) || !hasValue(stored, column))
        return value;
      if (isRegister(fields[column])) return isOnlySteps || this.hasMinutesOf(column) ? 0 : NaN;
      return isOnlySteps && fields[column].fn === 'sum' ? 0 : NaN;
    });
  }

  private hasMinutesOf(field: number): boolean {
    const { values } = this.minutes;
    const width = this.rules.layout.fields.length;
    for (let at = field; at < values.length; at += width)
      if (!Number.isNaN(values[at])) return true;
    return false;
  }

  private differingColumns(tier: number, window: Range, stored?: Row, expected?: Row): number[] {
    const { resolutions, aggregates } = this.rules.layout;
    const { columns } = resolutions[tier];
    const differing = [...columns.keys()].filter((column) => {
      const [a, b] = [stored?.[column] ?? NaN, expected?.[column] ?? NaN];
      // A register that books 0 needs no value, and a window with nothing else needs no rollup.
      const zeroIsNone = this.registers.includes(column) || column === columns.length - 1;
      return zeroIsNone
        ? !isEqual(a || 0, b || 0, columns[column].int)
        : !isEqual(a, b, columns[column].int);
    });
    if (tier === 1 || differing.length === 0) return differing;
    // Another program's rollups below may have no counts to add up.
    const below = rowsIn(this.best[tier - 1], window);
    const lacksCounts = below.minutes.some((_, row) => Number.isNaN(rowAt(below, row).at(-1)));
    return differing.filter((at) => !lacksCounts || aggregates.some(({ column }) => column === at));
  }

  private isUnknowable(
    tier: number,
    window: Range,
    stored: Row | undefined,
    expected: Row | undefined,
    differing: readonly number[],
  ): boolean {
    const { horizons, meaningFrom, newRegisters = [] } = this.rules;
    if (window.from < Math.max(horizons[tier - 1], horizons[tier], meaningFrom)) return true;
    if (stored && window.from < this.keptFrom && (tier === 1 || !expected)) return true;
    if (tier > 1 || samplesOf(expected) < samplesOf(stored)) return false;
    const registers = differing.filter(
      (column) => this.registers.includes(column) && !newRegisters.includes(column),
    );
    return registers.some((column) =>
      hasValue(stored, column) ? this.lost.keepsStepsIn(window) : this.lost.hasStepAcross(window),
    );
  }

  /** Why `expected` may be made from less than `stored` was, if it may. */
  private lossIn(tier: number, window: Range, stored: Row, expected: Row): HeldBecause | undefined {
    const { layout } = this.rules;
    const counts = layout.aggregates.flatMap(({ countColumn }) => countColumn ?? []);
    const isFewer = [...counts, stored.length - 1].some((at) => (expected[at] || 0) < stored[at]);
    if (window.from < this.keptFrom) {
      // With no minutes to decide between them, tiers that disagree are both kept.
      const isDecided = window.to > this.keptFrom && !isFewer && samplesOf(stored) > 0;
      return isDecided ? undefined : 'expired';
    }
    // Under another zone, a day with this start may have ended an hour later.
    const endedLater =
      this.otherEdges.length > 0 && layout.resolutions[tier].minutes > CLOCK_CHANGE_MINUTES;
    const longer = { from: window.from, to: window.to + CLOCK_CHANGE_MINUTES };
    if (endedLater && this.samplesUnder(tier, longer) >= samplesOf(stored)) return undefined;
    return isFewer ? 'fewer' : undefined;
  }

  /** A migration deletes a rollup that has other edges, if those that replace it lose nothing. */
  private holdOfOffEdge(
    tier: number,
    from: number,
    stored: Row | undefined,
  ): HeldBecause | undefined {
    const { layout, closedBefore, meaningFrom } = this.rules;
    const { minutes } = layout.resolutions[tier];
    const slack = minutes > CLOCK_CHANGE_MINUTES ? CLOCK_CHANGE_MINUTES : 0;
    if (from + minutes <= closedBefore) return 'closed';
    const under = this.samplesUnder(tier, { from, to: from + minutes + slack });
    if (from < meaningFrom || under < (stored?.at(-1) === 0 ? 0 : samplesOf(stored) || 1))
      return 'fewer';
    return undefined;
  }

  /** How many minutes of a span are stored, or are held by rollups that a tier can be built from. */
  private samplesUnder(tier: number, span: Range): number {
    const { windows, horizons } = this.rules;
    const finest = rowsIn((tier > 1 && this.stored.tiers[1]) || noRows(), span);
    const rolledUp = finest.minutes.reduce(
      (sum, minute, row) =>
        sum + (windows[1].start(minute) === minute ? samplesOf(rowAt(finest, row)) : 0),
      0,
    );
    return Math.max(
      rolledUp,
      countIn(this.minutes, { ...span, from: Math.max(span.from, horizons[0]) }),
    );
  }

  /** A second point within a window's first minute is off the edge too. */
  private offEdgeInRange(): Stamp[] {
    const { layout, range } = this.rules;
    const crowded = this.stored.tiers.flatMap((run, tier) =>
      tier > 0 && run ? run.crowded.map((minute) => ({ tier, minute })) : [],
    );
    return [...this.otherEdges, ...crowded].filter(
      ({ tier, minute }) =>
        minute + layout.resolutions[tier].minutes > range.from && minute < range.to,
    );
  }

  private isCrowded(tier: number, range: Range): boolean {
    return countIn({ minutes: this.stored.tiers[tier]?.crowded ?? [] }, range) > 0;
  }

  /** Half a tier under a rollup that has outlived its minutes would look like the whole of it. */
  private holdUnderExpired(): void {
    const { windows } = this.rules;
    const expired = this.findings.filter(({ held }) => held === 'expired');
    const keys = new Set(expired.map(({ tier, minute }) => `${tier} ${minute}`));
    for (const finding of expired.length > 0 ? this.findings.filter(isRepairable) : []) {
      const isUnder = (edges: Rules['windows'][number], tier: number): boolean =>
        tier > finding.tier && keys.has(`${tier} ${edges.start(finding.minute)}`);
      if (windows.some(isUnder)) finding.held = 'expired';
    }
  }
}
