// Totals some days again from all their tiers. `reconcile` says which rows to go by, and which windows
// it could not confirm. This file only turns that into cells, warnings and refusals.
import { numberAt } from '#readings';
import {
  countIn,
  describeOtherFunctions,
  devicesPerPiece,
  otherFunctionsOf,
  type Reconciled,
  reconciled,
  type Row,
  samplesOf,
} from '#rollup';
import type { Range } from '#storage';
import { appendSpan, contains, edgesIn, overlap, overlaps, widened, windowAt } from '../read/range';
import { addUp, eachRow, sumOf } from '../read/rows';
import type { Batch } from './batch';
import { type History, type Reading, readingOf } from './history';
import type { Inquiry } from './inquiry';

/** A worker may be this far behind with its rollups, so no difference in so recent a window counts. */
const ROLLING_UP_MINUTES = 10;

/** Why a rollup gives no exact total, and what to do. */
const REFUSALS = {
  crowded:
    'has a minute with several points. `sluice verify` lists them; delete those between the minutes',
  offEdge:
    "is not at a window's start, and its minutes are gone. Set TIME_ZONE to the zone that it was written in",
  uncounted:
    'has no counts, as another program wrote it, and the minutes that could prove it whole are gone. Send them again, give a later range, or export the rollups as points',
  cut: (name: string): string =>
    `holds minutes that are no longer stored, so it cannot be divided. Give times on the edges of ${name} windows`,
};

/** Replaces some devices' cells and readings in a span with those that all their tiers give. */
export async function recount(
  batch: Batch,
  deviceIds: readonly string[],
  span: Range,
): Promise<void> {
  const { reader, inquiry, grid } = batch;
  for (const history of batch.historiesOf(deviceIds)) {
    history.excerptOf(span).readings.length = 0;
    for (const { from } of grid.cellsIn(span)) history.cells.delete(from);
  }
  const { closedBefore, meaningFrom, bookingFrom, isRecorded } = inquiry.state;
  const options = { closedBefore, meaningFrom, bookingFrom, journal: false };
  const size = devicesPerPiece(inquiry.layout);
  for (let at = 0; at < deviceIds.length; at += size) {
    for await (const piece of reconciled(reader, deviceIds.slice(at, at + size), span, options)) {
      for (const verdict of piece.series) {
        const history = batch.historyOf(verdict.series);
        for (const cell of grid.cellsIn(piece.range)) {
          const row = totalOf(history, verdict, overlap(cell, piece.range));
          if (row) history.addToCell(cell.from, row);
        }
        const { readings } = history.excerptOf(span);
        for (const day of inquiry.days.filter((one) => overlaps(one, piece.range)))
          readings.push(...fullestReadings(inquiry, verdict, overlap(day, piece.range)));
        noteDisputes(history, verdict);
        history.refusal ??= whyRefused(history, verdict);
        if (!isRecorded) history.refusal ??= otherFunctionIn(inquiry, verdict);
      }
    }
  }
}

/** The readings of a day, from the finest tier that holds all of them. */
function fullestReadings(
  { windows, question }: Inquiry,
  { best }: Reconciled,
  day: Range,
): Reading[] {
  const byTier = best.map((rows, tier) =>
    Array.from(eachRow(rows, day), ([minute, row]) => readingOf(windows, tier, minute, row)),
  );
  const candidates = byTier.slice(question.tier ?? 0);
  const samples = candidates.map((readings) => sumOf(readings.map((one) => one.samples)));
  return candidates[samples.indexOf(Math.max(...samples))];
}

/** Takes whole windows from the coarsest tier, and goes down a tier where the span cuts one. */
function totalOf(
  history: History,
  verdict: Reconciled,
  span: Range,
  tier = verdict.best.length - 1,
): Row | undefined {
  const { layout, windows, range } = history.inquiry;
  if (tier === 0) {
    if (overlaps(span, range) && verdict.registersUnsure(span)) appendSpan(history.unsure, span);
    return verdict.totalOf(span);
  }
  const parts = edgesIn(windows[tier], widened(span, windows[tier])).map((start) => {
    const window = windowAt(windows[tier], start);
    const isCut = window.from < span.from || window.to > span.to;
    return isCut
      ? totalOf(history, verdict, overlap(window, span), tier - 1)
      : bestRow(verdict, tier, start);
  });
  return addUp(
    layout,
    parts.filter((part) => part !== undefined),
  );
}

const bestRow = ({ best }: Reconciled, tier: number, minute: number): Row | undefined =>
  [...eachRow(best[tier], { from: minute, to: minute + 1 })].at(0)?.[1];

function noteDisputes({ inquiry, disputed }: History, { findings }: Reconciled): void {
  const spans = findings.flatMap(({ tier, minute, held }) =>
    // A closed window differs on purpose, and has an event to say so.
    tier === 'events' || held === 'closed' || held === 'expired'
      ? []
      : windowAt(inquiry.windows[tier], minute),
  );
  // One wrong window spoils those above it, so only the widest are kept.
  for (const span of spans.sort((a, b) => a.from - b.from || b.to - a.to)) {
    const isRecent = span.to >= inquiry.now - ROLLING_UP_MINUTES;
    if (!isRecent && span.to > (disputed.at(-1)?.to ?? -Infinity)) appendSpan(disputed, span);
  }
}

/** Finds the first of the rollups that could not be confirmed which leaves the range no exact total. */
function whyRefused({ inquiry, grid }: History, verdict: Reconciled): string | undefined {
  const { layout, windows, range, state } = inquiry;
  const whyOf = (tier: number, minute: number, kind: string): string | undefined => {
    const window = windowAt(windows[tier], minute);
    if (tier === 0 || !overlaps(window, range)) return undefined;
    if (kind === 'crowded-minute') return REFUSALS.crowded;
    const hasMinutes = window.from >= state.horizons[0] && countIn(verdict.best[0], window) > 0;
    const row = bestRow(verdict, tier, minute);
    if (!hasMinutes && contains(range, minute)) {
      if (window.from !== minute) return REFUSALS.offEdge;
      if (row && !isCounted(inquiry, row)) return REFUSALS.uncounted;
    }
    // A window cannot be cut if it holds more than the tier under it still does. But what has
    // expired there may be just the part before the range.
    const { from, to } = grid.cellsIn(overlap(window, range))[0];
    const horizon = state.horizons[tier - 1];
    if ((from <= window.from && to >= window.to) || (window.from < horizon && from >= horizon))
      return undefined;
    const under = Array.from(eachRow(verdict.best[tier - 1], window), ([, below]) =>
      tier > 1 ? samplesOf(below) : 1,
    );
    return samplesOf(row) > sumOf(under) ? REFUSALS.cut(layout.resolutions[tier].name) : undefined;
  };
  const unknowable = verdict.unknowable.map((window) => ({ ...window, kind: 'unknowable' }));
  for (const { tier, minute, kind } of [...verdict.findings, ...unknowable]) {
    if (tier === 'events') continue;
    const why = whyOf(tier, minute, kind);
    if (why)
      return `the rollup of ${inquiry.time(minute)} in ${layout.resolutions[tier].measurement} ${why}`;
  }
  return undefined;
}

function isCounted({ layout }: Inquiry, row: Row): boolean {
  const isWeighted = layout.aggregates.every(
    ({ column, countColumn }) =>
      countColumn === undefined || Number.isNaN(row[column]) || numberAt(row, countColumn) > 0,
  );
  return isWeighted && !Number.isNaN(row[row.length - 1]);
}

/** Where no record tells the settings, the rollups themselves may show that they are wrong. */
function otherFunctionIn({ layout, windows }: Inquiry, verdict: Reconciled): string | undefined {
  const others = otherFunctionsOf(layout, windows, verdict);
  if (others.size === 0) return undefined;
  return `${describeOtherFunctions(layout, others)}. Set that or, if the function was changed on purpose, run \`sluice migrate\``;
}
