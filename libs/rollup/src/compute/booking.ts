// From a series' minutes to what its registers book. Excursions can nest and chain without end, so
// time is cut into blocks of `REGISTER_MAX_GAP`, counted from the epoch. The readings of a block are
// judged by those of that block and the two beside it, and by nothing else.
import { type Field, type Layout, lowerBound, readsZero, type Rows } from '#readings';
import type { RegisterReading } from '#storage';
import { Course, type Verdict } from './course';
import type { Readings } from './excursions';
import type { MeterEvent, MeterEventKind } from './meter-event';
import { type PreviousReadings, registerFields, type Steps } from './registers';
import { movement } from './steps';

/** From one epoch minute up to another. */
export interface Period {
  readonly from: number;
  readonly to: number;
}

/** A reading that does not simply book its rise. `level` is what it fell from, or else 0. */
export interface Hint {
  readonly field: number;
  readonly minute: number;
  readonly level: number;
}

export interface Booking {
  /** For `rollUp`. Only the rows within the period have theirs. */
  readonly steps: Steps;
  /** Those that overlap the period, in order of time. */
  readonly events: MeterEvent[];
  /** The hints that should be stored within the period. */
  readonly hints: Hint[];
  /** By field, the usual pace around the period's last readings, in units a minute. */
  readonly usualPaces: number[];
}

/**
 * The minutes that decide what is booked in a period: one to two times `REGISTER_MAX_GAP` on each
 * side. They are also the minutes in which a change within the period can change what is booked.
 */
export function contextOf({ registerGapMinutes: gap }: Layout, { from, to }: Period): Period {
  return { from: (Math.floor(from / gap) - 1) * gap, to: (Math.ceil(to / gap) + 1) * gap };
}

/**
 * Books one series' registers for a period. `rows` must hold all its minutes in `contextOf` that
 * period, and may hold more. `before` only serves to tell a long gap from the series' start.
 */
export function bookRegisters(
  layout: Layout,
  rows: Rows,
  period: Period = { from: -Infinity, to: Infinity },
  before: PreviousReadings = [],
): Booking {
  const steps: Float64Array[] = [];
  const booking: Booking = { steps, events: [], hints: [], usualPaces: [] };
  for (const field of registerFields(layout)) {
    const book = new FieldBook(layout, field, rows, before[field], booking);
    steps[field] = book.steps;
    book.bookPeriod(period);
  }
  const events = booking.events
    .filter(({ minute, lastMinute }) => lastMinute >= period.from && minute < period.to)
    .sort((a, b) => a.minute - b.minute);
  const hints = booking.hints.filter(({ minute }) => minute >= period.from && minute < period.to);
  return { ...booking, events, hints };
}

/** Books one field, and adds what it finds to a `Booking`. */
class FieldBook {
  readonly steps: Float64Array;
  private readonly options: Field;
  private readonly minutes: number[] = [];
  private readonly values: number[] = [];
  /** The row of each reading. */
  private readonly rows: number[] = [];
  private readonly zeros: number[] = [];

  constructor(
    private readonly layout: Layout,
    private readonly field: number,
    { minutes, values }: Rows,
    private readonly before: RegisterReading | undefined,
    private readonly booking: Booking,
  ) {
    this.options = layout.fields[field];
    this.steps = new Float64Array(minutes.length);
    minutes.forEach((minute, row) => {
      const value = values[row * layout.fields.length + field];
      if (value === 0 && !readsZero(this.options)) {
        this.zeros.push(minute);
      } else if (!Number.isNaN(value)) {
        this.minutes.push(minute);
        this.values.push(value);
        this.rows.push(row);
      }
    });
  }

  bookPeriod({ from, to }: Period): void {
    const { minutes } = this;
    const gap = this.layout.registerGapMinutes;
    for (let first = lowerBound(minutes, Math.floor(from / gap) * gap); first < minutes.length;) {
      const start = Math.floor(minutes[first] / gap) * gap;
      if (start >= to) break;
      const end = lowerBound(minutes, start + gap);
      this.bookBlock(first, end, contextOf(this.layout, { from: start, to: start + gap }));
      first = end;
    }
  }

  /** Books readings `first` up to `end`. */
  private bookBlock(first: number, end: number, context: Period): void {
    const { layout, field, options, booking } = this;
    const low = lowerBound(this.minutes, context.from);
    const high = lowerBound(this.minutes, context.to);
    const readings: Readings = {
      minutes: this.minutes.slice(low, high),
      values: this.values.slice(low, high),
    };
    const course = new Course(
      { ...options, fn: 'register' },
      layout.registerGapMinutes,
      readings,
      this.zeros,
      this.readingBefore(low),
    );
    booking.usualPaces[field] = course.usualPace;
    const { kept } = course;
    let position = lowerBound(kept, first - low);
    for (let at = first; at < end; at++) {
      const isKept = kept[position] + low === at;
      const verdict = isKept ? course.verdictAt(position++) : PASSED_OVER;
      const eventsBefore = booking.events.length;
      if (options.fn === 'counter') {
        this.bookCounter(at, verdict);
      } else if (isKept) {
        this.book(at, verdict);
      } else if (at === first || kept[position - 1] + low === at - 1) {
        const [left, right] = [kept[position - 1] + low, kept[position] + low];
        this.passOver(at, Math.min(right, end), left, right);
      }
      const previous = this.readingBefore(at);
      const falls = !options.mode && previous !== undefined && this.values[at] < previous.value;
      const stepsAside = !isKept || (verdict.from && verdict.from.minute !== previous?.minute);
      if (falls || stepsAside || booking.events.length > eventsBefore) {
        booking.hints.push({ field, minute: this.minutes[at], level: falls ? previous.value : 0 });
      }
    }
  }

  private book(at: number, { booked, from, kind, amount = 0 }: Verdict): void {
    this.steps[this.rows[at]] = booked;
    if (kind && from) this.booking.events.push(this.eventAt(at, kind, from, amount));
  }

  /** A `counter` books by its own rule, and is held against the verdict of `register`. */
  private bookCounter(at: number, verdict: Verdict): void {
    const previous = this.readingBefore(at);
    const inReach =
      previous && this.minutes[at] - previous.minute <= this.layout.registerGapMinutes;
    const rise = previous ? movement(this.options, previous.value, this.values[at]) : 0;
    const booked = inReach ? rise : 0;
    if (booked === verdict.booked) {
      this.book(at, verdict.kind === 'gap' ? { ...verdict, amount: rise } : verdict);
    } else {
      const from = previous ?? verdict.from;
      this.book(at, { booked, from, kind: 'counter', amount: booked - verdict.booked });
    }
  }

  /** Reports readings `at` up to `end`, which are the block's part of those between two on course. */
  private passOver(at: number, end: number, left: number, right: number): void {
    const from = { minute: this.minutes[left], value: this.values[left] };
    const farthest = this.values
      .slice(at, end)
      .reduce((a, b) => (Math.abs(b - from.value) > Math.abs(a - from.value) ? b : a));
    this.booking.events.push({
      ...this.eventAt(at, 'passed-over', from, farthest),
      lastMinute: this.minutes[right],
      readings: end - at,
    });
  }

  private eventAt(
    at: number,
    kind: MeterEventKind,
    from: RegisterReading,
    amount: number,
  ): MeterEvent {
    const minute = this.minutes[at];
    return {
      kind,
      field: this.field,
      minute,
      value: this.values[at],
      previousMinute: from.minute,
      previousValue: from.value,
      lastMinute: minute,
      readings: 1,
      amount,
    };
  }

  private readingBefore(at: number): RegisterReading | undefined {
    if (at > 0) return { minute: this.minutes[at - 1], value: this.values[at - 1] };
    return this.before && this.before.minute < this.minutes[0] ? this.before : undefined;
  }
}

const PASSED_OVER: Verdict = { booked: 0, from: undefined };
