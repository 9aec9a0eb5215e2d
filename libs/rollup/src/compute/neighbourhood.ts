// Tells whether some windows of a register can be booked from their own readings and the nearest.
import {
  eventColumn,
  type EventPart,
  type Layout,
  lowerBound,
  numberAt,
  readsZero,
} from '#readings';
import { type Booking, contextOf, type OddReading, type Period, reachOf } from '#registers';
import type { KnownRows } from '../cache/known-rows';
import type { Round } from '../cache/round';

/** Some windows of one register, with its nearest readings. `from` and `to` span all those rows. */
export interface Neighbourhood extends Period {
  readonly field: number;
  /** The windows. */
  readonly period: Period;
  /** The minutes of the nearest readings on each side, nearest first. */
  readonly before: readonly number[];
  readonly after: readonly number[];
}

/** Undefined if the register has no value that is booked in the period. */
export function neighbourhoodOf(
  layout: Layout,
  field: number,
  period: Period,
  round: Round,
): Neighbourhood | undefined {
  if (!round.known.hasValue(field, period.from, period.to + 1)) return undefined;
  const before = round.neighboursOf(field, 'before', period.from);
  const after = round.neighboursOf(field, 'after', period.to);
  const from = before.at(-1) ?? needZerosBefore(layout, field, period, round);
  return { field, period, before, after, from, to: (after.at(-1) ?? period.to) + 1 };
}

/**
 * Of a register with no reading before a period, asks for the rows that tell whether a zero leads
 * up to its very first reading. Gives the minute from which they and the period's rows reach.
 */
export function needZerosBefore(
  layout: Layout,
  field: number,
  period: Period,
  round: Round,
): number {
  const { known, series } = round;
  const first = known.firstReading(field, period.from);
  if (round.lacks() || first > period.to || readsZero(layout.fields[field])) return period.from;
  const from = Math.max(first - reachOf(layout), known.lastValue(field, first));
  if (!known.covers(from, first)) {
    // The span is one of whole hours, so that the reads of many series can share a statement.
    const hour = first - (first % 60);
    round.ask(round.sparseRows, { series, from: hour - reachOf(layout), to: hour + 60 });
  }
  return Math.min(from, period.from);
}

/**
 * Tells whether some windows must be booked from the weeks around them. `local` is what their own
 * neighbourhood gives. A verdict always starts from an odd reading, so `local` is enough far from
 * any. It is also enough for a series' newest readings, unless they reach a value that the register
 * fell from, which may end a dip, or leave one at which it rests, which may explain a jump.
 */
export function needsContext(
  layout: Layout,
  neighbourhood: Neighbourhood,
  local: Booking,
  known: KnownRows,
  notes: KnownRows,
): boolean {
  const { field, period, before, after } = neighbourhood;
  const first = before.at(0) ?? period.from;
  // With `resets`, it takes the following reading to tell that a fall is odd.
  const since = layout.fields[field].mode === 'resets' ? first : period.from;
  const isOwn = (odd: OddReading): boolean =>
    odd.field === field && odd.minute >= since && odd.minute < neighbourhood.to;
  if (local.odd.some(isOwn)) return true;
  const { minutes, values } = notes;
  if (minutes.length === 0) return false;
  const near = contextOf(layout, neighbourhood);
  const [lowest, highest] = known.extremes(field, first, period.to + 1);
  const cell = (row: number, part: EventPart): number =>
    numberAt(values, row * layout.events.columns.length + eventColumn(field, part));
  for (let row = lowerBound(minutes, near.from); minutes[row] < near.to; row++) {
    if (!cell(row, 'odd')) continue;
    if (after.length > 0 || minutes[row] >= first) return true;
    const [fell, rests] = [cell(row, 'fell'), cell(row, 'rests')];
    if (lowest < fell && fell <= highest) return true;
    if (lowest < highest && lowest <= rests && rests <= highest) return true;
  }
  return false;
}
