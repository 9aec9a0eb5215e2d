import { type Layout, Windows } from '#readings';

/** A span of epoch minutes, in which `from` is included and `to` is not. */
export interface Range {
  readonly from: number;
  readonly to: number;
}

/** The window edges of each tier. */
export const windowsOf = ({ resolutions, zone }: Layout): Windows[] =>
  resolutions.map(({ minutes }) => new Windows(minutes, zone));

/** The first edge that is not before `minute`. */
export const edgeFrom = (windows: Windows, minute: number): number =>
  Number.isFinite(minute) ? windows.end(minute - 1) : minute;

/** Widens a range to whole windows. */
export function widened({ from, to }: Range, windows: Windows): Range {
  return { from: windows.start(from), to: windows.end(to - 1) };
}

export function overlap(a: Range, b: Range): Range {
  return { from: Math.max(a.from, b.from), to: Math.min(a.to, b.to) };
}
