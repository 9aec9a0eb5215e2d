import { lowerBound, numberAt, type Windows } from '#readings';
import {
  countIn,
  describeOtherFunctions,
  otherFunctionsOf,
  type Reconciled,
  type Row,
  rowAt,
  samplesOf,
} from '#rollup';
import type { Range } from '#storage';
import { appendSpan, overlap, overlaps } from '../read/range';
import { addUp, eachRow, sumOf } from '../read/rows';
import { type History, type Reading, readingOf } from './history';
import type { Grid, Inquiry } from './inquiry';

/** A worker may be this far behind with its rollups, so no difference in so recent a window counts. */
const ROLLING_UP_MINUTES = 10;

/** Totals one series again, from the rows that `reconcile` has found to be the best in some range. */
export class Recount {
  private readonly wholeWindows = new Map<string, number>();

  constructor(
    private readonly inquiry: Inquiry,
    private readonly windows: readonly Windows[],
    private readonly history: History,
    private readonly reconciled: Reconciled,
    private readonly range: Range,
  ) {}

  /** Adds to the series' cells, and notes where its tiers disagree or give no exact total. */
  addTo(grid: Grid): void {
    const { inquiry, history, range } = this;
    for (const cell of grid.cellsIn({ ...range, from: grid.cellAt(range.from) })) {
      const parts = [history.cells.get(cell.from), this.totalOf(overlap(cell, range))];
      const row = addUp(
        inquiry.layout,
        parts.filter((part) => part !== undefined),
      );
      if (row) history.cells.set(cell.from, row);
    }
    this.noteDisputes();
    this.refuseForeignRollups();
    if (inquiry.state.isRecorded) return;
    const others = otherFunctionsOf(inquiry.layout, this.windows, this.reconciled);
    if (others.size > 0) {
      history.refusal ??= `${describeOtherFunctions(inquiry.layout, others)}. Set that or, if the function was changed on purpose, run \`sluice migrate\``;
    }
  }

  /** The readings of each day, from the finest tier that holds all of them. */
  *readings(): Generator<Reading> {
    const { inquiry, windows, reconciled } = this;
    for (const day of inquiry.days.filter((one) => overlaps(one, this.range))) {
      const byTier = reconciled.best.map((rows, tier) =>
        [...eachRow(rows, overlap(day, this.range))].map(([minute, row]) =>
          readingOf(windows, tier, minute, row),
        ),
      );
      const candidates = byTier.slice(inquiry.question.tier ?? 0);
      const samples = candidates.map((readings) => sumOf(readings.map((one) => one.samples)));
      yield* candidates[samples.indexOf(Math.max(...samples))];
    }
  }

  /** Takes whole windows from the coarsest tier, and goes down a tier where the span cuts one. */
  private totalOf(span: Range, tier = this.windows.length - 1): Row | undefined {
    const { inquiry, history, reconciled } = this;
    if (tier === 0) {
      if (overlaps(span, inquiry.range) && reconciled.registersUnsure(span))
        appendSpan(history.unsure, span);
      return reconciled.totalOf(span);
    }
    const windows = this.windows[tier];
    const parts: Row[] = [];
    for (let from = windows.start(span.from); from < span.to; from = windows.end(from)) {
      const window = { from, to: windows.end(from) };
      const isCut = window.from < span.from || window.to > span.to;
      if (isCut && overlaps(span, inquiry.range)) this.refuseIfLost(tier, window, span);
      const row = isCut ? this.totalOf(overlap(window, span), tier - 1) : this.bestRow(tier, from);
      if (row) parts.push(row);
    }
    return addUp(inquiry.layout, parts);
  }

  private bestRow(tier: number, minute: number): Row | undefined {
    const rows = this.reconciled.best[tier];
    const at = lowerBound(rows.minutes, minute);
    return rows.minutes[at] === minute ? rowAt(rows, at) : undefined;
  }

  /** A window cannot be cut if it holds more than the tier under it still does. */
  private refuseIfLost(tier: number, window: Range, span: Range): void {
    const { inquiry, reconciled, wholeWindows } = this;
    const horizon = inquiry.state.horizons[tier - 1];
    // What has expired may be just the part before the span.
    if (window.from < horizon && span.from >= horizon) return;
    const id = `${tier} ${window.from}`;
    const under =
      wholeWindows.get(id) ??
      sumOf(
        [...eachRow(reconciled.best[tier - 1], window)].map(([, row]) =>
          tier > 1 ? samplesOf(row) : 1,
        ),
      );
    wholeWindows.set(id, under);
    if (samplesOf(this.bestRow(tier, window.from)) <= under) return;
    const { name } = inquiry.layout.resolutions[tier];
    this.refuse(
      tier,
      window.from,
      `holds minutes that are no longer stored, so it cannot be divided. Give times on the edges of ${name} windows`,
    );
  }

  private noteDisputes(): void {
    const { inquiry, history, windows } = this;
    const spans = this.reconciled.findings.flatMap(({ tier, minute, held, kind }) => {
      // A closed window differs on purpose, and has an event to say so.
      if (tier === 'events' || held === 'closed' || held === 'expired') return [];
      const window = { from: windows[tier].start(minute), to: windows[tier].end(minute) };
      if (kind === 'crowded-minute' && overlaps(window, inquiry.range)) {
        this.refuse(
          tier,
          minute,
          'has a minute with several points. `sluice verify` lists them; delete those between the minutes',
        );
      }
      return window.to < inquiry.now - ROLLING_UP_MINUTES ? window : [];
    });
    // One wrong window spoils those above it, so only the widest are kept.
    for (const span of spans.sort((a, b) => a.from - b.from || b.to - a.to)) {
      if (span.to > (history.disputed.at(-1)?.to ?? -Infinity)) appendSpan(history.disputed, span);
    }
  }

  /** A rollup that another program wrote, or that has another zone's edges, needs its minutes. */
  private refuseForeignRollups(): void {
    const { inquiry, windows, reconciled } = this;
    for (const [tier, run] of reconciled.stored.tiers.entries()) {
      for (const [minute, row] of tier > 0
        ? eachRow(run, overlap(this.range, inquiry.range))
        : []) {
        const window = { from: windows[tier].start(minute), to: windows[tier].end(minute) };
        const isWhole =
          window.from >= inquiry.state.horizons[0] && countIn(reconciled.best[0], window) > 0;
        if (isWhole) continue;
        if (window.from !== minute) {
          this.refuse(
            tier,
            minute,
            "is not at a window's start, and its minutes are gone. Set TIME_ZONE to the zone that it was written in",
          );
        } else if (!this.isCounted(this.bestRow(tier, minute) ?? row)) {
          this.refuse(
            tier,
            minute,
            'has no counts, as another program wrote it, and the minutes that could prove it whole are gone. Send them again, give a later range, or export the rollups as points',
          );
        }
      }
    }
  }

  private isCounted(row: Row): boolean {
    const isWeighted = this.inquiry.layout.aggregates.every(
      ({ column, countColumn }) =>
        countColumn === undefined || Number.isNaN(row[column]) || numberAt(row, countColumn) > 0,
    );
    return isWeighted && !Number.isNaN(row[row.length - 1]);
  }

  private refuse(tier: number, minute: number, why: string): void {
    const { inquiry, history } = this;
    const { measurement } = inquiry.layout.resolutions[tier];
    history.refusal ??= `the rollup of ${inquiry.time(minute)} in ${measurement} ${why}`;
  }
}
