// A register's step depends on readings outside its window. So minutes that have expired, or that
// InfluxDB leaves out of its answers, also put the windows around them in doubt.
import { lowerBound, numberAt, type Rows } from '#readings';
import { bookedAt, isReading, reachOf, registerFields } from '#registers';
import type { Range } from '#storage';
import type { Rules, StoredSeries } from './model';
import { countIn, rowAt } from '../compute/rows';

const overlaps = (a: Range, b: Range): boolean => a.from < b.to && b.from < a.to;

export class LostMinutes {
  /** Where a register may have been booked from readings that are gone. */
  private readonly unsure: Range[] = [];
  /** The minutes that may hold the step to the first reading after lost ones. */
  private readonly firstSteps: Range[] = [];
  /** The minutes that book a step across lost readings, whose rise other rollups already hold. */
  private readonly stepsAcross: number[] = [];

  constructor(
    private readonly rules: Rules,
    private readonly stored: StoredSeries,
    private readonly minutes: Rows,
  ) {
    const { layout, bookingFrom } = rules;
    const registers = registerFields(layout);
    for (const lost of registers.length > 0 ? this.lostSpans() : []) {
      const nextReadings = registers.flatMap((field) => this.readingFrom(field, lost.to) ?? []);
      const to = Math.max(lost.to + reachOf(layout), ...nextReadings.map((minute) => minute + 1));
      this.unsure.push({ from: lost.from - reachOf(layout), to });
      for (const at of nextReadings)
        this.firstSteps.push({ from: bookedAt(layout, at, bookingFrom), to: at + 1 });
      if (minutes.minutes[0] < lost.from) {
        this.stepsAcross.push(...nextReadings.map((at) => bookedAt(layout, at, bookingFrom)));
      }
    }
  }

  isUnsure(range: Range): boolean {
    return this.unsure.some((span) => overlaps(span, range));
  }

  /** Whether a window's stored steps are to be preferred to those that the remaining minutes give. */
  keepsStepsIn(window: Range): boolean {
    const { staleSteps } = this.rules;
    if (!staleSteps || !overlaps(staleSteps, window)) return this.isUnsure(window);
    return this.firstSteps.some((span) => overlaps(span, window));
  }

  hasStepAcross({ from, to }: Range): boolean {
    return this.stepsAcross.some((minute) => minute >= from && minute < to);
  }

  /** The spans, in order, whose rollups count more minutes than are stored. */
  private lostSpans(): Range[] {
    const { windows, horizons } = this.rules;
    const { tiers, outlivedAt } = this.stored;
    const spans: Range[] = [];
    // Where the rollups expire too, none may be left to show what is gone.
    if (Math.min(...horizons) > -Infinity) spans.push({ from: -Infinity, to: horizons[0] });
    if (outlivedAt !== undefined) spans.push({ from: outlivedAt, to: windows[1].end(outlivedAt) });
    const tier = tiers.findIndex((run, index) => index > 0 && run);
    tiers[tier]?.minutes.forEach((from, row) => {
      if (windows[tier].start(from) !== from) return;
      const window = { from, to: windows[tier].end(from) };
      const rollup = rowAt(tiers[tier] as Rows, row);
      const samples = numberAt(rollup, rollup.length - 1);
      // Another program's rollup has no samples, and was made from at least one minute.
      if (countIn(this.minutes, window) >= (Number.isNaN(samples) ? 1 : samples)) return;
      const last = spans.at(-1);
      const joins = last && countIn(this.minutes, { from: last.to, to: from }) === 0;
      if (joins) spans[spans.length - 1] = { from: last.from, to: Math.max(last.to, window.to) };
      else spans.push(window);
    });
    return spans;
  }

  private readingFrom(field: number, from: number): number | undefined {
    const { fields } = this.rules.layout;
    const { minutes, values } = this.minutes;
    for (let row = lowerBound(minutes, from); row < minutes.length; row++) {
      if (isReading(fields[field], values[row * fields.length + field])) return minutes[row];
    }
    return undefined;
  }
}
