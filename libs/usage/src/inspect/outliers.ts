// Finds values that no use would give: those far beyond all the others, and those that only rise.
import { type Aggregate, isRegister, MINUTES_PER_DAY, numberAt } from '#readings';
import type { Range } from '#storage';
import { contains, extentOf, finderOf, lengthOf } from '../read/range';
import { quantileOf } from '../read/rows';
import type { Day, History, Reading } from './history';
import { registerReadingsOf } from './silences';

/** A few lone readings are outliers if they are this many times the highest of the others. */
const LONE_FACTOR = 1000;
const MOST_LONE = 3;
/** Readings that span less than this do not show what is usual, so none of them is lone. */
const LEAST_SPAN_MINUTES = 60;
/** A run of readings must be further out, since a charger draws thousands of times its standby. */
const RUN_FACTOR = 20_000;
/** Meters send these in place of a reading, with either sign. */
const SENTINELS = [9999, 32_767, 65_535, 99_999, 999_999, 2 ** 31, 2 ** 32];
/** A sentinel need only be this many times a minute's use, and this many times that of a rollup. */
const SENTINEL_FACTOR = { minute: 300, rollup: 10 };
/** A day of this many times a busy day's use is read, however few readings it has. */
const BUSY_DAY_FACTOR = 4;

/** What a reading, or a rollup of several, added to a total. */
interface Use extends Range {
  readonly amount: number;
  readonly samples: number;
  /** Over how many intervals it may have been used, which are several if a register stood still. */
  readonly intervals: number;
}

/** A column's mean for each sample of a day or of a reading. */
export const meanOf = ({ row, samples }: Day | Reading, column: number): number =>
  numberAt(row, column) / samples;

/** The days whose totals may hold an outlier. */
export function daysWithOutliers({ days }: History, column: number): Day[] {
  const used = days.map(({ row }) => numberAt(row, column)).filter(Boolean);
  // Three days in four do not exceed a busy one. A lone day has nothing to be compared with.
  const busyDay = used.length > 1 ? (quantileOf(used.map(Math.abs), 0.75) ?? 0) : 0;
  const median = quantileOf(used, 0.5) ?? 0;
  const quietest =
    quantileOf(days.map((day) => Math.abs(meanOf(day, column))).filter(Boolean), 0) ?? 0;
  const leastSentinel = 0.9 * SENTINELS[0];
  return days.filter(({ row, samples }) => {
    const total = numberAt(row, column) || 0;
    const size = Math.abs(total);
    // One outlier changes its day by at least this share.
    const share = LONE_FACTOR / samples;
    return (
      size > Math.min(BUSY_DAY_FACTOR, 1 + share) * busyDay ||
      // A negative sentinel may only lower a day, and frequent ones raise the busy day itself.
      Math.abs(total - median) > Math.max(leastSentinel, share * Math.abs(median)) ||
      (size > leastSentinel && size / samples > SENTINEL_FACTOR.rollup * quietest)
    );
  });
}

/** The outliers in the days that were read in full, up or down, and the highest of the other uses. */
export function outliersOf(
  history: History,
  usage: Aggregate,
): { outliers: Use[]; highest: number } {
  const mayHold = daysWithOutliers(history, usage.column);
  // If its day is like the others, they may well have such readings too.
  if (mayHold.length === 0) return { outliers: [], highest: NaN };
  const { field } = usage;
  const uses = isRegister(usage) ? stepsOf(history, field) : deltasOf(history, field);
  const sizeOf = (at: number): number => Math.abs(uses[at].amount);
  const order = [...uses.keys()].filter(sizeOf).sort((a, b) => sizeOf(b) - sizeOf(a));
  const samples = uses.reduce((most, use) => Math.max(most, use.samples), 1);
  // The days that were not read have readings of at least their mean.
  const unread = history.days.filter((day) => day.row && !history.wasRead(day));
  const unreadMeans = unread.map((day) => Math.abs(meanOf(day, field)));
  const floor = samples * (quantileOf(unreadMeans.filter(Number.isFinite), 1) ?? 0);

  const spanned = (uses.at(-1)?.to ?? 0) - (uses.at(0)?.from ?? 0);
  const showsUsual = unreadMeans.length > 0 || spanned >= LEAST_SPAN_MINUTES;
  let found = { count: 0, highest: NaN };
  const most = Math.min(order.length, (uses.length + unreadMeans.length) / 2);
  for (let count = 1; count <= most; count++) {
    const highest = Math.max(floor, count < order.length ? sizeOf(order[count]) : 0);
    const factor = sizeOf(order[count - 1]) / highest;
    if (highest === 0 || factor < SENTINEL_FACTOR.rollup) continue;
    const top = order.slice(0, count);
    const areLone = showsUsual && count <= MOST_LONE && top.every((at) => !top.includes(at + 1));
    // A rollup, or a minute of several deltas, holds some true use beside the sentinel.
    const holdsSentinel = (at: number): boolean =>
      SENTINELS.some((sentinel) => Math.abs(sizeOf(at) - sentinel) <= 1 + 2 * highest);
    const areSentinels = factor * samples >= SENTINEL_FACTOR.minute && top.every(holdsSentinel);
    if (areSentinels || factor >= (areLone ? LONE_FACTOR : RUN_FACTOR)) found = { count, highest };
  }
  const outliers = order
    .slice(0, found.count)
    .sort((a, b) => a - b)
    .map((at) => uses[at])
    .filter(({ from }) => mayHold.some((day) => contains(day, from)))
    // A register that catches up after a standstill has only kept its pace.
    .filter(
      ({ amount, intervals }) =>
        Math.abs(amount) / intervals >= SENTINEL_FACTOR.rollup * found.highest,
    );
  return { outliers, highest: found.highest };
}

const deltasOf = ({ readings }: History, field: number): Use[] =>
  readings.map(({ from, to, row, samples }) => ({
    from,
    to,
    amount: numberAt(row, field),
    samples,
    intervals: 1,
  }));

/** The steps that a register booked with no event. Where it has a `max`, only that decides. */
function stepsOf(history: History, field: number): Use[] {
  const { inquiry } = history;
  const { max, mode } = inquiry.layout.fields[field];
  if (max) return [];
  const eventsDuring = finderOf(history.events.filter((event) => event.field === field));
  const steps: Use[] = [];
  for (const excerpt of history.excerpts) {
    const readings = registerReadingsOf(inquiry, field, excerpt);
    const lastBusyDay = history.days.findLast(
      ({ to, row }) => to <= excerpt.from && numberAt(row, field),
    );
    let movedAt = Math.min(readings.at(0)?.closes ?? NaN, lastBusyDay?.to ?? inquiry.daysRead.from);
    for (const [at, { closes, level, booked }] of readings.entries()) {
      const amount = Number.isNaN(level) ? booked : level - readings[at - 1]?.level;
      if (!amount) continue;
      const step = { from: closes - 1, to: closes };
      const intervals = Math.max(1, (closes - movedAt) / (history.interval ?? 1));
      movedAt = closes;
      const isBooked = (amount > 0 || mode === 'net') && eventsDuring(step).length === 0;
      if (isBooked) steps.push({ ...step, amount, samples: 1, intervals });
    }
  }
  return steps;
}

/** Whether the mean reading of a sum rises from each day to the next, as a register's would. */
export function risesDaily({ days }: History, column: number): boolean {
  const means = days.map((day) => meanOf(day, column)).filter(Number.isFinite);
  const rises = means.every((mean, at) => at === 0 || mean >= means[at - 1]);
  return rises && means[0] > 0 && means[means.length - 1] > means[0] * (1 + 1e-9);
}

/** The readings of a sum if they only ever rise, as a register's do and no use would. Otherwise none. */
export function risingReadings(history: History, field: number): Reading[] {
  const readings = history.readings.filter((one) => Number.isFinite(meanOf(one, field)));
  const values = readings.map((one) => meanOf(one, field));
  const steps = values.slice(1).map((value, at) => value - values[at]);
  const [rises, falls] = [1, -1].map(
    (sign) => steps.filter((step) => sign * step > 1e-9 * values[0]).length,
  );
  if (rises < 6 || falls > rises / 100 || !(values[0] > 0)) return [];
  // A solar panel's yield rises all morning, but not for half a day.
  return lengthOf(extentOf(readings)) >= MINUTES_PER_DAY / 2 ? readings : [];
}
