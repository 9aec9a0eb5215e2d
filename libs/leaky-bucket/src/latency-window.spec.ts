import { LatencyWindow } from './latency-window';

test.each([
  [5, 2000],
  [125, 1600],
  [5000, 1000],
])('a few points answered in %d ms, against 100, leave a window of 2,000 at %d', (ms, points) => {
  const window = new LatencyWindow(100);
  window.points = 2000;
  window.answered(3, 3, ms, 10_000);
  expect(window.points).toBe(points);
});
