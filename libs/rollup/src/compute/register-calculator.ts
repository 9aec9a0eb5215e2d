// Nearly always, a register's window needs only the readings next to it. Near an odd reading it
// needs weeks of context, and may change other windows. Odd readings are stored with the events,
// before any rollup that depends on them, and stay when a correction makes them plain. So a window
// without one has only ever held plain steps, and only those with one need be rolled up again.
import { decodeEvents, type Layout, lowerBound, type Run, type Windows } from '#readings';
import {
  bookedAt,
  type Booking,
  bookRegisters,
  contextOf,
  isOfRegister,
  type Period,
  reachOf,
  registerFields,
} from '#registers';
import type { Store } from '#storage';
import { include, type Ranges } from '../cache/ranges';
import type { Attempt } from './attempt';
import { changedRows, rowsOf } from './changes';
import type { Findings } from './findings';
import { addWindow } from './first-tier';
import {
  needZerosBefore,
  type Neighbourhood,
  neighbourhoodOf,
  StoredOddReadings,
} from './neighbourhood';
import { sortedUnique, type Task } from '../cache/touched';

/** A context is read in spans of at most this many minutes, which is most often one span. */
const LONGEST_CONTEXT_SPAN = 80_000;
/** A context of more rows than this is not left in the cache, unless it will soon be needed again. */
const MOST_IDLE_ROWS = 512;

/** Computes the first tier of a layout that has registers. */
export class RegisterCalculator {
  private readonly registers: number[];

  constructor(
    private readonly layout: Layout,
    private readonly windows: Windows,
    private readonly store: Pick<Store, 'bookingFrom'>,
  ) {
    this.registers = registerFields(layout);
  }

  /** `task.starts` are the minutes that changed. Undefined if the cache lacks something. */
  attempt(task: Task, attempt: Attempt, findings: Findings): Run | undefined {
    const { layout, windows } = this;
    const { series, known } = attempt;
    const changed = this.changedWindows(task.starts, attempt);
    if (!changed) return undefined;
    const asked = task.extraStarts ? sortedUnique([...changed, ...task.extraStarts]) : changed;
    if (!this.hasRows(asked, attempt)) return undefined;
    const joined = this.periodsOf(asked, (end, start) => known.covers(end, start + 1));
    const neighbourhoods = joined.flatMap((period) =>
      this.registers.flatMap((field) => neighbourhoodOf(layout, field, period, attempt) ?? []),
    );
    if (attempt.lacks()) return undefined;

    const span = { from: asked[0], to: windows.end(asked[asked.length - 1]) + 1 };
    for (const { from, to } of neighbourhoods) {
      span.from = Math.min(span.from, from);
      span.to = Math.max(span.to, to);
    }
    const near = contextOf(layout, span);
    const stored = new StoredOddReadings(layout, attempt.events(near.from, near.to));
    if (attempt.lacks()) return undefined;
    const minutes = known.slice(series, span.from, span.to);
    const local = bookRegisters(layout, minutes, { meaningFrom: this.store.bookingFrom });
    const odd = neighbourhoods.filter((neighbourhood) =>
      stored.needsContext(neighbourhood, local, attempt.known),
    );
    const periods = this.periodsAround(odd, changed);
    if (periods.length > 0 && !this.hasContext(periods, attempt)) return undefined;

    const bookings = periods.map((period) => this.bookInContext(period, attempt));
    const oddStarts = sortedUnique(bookings.flatMap(({ oddStarts: own }) => own));
    const starts = periods.length > 0 ? sortedUnique([...asked, ...oddStarts]) : asked;
    if (!this.hasRows(oddStarts, attempt)) return undefined;

    const rollups: Run = { series, minutes: [], values: [] };
    for (const start of starts) {
      const own = bookings.find(({ period }) => start >= period.from && start < period.to);
      addWindow(layout, known, own?.booking ?? local, start, windows.end(start), rollups);
    }
    for (const booked of bookings) this.report(booked, rollups, stored, attempt, findings);
    this.noteOldest(starts, stored, attempt, findings);
    if (periods.length === 0) return rollups;
    this.keepOrEvict(periods, odd, attempt);
    return this.withoutRepeats(rollups, asked, oddStarts, attempt);
  }

  /** The windows of some minutes, of their steps, and of the steps of the readings that follow. */
  private changedWindows(touched: readonly number[], attempt: Attempt): number[] | undefined {
    const own: number[] = [];
    for (const minute of touched) {
      const [start, step] = [this.windows.start(minute), this.windowOfStep(minute)];
      if (step !== start && step !== own.at(-1)) own.push(step);
      if (start !== own.at(-1)) own.push(start);
    }
    const starts = sortedUnique(own);
    if (!this.hasRows(starts, attempt)) return undefined;
    const following: number[] = [];
    for (const { from, to } of this.periodsOf(starts, (end, start) => end === start)) {
      for (const field of this.registers) {
        if (!attempt.known.hasValue(field, from, to)) continue;
        const next = attempt.neighbours(field, 'after', to).at(0);
        if (next !== undefined) following.push(this.windowOfStep(next));
      }
    }
    if (attempt.lacks()) return undefined;
    return following.length > 0 ? sortedUnique([...starts, ...following]) : starts;
  }

  /** The reading at a window's end is booked within it, so that minute is needed too. */
  private hasRows(starts: readonly number[], attempt: Attempt): boolean {
    for (const start of starts) attempt.needRows(start, this.windows.end(start) + 1);
    return !attempt.lacks();
  }

  /** Makes periods of windows. `joins` is given one's end and the next one's start. */
  private periodsOf(
    starts: readonly number[],
    joins: (end: number, start: number) => boolean,
  ): Period[] {
    const periods: { from: number; to: number }[] = [];
    for (const from of starts) {
      const to = this.windows.end(from);
      const last = periods.at(-1);
      if (last && joins(last.to, from)) last.to = to;
      else periods.push({ from, to });
    }
    return periods;
  }

  /** The whole windows that are to be booked in context, with all that new readings can change. */
  private periodsAround(odd: readonly Neighbourhood[], changed: readonly number[]): Period[] {
    const { layout, windows } = this;
    const reach = reachOf(layout);
    const ranges: Ranges = [];
    const add = ({ from, to }: Period): void =>
      include(ranges, windows.start(from - 1), windows.end(to - 1));
    for (const { period, before, after } of odd) {
      include(ranges, period.from, period.to);
      const [first, end] = [period.from, period.to].map((minute) => lowerBound(changed, minute));
      if (first === end) continue;
      add(contextOf(layout, { from: changed[first], to: windows.end(changed[end - 1]) }));
      for (const minute of [...before, ...after]) {
        const from = Math.floor(minute / reach) * reach;
        add({ from, to: from + reach });
      }
    }
    return ranges.flatMap((from, at) => (at % 2 === 0 ? [{ from, to: ranges[at + 1] }] : []));
  }

  private hasContext(periods: readonly Period[], attempt: Attempt): boolean {
    const { layout, registers } = this;
    const { known, round } = attempt;
    const step = Math.max(reachOf(layout), 1440);
    attempt.events(periods[0].from, periods[periods.length - 1].to + 1);
    for (const period of periods) {
      const context = contextOf(layout, period);
      for (let from = context.from; from < context.to; from += step) {
        const to = Math.min(from + step, context.to);
        if (registers.every((field) => known.knowsReadings(field, from, to))) continue;
        attempt.needRows(from, to, LONGEST_CONTEXT_SPAN);
        round.missing.contextMinutes += to - from;
      }
      if (attempt.lacks()) continue;
      for (const field of registers) {
        attempt.neighbours(field, 'after', context.to);
        if (attempt.neighbours(field, 'before', context.from).length === 0 && !attempt.lacks())
          needZerosBefore(layout, field, context, attempt);
      }
    }
    // Booking a context takes time too, even when it need not be read.
    round.missing.contextMinutes += known.minutes.length;
    return !attempt.lacks();
  }

  private bookInContext(period: Period, attempt: Attempt): BookedPeriod {
    const { layout } = this;
    const { series, known, round } = attempt;
    const minutes = { series, minutes: known.minutes, values: known.values };
    const booking = bookRegisters(layout, minutes, { period, meaningFrom: this.store.bookingFrom });
    const events = round.cache.of('events', series);
    const stored = new StoredOddReadings(layout, events).minutesIn(period.from, period.to + 1);
    const oddStarts = [...stored, ...booking.odd.map(({ minute }) => minute)]
      .map((minute) => this.windowOfStep(minute))
      .filter((start) => start >= Math.max(period.from, round.horizon) && start < period.to);
    return { period, booking, oddStarts };
  }

  /** Reports a period's events, but leaves alone what was found from readings that have expired. */
  private report(
    { period, booking }: BookedPeriod,
    rollups: Run,
    stored: StoredOddReadings,
    { series, known, round: { horizon } }: Attempt,
    findings: Findings,
  ): void {
    const { layout, windows } = this;
    const width = layout.resolutions[1].columns.length;
    /** By field, the last minute whose reading can no longer be judged. */
    const keptUntil = layout.fields.map(() => horizon - 1);
    const old = stored.rows.slice(series, -Infinity, horizon > -Infinity ? period.to + 1 : horizon);
    for (const event of decodeEvents(layout.fields, old)) {
      const { kind, field, minute, from, to } = event;
      if (from >= horizon || !isOfRegister(kind)) continue;
      if (kind === 'passed-over') {
        keptUntil[field] = Math.max(keptUntil[field], to);
        // InfluxDB keeps the stored value of a column that a point lacks.
        for (let row = 0; rollups.minutes[row] < to; row++) {
          if (windows.end(rollups.minutes[row]) > from) rollups.values[row * width + field] = NaN;
        }
      } else if (known.neighbours(field, 'before', minute)?.length === 0) {
        keptUntil[field] = Math.max(keptUntil[field], minute);
      }
    }
    const events = booking.events.filter(({ field, minute }) => minute > keptUntil[field]);
    const odd = booking.odd.filter(({ minute }) => minute >= horizon);
    findings.found.push({
      series,
      from: odd.reduce((least, { minute }) => Math.min(least, minute), period.from),
      to: odd.reduce((most, { minute }) => Math.max(most, minute), period.to) + 1,
      events,
      odd,
      isJudged: ({ kind, field, minute }) => {
        const start = this.windowOfStep(minute);
        const isOwn = isOfRegister(kind) && this.registers.includes(field);
        return isOwn && minute > keptUntil[field] && start >= period.from && start < period.to;
      },
    });
  }

  /** Notes the readings with none before them, where minutes expire and so one may have been lost. */
  private noteOldest(
    starts: readonly number[],
    stored: StoredOddReadings,
    { series, known, round }: Attempt,
    findings: Findings,
  ): void {
    if (round.horizon === -Infinity) return;
    for (const field of this.registers) {
      const minute = known.firstReading(field, -Infinity);
      if (minute === Infinity || known.neighbours(field, 'before', minute)?.length !== 0) continue;
      const start = this.windowOfStep(minute);
      if (starts[lowerBound(starts, start)] !== start) continue;
      if (stored.hasFirst(field, start, this.windows.end(start) + 1)) continue;
      const followsZero = known.hasValue(field, start, minute);
      findings.oldest.push({ series, field, minute, start, followsZero });
    }
  }

  /** A register's newest readings will probably be followed by more that need the same context. */
  private keepOrEvict(
    periods: readonly Period[],
    odd: readonly Neighbourhood[],
    attempt: Attempt,
  ): void {
    const { series, known, round } = attempt;
    const { from } = contextOf(this.layout, periods[0]);
    const isAtEnd = odd.some(({ after }) => after.length === 0);
    const events = round.cache.of('events', series);
    events.trimBefore(from - reachOf(this.layout));
    round.cache.updateSize(series);
    if (known.minutes.length <= MOST_IDLE_ROWS || (isAtEnd && !round.cache.isOverfull))
      known.keepFrom = from;
    else round.cache.evict(0, series);
  }

  /** Leaves out the windows that nobody asked for, and that this writer has just written as they are. */
  private withoutRepeats(
    rollups: Run,
    asked: readonly number[],
    oddStarts: readonly number[],
    { series, round: { cache } }: Attempt,
  ): Run {
    const events = cache.of('events', series);
    const fresh = changedRows(rollups, events.oddRollups).flatMap(({ from, to }) =>
      rollups.minutes.slice(from, to),
    );
    events.oddRollups = rowsOf(rollups, new Set(oddStarts));
    cache.updateSize(series);
    return rowsOf(rollups, new Set([...asked, ...fresh]));
  }

  private windowOfStep(minute: number): number {
    return this.windows.start(bookedAt(this.layout, minute, this.store.bookingFrom));
  }
}

interface BookedPeriod {
  readonly period: Period;
  readonly booking: Booking;
  /** The windows in it that have, or have had, the step of an odd reading. */
  readonly oddStarts: number[];
}
