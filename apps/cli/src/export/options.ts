import { UsageError } from '#common';
import type { RangeOptions } from '../range-options';

export interface ExportOptions extends RangeOptions {
  readonly resolution?: string;
  readonly totals?: boolean;
  readonly gaps?: boolean;
  readonly silent?: boolean;
  readonly groupBy?: string;
  readonly every?: string;
  readonly bands?: string;
  readonly peak?: string;
  readonly accounts?: string;
  readonly estimate?: boolean;
  readonly changedSince?: string;
  readonly strict?: boolean;
  readonly interval?: string;
  readonly format: 'csv' | 'ndjson';
}

const ONLY_FOR_TOTALS = [
  'groupBy',
  'every',
  'bands',
  'peak',
  'accounts',
  'estimate',
  'changedSince',
] as const;

/** The flag of an option, such as `--group-by` for `groupBy`. */
export const flagOf = (option: string): string =>
  `--${option.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;

/** Throws a `UsageError` if some flags do not go together. The service checks their values. */
export function checkFlags(options: ExportOptions): void {
  const { totals, gaps, silent, strict, interval, resolution } = options;
  const misplaced = totals
    ? undefined
    : ONLY_FOR_TOTALS.find((name) => options[name] !== undefined);
  if (misplaced) throw new UsageError(`${flagOf(misplaced)} needs --totals`);
  if (interval !== undefined && !totals && !gaps)
    throw new UsageError('--interval needs --totals or --gaps');
  if (totals || gaps || silent) {
    if (resolution !== 'journal') return;
    throw new UsageError(
      '--resolution journal lists versions, which are not added up; leave it out',
    );
  }
  if (strict) throw new UsageError('--strict needs --totals, --gaps or --silent');
}
