import {
  cellsOfEvent,
  createLayout,
  encodeEvents,
  eventColumn,
  type Field,
  type MeterEvent,
  Windows,
} from '#readings';
import { isRepairable, reconcile, type Rules } from '.';

const series = { deviceId: 'a', key: 'device_id=a' };
const intervals = [
  { name: '5m', minutes: 5 },
  { name: '1h', minutes: 60 },
  { name: '1d', minutes: 1440 },
];

interface More extends Partial<Rules> {
  fields?: Field[];
  crowded?: number[];
  minutesKeptFrom?: number;
  events?: Partial<MeterEvent>[];
}

/** Each tier is its rows by minute. */
function judge(
  tiers: Record<number, number[]>[],
  { fields, crowded = [], minutesKeptFrom = -Infinity, events = [], ...more }: More = {},
) {
  const layout = createLayout({ fields, intervals: intervals.slice(0, tiers.length - 1) });
  const rules = {
    layout,
    windows: layout.resolutions.map(({ minutes }) => new Windows(minutes, undefined)),
    range: { from: 0, to: 100 * 1440 },
    horizons: tiers.map((_, tier) => (tier === 0 ? minutesKeptFrom : -Infinity)),
    closedBefore: -Infinity,
    meaningFrom: -Infinity,
    ...more,
  };
  const runs = tiers.map((rows, tier) => ({
    series,
    minutes: Object.keys(rows).map(Number),
    values: Object.values(rows).flat(),
    crowded: tier === 0 ? crowded : [],
  }));
  const cells = events.map((event) =>
    cellsOfEvent({ series, field: 0, readings: 1, ...event } as MeterEvent),
  );
  return reconcile(rules, {
    series,
    tiers: runs,
    events: encodeEvents(layout.fields, series, cells),
  });
}

/** Gives a line for each finding. */
const audit = (...given: Parameters<typeof judge>) =>
  judge(...given).findings.map(({ kind, tier, minute, held = '' }) =>
    `${kind} ${tier === 'events' ? '' : intervals[tier - 1].name}@${minute} ${held}`.trim(),
  );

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
  expect(audit([{ 0: [1], 1: [0] }, { 0: [1, 1] }])).toEqual(['wrong-values 5m@0']);
});

it('never offers to replace a window with one from fewer minutes, in any tier', () => {
  const tiers: Record<number, number[]>[] = [
    { 0: [1], 5: [2] },
    { 0: [5, 5] },
    { 0: [5, 5] },
    { 0: [90, 90] },
  ];
  expect(audit(tiers)).toEqual([
    'wrong-values 5m@0 fewer',
    'missing 5m@5',
    'wrong-values 1h@0',
    'wrong-values 1d@0 fewer',
  ]);
  expect(judge(tiers).best.map(({ values }) => values)).toEqual([
    [1, 2],
    [5, 5, 2, 1],
    [7, 6],
    [90, 90],
  ]);
});

it('holds a mean that has lost minutes of its field, although others remain', () => {
  const fields: Field[] = [
    { name: 'x', fn: 'sum', int: false },
    { name: 'v', fn: 'mean', int: false },
  ];
  const tiers: Record<number, number[]>[] = [{ 0: [1, 220], 1: [1, NaN] }, { 0: [2, 230, 2, 2] }];
  expect(audit(tiers, { fields })).toEqual(['wrong-values 5m@0 fewer']);
});

it('builds an open window from closed ones as they are stored, and judges none of an earlier meaning', () => {
  const tiers: Record<number, number[]>[] = [
    { 0: [1], 5: [2] },
    { 0: [9, 1], 5: [2, 1] },
    { 0: [11, 2] },
  ];
  expect(audit(tiers, { closedBefore: 5 })).toEqual(['wrong-values 5m@0 closed']);
  expect(judge(tiers, { meaningFrom: 60 })).toMatchObject({
    findings: [],
    unknowable: { length: 3 },
  });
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
  expect(audit([{}, { 2: [9, 1] }])).toEqual(['off-edge 5m@2 fewer']);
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

it('takes a `closed` event back only where its window is open and can be put right', () => {
  const events = [{ kind: 'closed', minute: 0, from: 0, to: 5, amount: 1 } as const];
  expect(audit([{ 0: [2] }, { 0: [1, 1] }], { events })).toEqual([
    'wrong-values 5m@0',
    'wrong-event @0',
  ]);
  expect(audit([{}, { 0: [1, 1] }], { events })).toEqual(['no-minutes 5m@0']);
});

describe('a register', () => {
  const fields: Field[] = [{ name: 'kwh', fn: 'register', int: false }];
  const DAY = 1440;

  it('needs a rollup where a step is booked, and none where nothing is', () => {
    const minutes = { 5: [100], 15: [103], 25: [103] };
    expect(audit([minutes, { 5: [0, 1], 15: [0, 1], 25: [NaN, 1] }], { fields })).toEqual([
      'missing 5m@10',
    ]);
    expect(judge([minutes, {}], { fields }).totalOf({ from: 14, to: 15 })).toEqual([3, 0]);
  });

  it('has a step that is now booked elsewhere replaced by 0', () => {
    const { findings } = judge([{ 5: [100] }, { 0: [7, 0], 5: [0, 1] }], { fields });
    expect(findings).toMatchObject([{ kind: 'wrong-values', minute: 0, expected: [0, 0] }]);
  });

  it('keeps a step whose earlier reading has expired, however long ago that was', () => {
    const later = 30 * DAY + 1;
    const tiers: Record<number, number[]>[] = [
      { [later]: [140] },
      { 0: [0, 1], [later - 1]: [40, 1] },
    ];
    expect(judge(tiers, { fields, minutesKeptFrom: DAY })).toMatchObject({
      findings: [],
      unknowable: [{ minute: 0 }, { minute: later - 1 }],
    });
  });

  it.each([[{ 20: [10, 1] }], [{}]])(
    'does not book the rise across minutes that InfluxDB has left out a second time',
    (after) => {
      const { findings } = judge(
        [
          { 1: [100], 21: [120] },
          { 0: [0, 1], 10: [10, 1], ...after },
        ],
        { fields },
      );
      expect(findings.filter(isRepairable)).toEqual([]);
      expect(findings).toMatchObject([{ kind: 'no-minutes', minute: 10 }]);
    },
  );

  describe('has events', () => {
    const dip = [{ 1: [400], 2: [401], 3: [7], 4: [402] }, { 0: [2, 4] }];
    const stale = { kind: 'fall', minute: 3, from: 2, to: 3, amount: -394 } as const;

    it('that are found missing, wrong or right', () => {
      const { findings, missingNotes } = judge(dip, { fields });
      expect(findings).toMatchObject([
        { kind: 'missing-event', expected: { kind: 'passed-over', minute: 3 } },
      ]);
      expect([missingNotes.minutes[0], missingNotes.values[eventColumn(0, 'fell')]]).toEqual([
        3, 401,
      ]);
      expect(audit(dip, { fields, events: [stale] })).toEqual(['wrong-event @3']);
      expect(audit(dip, { fields, events: [findings[0].expected as MeterEvent] })).toEqual([]);
    });

    it('that are taken back, unless they are closed or their readings may be gone', () => {
      const steady = { 11: [400], 12: [401] };
      const events = [{ ...stale, minute: 12, from: 11, to: 12 }];
      expect(audit([steady, { 10: [1, 2] }], { fields, events })).toEqual(['wrong-event @12']);
      expect(audit([steady, { 10: [1, 2] }], { fields, events, closedBefore: 15 })).toEqual([]);
      expect(
        audit([steady, { 0: [1, 1], 10: [1, 2] }], { fields, events, minutesKeptFrom: 5 }),
      ).toEqual([]);
    });
  });
});
