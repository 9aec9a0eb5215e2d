import { UsageError } from '#common';
import { type Field, fromRowValue, parseValue, type Value } from '#readings';
import type { ImportOptions } from '../files/options';

/** Null is a gap, and undefined means that the row does not speak of the field. */
export type Cell = Value | null | undefined;

export const hasValue = (cell: Cell): cell is Value => cell !== null && cell !== undefined;

/** A field that the settings do not name may be a sum, which has the strictest rule. */
export function fieldNamed(name: string, { usageFields }: ImportOptions): Field {
  return { name, fn: 'sum', int: false, ...usageFields.find((field) => field.name === name) };
}

/** Gives the value as a worker would store it, or null if the worker would refuse it. */
export function storable(field: Field, given: Value): Value | null {
  return fromRowValue(field, parseValue(field, given));
}

/** Throws unless a file has every required field, so that a renamed column cannot pass unseen. */
export function checkRequired(
  file: string,
  found: readonly string[],
  { usageFields }: ImportOptions,
): void {
  const lacking = usageFields.find(({ name, required }) => required && !found.includes(name));
  if (!lacking) return;
  throw new UsageError(
    `${file} has no ${lacking.name}, which USAGE_FIELDS marks as required; give --field ${lacking.name}=COL`,
  );
}
