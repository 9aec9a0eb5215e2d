// Finds the readings of a sum, and the steps of a register, that are far beyond all the others.
import { type Aggregate, isRegister, numberAt } from '#readings';
import { samplesOf } from '#rollup';
import type { Range } from '#storage';
import { contains, finderOf } from '../read/range';
import { quantileOf } from '../read/rows';
import type { History } from './history';
import type { Inquiry } from './inquiry';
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
export interface Use extends Range {
  readonly amount: number;
  readonly samples: number;
  /** Over how many intervals it may have been used, which are several if a register stood still. */
  readonly intervals: number;
}

/** The use of a day that three in four do not exceed, or 0 if there are no two to compare. */
export function busyDayOf(totals: readonly number[]): number {
  const used = totals.filter(Boolean).map(Math.abs);
  return used.length > 1 ? (quantileOf(used, 0.75) ?? 0) : 0;
}

/** Tells for each of the inquiry's days whether its total may hold an outlier. */
export function daysWithOutliers({ days }: History, column: number): boolean[] {
  const totals = days.map((row) => numberAt(row, column) || 0);
  const busyDay = busyDayOf(totals);
  const median = quantileOf(totals.filter(Boolean), 0.5) ?? 0;
  const means = totals.map((total, at) => Math.abs(total) / samplesOf(days[at]));
  const quietest = quantileOf(means.filter(Boolean), 0) ?? 0;
  const leastSentinel = 0.9 * SENTINELS[0];
  return totals.map((total, at) => {
    // One outlier changes its day by at least this share.
    const share = LONE_FACTOR / samplesOf(days[at]);
    return (
      Math.abs(total) > Math.min(BUSY_DAY_FACTOR, 1 + share) * busyDay ||
      // A negative sentinel may only lower a day, and frequent ones raise the busy day itself.
      Math.abs(total - median) > Math.max(leastSentinel, share * Math.abs(median)) ||
      (Math.abs(total) > leastSentinel && means[at] > SENTINEL_FACTOR.rollup * quietest)
    );
  });
}

/** The outliers in the days that were read in full, up or down, and the highest of the other uses. */
export function outliersOf(
  inquiry: Inquiry,
  history: History,
  usage: Aggregate,
): { outliers: Use[]; highest: number } {
  const { field } = usage;
  const uses = isRegister(usage) ? stepsOf(inquiry, history, field) : deltasOf(history, field);
  const sizeOf = (at: number): number => Math.abs(uses[at].amount);
  const order = [...uses.keys()].filter(sizeOf).sort((a, b) => sizeOf(b) - sizeOf(a));
  const samples = uses.reduce((most, use) => Math.max(most, use.samples), 1);
  // The days that were not read have readings of at least their mean.
  const unreadMeans = history.days.flatMap((row, at) =>
    row && !history.wasRead(inquiry.days[at])
      ? Math.abs(numberAt(row, field)) / samplesOf(row)
      : [],
  );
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
  const mayHold = daysWithOutliers(history, usage.column);
  const outliers = order
    .slice(0, found.count)
    .sort((a, b) => a - b)
    .map((at) => uses[at])
    // If its day is like the others, they may well have such readings too.
    .filter(({ from }) => mayHold[inquiry.days.findIndex((day) => contains(day, from))])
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
function stepsOf(inquiry: Inquiry, history: History, field: number): Use[] {
  const { max, mode } = inquiry.layout.fields[field];
  if (max) return [];
  const eventsDuring = finderOf(history.events.filter((event) => event.field === field));
  const steps: Use[] = [];
  for (const excerpt of history.excerpts) {
    const readings = registerReadingsOf(inquiry, field, excerpt);
    const lastBusyDay = inquiry.days.findLast(
      (day, at) => day.to <= excerpt.from && numberAt(history.days[at], field),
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
