import { type Run, type Series, tagsOf } from '#readings';
import type { TwoSeries } from './findings';

function newPair(
  series: Series,
  other: Series,
  minute: number,
  declaredKeys: readonly string[],
): TwoSeries {
  const [ours, theirs] = [tagsOf(series.key), tagsOf(other.key)];
  const tagKeys = Object.keys({ ...ours, ...theirs }).filter((key) => ours[key] !== theirs[key]);
  const declared = tagKeys.sort().every((key) => declaredKeys.includes(key));
  const span = { minute, lastMinute: minute, minutes: 0 };
  return { kind: 'two-series', series, other, ...span, tagKeys, declared };
}

/** Finds, among one device's series, the pairs that both hold some field at some minute. */
export function twoSeries(
  runs: readonly Run[],
  width: number,
  declaredKeys: readonly string[] = [],
): TwoSeries[] {
  if (runs.length < 2) return [];
  const findings: TwoSeries[] = [];
  const holders = new Map<number, Run>();
  for (const run of runs) {
    const pairs = new Map<Run, TwoSeries>();
    run.minutes.forEach((minute, row) => {
      let earlier: Run | undefined;
      for (let field = 0; field < width; field++) {
        if (Number.isNaN(run.values[row * width + field])) continue;
        const holder = holders.get(minute * width + field);
        if (!holder) holders.set(minute * width + field, run);
        earlier ??= holder;
      }
      if (!earlier) return;
      const pair = pairs.get(earlier) ?? newPair(earlier.series, run.series, minute, declaredKeys);
      pair.lastMinute = minute;
      pair.minutes++;
      pairs.set(earlier, pair);
    });
    findings.push(...pairs.values());
  }
  return findings;
}
