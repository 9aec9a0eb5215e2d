import { SCHEMA } from '#config';
import { createLayout, type Layout, type Rows } from '#readings';
import { Dice } from '../../../../test/simulation/dice';
import { REGISTER_CASES } from '../../../../test/support/register-cases';
import { bookRegisters, contextOf } from './booking';

const SENTINEL = 2 ** 32 - 1;
const layoutOf = (fn = 'register', registerGapMinutes = 10_080) =>
  createLayout({ fields: SCHEMA.USAGE_FIELDS.value.parse(`energy:${fn}`), registerGapMinutes });
const rowsOf = (values: readonly number[], first = 0): Rows => ({
  minutes: values.map((_, at) => first + at),
  values: [...values],
});
const book = (layout: Layout, rows: Rows) => {
  const { steps, events, hints } = bookRegisters(layout, rows);
  const total = Array.from(steps[0]!).reduce((a, b) => a + b, 0);
  return { total, events, hints, kinds: events.map(({ kind }) => kind) };
};

describe.each(REGISTER_CASES)('$name', ({ readings, options, total, events }) => {
  it('has its total and events, also across the edge of a block', () => {
    for (const first of [0, -1, -2, -3, -4]) {
      const got = book(layoutOf(`register${options}`), rowsOf(readings, first));
      expect(got.total).toBeCloseTo(total, 6);
      expect(new Set(got.kinds)).toEqual(new Set(events));
      const hinted = got.hints.map(({ minute }) => minute);
      expect(hinted).toEqual(expect.arrayContaining(got.events.map(({ minute }) => minute)));
    }
  });

  it('has events under `counter` that add up to what that books otherwise', () => {
    const counter = book(layoutOf('counter'), rowsOf(readings));
    const excess = counter.events
      .filter(({ kind }) => kind === 'counter')
      .reduce((sum, { amount }) => sum + amount, 0);
    expect(counter.total - excess).toBeCloseTo(book(layoutOf(), rowsOf(readings)).total, 5);
  });
});

it('describes a run that it passes over as one event', () => {
  expect(book(layoutOf(), rowsOf([500, 501, 9000, 9500, 502])).events).toEqual([
    {
      kind: 'passed-over',
      field: 0,
      minute: 2,
      value: 9000,
      previousMinute: 1,
      previousValue: 501,
      lastMinute: 4,
      readings: 2,
      amount: 9500,
    },
  ]);
});

it('gives the rise over a gap, also from a reading before the rows', () => {
  const before = [{ minute: -50_000, value: 63 }];
  const { steps, events } = bookRegisters(layoutOf(), rowsOf([100, 101]), undefined, before);
  expect(Array.from(steps[0]!)).toEqual([0, 1]);
  expect(events).toMatchObject([{ kind: 'gap', minute: 0, previousMinute: -50_000, amount: 37 }]);
});

it('takes a dip that outlasts the gap for a fall that stays', () => {
  const rows = rowsOf([500, 501, 300, 300, 300, 502], -1);
  expect(book(layoutOf('register', 4), rows).kinds).toEqual(['passed-over']);
  expect(book(layoutOf('register', 3), rows).kinds[0]).toBe('fall');
});

it('keeps the good readings of a meter that sends one sentinel for ever', () => {
  const values = Array.from({ length: 3000 }, (_, at) => (at % 30 === 7 ? SENTINEL : 900 + at));
  const { total, events } = book(layoutOf('register', 100), rowsOf(values));
  expect(total).toBe(2999);
  expect(events.map(({ value, readings }) => [value, readings])).toEqual(
    Array(100).fill([SENTINEL, 1]),
  );
});

it('books a period from its context alone', () => {
  const layout = layoutOf('register', 6);
  for (let seed = 1; seed <= 300; seed++) {
    const dice = new Dice(seed);
    const values = Array.from({ length: 60 }, (_, at) => dice.pick([0, 3, 50 + at, 99 + at, 900]));
    const period = { from: dice.int(15, 25), to: dice.int(30, 40) };
    const { from, to } = contextOf(layout, period);
    const part = bookRegisters(layout, rowsOf(values.slice(from, to), from), period).steps[0]!;
    const whole = bookRegisters(layout, rowsOf(values)).steps[0]!;
    expect(Array.from(part).slice(period.from - from, period.to - from)).toEqual(
      Array.from(whole).slice(period.from, period.to),
    );
  }
});

it('never lets glitches change the total of a meter, also around a swap', () => {
  const layout = layoutOf();
  const glitches = [
    () => 0,
    () => 0.001,
    () => SENTINEL,
    (v: number) => v * 1000,
    (v: number) => v / 10,
  ];
  const wrong = [];
  for (let seed = 1; seed <= 3000; seed++) {
    const dice = new Dice(seed);
    const swapAt = seed % 2 ? dice.pick([1, dice.int(1, 150)]) : NaN;
    const clean = [dice.int(2000, 50_000)];
    let used = 0;
    for (let at = 1; at <= 200; at++) {
      const step = at === swapAt ? 0 : dice.pick([0, dice.fraction()]);
      clean.push(clean[at - 1] / (at === swapAt ? 1.5 + 1.5 * dice.fraction() : 1) + step);
      used += step;
    }
    const read = [...clean];
    for (let at = dice.int(3, 30); at < 170; at += dice.int(1, 60)) {
      const [glitch, end] = [dice.pick(glitches), at + dice.pick([1, 1, 2, 20])];
      // Nothing can tell what was used while a glitch hides the swap itself.
      if (at <= swapAt + 1 && end >= swapAt - 1) continue;
      for (; at < end; at++) read[at] = glitch(clean[at]);
    }
    const { total } = book(layout, rowsOf(read, -dice.int(0, 400)));
    if (Math.abs(total - used) > 1e-6) wrong.push({ seed, total, used });
  }
  expect(wrong).toEqual([]);
});
