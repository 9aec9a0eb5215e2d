// Finds where a span of a sum was sent again as one reading, such as a day after its hours. That
// total replaces only the reading which has its stamp, so the span's other readings count twice.
import type { MeterEvent } from '../model/event';
import type { Journal, Layout } from '../model/layout';
import { lowerBound, type Series } from '../model/series';
import { Windows } from '../time/windows';
import { MINUTES_PER_DAY, MS_PER_MINUTE } from '../time/zone';
import { SENDING_STEP_MS } from './minutes';
import type { JournalPoints } from './points';
import { type SumJournal, sumsOf } from './sum-journal';

/** A total covers a day at most, and a day has 25 hours when the clocks go back. */
export const LONGEST_TOTAL_MINUTES = MINUTES_PER_DAY + 60;
/** A total covers one of these, or whole hours. */
const SHORT_SPANS = [5, 10, 15, 20, 30];
const SPAN_MINUTES = [...SHORT_SPANS, ...Array.from({ length: 25 }, (_, at) => (at + 1) * 60)];

/** A later version that is within this factor of the original is an ordinary correction. */
const REVISION_FACTOR = 1.25;
/** How far a total may be from its parts' sum, as a share of what the other parts add. */
const TOLERANCE = { loose: 0.1, close: 0.01, never: -1 };

/** What was found out about a reading that was raised far above its original. */
export interface RaisedReading {
  readonly minute: number;
  /** The answer depends on the journal from this minute up to `to`. */
  readonly from: number;
  readonly to: number;
  /** It is there if the reading seems to be a total. */
  readonly event: MeterEvent | undefined;
}

/** One minute of a sum as it was first sent. */
interface Original {
  readonly value: number;
  readonly publishedAtMs: number;
  /** Whether a later version is far from each of the readings that were first sent. */
  readonly isRevised: boolean;
}

const isFarAbove = (a: number, b: number): boolean => Math.abs(a) > REVISION_FACTOR * Math.abs(b);

function originalOf(sum: SumJournal, minute: number): Original | undefined {
  const { secondAt, delayMsAt, valueAt } = sum;
  const rows = sum.rowsOf(minute);
  if (rows.length === 0) return undefined;
  const oldest = rows.filter((row, at) => at === 0 || secondAt(row) !== secondAt(rows[at - 1]));
  const leastDelayMs = Math.min(...oldest.map(delayMsAt));
  const first = oldest.filter((row) => delayMsAt(row) - leastDelayMs <= SENDING_STEP_MS);
  const values = first.map(valueAt);
  const isUnlikeAll = (later: number): boolean =>
    values.every((value) => isFarAbove(later, value) || isFarAbove(value, later));
  return {
    value: sum.sumOf(first),
    publishedAtMs: sum.publishedMsAt(first[0]),
    isRevised: rows.map(valueAt).some(isUnlikeAll),
  };
}

/**
 * Those of some minutes, ascending, in which a sum was revised. Only these can hold a total, and a
 * revision among a total's parts takes its event back. `points` must hold each minute whole.
 */
export function revisedMinutes(
  journal: Journal,
  points: JournalPoints,
  minutes: readonly number[],
): number[] {
  // Most minutes have one point, and most others were sent again unchanged.
  const differing: number[] = [];
  const all = points.minutes;
  let row = lowerBound(all, minutes[0]);
  for (const minute of minutes) {
    while (all[row] < minute) row++;
    while (all[row + 1] === minute && !differsFromNext(points, row)) row++;
    if (all[row] === minute && all[row + 1] === minute) differing.push(minute);
  }
  if (differing.length === 0) return differing;
  const sums = sumsOf(journal, points);
  return differing.filter((minute) => sums.some((sum) => originalOf(sum, minute)?.isRevised));
}

function differsFromNext({ minutes, values }: JournalPoints, row: number): boolean {
  const width = values.length / minutes.length;
  for (let at = row * width; at < (row + 1) * width; at++) {
    if (!Object.is(values[at], values[at + width])) return true;
  }
  return false;
}

/** Judges the readings that were raised in some minutes of a series. */
export function judgeRaised(
  layout: Layout,
  series: Series,
  points: JournalPoints,
  minutes: readonly number[],
): RaisedReading[] {
  const sums = layout.journal ? sumsOf(layout.journal, points) : [];
  const judges = sums.map((sum) => new TotalJudge(layout, series, sum));
  return minutes.flatMap((minute) => judges.flatMap((judge) => judge.judge(minute) ?? []));
}

/** One of the readings that may be counted in a total, and how many minutes it is away from that. */
interface Part {
  readonly distance: number;
  readonly value: number;
}

class TotalJudge {
  /** Where timestamps mark an interval's end, a total stands at the end of its span. */
  private readonly direction: 1 | -1;
  private readonly days: Windows;

  constructor(
    layout: Layout,
    private readonly series: Series,
    private readonly sum: SumJournal,
  ) {
    this.direction = layout.timestampMarks === 'end' ? -1 : 1;
    this.days = new Windows(MINUTES_PER_DAY, layout.zone);
  }

  judge(minute: number): RaisedReading | undefined {
    const { series, sum } = this;
    const original = originalOf(sum, minute);
    if (!original?.isRevised) return undefined;
    // Under `1s` a total may have other deltas beside it in its minute, and is then the largest.
    const sizeOf = (row: number): number => Math.abs(sum.valueAt(row));
    const row = sum.resolve(minute).counted.reduce((a, b) => (sizeOf(b) > sizeOf(a) ? b : a));
    const total = sum.valueAt(row);
    if (!isFarAbove(total, original.value)) return undefined;

    const rise = total - original.value;
    const { parts, room } = this.partsOf(minute, total, sum.publishedMsAt(row));
    let best: { amount: number; length: number } | undefined;
    for (const length of SPAN_MINUTES.concat(this.minutesToMidnight(minute))) {
      const within = length <= room ? parts.filter(({ distance }) => distance < length) : [];
      const amount = within.reduce((added, { value }) => added + value, 0);
      const error = Math.abs(rise - amount);
      const tolerance = this.toleranceOf(minute, length, original.value, within);
      if (amount === 0 || error > tolerance * Math.abs(amount)) continue;
      if (!best || error < Math.abs(rise - best.amount))
        best = { amount, length: within[within.length - 1].distance + 1 };
    }
    const event: MeterEvent | undefined = best && {
      kind: 'resent-total',
      series,
      field: sum.field,
      minute,
      ...this.spanOf(minute, best.length),
      amount: best.amount,
      readings: 1,
    };
    return { minute, ...this.spanOf(minute, Math.max(room, 0) + 1), event };
  }

  /**
   * The readings beside a total that were published before it, and how many minutes its span can
   * have at most. A span ends before a revised reading, and before one that takes it past the total.
   */
  private partsOf(
    minute: number,
    total: number,
    publishedAtMs: number,
  ): { parts: Part[]; room: number } {
    const { direction } = this;
    // A total is sent once its span has ended.
    const past = direction > 0 ? publishedAtMs / MS_PER_MINUTE - minute : Infinity;
    const parts: Part[] = [];
    let sum = 0;
    for (let distance = 1; distance < LONGEST_TOTAL_MINUTES && distance <= past; distance++) {
      const original = originalOf(this.sum, minute + direction * distance);
      if (!original || original.publishedAtMs > publishedAtMs) continue;
      const { value, isRevised } = original;
      sum += value;
      // A reading that is no larger than its neighbours has only had a dropout corrected.
      if (isRevised || isFarAbove(sum, total) || !isFarAbove(total, value))
        return { parts, room: distance };
      parts.push({ distance, value });
    }
    return { parts, room: Math.min(LONGEST_TOTAL_MINUTES, Math.ceil(past)) };
  }

  /** The less usual a span is for a total, the more closely it must fit, since a correction may fit by chance. */
  private toleranceOf(
    minute: number,
    length: number,
    first: number,
    others: readonly Part[],
  ): number {
    const toMidnight = this.minutesToMidnight(minute);
    if (length === toMidnight) return TOLERANCE.loose;
    const isByTheClock = toMidnight % length === 0;
    // Any two readings fit a plain correction too easily, and equal ones fit every doubling.
    if (others.length === 1)
      return isByTheClock && others[0].value !== first ? TOLERANCE.close : TOLERANCE.never;
    if (length <= 60 && isByTheClock) return TOLERANCE.loose;
    if (length < 60) return TOLERANCE.never;
    // Among equal readings, some number of hours fits every multiple.
    const areEqual = others.every(({ value }) => value === others[0].value);
    const isUsual = toMidnight % 60 === 0 && MINUTES_PER_DAY % length === 0;
    return areEqual && !isUsual ? TOLERANCE.never : TOLERANCE.close;
  }

  private minutesToMidnight(minute: number): number {
    const { days } = this;
    return this.direction > 0 ? days.end(minute) - minute : minute + 1 - days.start(minute);
  }

  private spanOf(minute: number, length: number): { from: number; to: number } {
    return this.direction > 0
      ? { from: minute, to: minute + length }
      : { from: minute + 1 - length, to: minute + 1 };
  }
}
