import type { Command } from 'commander';
import { UsageError } from '#common';
import { parseEdge, type Zone } from '#readings';
import type { Range } from '#storage';
import { repeatable } from './command';

export interface RangeOptions {
  readonly from: string;
  readonly to: string;
  readonly device?: readonly string[];
}

export function addRangeOptions(command: Command): Command {
  return command
    .requiredOption(
      '--from <time>',
      'the start, included: a time, a date in TIME_ZONE, today, yesterday, this-month or last-month',
    )
    .requiredOption('--to <time>', 'the end, not included')
    .option('--device <id>', 'only this device; may be repeated', repeatable);
}

export function rangeOf(options: RangeOptions, zone: Zone | undefined): Range {
  const [from, to] = (['from', 'to'] as const).map((name) => {
    try {
      return parseEdge(options[name], zone, Date.now());
    } catch (cause) {
      throw new UsageError(`--${name}: ${(cause as Error).message}`, { cause });
    }
  });
  if (from >= to) {
    throw new UsageError(
      `--to (${options.to}) must be later than --from (${options.from}), since the end is not included`,
    );
  }
  if (options.device?.includes('')) throw new UsageError('--device is empty; give a device id');
  return { from, to };
}
