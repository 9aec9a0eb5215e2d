import type { Run } from '#readings';
import { differingTags } from '../scan/series';
import type { TwoSeries } from './event';

/**
 * Finds, among one device's series, the pairs that both hold some field at some minute. `width` is
 * the number of fields, which come first in a row.
 */
export function twoSeries(
  runs: readonly Run[],
  width: number,
  declaredKeys: readonly string[] = [],
): TwoSeries[] {
  if (runs.length < 2) return [];
  const newPair = ({ series }: Run, { series: other }: Run, minute: number): TwoSeries => {
    const tagKeys = differingTags(series, other);
    const declared = tagKeys.every((key) => declaredKeys.includes(key));
    const span = { minute, lastMinute: minute, minutes: 0 };
    return { kind: 'two-series', series, other, ...span, tagKeys, declared, doubled: !declared };
  };
  const findings: TwoSeries[] = [];
  const holders = new Map<number, Run>();
  for (const run of runs) {
    const pairs = new Map<Run, TwoSeries>();
    const stride = run.values.length / run.minutes.length;
    run.minutes.forEach((minute, row) => {
      let earlier: Run | undefined;
      for (let field = 0; field < width; field++) {
        if (Number.isNaN(run.values[row * stride + field])) continue;
        const holder = holders.get(minute * width + field);
        if (!holder) holders.set(minute * width + field, run);
        earlier ??= holder;
      }
      if (!earlier) return;
      const pair = pairs.get(earlier) ?? newPair(earlier, run, minute);
      pair.lastMinute = minute;
      pair.minutes++;
      pairs.set(earlier, pair);
    });
    findings.push(...pairs.values());
  }
  return findings;
}
