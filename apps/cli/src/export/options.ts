import { UsageError } from '#common';
import { parseDuration } from '#config';
import { type Layout, MINUTES_PER_DAY, printable } from '#readings';
import type { RangeOptions } from '../range-options';

export interface ExportOptions extends RangeOptions {
  readonly resolution?: string;
  readonly totals?: boolean;
  readonly gaps?: boolean;
  readonly silent?: boolean;
  readonly groupBy?: string;
  readonly strict?: boolean;
  readonly interval?: string;
  readonly format: 'csv' | 'ndjson';
}

export function tierOf(
  { resolution, totals, gaps, silent }: ExportOptions,
  { resolutions, journal }: Layout,
): number | 'journal' | undefined {
  if (resolution === undefined) return undefined;
  if (resolution === 'journal') {
    if (!journal) {
      throw new UsageError(
        '--resolution journal needs JOURNAL, which is off; set it as the workers have it',
      );
    }
    if (!totals && !gaps && !silent) return 'journal';
    throw new UsageError(
      '--resolution journal lists versions, which are not added up; leave it out',
    );
  }
  const tier = resolutions.findIndex(({ name }) => name === resolution);
  if (tier >= 0) return tier;
  const stored = resolutions.map(({ name }) => name).join(', ');
  throw new UsageError(
    `--resolution ${JSON.stringify(resolution)} is not stored; give one of ${stored}, or set ROLLUP_INTERVALS as the workers have it`,
  );
}

export function intervalOf({ interval, totals, gaps }: ExportOptions): number | 'auto' {
  if (interval === undefined) return 1;
  if (!totals && !gaps) throw new UsageError('--interval needs --totals or --gaps');
  if (interval === 'auto') return interval;
  const given = `--interval ${JSON.stringify(interval)}`;
  let minutes: number;
  try {
    minutes = parseDuration(interval);
  } catch (cause) {
    throw new UsageError(`${given} ${(cause as Error).message}`, { cause });
  }
  if (MINUTES_PER_DAY % minutes === 0) return minutes;
  throw new UsageError(`${given} does not divide a day; give one that does, such as 15m or 1h`);
}

/** The keys of `--group-by`. The device tag's own name stands for `device`. */
export function groupKeysOf(
  { groupBy, totals }: ExportOptions,
  { deviceTag }: Layout,
  stored: readonly string[],
): string[] | undefined {
  if (groupBy === undefined) return undefined;
  if (!totals) throw new UsageError('--group-by needs --totals');
  const known = ['device', ...stored];
  const keys = groupBy.split(',').map((key) => (key.trim() === deviceTag ? 'device' : key.trim()));
  const unknown = keys.find((key) => !known.includes(key));
  if (unknown === undefined) return [...new Set(keys)];
  throw new UsageError(
    `--group-by ${JSON.stringify(unknown)} is not a stored tag; give one of ${printable(known.join(', '), 500)}`,
  );
}
