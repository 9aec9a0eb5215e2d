// Finds the minutes of a sum that `JOURNAL=auto` had to decide without knowing that it was right.
import type { MeterEvent } from '../model/event';
import type { Journal } from '../model/layout';
import { lowerBound, numberAt, type Series } from '../model/series';
import {
  newestBySlot,
  type Resolved,
  resolveMinute,
  SENDING_STEP_MS,
  TOTAL_DELAY_MS,
} from './minutes';
import { delayMsOf, type JournalPoints, rowsOfMinute, secondOf } from './points';

/** A wobbling clock leaves a minute empty now and then, so a neighbour may be two minutes away. */
const NEIGHBOUR_MINUTES = 2;

/**
 * How many minutes on either side of a minute its events depend on. It is 0 if the journal has no
 * events at all.
 */
export const eventReachOf = ({ mode, columns }: Journal): number =>
  mode === 'auto' && columns.some(({ fn }) => fn === 'sum') ? NEIGHBOUR_MINUTES : 0;

/**
 * The minutes in a range that hold several stamps, published with different delays. Only these can
 * have an event, and no later point takes a minute off the list, so only these can have had one.
 */
export function contestedMinutes(
  journal: Journal,
  { minutes, nanoseconds }: JournalPoints,
  from: number,
  to: number,
): number[] {
  const contested: number[] = [];
  if (eventReachOf(journal) === 0) return contested;
  const end = lowerBound(minutes, to);
  for (let first = lowerBound(minutes, from), last = first; first < end; first = ++last) {
    while (last + 1 < end && minutes[last + 1] === minutes[first]) last++;
    if (secondOf(journal, nanoseconds[first]) === secondOf(journal, nanoseconds[last])) continue;
    let leastMs = Infinity;
    let mostMs = -Infinity;
    for (let row = first; row <= last; row++) {
      const delayMs = delayMsOf(journal, nanoseconds[row]);
      leastMs = Math.min(leastMs, delayMs);
      mostMs = Math.max(mostMs, delayMs);
    }
    if (mostMs - leastMs > SENDING_STEP_MS) contested.push(minutes[first]);
  }
  return contested;
}

/** Whether some seconds, ascending, are spread so evenly that they could be all of a minute's deltas. */
function fillsMinute(seconds: readonly number[]): boolean {
  const longestGap = (1.1 * 60) / seconds.length + 2;
  const gapAfter = (second: number, at: number): number =>
    (seconds.at(at + 1) ?? seconds[0] + 60) - second;
  return seconds.length > 1 && seconds.every((second, at) => gapAfter(second, at) <= longestGap);
}

/** Judges the minutes of one sum in one series. */
class SumJudge {
  private readonly resolved = new Map<number, Resolved>();

  constructor(
    private readonly journal: Journal,
    private readonly points: JournalPoints,
    private readonly field: number,
  ) {}

  /** What the readings that a replacement dropped would add, or 0 if it was surely meant. */
  replacedAmount(minute: number): number {
    const own = this.resolve(minute);
    const dropped = this.droppedFrom(own);
    if (dropped.length === 0) return 0;
    const stamps = this.secondsOf([...own.counted, ...dropped].sort((a, b) => a - b));
    const looksLikeTwoDeltas = stamps.length === 2 && fillsMinute(stamps);
    // A re-collection replaces the minutes around this one too, or fills them where they were empty.
    // So can a short outage of a meter that sends two deltas a minute, but the minutes at its two ends
    // then drop readings of different seconds.
    const wasCollectedAgain = (neighbour: Resolved | undefined): boolean =>
      neighbour?.replaced === true && (!looksLikeTwoDeltas || this.drops(neighbour, dropped[0]));
    const [before, after] = [this.neighbourOf(minute, -1), this.neighbourOf(minute, 1)];
    if (wasCollectedAgain(before) || wasCollectedAgain(after)) return 0;
    if (this.isFilledLate(before) && this.isFilledLate(after)) return 0;
    if (before || after || dropped.length > 1) return this.sumOf(dropped);
    // A meter with no reading nearby sends one a minute at most, unless its stamps say otherwise.
    const isOnTheMinute = this.secondsOf(own.counted)[0] === 0;
    return looksLikeTwoDeltas && !isOnTheMinute ? this.sumOf(dropped) : 0;
  }

  /** The newest reading of each second that no longer counts. */
  private droppedFrom({ counted, sendings }: Resolved): number[] {
    const rows = sendings.flat().sort((a, b) => a - b);
    return newestBySlot(this.journal, this.points, rows).filter((row) => !counted.includes(row));
  }

  /** Whether a minute has dropped a reading at about the second at which `row` lies in its own minute. */
  private drops(minute: Resolved, row: number): boolean {
    const [second] = this.secondsOf([row]);
    return this.secondsOf(this.droppedFrom(minute)).some((own) => Math.abs(own - second) < 15);
  }

  /** What the minute would change by if a sending that interleaves with another had replaced it. */
  interleavedAmount(minute: number): number {
    const { counted, sendings } = this.resolve(minute);
    for (const [index, later] of [...sendings.entries()].reverse()) {
      const held = sendings.slice(0, index).map((rows) => ({
        rows,
        kept: rows.filter((row) => counted.includes(row)),
      }));
      const overlapped = held.filter(
        ({ rows, kept }) => kept.length > 0 && this.overlap(rows, later),
      );
      if (overlapped.length > 0) return -this.sumOf(overlapped.flatMap(({ kept }) => kept));
    }
    return 0;
  }

  /** Whether each of two sendings covers the minute by itself, and the later has new stamps. */
  private overlap(earlier: readonly number[], later: readonly number[]): boolean {
    const [old, fresh] = [this.secondsOf(earlier), this.secondsOf(later)];
    if (fresh.every((second) => old.includes(second))) return false;
    if (fillsMinute(old) && fillsMinute(fresh)) return true;
    // The readings of a meter that has no steady pace can only be seen to alternate.
    const isLater = [...earlier, ...later].sort((a, b) => a - b).map((row) => later.includes(row));
    return isLater.length > 3 && isLater.every((is, at) => at === 0 || is !== isLater[at - 1]);
  }

  private neighbourOf(minute: number, direction: 1 | -1): Resolved | undefined {
    for (let away = 1; away <= NEIGHBOUR_MINUTES; away++) {
      const neighbour = this.resolve(minute + direction * away);
      if (neighbour.counted.length > 0) return neighbour;
    }
    return undefined;
  }

  private isFilledLate(neighbour: Resolved | undefined): boolean {
    if (neighbour?.counted.length !== 1) return false;
    return delayMsOf(this.journal, this.points.nanoseconds[neighbour.counted[0]]) > TOTAL_DELAY_MS;
  }

  private resolve(minute: number): Resolved {
    const { journal, points, field } = this;
    const resolved =
      this.resolved.get(minute) ??
      resolveMinute(journal, points, field, ...rowsOfMinute(points, minute));
    this.resolved.set(minute, resolved);
    return resolved;
  }

  private secondsOf(rows: readonly number[]): number[] {
    return rows.map((row) => secondOf(this.journal, this.points.nanoseconds[row]));
  }

  private sumOf(rows: readonly number[]): number {
    const width = this.journal.columns.length;
    return rows.reduce(
      (sum, row) => sum + numberAt(this.points.values, row * width + this.field),
      0,
    );
  }
}

/**
 * The events of a series' minutes from one up to another, in order of time. A field has at most one
 * in a minute. `points` must also hold `eventReachOf` minutes on either side.
 */
export function eventsOfJournal(
  journal: Journal,
  series: Series,
  points: JournalPoints,
  from: number,
  to: number,
): MeterEvent[] {
  const judges = journal.columns.map(({ fn }, field) =>
    fn === 'sum' ? new SumJudge(journal, points, field) : undefined,
  );
  return contestedMinutes(journal, points, from, to).flatMap((minute) =>
    judges.flatMap((judge, field) => {
      if (!judge) return [];
      const replaced = judge.replacedAmount(minute);
      const amount = replaced || judge.interleavedAmount(minute);
      if (amount === 0) return [];
      const kind = replaced === 0 ? 'interleaved' : 'replaced';
      return { kind, series, field, minute, from: minute, to: minute + 1, amount, readings: 1 };
    }),
  );
}

/**
 * Whether a sum has several deltas in one of these minutes. Two that are nearly a minute apart are
 * not counted, since a wobbling clock gives those to a meter that sends one a minute.
 */
export function hasSeveralDeltas(journal: Journal, points: JournalPoints): boolean {
  const secondAt = (row: number): number => secondOf(journal, points.nanoseconds[row]);
  return [...new Set(points.minutes)].some((minute) =>
    journal.columns.some(({ fn }, field) => {
      if (fn !== 'sum') return false;
      const { counted } = resolveMinute(journal, points, field, ...rowsOfMinute(points, minute));
      return counted.length > 1 && secondAt(counted[1]) - secondAt(counted[0]) <= 45;
    }),
  );
}
