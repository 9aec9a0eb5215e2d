import { type Field, lowerBound } from '#readings';
import type { RegisterReading } from '#storage';
import { onCourse, type Readings } from './excursions';
import type { MeterEventKind } from './meter-event';
import { exceedsMax, movement, SURGE_FACTOR } from './steps';

/** Without `max`, a step from zero is plausible at up to this many times its neighbours' pace. */
const PLAUSIBLE_FACTOR = 10;
/** The share of a dial, at each end, between which a fall is a wrap. */
const DIAL_END = 0.1;
/** The usual pace is this quantile of the steps in use, so that standby does not count as usual. */
const USUAL_QUANTILE = 0.9;

/** What one reading on the course books, and from which reading. */
export interface Verdict {
  readonly booked: number;
  readonly from: RegisterReading | undefined;
  readonly kind?: MeterEventKind;
  readonly amount?: number;
}

/** The rules of `register`, over a stretch of readings that is taken as all there is. */
export class Course {
  /** The indexes of the readings that are not passed over. */
  readonly kept: number[];
  /** The pace of every step in use, ascending. */
  private readonly paces: Float64Array;

  /** `zeros` are the minutes whose 0 is no reading. `earlier` lies before the stretch. */
  constructor(
    private readonly field: Field,
    private readonly gapMinutes: number,
    private readonly readings: Readings,
    private readonly zeros: readonly number[],
    private readonly earlier: RegisterReading | undefined,
  ) {
    this.kept = field.mode ? readings.values.map((_, at) => at) : onCourse(readings, gapMinutes);
    const paces = this.kept.map((_, position) => this.paceInto(position));
    this.paces = Float64Array.from(paces.filter((pace) => pace > 0)).sort();
  }

  /** In units a minute, or 0 for a register that is never in use. */
  get usualPace(): number {
    return this.paces[Math.floor((this.paces.length - 1) * USUAL_QUANTILE)] ?? 0;
  }

  /** `position` is an index of `kept`. */
  verdictAt(position: number): Verdict {
    const { field } = this;
    const { minute, value } = this.readingAt(position);
    const from = position > 0 ? this.readingAt(position - 1) : this.earlier;
    if (!from || minute - from.minute > this.gapMinutes) return this.startAt(position, from);
    const minutes = minute - from.minute;
    if (value < from.value && !field.mode) {
      const { wraps = NaN } = field;
      const atTop = from.value >= wraps * (1 - DIAL_END) && from.value <= wraps;
      if (atTop && value > 0 && value <= wraps * DIAL_END) {
        const amount = wraps - from.value + value;
        return exceedsMax(field, amount, minutes)
          ? { booked: 0, from, kind: 'above-max', amount }
          : { booked: amount, from, kind: 'wrap', amount };
      }
      return this.isPlausible(position, minutes)
        ? { booked: value, from, kind: 'reset', amount: value }
        : { booked: 0, from, kind: 'fall', amount: value };
    }
    const amount = movement(field, from.value, value);
    if (exceedsMax(field, amount, minutes)) return { booked: 0, from, kind: 'above-max', amount };
    // A register's only step has no pace to be held against, so its level stands in.
    const surges =
      this.paces.length > 1
        ? Math.abs(amount) / minutes > SURGE_FACTOR * this.usualPace
        : from.value !== 0 && Math.abs(amount) > SURGE_FACTOR * Math.abs(from.value);
    return surges && !field.max
      ? { booked: amount, from, kind: 'surge', amount }
      : { booked: amount, from };
  }

  /** A reading with none in the gap before it. After zeros, it is judged as a fall that stays. */
  private startAt(position: number, earlier: RegisterReading | undefined): Verdict {
    const { minute, value } = this.readingAt(position);
    const zero = this.zeros[lowerBound(this.zeros, minute) - 1] ?? -Infinity;
    const from = minute - zero <= this.gapMinutes ? { minute: zero, value: 0 } : undefined;
    if (from && this.isPlausible(position, minute - zero)) {
      // That a new meter starts from zero is no event.
      return earlier
        ? { booked: value, from: earlier, kind: 'reset', amount: value }
        : { booked: value, from };
    }
    if (!earlier)
      return from ? { booked: 0, from, kind: 'fall', amount: value } : { booked: 0, from };
    const amount = movement(this.field, earlier.value, value);
    return amount === 0 ? { booked: 0, from } : { booked: 0, from: earlier, kind: 'gap', amount };
  }

  /** Whether the register can have run from zero to this reading in so many minutes. */
  private isPlausible(position: number, minutes: number): boolean {
    const { value } = this.readingAt(position);
    if (value < 0) return false;
    if (this.field.max) return !exceedsMax(this.field, value, minutes);
    const pace = Math.max(this.paceInto(position - 1), this.paceInto(position + 1));
    return value <= PLAUSIBLE_FACTOR * pace * minutes;
  }

  /** It is 0 for a fall, and where there is no step within the gap. */
  private paceInto(position: number): number {
    if (position < 1 || position >= this.kept.length) return 0;
    const { minutes, values } = this.readings;
    const [from, to] = [this.kept[position - 1], this.kept[position]];
    const length = minutes[to] - minutes[from];
    const amount = movement(this.field, values[from], values[to]);
    if (length > this.gapMinutes) return 0;
    return (this.field.mode ? Math.abs(amount) : Math.max(amount, 0)) / length;
  }

  private readingAt(position: number): RegisterReading {
    const at = this.kept[position];
    return { minute: this.readings.minutes[at], value: this.readings.values[at] };
  }
}
