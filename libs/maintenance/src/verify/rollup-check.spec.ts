import { createLayout, type Field } from '#readings';
import { windowsOf } from '#usage';
import { isAboutWindow } from './findings';
import { RollupCheck, type Rules } from './rollup-check';

const series = { deviceId: 'a', key: 'device_id=a' };
const intervals = [
  { name: '5m', minutes: 5 },
  { name: '1h', minutes: 60 },
  { name: '1d', minutes: 1440 },
];

/** Each tier is its rows by minute. Gives a line for each finding. */
function audit(
  tiers: Record<number, number[]>[],
  { fields, crowded = [], ...more }: Partial<Rules> & { fields?: Field[]; crowded?: number[] } = {},
) {
  const layout = createLayout({ fields, intervals: intervals.slice(0, tiers.length - 1) });
  const rules = {
    layout,
    windows: windowsOf(layout),
    horizons: tiers.map((_, tier) =>
      tier === 0 ? (more.minutesKeptFrom ?? -Infinity) : -Infinity,
    ),
    minutesKeptFrom: -Infinity,
    closedBefore: -Infinity,
    ...more,
  };
  const runs = tiers.map((rows, tier) => ({
    series,
    minutes: Object.keys(rows).map(Number),
    values: Object.values(rows).flat(),
    crowded: tier === 0 ? crowded : [],
  }));
  return new RollupCheck(
    rules,
    { series, tiers: runs, before: [] },
    { windows: 0, expiredWindows: 0 },
  )
    .findings()
    .filter(isAboutWindow)
    .map(({ kind, tier, minute, held = '' }) =>
      `${kind} ${intervals[tier - 1].name}@${minute} ${held}`.trim(),
    );
}

it('finds a wrong window in every tier that agrees with it', () => {
  expect(audit([{ 0: [1], 1: [2] }, { 0: [1, 2] }, { 0: [1, 2] }])).toEqual([
    'wrong-values 5m@0',
    'wrong-values 1h@0',
  ]);
});

it('does not blame a right window for a wrong one below', () => {
  expect(audit([{ 0: [1], 1: [2] }, { 0: [1, 2] }, { 0: [3, 2] }])).toEqual(['wrong-values 5m@0']);
});

it('compares floats within 1e-9, and integers exactly', () => {
  const tiers = [{ 0: [1e12] }, { 0: [1e12 + 1, 1] }];
  expect(audit(tiers)).toEqual([]);
  expect(audit([{ 0: [1e12] }, { 0: [1e12 + 2000, 1] }])).toHaveLength(1);
  expect(audit(tiers, { fields: [{ name: 'n', fn: 'sum', int: true }] })).toHaveLength(1);
});

it('calls a wrong count a wrong value', () => {
  expect(audit([{ 0: [1] }, { 0: [1, 5] }])).toEqual(['wrong-values 5m@0']);
});

it('leaves alone what no rewrite can mend', () => {
  const fields = ['x', 'y'].map((name) => ({ name, fn: 'sum' as const, int: false }));
  expect(audit([{ 0: [1, NaN] }, { 0: [1, 7, 1] }], { fields })).toEqual(['no-minutes 5m@0']);
  expect(
    audit([
      { 0: [1], 3: [1] },
      { 0: [2, 2], 2: [9, 1] },
    ]),
  ).toEqual(['off-edge 5m@2']);
  expect(audit([{ 0: [1] }, { 0: [6, 6] }], { crowded: [0] })).toEqual(['crowded-minute 5m@0']);
});

describe('where the minutes have expired', () => {
  const expired = { minutesKeptFrom: 2000 };

  it('a window that has lost only some is not checked', () => {
    expect(audit([{ 3: [1] }, { 0: [5, 5] }], { minutesKeptFrom: 2 })).toEqual([]);
  });

  it('a new tier is built from the one below', () => {
    expect(audit([{}, { 0: [5, 5] }, {}], expired)).toEqual(['missing 1h@0']);
  });

  it('a rollup that disagrees with the tier below is kept, and nothing is built under it', () => {
    expect(audit([{}, { 0: [5, 5] }, {}, { 0: [9, 9] }], expired)).toEqual([
      'missing 1h@0 expired',
      'wrong-values 1d@0 expired',
    ]);
  });

  it.each([10, NaN])(
    'what is left of a window with %d samples is not rolled up over it',
    (samples) => {
      expect(audit([{ 30: [1] }, {}, { 0: [10, samples] }], { minutesKeptFrom: 20 })).toEqual([
        'missing 5m@30 expired',
        'wrong-values 1h@0 expired',
      ]);
    },
  );

  it('a kept minute is repaired where the tier below has all the rest', () => {
    const tiers: Record<number, number[]>[] = [
      { 30: [2] },
      { 0: [5, 5], 30: [1, 1] },
      { 0: [6, 6] },
    ];
    expect(audit(tiers, { minutesKeptFrom: 20 })).toContain('wrong-values 5m@30');
  });

  it('counts are not held against rollups below that have none', () => {
    expect(audit([{}, { 0: [5, NaN] }, { 0: [5, 5] }], expired)).toEqual([]);
  });
});
