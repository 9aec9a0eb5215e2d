import { createLayout, type RollupFunction, toRowValue } from '#readings';
import { rollUp } from './functions';
import { readingsBefore, type RegisterEvent, type WindowRows } from './registers';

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

  it.each(['sum', 'min', 'max', 'last', 'mean', 'counter'] as const)(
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
    expect(rollUp(layoutOf('counter'), 2, windowOf(rows))).toEqual([4, 7]);
  });

  it.each([
    ['sum', true, [Number.MAX_SAFE_INTEGER - 1, 1], Number.MAX_SAFE_INTEGER],
    ['sum', true, [Number.MAX_SAFE_INTEGER, 1], Infinity],
    ['sum', true, [-Number.MAX_SAFE_INTEGER, -2, 5], Infinity],
    ['sum', false, [1e308, 1e308, -1e308], Infinity],
    ['mean', true, [1, 2], 1.5],
    ['counter', true, [1, Number.MAX_SAFE_INTEGER, 5], Infinity],
  ] as const)('is exact or infinite: %s, int %s, of %j', (fn, int, values, expected) => {
    expect(rollUp(layoutOf(fn, int), 1, windowOf([...values]))[0]).toBe(expected);
  });

  describe('of a register', () => {
    const layout = layoutOf('counter');

    it.each([
      ['passes over a glitch', [400, 0, 401], 1, []],
      ['books a small fall', [215.7, 215.6, 215.7], 0, []],
      ['books the new value after a reset', [900, 0, 1, 2], 2, [1002]],
      ['takes a fall of exactly a tenth for no reset', [1, 0.9], -0.1, []],
      ['takes a little more for one', [1000, 899], 899, [1001]],
      ['books nothing for a first reading', [400], 0, []],
      ['holds 0 when stuck at 0', [0, 0], 0, []],
    ])('%s', (_, values, total, resets) => {
      const seen: number[] = [];
      const onRegisterEvent = ({ kind, minute }: RegisterEvent) =>
        kind === 'reset' && seen.push(minute);
      const [rise] = rollUp(layout, 1, { ...windowOf(values), onRegisterEvent });
      expect(rise).toBeCloseTo(total, 9);
      expect(seen).toEqual(resets);
    });

    it('reports each reading that does not book its plain difference', () => {
      const rows = { minutes: [0, 1, 2, 100, 101], values: [50, 0, 51, 58, 3] };
      const events: RegisterEvent[] = [];
      const window = { rows, from: 0, to: 5, onRegisterEvent: events.push.bind(events) };
      expect(rollUp(layout, 1, window)).toEqual([4, 5]);
      expect(events).toEqual([
        { kind: 'first', field: 0, minute: 0, previousMinute: -Infinity, rise: NaN },
        { kind: 'gap', field: 0, minute: 100, previousMinute: 2, rise: 7 },
        { kind: 'reset', field: 0, minute: 101, previousMinute: 100, rise: 3 },
      ]);
    });

    it('finds the readings before a row, past zeros and missing values', () => {
      const { rows } = windowOf([
        [7, NaN],
        [0, 0],
        [9, 9],
      ]);
      const earlier = [
        { minute: 1, value: 1 },
        { minute: 2, value: 2 },
      ];
      expect(readingsBefore(rows, 2, [0, 1], earlier)).toEqual([
        { minute: 1000, value: 7 },
        earlier[1],
      ]);
    });

    it.each([
      [999, 5],
      [940, 5],
      [939, 4],
    ])('steps from a reading at %i only if that is within the gap', (minute, total) => {
      const window = { ...windowOf([105, 106, 107, 108, 109]), previous: [{ minute, value: 104 }] };
      expect(rollUp(layout, 1, window)).toEqual([total, 5]);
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
    expect(rollUp(createLayout({ fields }), 1, windowOf([100, 101, 104]))).toEqual([4, 104, 3]);
  });
});
