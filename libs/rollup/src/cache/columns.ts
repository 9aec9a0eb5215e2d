// The cache holds a few rows for each live meter, and changes them every minute. V8 gives an array
// that outgrows its room seventeen more places, which adds up over a large fleet. So short columns
// are given just the room that they will need, and are then changed in place.
import type { RowValue } from '#readings';

/** A copy of a short column that can grow to a length in place, since V8 keeps the room of an array that is cut. */
export function withRoomFor<T extends RowValue>(length: number, column: T[]): T[] {
  // Padding from any other array would make V8 store a column of whole minutes as floats.
  let padded = column;
  while (padded.length > 0 && padded.length < length) padded = padded.concat(padded);
  const copy = padded.slice(0, length);
  copy.length = column.length;
  return copy;
}

/** Spreading more than a few values into a call is slower than copying the column. */
const MOST_ARGUMENTS = 64;

/** Replaces part of a column, in place where that is quicker. */
export function spliced<T>(column: T[], from: number, to: number, items: T[]): T[] {
  if (items.length > MOST_ARGUMENTS) return column.slice(0, from).concat(items, column.slice(to));
  column.splice(from, to - from, ...items);
  return column;
}
