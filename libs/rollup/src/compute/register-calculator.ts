// Nearly always, a register's window needs only the readings next to it. Near an odd reading it
// needs weeks of context, and may change other windows. Odd readings are noted beside the events,
// before any rollup that depends on them, and stay noted when a correction makes them plain. So a
// window without a note has only ever held plain steps, and only those with one are rolled up again.
import {
  decodeEvents,
  eventColumn,
  isOfRegister,
  type Layout,
  lowerBound,
  MINUTES_PER_DAY,
  type Run,
  type Windows,
} from '#readings';
import {
  bookedAt,
  type Booking,
  bookRegisters,
  contextOf,
  type Period,
  reachOf,
  registerFields,
} from '#registers';
import type { Store } from '#storage';
import type { KnownRows } from '../cache/known-rows';
import { including, periodsIn, type Ranges } from '../cache/ranges';
import type { Round } from '../cache/round';
import { sortedUnique, type Task } from '../cache/touched';
import type { Calculator } from './calculator';
import { changedRows, rowsOf } from './changes';
import { type Findings, type Found, noteOf } from './findings';
import { addWindow } from './first-tier';
import {
  needsContext,
  needZerosBefore,
  type Neighbourhood,
  neighbourhoodOf,
} from './neighbourhood';

/** A context is read in spans of at most this many minutes, which is most often one span. */
const LONGEST_CONTEXT_SPAN = 80_000;
/** A context of more rows than this is not left in the cache, unless it will soon be needed again. */
const MOST_IDLE_ROWS = 512;

/** Whole windows, with what the weeks around them give. */
interface InContext {
  readonly period: Period;
  readonly booking: Booking;
}

/** Computes the first tier of a layout that has registers. A task's `starts` are minutes that changed. */
export class RegisterCalculator implements Calculator {
  private readonly registers: number[];

  constructor(
    private readonly layout: Layout,
    private readonly windows: Windows,
    private readonly store: Pick<Store, 'bookingFrom'>,
  ) {
    this.registers = registerFields(layout);
  }

  attempt(task: Task, round: Round, findings: Findings): Run | undefined {
    const { layout, windows } = this;
    const { series, known } = round;
    const { bookingFrom } = this.store;
    const changed = this.changedWindows(task.starts, round);
    if (round.lacks()) return undefined;
    const asked = task.extraStarts ? sortedUnique([...changed, ...task.extraStarts]) : changed;
    if (!this.hasRows(asked, round)) return undefined;
    const joined = this.periodsOf(asked, (end, start) => known.covers(end, start + 1));
    const neighbourhoods = joined.flatMap((period) =>
      this.registers.flatMap((field) => neighbourhoodOf(layout, field, period, round) ?? []),
    );
    if (round.lacks()) return undefined;

    const span = { from: asked[0], to: windows.end(asked[asked.length - 1]) + 1 };
    for (const { from, to } of neighbourhoods) {
      span.from = Math.min(span.from, from);
      span.to = Math.max(span.to, to);
    }
    const near = contextOf(layout, span);
    const events = round.eventsOf(near.from, near.to);
    if (round.lacks()) return undefined;
    const local = bookRegisters(layout, known.slice(series, span.from, span.to), { bookingFrom });
    const odd = neighbourhoods.filter((own) => needsContext(layout, own, local, known, events));
    const contexts = odd.length > 0 ? this.bookInContext(odd, changed, round) : [];
    const oddStarts = sortedUnique(contexts.flatMap((own) => this.oddWindows(own, events, round)));
    if (!this.hasRows(oddStarts, round)) return undefined;

    const starts = odd.length > 0 ? sortedUnique([...asked, ...oddStarts]) : asked;
    const rollups: Run = { series, minutes: [], values: [] };
    for (const start of starts) {
      const own = contexts.find(({ period }) => start >= period.from && start < period.to);
      addWindow(layout, known, own?.booking ?? local, start, windows.end(start), rollups);
    }
    this.noteOldest(starts, events, round, findings);
    if (odd.length === 0) return rollups;

    for (const own of contexts) findings.found.push(this.found(own, rollups, events, round));
    // A window that nobody asked for is left out if this writer has just written it as it is.
    const fresh = changedRows(rollups, events.oddRollups).flatMap(({ from, to }) =>
      rollups.minutes.slice(from, to),
    );
    events.oddRollups = rowsOf(rollups, new Set(oddStarts));
    this.keepOrEvict(contextOf(layout, contexts[0].period).from, odd, events, round);
    return rowsOf(rollups, new Set([...asked, ...fresh]));
  }

  /** The windows of some minutes, of their steps, and of the steps of the readings that follow. */
  private changedWindows(touched: readonly number[], round: Round): number[] {
    const own: number[] = [];
    for (const minute of touched) {
      const [start, step] = [this.windows.start(minute), this.windowOfStep(minute)];
      if (step !== start && step !== own.at(-1)) own.push(step);
      if (start !== own.at(-1)) own.push(start);
    }
    const starts = sortedUnique(own);
    if (!this.hasRows(starts, round)) return starts;
    const following: number[] = [];
    for (const { from, to } of this.periodsOf(starts, (end, start) => end === start)) {
      for (const field of this.registers) {
        if (!round.known.hasValue(field, from, to)) continue;
        const next = round.neighboursOf(field, 'after', to).at(0);
        if (next !== undefined) following.push(this.windowOfStep(next));
      }
    }
    return following.length > 0 ? sortedUnique([...starts, ...following]) : starts;
  }

  /** The reading at a window's end is booked within it, so that minute is needed too. */
  private hasRows(starts: readonly number[], round: Round): boolean {
    for (const start of starts) round.needRows(start, this.windows.end(start) + 1);
    return !round.lacks();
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

  /** Books some neighbourhoods' windows, and all that their changes can reach, unless the round `lacks`. */
  private bookInContext(
    odd: readonly Neighbourhood[],
    changed: readonly number[],
    round: Round,
  ): InContext[] {
    const { layout, windows } = this;
    const reach = reachOf(layout);
    let ranges: Ranges = [];
    const add = ({ from, to }: Period): void => {
      ranges = including(ranges, windows.start(from - 1), windows.end(to - 1));
    };
    for (const { period, before, after } of odd) {
      ranges = including(ranges, period.from, period.to);
      const [first, end] = [period.from, period.to].map((minute) => lowerBound(changed, minute));
      if (first === end) continue;
      add(contextOf(layout, { from: changed[first], to: windows.end(changed[end - 1]) }));
      for (const minute of [...before, ...after]) {
        const from = Math.floor(minute / reach) * reach;
        add({ from, to: from + reach });
      }
    }
    const periods = periodsIn(ranges);
    const { series, known } = round;
    round.eventsOf(ranges[0], ranges[ranges.length - 1] + 1);
    for (const period of periods) this.needContext(contextOf(layout, period), round);
    // Booking a context takes time too, even when it need not be read.
    round.work += known.minutes.length;
    if (round.lacks()) return [];
    const minutes = { series, minutes: known.minutes, values: known.values };
    const { bookingFrom } = this.store;
    return periods.map((period) => ({
      period,
      booking: bookRegisters(layout, minutes, { period, bookingFrom }),
    }));
  }

  private needContext(context: Period, round: Round): void {
    const { layout, registers } = this;
    const step = Math.max(reachOf(layout), MINUTES_PER_DAY);
    for (let from = context.from; from < context.to; from += step) {
      const to = Math.min(from + step, context.to);
      if (registers.every((field) => round.known.knowsReadings(field, from, to))) continue;
      round.needRows(from, to, LONGEST_CONTEXT_SPAN);
      round.work += to - from;
    }
    for (const field of round.lacks() ? [] : registers) {
      round.neighboursOf(field, 'after', context.to);
      if (round.neighboursOf(field, 'before', context.from).length === 0)
        needZerosBefore(layout, field, context, round);
    }
  }

  /** The windows of a period that have, or have had, the step of an odd reading. */
  private oddWindows({ period, booking }: InContext, events: KnownRows, round: Round): number[] {
    const isNoted = (minute: number): boolean =>
      this.registers.some((field) =>
        events.hasValue(eventColumn(field, 'odd'), minute, minute + 1),
      );
    return [...events.minutes.filter(isNoted), ...booking.odd.map(({ minute }) => minute)]
      .map((minute) => this.windowOfStep(minute))
      .filter((start) => start >= Math.max(period.from, round.source.horizon) && start < period.to);
  }

  /** Gives a period's events. What was found from readings that have expired is left as it is stored. */
  private found(
    { period, booking }: InContext,
    rollups: Run,
    stored: KnownRows,
    round: Round,
  ): Found {
    const { layout, windows } = this;
    const {
      series,
      known,
      source: { horizon },
    } = round;
    const width = layout.resolutions[1].columns.length;
    /** By field, the last minute whose reading can no longer be judged. */
    const keptUntil = layout.fields.map(() => horizon - 1);
    const old = stored.slice(series, -Infinity, horizon > -Infinity ? period.to + 1 : horizon);
    for (const { kind, field, minute, from, to } of decodeEvents(layout.fields, old)) {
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
    const notes = booking.odd.filter(({ minute }) => minute >= horizon).map(noteOf);
    return {
      series,
      from: notes.reduce((least, { minute }) => Math.min(least, minute), period.from),
      to: notes.reduce((most, { minute }) => Math.max(most, minute), period.to) + 1,
      events: booking.events.filter(({ field, minute }) => minute > keptUntil[field]),
      notes,
      isJudged: ({ kind, field, minute }) => {
        const start = this.windowOfStep(minute);
        const isOwn = isOfRegister(kind) && this.registers.includes(field);
        return isOwn && minute > keptUntil[field] && start >= period.from && start < period.to;
      },
    };
  }

  /** Notes the readings with none before them, where minutes expire and so one may have been lost. */
  private noteOldest(
    starts: readonly number[],
    events: KnownRows,
    round: Round,
    findings: Findings,
  ): void {
    if (round.source.horizon === -Infinity) return;
    const { series, known } = round;
    for (const field of this.registers) {
      const minute = known.firstReading(field, -Infinity);
      if (minute === Infinity || known.neighbours(field, 'before', minute)?.length !== 0) continue;
      const start = this.windowOfStep(minute);
      if (starts[lowerBound(starts, start)] !== start) continue;
      if (events.hasValue(eventColumn(field, 'first'), start, this.windows.end(start) + 1))
        continue;
      const followsZero = known.hasValue(field, start, minute);
      findings.oldest.push({ series, field, minute, start, followsZero });
    }
  }

  /** A register's newest readings will probably be followed by more that need the same context. */
  private keepOrEvict(
    from: number,
    odd: readonly Neighbourhood[],
    events: KnownRows,
    round: Round,
  ): void {
    const { series, known, cache } = round;
    const isAtEnd = odd.some(({ after }) => after.length === 0);
    events.trimBefore(from - reachOf(this.layout));
    cache.updateSize(series);
    if (known.minutes.length <= MOST_IDLE_ROWS || (isAtEnd && !cache.isOverfull))
      known.keepFrom = from;
    else cache.evict(0, series);
  }

  private windowOfStep(minute: number): number {
    return this.windows.start(bookedAt(this.layout, minute, this.store.bookingFrom));
  }
}
