import type { Readings } from './verdict';

/** An excursion is sharp if the rise across it is at most this share of its fall. */
const SHARP = 0.01;

/** One way to explain the fall into reading `fall`: pass over all between `left` and `right`. */
interface Excursion {
  readonly fall: number;
  readonly isDip: boolean;
  readonly left: number;
  readonly right: number;
  /** How far the register rose from `left` to `right`. */
  readonly rise: number;
  /** How many minutes it lasts if it is sharp, and otherwise more than any can. */
  readonly sharpMinutes: number;
  isStale: boolean;
}

/**
 * The indexes of the readings that are on the register's course. Each fall may begin a dip, which
 * ends at the next reading that is as high again, or end a spike, which began after the last
 * reading that was as low. Either is an excursion if it lasts no longer than `reachMinutes`, and
 * its other edge is one step of at least half the fall. They are passed over one at a time.
 *
 * The one that leaves the smallest rise goes first, except that sharp ones go before all others:
 * those of one reading in order of time, and then the shortest. Otherwise the good readings between
 * two glitches of one value would be taken for the excursion, since they leave no rise at all.
 */
export function onCourse({ minutes, values }: Readings, reachMinutes: number): number[] {
  const kept: number[] = [];
  let hasFall = false;
  for (let at = 0; at < values.length; at++) {
    const last = kept.at(-1) ?? at;
    const rise = values[at + 1] - values[last];
    const fall = Math.max(values[last] - values[at], values[at] - values[at + 1]);
    const isSharp = last < at && fall > 0 && rise >= 0 && rise <= fall * SHARP;
    if (isSharp && minutes[at + 1] - minutes[last] <= reachMinutes) continue;
    hasFall ||= values[at] < values[last];
    kept.push(at);
  }
  if (!hasFall) return kept;
  const rest = { minutes: kept.map((at) => minutes[at]), values: kept.map((at) => values[at]) };
  const passed = findExcursions(rest, reachMinutes);
  return kept.filter((_, position) => !passed[position]);
}

/** Gives 1 for each reading that is passed over. */
function findExcursions({ minutes, values }: Readings, reachMinutes: number): Uint8Array {
  const previous = values.map((_, at) => at - 1);
  const next = values.map((_, at) => at + 1);
  const passed = new Uint8Array(values.length);
  /** The best is last. A stale entry stays until it is reached. */
  const queue: Excursion[] = [];
  /** By reading, the explanations whose far end it is. */
  const endingAt = new Map<number, Excursion[]>();

  /** Looks for the far end from reading `start` outwards, and gives the excursion if it is one. */
  const explain = (fall: number, isDip: boolean, start: number): Excursion[] => {
    const [high, low] = [values[fall - 1], values[fall]];
    let end = start;
    if (isDip) while (values[end] < high) end = next[end];
    else while (values[end] > low) end = previous[end];
    if (end < 0 || end >= values.length) return [];
    const [left, right] = isDip ? [fall - 1, end] : [end, fall];
    const length = minutes[right] - minutes[left];
    if (length > reachMinutes) return [];
    const rise = values[right] - values[left];
    const sharpMinutes = rise <= (high - low) * SHARP ? length : reachMinutes + 1;
    const excursion = { fall, isDip, left, right, rise, sharpMinutes, isStale: false };
    if (!endingAt.get(end)?.push(excursion)) endingAt.set(end, [excursion]);
    const edge = isDip ? values[end] - values[previous[end]] : values[next[end]] - values[end];
    return edge >= (high - low) / 2 ? [excursion] : [];
  };

  const asHigh = nearestReaching(values, 1);
  const asLow = nearestReaching(values, -1);
  for (let fall = 1; fall < values.length; fall++) {
    if (values[fall] >= values[fall - 1]) continue;
    queue.push(...explain(fall, true, asHigh[fall - 1]), ...explain(fall, false, asLow[fall]));
  }
  queue.sort(bestLast);
  // Passing over leaves a rise, so every fall that remains is between two readings that were adjacent.
  const remains = ({ fall }: Excursion): boolean => !passed[fall - 1] && !passed[fall];
  for (let best = queue.pop(); best; best = queue.pop()) {
    if (best.isStale || !remains(best)) continue;
    const { left, right } = best;
    const affected = [left, right];
    for (let at = next[left]; at < right; at = next[at]) {
      passed[at] = 1;
      affected.push(at);
    }
    next[left] = right;
    previous[right] = left;
    const stale = affected.flatMap((at) => endingAt.get(at) ?? []);
    for (const at of affected) endingAt.delete(at);
    for (const excursion of stale.filter(remains)) {
      const { fall, isDip } = excursion;
      const end = isDip ? excursion.right : excursion.left;
      excursion.isStale = true;
      const start = !passed[end] ? end : isDip ? right : left;
      for (const found of explain(fall, isDip, start)) enqueue(queue, found);
    }
  }
  return passed;
}

/** For each value, the index of the next that is as high (1), or of the last that was as low (-1). */
function nearestReaching(values: readonly number[], direction: 1 | -1): Int32Array {
  const nearest = new Int32Array(values.length);
  const first = direction > 0 ? values.length - 1 : 0;
  for (let at = first; at >= 0 && at < values.length; at -= direction) {
    let other = at + direction;
    while (values[other] * direction < values[at] * direction) other = nearest[other];
    nearest[at] = other;
  }
  return nearest;
}

const bestLast = (a: Excursion, b: Excursion): number =>
  b.sharpMinutes - a.sharpMinutes || b.rise - a.rise || b.left - a.left || b.right - a.right;

function enqueue(queue: Excursion[], excursion: Excursion): void {
  let [low, high] = [0, queue.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (bestLast(excursion, queue[middle]) > 0) low = middle + 1;
    else high = middle;
  }
  queue.splice(low, 0, excursion);
}
