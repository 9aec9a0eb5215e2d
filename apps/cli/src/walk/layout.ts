import { type Layout, Windows } from '#readings';

/** By tier. */
export const windowsOf = ({ resolutions, zone }: Layout): Windows[] =>
  resolutions.map(({ minutes }) => new Windows(minutes, zone));

/** The indexes of the `counter` fields. */
export const registersOf = ({ fields }: Layout): number[] =>
  fields.flatMap(({ fn }, field) => (fn === 'counter' ? [field] : []));

const TOLERANCE = 1e-9;

export function isEqual(a: number, b: number, int: boolean): boolean {
  if (a === b || (Number.isNaN(a) && Number.isNaN(b))) return true;
  return !int && Math.abs(a - b) <= TOLERANCE * Math.min(Math.abs(a), Math.abs(b));
}
