import { UsageError } from '#common';
import type { Zone } from '#readings';
import type { PointSelection } from '#storage';
import type { ConsentFlags } from '../migrate/consent';
import { rangeOf } from '../range-options';

export interface DeleteFlags extends ConsentFlags {
  readonly device: readonly string[];
  readonly tag?: readonly string[];
  readonly from?: string;
  readonly to?: string;
}

function tagsOf(pairs: readonly string[]): Record<string, string> {
  const tags = new Map<string, string>();
  for (const pair of pairs) {
    const match = /^([^=]+)=(.*)$/s.exec(pair);
    if (!match) throw new UsageError(`--tag ${pair} must be KEY=VALUE, such as site=seoul`);
    const [, key, value] = match;
    if (tags.has(key)) {
      throw new UsageError(
        `--tag gives ${key} twice, and a series has one value of it; run the command once for each`,
      );
    }
    tags.set(key, value);
  }
  return Object.fromEntries(tags);
}

export function selectionOf(
  { device, tag = [], from, to }: DeleteFlags,
  zone: Zone | undefined,
): PointSelection {
  // An empty id would select every point that has no device tag.
  if (device.includes('')) throw new UsageError('--device is empty; give a device id');
  if ((from === undefined) !== (to === undefined)) {
    throw new UsageError('--from and --to go together; give both, or neither for all time');
  }
  const range =
    from === undefined || to === undefined
      ? { from: -Infinity, to: Infinity }
      : rangeOf({ from, to }, zone);
  return { deviceIds: [...new Set(device)], tags: tagsOf(tag), ...range };
}
