import { createLayout, type RollupFunction, Windows } from '#readings';
import { otherFunctionsOf, reconcile } from '.';

const series = { deviceId: 'a', key: 'device_id=a' };
const MINUTES = [10, 14, 13, 15, 16, 20, 21, 25, 24, 23, 30, 31, 35, 34, 33];
const ROLLUPS = {
  sum: [68, 113, 163],
  mean: [13.6, 22.6, 32.6],
  min: [10, 20, 30],
  max: [16, 25, 35],
  last: [16, 23, 33],
};

function explain(fn: RollupFunction, values: number[], rollups: number[], samples = 5) {
  const layout = createLayout({ fields: [{ name: 'energy', fn, int: false }] });
  const counts = fn === 'mean' ? [NaN, samples] : [samples];
  const tiers = [
    { series, minutes: [...values.keys()], values, crowded: [] },
    {
      series,
      minutes: rollups.map((_, i) => 5 * i),
      values: rollups.flatMap((value) => [value, ...counts]),
      crowded: [],
    },
  ];
  const windows = layout.resolutions.map(({ minutes }) => new Windows(minutes, undefined));
  const open = {
    horizons: [-Infinity, -Infinity],
    closedBefore: -Infinity,
    meaningFrom: -Infinity,
  };
  const rules = { layout, windows, range: { from: 0, to: 60 }, ...open };
  return otherFunctionsOf(layout, windows, reconcile(rules, { series, tiers })).get(0);
}

it.each(Object.entries(ROLLUPS))('names %s under every other function', (made, rollups) => {
  for (const given of Object.keys(ROLLUPS) as RollupFunction[]) {
    expect(explain(given, MINUTES, rollups)).toEqual(given === made ? undefined : [made]);
  }
});

it('names a register, whether its steps are booked at their readings or before them', () => {
  expect(explain('sum', MINUTES, [6, 7, 10])).toEqual(['register']);
  expect(explain('sum', [...MINUTES, 40], [10, 10, 10])).toEqual(['register']);
});

it('takes no rollup for a sign whose count is absent or wrong', () => {
  for (const samples of [NaN, 1]) {
    expect(explain('sum', MINUTES, ROLLUPS.last, samples)).toBeUndefined();
  }
});

it('takes one stale window among right ones for chance', () => {
  expect(explain('sum', MINUTES, [68, 23, 163])).toBeUndefined();
});

it('takes one stale window among idle ones for chance, though `min` explains them all', () => {
  const idle = MINUTES.map((_, minute) => (minute === 7 ? 5 : 0));
  expect(explain('sum', idle, [0, 0, 0])).toBeUndefined();
});

it('names each function that fits a lone window, unless its minutes are all alike', () => {
  expect(explain('sum', MINUTES, [16])).toEqual(['max', 'last']);
  expect(explain('sum', [1, 1, 1, 1, 1], [1])).toBeUndefined();
});
