/** A register's readings in order of time. */
export interface Readings {
  readonly minutes: readonly number[];
  readonly values: readonly number[];
}

/** An excursion is sharp if the rise across it is at most this share of its fall. */
const SHARP = 0.01;

/** One way to explain the fall into reading `fall`: pass over all between `left` and `right`. */
interface Excursion {
  readonly fall: number;
  readonly isDip: boolean;
  readonly left: number;
  readonly right: number;
  /** Lower ranks go first, compared item by item. It is undefined if this is no excursion. */
  readonly rank: readonly number[] | undefined;
}

/**
 * The indexes of the readings that are on the register's course. Each fall may begin a dip, which
 * ends at the next reading that is as high again, or end a spike, which began after the last
 * reading that was as low. Either is an excursion if it lasts no longer than the gap, and its other
 * edge is one step of at least half the fall. They are passed over one at a time.
 *
 * The one that leaves the smallest rise goes first, except that sharp ones go before all others,
 * shortest first. Otherwise the good readings between two glitches of one value would be taken for
 * the excursion, since they leave no rise at all.
 */
export function onCourse({ minutes, values }: Readings, gapMinutes: number): number[] {
  const indexes = values.map((_, at) => at);
  const falls = indexes.filter((at) => at > 0 && values[at] < values[at - 1]);
  if (falls.length === 0) return indexes;
  const previous = indexes.map((at) => at - 1);
  const next = indexes.map((at) => at + 1);
  const passed = new Uint8Array(values.length);
  /** The best is last. An entry that has been replaced stays until it is reached. */
  const queue: Excursion[] = [];
  const replaced = new Set<Excursion>();
  /** By reading, the explanations whose far end it is. */
  const endingAt = new Map<number, Excursion[]>();

  /** Looks for the far end from reading `start` outwards. */
  const explain = (fall: number, isDip: boolean, start: number): void => {
    const [high, low] = [values[fall - 1], values[fall]];
    let end = start;
    if (isDip) while (values[end] < high) end = next[end];
    else while (values[end] > low) end = previous[end];
    const [left, right] = isDip ? [fall - 1, end] : [end, fall];
    const length = minutes[right] - minutes[left];
    if (end < 0 || end >= values.length || length > gapMinutes) return;
    const edge = isDip ? values[end] - values[previous[end]] : values[next[end]] - values[end];
    const rise = values[right] - values[left];
    const sharpLength = rise <= (high - low) * SHARP ? length : Infinity;
    const rank = edge >= (high - low) / 2 ? [sharpLength, rise, left, right] : undefined;
    const excursion = { fall, isDip, left, right, rank };
    if (!endingAt.get(end)?.push(excursion)) endingAt.set(end, [excursion]);
    if (rank) enqueue(queue, excursion);
  };

  const asHigh = nearestReaching(values, 1);
  const asLow = nearestReaching(values, -1);
  for (const fall of falls) {
    explain(fall, true, asHigh[fall - 1]);
    explain(fall, false, asLow[fall]);
  }
  // Passing over leaves a rise, so every fall that remains is between two readings that were adjacent.
  const remains = ({ fall }: Excursion): boolean => !passed[fall - 1] && !passed[fall];
  for (let best = queue.pop(); best; best = queue.pop()) {
    if (replaced.has(best) || !remains(best)) continue;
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
      replaced.add(excursion);
      explain(fall, isDip, !passed[end] ? end : isDip ? right : left);
    }
  }
  return indexes.filter((at) => !passed[at]);
}

/** For each value, the index of the next that is as high (1), or of the last that was as low (-1). */
function nearestReaching(values: readonly number[], direction: 1 | -1): Int32Array {
  const nearest = new Int32Array(values.length);
  for (
    let at = direction > 0 ? values.length - 1 : 0;
    at >= 0 && at < values.length;
    at -= direction
  ) {
    let other = at + direction;
    while (values[other] * direction < values[at] * direction) other = nearest[other];
    nearest[at] = other;
  }
  return nearest;
}

function enqueue(queue: Excursion[], excursion: Excursion): void {
  let [low, high] = [0, queue.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (goesBefore(excursion, queue[middle])) low = middle + 1;
    else high = middle;
  }
  queue.splice(low, 0, excursion);
}

function goesBefore({ rank: a = [] }: Excursion, { rank: b = [] }: Excursion): boolean {
  const differing = a.findIndex((item, at) => item !== b[at]);
  return a[differing] < b[differing];
}
