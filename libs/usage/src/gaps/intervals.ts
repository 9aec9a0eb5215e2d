import { type Layout, MINUTES_PER_DAY, Windows } from '#readings';
import { endPoints } from '../scan/ends';
import type { Query } from '../scan/query';
import { edgeFrom, type Range } from '../scan/range';
import { samplesOf } from '../scan/rows';
import { groupedBy, type Selected, type Selection } from '../scan/select';

/** An outage or two among this many points do not move their median. */
export const POINTS_JUDGED = 60;
const DIVISORS_OF_A_DAY = Array.from({ length: MINUTES_PER_DAY }, (_, index) => index + 1).filter(
  (minutes) => MINUTES_PER_DAY % minutes === 0,
);

/** How many readings are due in a range: one for each interval of the local clock that starts in it. */
export function readingsDue({ zone }: Layout, interval: number, { from, to }: Range): number {
  if (interval === 1) return to - from;
  const intervals = new Windows(interval, zone);
  let due = 0;
  for (let at = edgeFrom(intervals, from); at < to; at = intervals.end(at)) due++;
  return due;
}

/** The median time between one series' readings. */
export function medianSpacing(points: readonly Selected[], tier: number): number | undefined {
  const sorted = points.toSorted((a, b) => a.minute - b.minute);
  const steps = sorted.slice(1).map(({ minute }, index) => {
    const before = sorted[index];
    return (minute - before.minute) / ((tier > 0 && samplesOf(before.cells)) || 1);
  });
  return steps.sort((a, b) => a - b).at(Math.floor((steps.length - 1) / 2));
}

/** That median as the nearest length that divides a day. */
function usualInterval(points: readonly Selected[], tier: number): number | undefined {
  const median = medianSpacing(points, tier);
  if (median === undefined) return undefined;
  return DIVISORS_OF_A_DAY.reduce((best, next) =>
    Math.abs(next - median) < Math.abs(best - median) ? next : best,
  );
}

/**
 * Tells how often each series reports. Under `auto` that is the shorter of its usual intervals as
 * the range begins and as it ends, so that a meter which began to fail is not judged by its failing.
 * A series with too few readings to tell is held to one a minute.
 */
export async function intervalsOf(
  { intervalMinutes }: Query,
  selection: Selection,
): Promise<(key: string) => number> {
  if (intervalMinutes !== 'auto') return () => intervalMinutes;
  const { reader, tier, range } = selection;
  const upToTheEnd = { from: (await reader.historyAround(range)).from, to: range.to };
  const shortest = new Map<string, number>();
  for (const points of [
    await endPoints(selection, 'first', POINTS_JUDGED),
    await endPoints({ ...selection, range: upToTheEnd }, 'last', POINTS_JUDGED),
  ]) {
    for (const [key, own] of groupedBy(points, ({ series }) => series.key)) {
      const usual = usualInterval(own, tier);
      if (usual !== undefined) shortest.set(key, Math.min(usual, shortest.get(key) ?? usual));
    }
  }
  return (key) => shortest.get(key) ?? 1;
}
