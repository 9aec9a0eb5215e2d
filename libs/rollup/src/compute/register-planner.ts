import { type Layout, lowerBound, MS_PER_MINUTE, type Windows } from '#readings';
import type { Store } from '#storage';
import type { Attempt, ReadyWindow } from './attempt';
import { bookRegisters, contextOf, type Hint, type Period } from './booking';
import type { Cache } from '../cache/cache';
import { METER_EVENT_KINDS, type MeterEventCounts, type MeterEventKind } from './meter-event';
import { include, type Ranges } from '../cache/ranges';
import type { RegisterNotes } from '../cache/register-notes';
import { type OddStep, regains, scanWindow } from './register-scan';
import { findReadingRow, registerFields } from './registers';
import { judgesFalls } from './steps';

/** A week of minutes, which keeps the reply for one span small. */
const CONTEXT_SPAN_MINUTES = 10_080;
/** When a whole fleet glitches at once, its series take turns, so that their context fits in memory. */
const MOST_CONTEXT_MINUTES = 1_000_000;

/** What one series' registers need written. */
export interface Plan {
  /** In order. They include the windows that were asked for. */
  readonly windows: readonly ReadyWindow[];
  /** Other windows that the readings may have changed, but that must stay as they are. */
  readonly closed: readonly ReadyWindow[];
  readonly hints: readonly Hint[];
  readonly usedContext: boolean;
}

/** Which windows are asked for because of new readings, and not only to check them again. */
export interface Cause {
  /** The windows with new readings, and those of the readings that follow them. */
  readonly starts: readonly number[];
  /** No reading follows the new ones, as with a live meter. */
  readonly atEnd: boolean;
}

const NONE: readonly never[] = [];

/**
 * Decides how much a register's windows take to compute. Nearly always a window needs only the
 * reading before it. Near a fall it needs its whole context, and may change other windows.
 *
 * A hint is stored before any rollup that is more than its window's plain steps. So a window with no
 * hint has never held anything else, and only the hinted windows need be rolled up again.
 */
export class RegisterPlanner {
  /** No other window than those asked for is written if it ends by this minute. */
  closedBefore = -Infinity;
  /** The oldest minute that retention keeps. */
  horizon = -Infinity;
  readonly events = Object.fromEntries(METER_EVENT_KINDS.map((k) => [k, 0])) as MeterEventCounts;
  private readonly registers: number[];
  /** The registers for which a reading can change what an earlier one books. */
  private readonly judged: number[];

  constructor(
    private readonly layout: Layout,
    private readonly windows: Windows,
    private readonly cache: Cache,
    private readonly store: Pick<Store, 'nowMs'>,
    private readonly thorough: boolean,
  ) {
    this.registers = registerFields(layout);
    this.judged = this.registers.filter((field) => judgesFalls(layout.fields[field]));
  }

  /** Whether other writers' rollups depend on the hints. */
  get usesHints(): boolean {
    return this.judged.length > 0;
  }

  /** `asked` have their previous readings. Undefined if the cache lacks something. */
  plan(asked: readonly ReadyWindow[], cause: Cause, attempt: Attempt): Plan | undefined {
    const { key } = attempt.series;
    const notes = this.cache.notesOf(key);
    const plan =
      asked.length === 0 ? plainPlan(asked) : this.planWith(notes, asked, cause, attempt);
    this.cache.updateSize(key, notes);
    return plan;
  }

  private planWith(
    notes: RegisterNotes,
    asked: readonly ReadyWindow[],
    cause: Cause,
    attempt: Attempt,
  ): Plan | undefined {
    const end = this.windows.end(asked[asked.length - 1].start);
    const reach = 2 * this.layout.registerGapMinutes;
    const hasHints = this.hasHints(notes, asked[0].start - reach, end + reach, attempt);
    const odd: OddStep[] = [];
    const troubled: number[] = [];
    const missingBefore = attempt.missing.rows.length;
    for (const window of asked) {
      let needsContext = this.thorough;
      for (const field of this.registers) {
        const oddBefore = odd.length;
        scanWindow(this.layout, field, window, notes, odd);
        for (let at = oddBefore; at < odd.length; at++) needsContext ||= !odd[at].kind;
        needsContext ||=
          this.startsAfterZero(field, window, attempt) ||
          (notes.hasHints && this.isNearHint(field, window, cause, notes));
      }
      if (needsContext) troubled.push(window.start);
    }
    if (!hasHints || attempt.missing.rows.length > missingBefore) return undefined;
    const plan =
      troubled.length > 0 || notes.suspects
        ? this.planInContext(notes, asked, troubled, cause, attempt)
        : plainPlan(asked);
    if (!plan || (odd.length === 0 && !plan.usedContext)) return plan;
    for (const step of odd) if (step.kind) this.count(notes, step.kind, step);
    const hints = [...odd, ...plan.hints].filter(({ field, minute, level }) => {
      const stored = notes.hintsIn(field, minute, minute + 1).at(0);
      return !stored || (level !== 0 && level !== stored.level);
    });
    return { ...plan, hints };
  }

  private hasHints(notes: RegisterNotes, from: number, to: number, attempt: Attempt): boolean {
    if (!this.usesHints || notes.knowsHints(from, to)) return true;
    // Reading a gap further on spares a backfill that moves forward a read for each batch.
    const ahead = this.openEnded(to + this.layout.registerGapMinutes);
    attempt.missing.hints.push({ series: attempt.series, from, to: ahead });
    return false;
  }

  /** Whether a reading in the window has zeros before it in the gap, and no other reading. */
  private startsAfterZero(field: number, window: ReadyWindow, attempt: Attempt): boolean {
    const { registerGapMinutes: gap, fields } = this.layout;
    const { series, known, missing } = attempt;
    if (fields[field].mode) return false;
    let last = window.previous?.[field]?.minute ?? -Infinity;
    for (let row = window.from; row < window.to; row++) {
      if (!known.values[row * fields.length + field]) continue;
      const minute = known.minutes[row];
      const isStart = minute - last > gap;
      last = minute;
      if (!isStart) continue;
      if (!known.covers(minute - gap, minute)) {
        missing.rows.push({ series, from: window.start - gap, to: window.start, sparse: true });
        return false;
      }
      const first = lowerBound(known.minutes, minute - gap);
      if (findReadingRow(known, field, 'last', first, row, true) >= 0) return true;
    }
    return false;
  }

  /**
   * Passing over readings makes no new fall, so a window far from every fall is plain. So is one at
   * the end of a series, however near, as long as it does not regain the level of one.
   */
  private isNearHint(
    field: number,
    window: ReadyWindow,
    cause: Cause,
    notes: RegisterNotes,
  ): boolean {
    if (!this.judged.includes(field)) return false;
    const { start } = window;
    const end = this.windows.end(start);
    const reach = 2 * this.layout.registerGapMinutes;
    const since = Math.max(window.previous?.[field]?.minute ?? start, start - reach);
    const near = notes.hintsIn(field, start - reach, end + reach);
    if (near.some(({ minute }) => minute >= since && minute < end)) return true;
    const falls = near.filter(({ level }) => level !== 0);
    const atEnd = cause.atEnd && hasItem(cause.starts, start);
    return atEnd ? regains(field, window, falls) : falls.length > 0;
  }

  private planInContext(
    notes: RegisterNotes,
    asked: readonly ReadyWindow[],
    troubled: readonly number[],
    cause: Cause,
    attempt: Attempt,
  ): Plan | undefined {
    const { layout, windows } = this;
    const { known, series } = attempt;
    const suspects = [...(notes.suspects ?? [])].map((minute) => windows.start(minute));
    const periods = this.periodsAround([...troubled, ...suspects], cause);
    const whole = { from: periods[0].from, to: periods[periods.length - 1].to };
    const reach = 2 * layout.registerGapMinutes;
    // What is known of the hints is one range, which must still hold those that are near.
    const from = Math.min(whole.from, asked[0].start - reach);
    const to = Math.max(whole.to, windows.end(asked[asked.length - 1].start) + reach);
    const hasHints = this.hasHints(notes, from, to, attempt);
    if (!this.hasContext(periods, attempt) || !hasHints) return undefined;

    const open = new Map(asked.map((window) => [window.start, window]));
    const closed: ReadyWindow[] = [];
    const hints: Hint[] = [];
    const newsworthy = new Set([...cause.starts, ...suspects]);
    for (const period of periods) {
      const context = contextOf(layout, period);
      const [low, high] = [context.from, context.to].map((at) => lowerBound(known.minutes, at));
      const width = layout.fields.length;
      const rows = {
        minutes: known.minutes.slice(low, high),
        values: known.values.slice(low * width, high * width),
      };
      const before = asked.find(({ start }) => start >= context.from)?.previous;
      const { steps, events, usualPaces, ...found } = bookRegisters(layout, rows, period, before);
      for (const hint of found.hints) hints.push(hint);
      for (const field of this.registers) notes.paces[field]?.restart(usualPaces[field] ?? 0);
      for (const event of events) {
        const isNew = [event.minute, event.lastMinute].some((at) =>
          newsworthy.has(windows.start(at)),
        );
        if (isNew) this.count(notes, event.kind, event);
      }
      const hinted = this.judged.flatMap((field) => [
        ...notes.hintsIn(field, period.from, period.to),
        ...found.hints.filter((hint) => hint.field === field),
      ]);
      const firmFrom = this.firmFrom(rows.minutes, notes);
      const inPeriod = troubled.filter((start) => start >= period.from && start < period.to);
      for (const start of new Set([
        ...inPeriod,
        ...hinted.map(({ minute }) => windows.start(minute)),
      ])) {
        const end = windows.end(start);
        const [first, last] = [start, end].map((at) => lowerBound(rows.minutes, at));
        const window = { ...open.get(start), start, rows, from: first, to: last, steps };
        if (first === last) continue;
        if (open.has(start) || (end > this.closedBefore && start > firmFrom))
          open.set(start, window);
        else closed.push(window);
      }
    }
    notes.suspects = undefined;
    // The next readings will probably need the same rows, but they must not crowd out the fleet's.
    known.holdsContext = true;
    if (this.cache.isOverfull) this.cache.evict(0, series.key);
    const ordered = [...open.values()].sort((a, b) => a.start - b.start);
    return { windows: ordered, closed, hints, usedContext: true };
  }

  /** The whole windows that are to be booked, with all that their new readings can change. */
  private periodsAround(starts: readonly number[], cause: Cause): Period[] {
    const { windows } = this;
    const ranges: Ranges = [];
    for (const start of starts) {
      const own = { from: start, to: windows.end(start) };
      const { from, to } = hasItem(cause.starts, start) ? contextOf(this.layout, own) : own;
      include(ranges, windows.start(Math.max(from, 0)), windows.end(to - 1));
    }
    return ranges.flatMap((from, at) => (at % 2 === 0 ? [{ from, to: ranges[at + 1] }] : []));
  }

  private hasContext(periods: readonly Period[], { series, known, missing }: Attempt): boolean {
    const mustWait = missing.contextMinutes > MOST_CONTEXT_MINUTES;
    let complete = true;
    for (const period of periods) {
      const context = contextOf(this.layout, period);
      for (let from = Math.max(context.from, 0); from < context.to;) {
        const end = Math.min(from + CONTEXT_SPAN_MINUTES, context.to);
        const to = this.openEnded(end);
        if (!known.covers(from, to === Infinity ? context.to : to)) {
          if (mustWait) return false;
          complete = false;
          missing.rows.push({ series, from, to });
          missing.contextMinutes += end - from;
        }
        from = to;
      }
    }
    return complete;
  }

  /**
   * The minute of the first reading that is surely on course, if earlier ones may have expired. The
   * rollups up to it were made from more than is left.
   */
  private firmFrom(minutes: readonly number[], notes: RegisterNotes): number {
    if (minutes[0] - this.layout.registerGapMinutes >= this.horizon) return -Infinity;
    const isFirm = (minute: number): boolean =>
      minute >= this.horizon &&
      this.judged.every((field) => notes.hintsIn(field, minute, minute + 1).length === 0);
    return minutes.find(isFirm) ?? Infinity;
  }

  private count(notes: RegisterNotes, kind: MeterEventKind, at: Omit<Hint, 'level'>): void {
    if (notes.isNews(`${kind} ${at.field} ${at.minute}`)) this.events[kind]++;
  }

  private openEnded(to: number): number {
    return to * MS_PER_MINUTE > this.store.nowMs() ? Infinity : to;
  }
}

const plainPlan = (windows: readonly ReadyWindow[]): Plan => ({
  windows,
  closed: NONE,
  hints: NONE,
  usedContext: false,
});

const hasItem = (sorted: readonly number[], item: number): boolean =>
  sorted[lowerBound(sorted, item)] === item;
