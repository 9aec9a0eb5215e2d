import { type Layout, lowerBound, type MeterEvent, numberAt, type Run } from '#readings';
import { bookedAt, isReading, NEIGHBOURS, type Period, reachOf, registerFields } from './context';
import { judgeLifetime } from './lifetime';
import { judgeResets, stepWithResets } from './resets';
import { judgeNet, type Stretch, type Verdict } from './verdict';

/** What one register books, by the minute in which it is booked. The minutes never descend. */
export interface Steps {
  readonly minutes: number[];
  readonly amounts: number[];
}

/**
 * A reading that is no plain step from the one before, or that takes part in a verdict on another.
 * Only near these can a new reading change what others book.
 */
export interface OddReading {
  readonly field: number;
  readonly minute: number;
  /** The value that the register fell from. A return to it may end a dip. */
  readonly fellFrom?: number;
  /** The reading's value, if the register's next move can still change a verdict. */
  readonly restsAt?: number;
}

export interface Booking {
  /** By field, the steps that are booked within the period. Only registers have any. */
  readonly steps: readonly (Steps | undefined)[];
  /** The events of the readings whose steps are booked within the period, by field and then by time. */
  readonly events: MeterEvent[];
  /** They may lie outside the period, and a reading may be named twice. */
  readonly odd: OddReading[];
}

export interface BookingOptions {
  /** It is all of time by default. */
  readonly period?: Period;
  /** No step is moved to before this minute. See `bookedAt`. */
  readonly bookingFrom?: number;
}

const ALL_TIME: Period = { from: -Infinity, to: Infinity };
const RULES = { lifetime: judgeLifetime, resets: judgeResets, net: judgeNet };

/**
 * Books one series' registers. `run` must hold its minutes in `contextOf` the period, and each
 * register's `NEIGHBOURS` nearest readings beyond that. It may hold more.
 */
export function bookRegisters(layout: Layout, run: Run, options: BookingOptions = {}): Booking {
  const steps: Steps[] = [];
  const booking: Booking = { steps, events: [], odd: [] };
  for (const field of registerFields(layout)) {
    steps[field] = new RegisterBook(layout, field, run, options, booking).book();
  }
  return booking;
}

/** Books one field, and adds what it finds to a `Booking`. */
class RegisterBook {
  /** The field's readings, without the zeros that are none. */
  private readonly minutes: number[] = [];
  private readonly values: number[] = [];
  /** What each reading books, once its block has been judged. */
  private readonly booked: number[] = [];
  private readonly period: Period;
  private zeroBeforeFirst = -Infinity;

  constructor(
    private readonly layout: Layout,
    private readonly field: number,
    private readonly run: Run,
    private readonly options: BookingOptions,
    private readonly booking: Booking,
  ) {
    this.period = options.period ?? ALL_TIME;
    for (let row = 0; row < run.minutes.length; row++) {
      const value = numberAt(run.values, row * layout.fields.length + field);
      if (isReading(layout.fields[field], value)) {
        this.minutes.push(run.minutes[row]);
        this.values.push(value);
        this.booked.push(0);
      } else if (value === 0 && this.minutes.length === 0) {
        this.zeroBeforeFirst = run.minutes[row];
      }
    }
  }

  book(): Steps {
    const { minutes, period } = this;
    const reach = reachOf(this.layout);
    let first = lowerBound(minutes, Math.floor(period.from / reach) * reach);
    while (first < minutes.length) {
      const start = Math.floor(minutes[first] / reach) * reach;
      if (this.bookedAt(start) >= period.to) break;
      const end = lowerBound(minutes, start + reach);
      const low = Math.min(lowerBound(minutes, start - reach), first - NEIGHBOURS);
      const high = Math.max(lowerBound(minutes, start + 2 * reach), end + NEIGHBOURS);
      this.bookBlock(first, end, Math.max(low, 0), high);
      first = end;
    }
    return this.steps();
  }

  /** Books readings `first` up to `end`, as judged among readings `low` up to `high`. */
  private bookBlock(first: number, end: number, low: number, high: number): void {
    const { field, minutes, values, booking } = this;
    const { mode } = this.layout.fields[field];
    const { verdicts, undecided } = RULES[mode ?? 'lifetime'](this.stretchOf(low, high));
    const isOff = (at: number): boolean => verdicts.get(at - low)?.kind === 'passed-over';
    for (let at = first; at < end; at++) {
      const verdict = verdicts.get(at - low);
      const before = values[Math.max(at - 1, 0)];
      if (!verdict) {
        const isRestart = mode === 'resets';
        this.booked[at] = isRestart ? stepWithResets(before, values[at]) : values[at] - before;
        continue;
      }
      this.booked[at] = verdict.booked;
      const fellFrom = !mode && values[at] < before ? before : undefined;
      booking.odd.push({ field, minute: minutes[at], fellFrom });
      if (!isOff(at)) {
        this.report(verdict, low, at, at, verdict.amount ?? verdict.booked);
      } else if (at === first || !isOff(at - 1)) {
        let [back, farthest] = [at, 0];
        for (; isOff(back); back++) {
          const distance = values[back] - values[verdict.from + low];
          if (back < end && Math.abs(distance) > Math.abs(farthest)) farthest = distance;
        }
        const last = Math.min(back, minutes.length - 1);
        this.report(verdict, low, at, last, farthest, Math.min(back, end) - at);
      }
    }
    for (const at of undecided) {
      booking.odd.push({ field, minute: minutes[at + low], restsAt: values[at + low] });
    }
  }

  private stretchOf(low: number, high: number): Stretch {
    const { layout, minutes, zeroBeforeFirst } = this;
    const reachMinutes = reachOf(layout);
    const startsAfterZero = low === 0 && minutes[0] - zeroBeforeFirst <= reachMinutes;
    return {
      minutes: minutes.slice(low, high),
      values: this.values.slice(low, high),
      field: layout.fields[this.field],
      gapMinutes: layout.registerGapMinutes,
      reachMinutes,
      startsAfterZeroAt: startsAfterZero ? zeroBeforeFirst : undefined,
    };
  }

  /** Adds the event of reading `at`, if it has one. The use in doubt ends with reading `last`. */
  private report(
    { kind, from }: Verdict,
    low: number,
    at: number,
    last: number,
    amount: number,
    readings = 1,
  ): void {
    const { minutes, field } = this;
    if (!kind || !this.isInPeriod(this.bookedAt(minutes[at]))) return;
    const since = from < 0 ? this.zeroBeforeFirst : minutes[from + low];
    const to = this.bookedAt(minutes[last]) + 1;
    this.booking.events.push({
      kind,
      series: this.run.series,
      field,
      minute: minutes[at],
      from: Math.min(this.bookedAt(since) + 1, to - 1),
      to,
      amount,
      readings,
    });
  }

  /** Every value but the very first has a step, so that one that is corrected to 0 books 0. */
  private steps(): Steps {
    const { run, layout, field } = this;
    const steps: Steps = { minutes: [], amounts: [] };
    for (let row = 0, at = 0, isFirst = true; row < run.minutes.length; row++) {
      if (Number.isNaN(run.values[row * layout.fields.length + field])) continue;
      const amount = this.minutes[at] === run.minutes[row] ? this.booked[at++] : 0;
      const minute = this.bookedAt(run.minutes[row]);
      if (!isFirst && this.isInPeriod(minute)) {
        steps.minutes.push(minute);
        steps.amounts.push(amount);
      }
      isFirst = false;
    }
    return steps;
  }

  private bookedAt(minute: number): number {
    return bookedAt(this.layout, minute, this.options.bookingFrom);
  }

  private isInPeriod(minute: number): boolean {
    return minute >= this.period.from && minute < this.period.to;
  }
}

/** What a register books from one minute up to another, or NaN if it has no step there. */
export function bookedIn(steps: Steps | undefined, from: number, to: number): number {
  if (!steps) return NaN;
  let total = NaN;
  for (let at = lowerBound(steps.minutes, from); steps.minutes[at] < to; at++) {
    total = (total || 0) + steps.amounts[at];
  }
  return total;
}
