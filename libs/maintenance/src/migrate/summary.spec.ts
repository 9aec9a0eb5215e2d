import { createLayout } from '#readings';
import { windowsOf } from '#usage';
import { RebuildSummary } from './summary';

const layout = createLayout({
  intervals: [
    { name: '5m', minutes: 5 },
    { name: '1h', minutes: 60 },
  ],
});
const series = { deviceId: 'm', key: 'device_id=m' };

/** Each tier is its values by minute. */
const tiersOf = (tiers: Record<number, number>[]) =>
  tiers.map((rows, tier) => ({
    series,
    crowded: [],
    minutes: Object.keys(rows).map(Number),
    values: Object.values(rows).flatMap((value) => (tier > 0 ? [value, 1] : value)),
  }));

test.each<[string, Record<number, number>[], number, number]>([
  ['every tier is new', [{}, {}, {}], 1, 0],
  ['only the minutes are stored', [{ 0: 6, 5: 6 }, {}, {}], 1, 0],
  ['a part of the tier is stored', [{}, { 0: 6 }, {}], 1, 0],
  ['a finer tier is stored', [{}, { 0: 40, 5: 6 }, {}], 0, 1],
  ['nothing changes', [{}, { 0: 6, 5: 6 }, { 0: 12 }], 0, 0],
])('counts what cannot be compared, and what moves, when %s', (_, stored, uncompared, moved) => {
  const summary = new RebuildSummary();
  const best = tiersOf([{ 0: 6, 5: 6 }, { 0: 6, 5: 6 }, { 0: 12 }]);
  const one = { series, stored: { series, tiers: tiersOf(stored) }, best };
  summary.addRebuilt(layout, windowsOf(layout), one, { from: 0, to: 60 });
  expect([summary.uncompared, summary.moved.length]).toEqual([uncompared, moved]);
});
