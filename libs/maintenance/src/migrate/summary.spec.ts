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

describe('a register that is read less often than its rollups are long', () => {
  const register = createLayout({ fields: [{ name: 'energy', fn: 'register' }] });
  /** Each rollup is its rise and its samples, by minute. */
  type Rollups = Record<number, [number, number]>;
  const tiersWith = (rollups: Rollups) =>
    [{}, rollups].map((rows: Rollups) => ({
      series,
      crowded: [],
      minutes: Object.keys(rows).map(Number),
      values: Object.values(rows).flat(),
    }));
  const atReadings: Rollups = { 0: [0, 1], 60: [3, 1], 120: [4, 1] };
  const before = (last: number): Rollups => ({
    0: [0, 1],
    55: [3, 0],
    60: [0, 1],
    115: [last, 0],
    120: [0, 1],
  });

  test.each<[string, Rollups, Rollups, number, number[][]]>([
    ['its steps only move to the window before', atReadings, before(4), 0, []],
    ['its steps only move back again', before(4), atReadings, 0, []],
    ['a step changes too', atReadings, before(9), 0, [[7, 12]]],
    ['the tier is new', {}, before(4), 3, []],
  ])('keeps or moves its total truly when %s', (_, stored, rebuilt, uncompared, moved) => {
    const summary = new RebuildSummary();
    const one = { series, stored: { series, tiers: tiersWith(stored) }, best: tiersWith(rebuilt) };
    for (const from of [0, 55, 60, 115, 120])
      summary.addRebuilt(register, windowsOf(register), one, { from, to: from + 5 });
    expect(summary.moved.map((field) => [field.before, field.after])).toEqual(moved);
    expect(summary.uncompared).toBe(uncompared);
  });
});
