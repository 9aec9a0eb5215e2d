// Finds the minutes of a sum that `JOURNAL=auto` had to decide without knowing that it was right.
import type { MeterEvent } from '../model/event';
import type { Journal } from '../model/layout';
import { lowerBound, type Series } from '../model/series';
import { ascending, newestBySlot, type Resolved, SENDING_STEP_MS, TOTAL_DELAY_MS } from './minutes';
import { delayMsOf, type JournalPoints, secondOf } from './points';
import { type SumJournal, sumsOf } from './sum-journal';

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

/** The newest reading of each second that no longer counts. */
function droppedFrom({ journal, points }: SumJournal, { counted, sendings }: Resolved): number[] {
  const rows = newestBySlot(journal, points, sendings.flat().sort(ascending));
  return rows.filter((row) => !counted.includes(row));
}

function neighbourOf(sum: SumJournal, minute: number, direction: 1 | -1): Resolved | undefined {
  for (let away = 1; away <= NEIGHBOUR_MINUTES; away++) {
    const neighbour = sum.resolve(minute + direction * away);
    if (neighbour.counted.length > 0) return neighbour;
  }
  return undefined;
}

/** What the readings that a replacement dropped would add, or 0 if it was surely meant. */
function replacedAmount(sum: SumJournal, minute: number): number {
  const own = sum.resolve(minute);
  const dropped = droppedFrom(sum, own);
  if (dropped.length === 0) return 0;
  const stamps = [...own.counted, ...dropped].sort(ascending).map(sum.secondAt);
  const looksLikeTwoDeltas = stamps.length === 2 && fillsMinute(stamps);
  const isAlike = (row: number): boolean =>
    Math.abs(sum.secondAt(row) - sum.secondAt(dropped[0])) < 15;
  // A re-collection replaces the minutes around this one too, or fills them where they were empty.
  // So can a short outage of a meter that sends two deltas a minute, but the minutes at its two ends
  // then drop readings of different seconds.
  const wasCollectedAgain = (neighbour: Resolved | undefined): boolean =>
    neighbour?.replaced === true &&
    (!looksLikeTwoDeltas || droppedFrom(sum, neighbour).some(isAlike));
  const wasFilledLate = (neighbour: Resolved | undefined): boolean =>
    neighbour?.counted.length === 1 && sum.delayMsAt(neighbour.counted[0]) > TOTAL_DELAY_MS;
  const neighbours = [neighbourOf(sum, minute, -1), neighbourOf(sum, minute, 1)];
  if (neighbours.some(wasCollectedAgain) || neighbours.every(wasFilledLate)) return 0;
  if (neighbours.some(Boolean) || dropped.length > 1) return sum.sumOf(dropped);
  // A meter with no reading nearby sends one a minute at most, unless its stamps say otherwise.
  const isOnTheMinute = sum.secondAt(own.counted[0]) === 0;
  return looksLikeTwoDeltas && !isOnTheMinute ? sum.sumOf(dropped) : 0;
}

/** Whether each of two sendings covers the minute by itself, and the later has new stamps. */
function overlap(sum: SumJournal, earlier: readonly number[], later: readonly number[]): boolean {
  const [old, fresh] = [earlier.map(sum.secondAt), later.map(sum.secondAt)];
  if (fresh.every((second) => old.includes(second))) return false;
  if (fillsMinute(old) && fillsMinute(fresh)) return true;
  // The readings of a meter that has no steady pace can only be seen to alternate.
  const isLater = [...earlier, ...later].sort(ascending).map((row) => later.includes(row));
  return isLater.length > 3 && isLater.every((is, at) => at === 0 || is !== isLater[at - 1]);
}

/** What the minute would change by if a sending that interleaves with another had replaced it. */
function interleavedAmount(sum: SumJournal, minute: number): number {
  const { counted, sendings } = sum.resolve(minute);
  for (let later = sendings.length - 1; later > 0; later--) {
    const overlapped = sendings
      .slice(0, later)
      .filter((rows) => overlap(sum, rows, sendings[later]));
    const kept = overlapped.flat().filter((row) => counted.includes(row));
    if (kept.length > 0) return -sum.sumOf(kept);
  }
  return 0;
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
  const sums = sumsOf(journal, points);
  return contestedMinutes(journal, points, from, to).flatMap((minute) =>
    sums.flatMap((sum) => {
      const { field } = sum;
      const replaced = replacedAmount(sum, minute);
      const amount = replaced || interleavedAmount(sum, minute);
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
  return sumsOf(journal, points).some((sum) =>
    points.minutes.some((minute) => {
      const { counted } = sum.resolve(minute);
      return counted.length > 1 && sum.secondAt(counted[1]) - sum.secondAt(counted[0]) <= 45;
    }),
  );
}
