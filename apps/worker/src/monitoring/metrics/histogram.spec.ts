import { Histogram } from './histogram';

function valuesAfter(...observedMs: number[]) {
  const histogram = new Histogram([0.1, 1]);
  for (const ms of observedMs) histogram.observe(ms);
  const samples = histogram.samples({});
  return Object.fromEntries(samples.map((s) => [s.labels.le || s.suffix, s.value]));
}

test('buckets are cumulative, and a bound belongs to its own bucket', () => {
  expect(valuesAfter(100, 400, 1000, 8500)).toEqual({
    '0.1': 1,
    '1': 3,
    '+Inf': 4,
    _sum: 10,
    _count: 4,
  });
});

test('a publish time ahead of the clock, or none, counts as no wait', () => {
  expect(valuesAfter(-5000, NaN)).toMatchObject({ '0.1': 2, _sum: 0, _count: 2 });
});
