import { UsageError } from '#common';
import { type Field, type RowValue, slotSecondsOf } from '#readings';
import type { InputFile } from '../files/input-file';
import type { ImportOptions } from '../files/options';

/** What one row of a file says of its series, whatever the file's format. */
export interface Reading {
  readonly line: number;
  /** The time to store it at. */
  readonly ms: number;
  /** There is one for each field, which is NaN if the row has no value for it. */
  readonly values: RowValue[];
  /** Whether its time lay in the hour that the clocks skip, and was moved into the next. */
  readonly isMoved: boolean;
}

export const isValue = (value: RowValue): boolean => !Number.isNaN(value);

/** A slot is the span for which a worker keeps one value: a second, or else a minute. */
export const slotMsOf = ({ journal }: ImportOptions): number => slotSecondsOf(journal) * 1000;

/** A field that the settings do not name may be a sum, which has the strictest rule. */
export function fieldNamed(name: string, { usageFields }: ImportOptions): Field {
  return { name, fn: 'sum', int: false, ...usageFields.find((field) => field.name === name) };
}

/** Throws unless a file has every required field, so that a renamed column cannot pass unseen. */
export function checkRequired({ name: file, options }: InputFile, found: readonly string[]): void {
  const lacking = options.usageFields.find(
    ({ name, required }) => required && !found.includes(name),
  );
  if (!lacking) return;
  throw new UsageError(
    `${file} has no ${lacking.name}, which USAGE_FIELDS marks as required; give --field ${lacking.name}=COL`,
  );
}
