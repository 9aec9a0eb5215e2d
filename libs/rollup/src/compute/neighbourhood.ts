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
import type { Attempt } from './attempt';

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
  attempt: Attempt,
): Neighbourhood | undefined {
  if (!attempt.known.hasValue(field, period.from, period.to + 1)) return undefined;
  const before = attempt.neighbours(field, 'before', period.from);
  const after = attempt.neighbours(field, 'after', period.to);
  const from =
    before.at(-1) ??
    (attempt.lacks() ? period.from : needZerosBefore(layout, field, period, attempt));
  return { field, period, before, after, from, to: (after.at(-1) ?? period.to) + 1 };
}

/**
 * Asks for the rows that tell whether a zero leads up to a register's very first reading, if that
 * lies in a period. Gives the minute from which they and the period's rows reach.
 */
export function needZerosBefore(
  layout: Layout,
  field: number,
  period: Period,
  attempt: Attempt,
): number {
  const { known } = attempt;
  const first = known.firstReading(field, period.from);
  if (first > period.to || readsZero(layout.fields[field])) return period.from;
  const from = Math.max(first - reachOf(layout), known.lastValue(field, first));
  // The range is rounded outwards, so that the reads of many series can share a statement.
  const earliest = Math.min(from, first - reachOf(layout) - (first % 60));
  if (!known.covers(from, first)) attempt.needSparseRows(earliest, first - (first % 60) + 60);
  return Math.min(from, period.from);
}

/** What a series' stored rows of events tell of its odd readings. */
export class StoredOddReadings {
  constructor(
    private readonly layout: Layout,
    readonly rows: KnownRows,
  ) {}

  /**
   * Tells whether some windows must be booked from the weeks around them. `local` is what their own
   * neighbourhood gives. A verdict always starts from an odd reading, so `local` is enough far from
   * any. It is also enough for a series' newest readings, unless they reach a value that the register
   * fell from, which may end a dip, or leave one at which it rests, which may explain a jump.
   */
  needsContext(neighbourhood: Neighbourhood, local: Booking, known: KnownRows): boolean {
    const { field, period, before, after } = neighbourhood;
    const first = before.at(0) ?? period.from;
    // With `resets`, it takes the following reading to tell that a fall is odd.
    const since = this.layout.fields[field].mode === 'resets' ? first : period.from;
    const isOwn = (odd: OddReading): boolean =>
      odd.field === field && odd.minute >= since && odd.minute < neighbourhood.to;
    if (local.odd.some(isOwn)) return true;
    const { minutes } = this.rows;
    if (minutes.length === 0) return false;
    const near = contextOf(this.layout, neighbourhood);
    const [lowest, highest] = known.extremes(field, first, period.to + 1);
    for (let row = lowerBound(minutes, near.from); minutes[row] < near.to; row++) {
      if (!this.cell(row, field, 'odd')) continue;
      if (after.length > 0 || minutes[row] >= first) return true;
      const [fell, rests] = [this.cell(row, field, 'fell'), this.cell(row, field, 'rests')];
      if (lowest < fell && fell <= highest) return true;
      if (lowest < highest && lowest <= rests && rests <= highest) return true;
    }
    return false;
  }

  /** The minutes in a range at which any register has an odd reading. */
  minutesIn(from: number, to: number): number[] {
    const isOdd = (row: number): boolean =>
      this.layout.fields.some((_, field) => this.cell(row, field, 'odd'));
    return this.rows.minutes.filter((minute, row) => minute >= from && minute < to && isOdd(row));
  }

  /** Whether a reading in a range is known to have had none before it when it came. */
  hasFirst(field: number, from: number, to: number): boolean {
    return this.rows.hasValue(eventColumn(field, 'first'), from, to);
  }

  private cell(row: number, field: number, part: EventPart): number {
    return numberAt(
      this.rows.values,
      row * this.layout.events.columns.length + eventColumn(field, part),
    );
  }
}
