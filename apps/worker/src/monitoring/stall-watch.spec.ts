import type { PipelineStats } from '#pipeline';
import { StallWatch } from './stall-watch';

const HOUR = 3_600_000;

const stats = (heldPoints: number, pointsSent: number, effectiveRate = 5000) =>
  ({
    lanes: { live: { heldPoints }, backfill: { heldPoints: 0 } },
    shards: [{ pointsSent, rollupsWritten: 0, seriesRead: 0, effectiveRate }],
  }) as unknown as PipelineStats;

test.each([
  ['points are held and nothing moves', stats(5, 1), false, true],
  ['points were sent', stats(5, 2), false, false],
  ['nothing is held', stats(0, 1), false, false],
  ['a dependency is down', stats(5, 1), true, false],
  ['the rate is very low', stats(5, 1, 0.001), false, false],
])('an hour later, when %s', (_, later, excused, stalled) => {
  const watch = new StallWatch();
  expect(watch.stalled(stats(5, 1), false, 0)).toBe(false);
  expect(watch.stalled(later, excused, HOUR)).toBe(stalled);
});
