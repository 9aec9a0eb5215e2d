import { z } from 'zod';
import { UsageError } from '#common';
import { MINUTES_PER_DAY, MS_PER_MINUTE, quote, Windows, Zone } from '#readings';
import type { Range } from '#storage';

/** In the order of `Date.getUTCDay`. */
const WEEKDAYS = ['sun', 'mon', 'tue', 'wed', 'thu', 'fri', 'sat'] as const;
const DAYS = [...WEEKDAYS, 'holiday'] as const;

const timeOfDay = z
  .string()
  .regex(/^(([01]?\d|2[0-3]):[0-5]\d|24:00)$/, 'must be a time of day, such as 07:00')
  .transform((text) => Number(text.slice(0, -3)) * 60 + Number(text.slice(-2)));

export const BANDS = z.strictObject({
  timeZone: z.string().optional(),
  holidays: z.array(z.iso.date('must be a date, such as 2026-07-17')).optional(),
  bands: z
    .array(
      z.strictObject({
        name: z.string().min(1).max(200),
        months: z.array(z.int().min(1).max(12)).min(1).optional(),
        days: z.array(z.enum(DAYS)).min(1).optional(),
        from: timeOfDay.optional(),
        to: timeOfDay.optional(),
      }),
    )
    .min(1)
    .max(200),
});
type Definition = z.output<typeof BANDS>;

export const greatestCommonDivisor = (a: number, b: number): number =>
  b === 0 ? a : greatestCommonDivisor(b, a % b);

/** A tariff's bands. Each minute is in the first band that its own local date and time match. */
export class Bands {
  /** Several entries may share a name, and are then one band. */
  readonly names: readonly string[];
  private readonly entries: Definition['bands'];
  private readonly holidays: ReadonlySet<string>;
  private readonly zone: Zone | undefined;

  constructor({ timeZone, holidays, bands }: Definition, defaultZone: Zone | undefined) {
    for (const [index, { name, months, days, from, to }] of bands.entries()) {
      const isAlways = [months, days, from, to].every((condition) => condition === undefined);
      if (isAlways !== (index === bands.length - 1)) {
        const problem = isAlways
          ? 'has no conditions, so no later band can match; put it last'
          : 'is the last band, which must have no conditions, so that all usage is in some band';
        throw new UsageError(`${quote(name)} ${problem}`);
      }
      if ((from === undefined) !== (to === undefined) || (from !== undefined && from === to)) {
        throw new UsageError(`${quote(name)} needs two different times in from and to, or neither`);
      }
    }
    this.entries = bands;
    this.names = [...new Set(bands.map(({ name }) => name))];
    this.refuseHiddenBand();
    this.holidays = new Set(holidays);
    try {
      this.zone = timeZone === undefined ? defaultZone : new Zone(timeZone);
    } catch (cause) {
      const problem = `the timeZone ${quote(timeZone ?? '')} is unknown; give one such as Europe/Paris`;
      throw new UsageError(problem, { cause });
    }
  }

  /** Cuts a range where the band changes. */
  *spansIn(range: Range): Generator<Range & { readonly band: string }> {
    const times = this.entries.flatMap(({ from = 0, to = 0 }) => [from, to]);
    const steps = new Windows(times.reduce(greatestCommonDivisor, 60), this.zone);
    let current = { from: range.from, band: this.bandAt(range.from) };
    for (let at = steps.end(range.from); at < range.to; at = steps.end(at)) {
      const band = this.bandAt(at);
      if (band === current.band) continue;
      yield { ...current, to: at };
      current = { from: at, band };
    }
    yield { ...current, to: range.to };
  }

  private bandAt(minute: number): string {
    const local = minute + (this.zone?.offsetAt(minute) ?? 0);
    const date = new Date(local * MS_PER_MINUTE);
    const isHoliday = this.holidays.size > 0 && this.holidays.has(date.toISOString().slice(0, 10));
    const day = isHoliday ? 'holiday' : WEEKDAYS[date.getUTCDay()];
    const time = date.getUTCHours() * 60 + date.getUTCMinutes();
    return this.bandOn(date.getUTCMonth() + 1, day, time);
  }

  /** A band that earlier ones cover whole would get no row, and its use would be billed at their prices. */
  private refuseHiddenBand(): void {
    const times = new Set(this.entries.flatMap(({ from = 0, to = 0 }) => [0, from, to]));
    times.delete(MINUTES_PER_DAY);
    // The last band is required even where the others leave it nothing.
    const hidden = new Set(this.entries.slice(0, -1).map(({ name }) => name));
    for (let month = 1; month <= 12 && hidden.size > 0; month++) {
      for (const day of DAYS)
        for (const time of times) hidden.delete(this.bandOn(month, day, time));
    }
    if (hidden.size === 0) return;
    throw new UsageError(
      `${quote([...hidden][0])} can never match, since earlier bands take all of its time; put it before them`,
    );
  }

  private bandOn(month: number, day: (typeof DAYS)[number], time: number): string {
    const index = this.entries.findIndex(
      ({ months, days, from = 0, to = MINUTES_PER_DAY }) =>
        (months?.includes(month) ?? true) &&
        (days?.includes(day) ?? true) &&
        (from < to ? time >= from && time < to : time >= from || time < to),
    );
    return this.entries[index].name;
  }
}
