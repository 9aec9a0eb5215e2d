import { History } from './history';

function historyOf(times: number[], perSecond: number) {
  const history = new History();
  for (const atMs of times) {
    const pointsIn = (atMs / 1000) * perSecond;
    history.add({ atMs, pointsIn, pointsOut: pointsIn / 2, limit: 50, live: 1, backfill: 2 });
  }
  return history;
}

test('a late timer does not show as a spike', () => {
  const { inflow, outflow } = historyOf([0, 1000, 4500, 5500], 100).columns(5500);
  expect(inflow).toEqual([0, 100, 100, 100]);
  expect(outflow).toEqual([0, 50, 50, 50]);
});

test('five minutes are kept, and the oldest of them still has its flow', () => {
  const times = Array.from({ length: 1001 }, (_, second) => second * 1000);
  const { ageMs, inflow } = historyOf(times, 0.5).columns(1_000_000);
  expect([ageMs[0], ageMs.at(-1), ageMs.length]).toEqual([300_000, 0, 301]);
  expect(new Set(inflow)).toEqual(new Set([0.5]));
});
