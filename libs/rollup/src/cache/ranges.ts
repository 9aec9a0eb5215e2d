import { lowerBound } from '#readings';

/** Half-open ranges as their edges, ascending: `[from, to, from, to, ...]`. No two touch. */
export type Ranges = number[];

/**
 * This edge stands for an infinite one. With a single infinity among them, V8 would turn the edges
 * into floats, and then also every list of minutes that the same functions search.
 */
const FAR = 2 ** 30 - 1;
const edgeOf = (minute: number): number => Math.max(-FAR, Math.min(minute, FAR)) | 0;

/** The minute from which the ranges go on for ever, or Infinity if they end. */
export const openFrom = (ranges: Ranges): number =>
  ranges.at(-1) === FAR ? ranges[ranges.length - 2] : Infinity;

export const periodsIn = (ranges: Ranges): { from: number; to: number }[] =>
  ranges.flatMap((from, at) => (at % 2 === 0 ? { from, to: ranges[at + 1] } : []));

export function covers(ranges: Ranges, from: number, to: number): boolean {
  const next = lowerBound(ranges, edgeOf(from) + 1);
  return next % 2 === 1 && ranges[next] >= edgeOf(to);
}

/** This and `excluding` may change the ranges that they are given, so use only their result. */
export function including(ranges: Ranges, from: number, to: number): Ranges {
  return covers(ranges, from, to) ? ranges : withRange(ranges, edgeOf(from), edgeOf(to), true);
}

export function excluding(ranges: Ranges, from: number, to: number): Ranges {
  return withRange(ranges, edgeOf(from), edgeOf(to), false);
}

/** A minute is inside the ranges when an odd number of edges lie at or before it. */
function withRange(ranges: Ranges, from: number, to: number, inside: boolean): Ranges {
  if (from >= to) return ranges;
  const first = lowerBound(ranges, from);
  let last = lowerBound(ranges, to);
  if (ranges[last] === to) last++;
  // Each end becomes an edge only if the minutes beyond it are in the other state.
  const fromIsEdge = (first % 2 === 1) !== inside;
  const toIsEdge = (last % 2 === 1) !== inside;
  const own = ranges.length === 2 ? ranges.slice() : ranges;
  // A live meter only moves one edge, every minute.
  if (last - first === 1) own[first] = fromIsEdge ? from : to;
  else own.splice(first, last - first, ...(fromIsEdge ? [from] : []), ...(toIsEdge ? [to] : []));
  return own.length === 2 ? sharedRange(own[0], own[1]) : own;
}

const recentRanges: Ranges[] = Array.from({ length: 64 }, () => [0, 0]);

/** A fleet's live meters all know about the same range, and sharing it saves an eighth of their memory. */
function sharedRange(from: number, to: number): Ranges {
  const slot = (7 * from + to) & (recentRanges.length - 1);
  const recent = recentRanges[slot];
  if (recent[0] !== from || recent[1] !== to) recentRanges[slot] = [from, to];
  return recentRanges[slot];
}
