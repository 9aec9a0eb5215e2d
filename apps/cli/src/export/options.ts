import { UsageError } from '#common';
import { parseDuration } from '#config';
import { JOURNAL_TIER, type Layout, MINUTES_PER_DAY } from '#readings';
import type { RangeOptions } from '../range-options';

export interface ExportOptions extends RangeOptions {
  readonly resolution?: string;
  readonly totals?: boolean;
  readonly gaps?: boolean;
  readonly interval?: string;
  readonly format: 'csv' | 'ndjson';
}

export function tierOf(
  { resolution, totals, gaps }: ExportOptions,
  { resolutions, journal }: Layout,
): number | undefined {
  if (resolution === undefined) return undefined;
  if (resolution === 'journal') {
    if (!journal) {
      throw new UsageError(
        '--resolution journal needs JOURNAL, which is off; set it as the workers have it',
      );
    }
    if (!totals && !gaps) return JOURNAL_TIER;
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

export function intervalOf({ interval, totals, gaps }: ExportOptions): number {
  if (interval === undefined) return 1;
  if (!totals && !gaps) throw new UsageError('--interval needs --totals or --gaps');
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
