import { groupedBy } from '#common';
import { MINUTES_PER_DAY, Windows, type Zone } from '#readings';
import type { Range } from '#storage';
import { edgesIn } from '../read/range';
import type { Reader } from '../read/reader';
import { quantileOf } from '../read/rows';
import { type Day, type Reading, readingOf } from './history';
import type { Inquiry } from './inquiry';

/** A series that is too short to show its interval is held to this one. */
export const ASSUMED_INTERVAL = 1;
/** It takes this many days with the same count to show an interval. */
const AGREEING_DAYS = 3;
/** An outage or two among this many readings do not move their median. */
const READINGS_LOOKED_UP = 60;
/** A meter with readings in over this share of a day's minutes cannot be one that skips every other. */
const OVER_HALF = 0.55;

const DIVISORS_OF_A_DAY = Array.from({ length: MINUTES_PER_DAY }, (_, index) => index + 1).filter(
  (minutes) => MINUTES_PER_DAY % minutes === 0,
);

/** How many readings are due in a range: one for each interval of the local clock that starts in it. */
export function readingsDue(zone: Zone | undefined, interval: number, { from, to }: Range): number {
  if (to <= from) return 0;
  if (interval > MINUTES_PER_DAY) return Math.floor((to - from) / interval);
  const offset = zone?.offsetAt(from - 1) ?? 0;
  if (offset === (zone?.offsetAt(to) ?? 0)) {
    return Math.ceil((to + offset) / interval) - Math.ceil((from + offset) / interval);
  }
  if (to - from <= MINUTES_PER_DAY)
    return edgesIn(new Windows(interval, zone), { from, to }).length;
  // The clocks change in one half, and the other is counted by the formula.
  const middle = Math.floor((from + to) / 2);
  return (
    readingsDue(zone, interval, { from, to: middle }) +
    readingsDue(zone, interval, { from: middle, to })
  );
}

type CountedDay = Pick<Day, 'from' | 'to' | 'samples'>;

/** Whether a day has the readings that are due. One that has not ended may be a little behind. */
export function isComplete(
  inquiry: Inquiry,
  interval: number | undefined,
  day: CountedDay,
): boolean {
  if (interval === undefined) return false;
  const dueBy = (minute: number): number =>
    readingsDue(inquiry.layout.zone, interval, { from: day.from, to: Math.min(day.to, minute) });
  return (
    day.samples >= dueBy(inquiry.settled - interval + 1) && day.samples <= dueBy(inquiry.now + 2)
  );
}

/** The interval that most days' counts agree on. Empty days at either end have no say. */
export function intervalOfCounts(days: readonly CountedDay[]): number | undefined {
  const spacings = days.map(({ from, to, samples }) => (to - from) / samples);
  if (spacings.some((spacing) => spacing < 1 / OVER_HALF)) return 1;
  const active = spacings.slice(
    spacings.findIndex(Number.isFinite),
    spacings.findLastIndex(Number.isFinite) + 1,
  );
  const needed = Math.max(AGREEING_DAYS, active.length / 2);
  const agreed = [...groupedBy(active, (spacing) => spacing)].find(
    ([spacing, same]) => same.length >= needed && DIVISORS_OF_A_DAY.includes(spacing),
  );
  return agreed?.[0];
}

/** The median time between some readings, as the nearest divisor of a day or as whole days. */
export function intervalOfReadings(readings: readonly Reading[]): number | undefined {
  const counted = readings.filter(({ samples }) => samples > 0);
  const spacings = counted
    .slice(1)
    .map(({ from }, at) => (from - counted[at].from) / counted[at].samples);
  const median = quantileOf(spacings, 0.5);
  if (median === undefined) return undefined;
  if (median > MINUTES_PER_DAY) return Math.round(median / MINUTES_PER_DAY) * MINUTES_PER_DAY;
  return DIVISORS_OF_A_DAY.reduce((best, next) =>
    Math.abs(next - median) < Math.abs(best - median) ? next : best,
  );
}

/** By series key, the last readings of a range. They are enough to show a series' interval. */
export async function latestReadings(
  reader: Reader,
  tier: number,
  deviceIds: readonly string[],
  range: Range,
  count = READINGS_LOOKED_UP,
): Promise<Map<string, Reading[]>> {
  const found = new Map<string, Reading[]>();
  for (const { series, minute, cells } of await reader.ends(
    { tier, deviceIds, range },
    'last',
    count,
  )) {
    const reading = readingOf(reader.windows, tier, minute, cells);
    if (!found.get(series.key)?.push(reading)) found.set(series.key, [reading]);
  }
  return found;
}
