import { createLayout, type Layout, type RollupFunction, toRowValue } from '#readings';
import { rollUpMinutes } from './first-tier';
import { rollUp, type WindowRows } from './functions';

const layoutOf = (fn: RollupFunction, int = false) =>
  createLayout({
    fields: [{ name: 'usage', fn, int }],
    intervals: [
      { name: '5m', minutes: 5 },
      { name: '1h', minutes: 60 },
    ],
    registerGapMinutes: 60,
  });

const windowOf = (rows: (number | number[])[]): WindowRows => ({
  rows: { minutes: rows.map((_, row) => 1000 + row), values: rows.flat() },
  from: 0,
  to: rows.length,
});

/** The first tier's rollup of some minutes that begin a window, with the steps of its registers. */
const firstRollupOf = (layout: Layout, values: readonly number[]) => {
  const series = { deviceId: 'a', key: 'device_id=a' };
  return rollUpMinutes(layout, { series, ...windowOf([...values]).rows }).rollups.values;
};

describe('rollUp', () => {
  it.each([
    ['sum', [4, 5]],
    ['min', [-2, 5]],
    ['max', [5, 5]],
    ['last', [0, 5]],
    ['mean', [1, 4, 5]],
  ] as const)('takes the %s of the values there are, a real 0 included', (fn, expected) => {
    expect(rollUp(layoutOf(fn), 1, windowOf([1, -2, 5, 0, NaN]))).toEqual(expected);
  });

  it.each(['sum', 'min', 'max', 'last', 'mean', 'register'] as const)(
    'has no %s for a field that no minute has',
    (fn) => {
      const rollup = rollUp(layoutOf(fn), 1, windowOf([NaN, NaN]));
      expect(rollup.slice(0, -1).every(Number.isNaN)).toBe(true);
    },
  );

  it("weighs means by their field's count, not by the samples", () => {
    const rows = [
      [10, 1, 5],
      [NaN, NaN, 5],
      [20, 4, 4],
    ];
    expect(rollUp(layoutOf('mean'), 2, windowOf(rows))).toEqual([18, 5, 14]);
  });

  it("adds up a register's rises above the first tier", () => {
    const rows = [
      [5, 5],
      [-1, 2],
    ];
    expect(rollUp(layoutOf('register'), 2, windowOf(rows))).toEqual([4, 7]);
  });

  it.each([
    ['sum', true, [Number.MAX_SAFE_INTEGER - 1, 1], Number.MAX_SAFE_INTEGER],
    ['sum', true, [Number.MAX_SAFE_INTEGER, 1], Infinity],
    ['sum', true, [-Number.MAX_SAFE_INTEGER, -2, 5], Infinity],
    ['sum', false, [1e308, 1e308, -1e308], Infinity],
    ['mean', true, [1, 2], 1.5],
    ['register', true, [-Number.MAX_SAFE_INTEGER, Number.MAX_SAFE_INTEGER], Infinity],
  ] as const)('is exact or infinite: %s, int %s, of %j', (fn, int, values, expected) => {
    expect(firstRollupOf(layoutOf(fn, int), values)[0]).toBe(expected);
  });

  describe('of a register', () => {
    const layout = layoutOf('register');

    it.each([
      ['passes over a glitch', [400, 0, 401], [1, 3]],
      ['books the new value after a reset', [900, 0, 1, 2], [2, 4]],
      ['books nothing for a first reading', [400], [0, 1]],
      ['holds 0 when stuck at 0', [0, 0], [0, 2]],
    ])('%s', (_, values, rollup) => {
      expect(firstRollupOf(layout, values)).toEqual(rollup);
    });

    it.each([
      [1000, 5],
      [941, 5],
      [940, 4],
    ])('steps from a reading at %i only if that is within the gap', (minute, total) => {
      const minutes = [minute, 1001, 1002, 1003, 1004, 1005];
      const run = {
        series: { deviceId: 'a', key: '' },
        minutes,
        values: [104, 105, 106, 107, 108, 109],
      };
      const { rollups } = rollUpMinutes(layout, run, { period: { from: 1000, to: 1005 } });
      expect([rollups.minutes, rollups.values[0]]).toEqual([[1000], total]);
    });
  });
});

describe('further functions and texts', () => {
  const layout = createLayout({
    fields: [
      { name: 'w', fn: 'max', further: ['mean', 'min'], int: false },
      { name: 'status', fn: 'last', int: false, type: 'text' },
    ],
    intervals: [
      { name: '5m', minutes: 5 },
      { name: '1h', minutes: 60 },
    ],
  });
  const text = (value: string) => toRowValue(layout.fields[1], value);

  it('computes every function from the minutes, and then each from its own column', () => {
    const early = rollUp(
      layout,
      1,
      windowOf([
        [1, text('1e999')],
        [2, text('007')],
        [6, NaN],
      ]),
    );
    const late = rollUp(layout, 1, windowOf([[11, NaN]]));
    expect(early).toEqual([6, '007', 3, 3, 1, 3]);
    expect(rollUp(layout, 2, windowOf([early, late]))).toEqual([11, '007', 5, 4, 1, 4]);
  });

  it("keeps a register's last reading beside its rise", () => {
    const fields = [{ name: 'e', fn: 'register', further: ['last'], int: false }] as const;
    expect(firstRollupOf(createLayout({ fields }), [100, 101, 104])).toEqual([4, 104, 3]);
  });
});
