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

export function include(ranges: Ranges, from: number, to: number): void {
  if (!covers(ranges, from, to)) setRange(ranges, edgeOf(from), edgeOf(to), true);
}

export function exclude(ranges: Ranges, from: number, to: number): void {
  setRange(ranges, edgeOf(from), edgeOf(to), false);
}

/** A minute is inside the ranges when an odd number of edges lie at or before it. */
function setRange(ranges: Ranges, from: number, to: number, inside: boolean): void {
  if (from >= to) return;
  const first = lowerBound(ranges, from);
  let last = lowerBound(ranges, to);
  if (ranges[last] === to) last++;
  // Each end becomes an edge only if the minutes beyond it are in the other state.
  const fromIsEdge = (first % 2 === 1) !== inside;
  const toIsEdge = (last % 2 === 1) !== inside;
  // A live meter only moves one edge, every minute.
  if (last - first === 1) ranges[first] = fromIsEdge ? from : to;
  else ranges.splice(first, last - first, ...(fromIsEdge ? [from] : []), ...(toIsEdge ? [to] : []));
}
