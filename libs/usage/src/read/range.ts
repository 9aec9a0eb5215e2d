import { type Layout, Windows } from '#readings';
import type { Range } from '#storage';

/** The window edges of each tier. */
export const windowsOf = ({ resolutions, zone }: Layout): Windows[] =>
  resolutions.map(({ minutes }) => new Windows(minutes, zone));

/** The first edge that is not before `minute`. */
export const edgeFrom = (windows: Windows, minute: number): number =>
  Number.isFinite(minute) ? windows.end(minute - 1) : minute;

/** The window that holds a minute. */
export function windowAt(windows: Windows, minute: number): Range {
  return { from: windows.start(minute), to: windows.end(minute) };
}

/** Widens a range to whole windows. */
export function widened({ from, to }: Range, windows: Windows): Range {
  return { from: windows.start(from), to: windows.end(to - 1) };
}

export function overlap(a: Range, b: Range): Range {
  return { from: Math.max(a.from, b.from), to: Math.min(a.to, b.to) };
}

export const overlaps = (a: Range, b: Range): boolean =>
  Math.max(a.from, b.from) < Math.min(a.to, b.to);

export const contains = ({ from, to }: Range, minute: number): boolean =>
  minute >= from && minute < to;

export const lengthOf = ({ from, to }: Range): number => to - from;

/** The range from the start of the first of some spans to the end of the last. */
export function extentOf(spans: readonly Range[]): Range {
  return { from: spans[0].from, to: spans[spans.length - 1].to };
}

/** The edges that lie in a range, its start included. */
export function edgesIn(windows: Windows, { from, to }: Range): number[] {
  const edges: number[] = [];
  for (let at = edgeFrom(windows, from); at < to; at = windows.end(at)) edges.push(at);
  return edges;
}

/** Appends a span to a list that is in order of time, and joins it to the last one if they touch. */
export function appendSpan(spans: Range[], { from, to }: Range): void {
  const last = spans.at(-1);
  if (last?.to === from) spans[spans.length - 1] = { from: last.from, to };
  else spans.push({ from, to });
}

/**
 * Gives a function that finds which of many spans overlap a range, without going through them all.
 * It must be asked in order of time, and gives the spans in their own order.
 */
export function finderOf<T extends Range>(spans: readonly T[]): (range: Range) => T[] {
  const waiting = [...spans.keys()].sort((a, b) => spans[b].from - spans[a].from);
  let begun: number[] = [];
  return (range) => {
    const firstBegun = waiting.findLastIndex((at) => spans[at].from >= range.to) + 1;
    begun = begun.concat(waiting.splice(firstBegun)).filter((at) => spans[at].to > range.from);
    const found = begun.sort((a, b) => a - b).map((at) => spans[at]);
    return found.filter((span) => overlaps(span, range));
  };
}
