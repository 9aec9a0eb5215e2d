import { backoffMs } from './backoff';

test('backoff doubles, is jittered down by half at most, and stops at 10 s', () => {
  const failures = [1, 2, 6, 7, 5000];
  expect(failures.map((n) => backoffMs(n, () => 1))).toEqual([200, 400, 6400, 10_000, 10_000]);
  expect(failures.map((n) => backoffMs(n, () => 0))).toEqual([100, 200, 3200, 5000, 5000]);
});
