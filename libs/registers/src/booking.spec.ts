import { SCHEMA } from '#config';
import { createLayout, type Layout, type LayoutOptions, type Run } from '#readings';
import { Dice } from '../../../test/simulation/dice';
import { REGISTER_CASES } from '../../../test/support/register-cases';
import { bookedIn, bookRegisters } from './booking';
import { contextOf, NEIGHBOURS } from './context';

const SENTINEL = 2 ** 32 - 1;
const DAY = 1440;
const series = { deviceId: 'm', key: 'device_id=m' };
const layoutOf = (fn = 'register', options: LayoutOptions = {}) =>
  createLayout({ fields: SCHEMA.USAGE_FIELDS.parse(`energy:${fn}`), ...options });
const runOf = (values: readonly number[], first = 0, every = 1): Run => ({
  series,
  minutes: values.map((_, at) => first + at * every),
  values: [...values],
});
const book = (layout: Layout, run: Run, bookingFrom?: number) => {
  const { steps, events, odd } = bookRegisters(layout, run, { bookingFrom });
  const between = (from: number, to: number) => bookedIn(steps[0], from, to);
  const kinds = events.map(({ kind }) => kind);
  return { total: between(-Infinity, Infinity), between, events, odd, kinds };
};

describe.each(REGISTER_CASES)('$name', ({ readings, options, total, events }) => {
  it.each([1, 15])('has its total and events every %i minutes, also across two blocks', (every) => {
    if (options.includes('max') && every > 1) every = 2;
    for (const first of [0, -1, -2, -3, -4]) {
      const got = book(layoutOf(`register${options}`), runOf(readings, first * every, every));
      expect(got.total).toBeCloseTo(total, 6);
      expect(new Set(got.kinds)).toEqual(new Set(events));
      const odd = got.odd.map(({ minute }) => minute);
      expect(odd).toEqual(expect.arrayContaining(got.events.map(({ minute }) => minute)));
    }
  });
});

describe('the minute of a step', () => {
  const midnights = runOf([500, 512, 530, 531, 590], 0, DAY);

  it('lies before its reading, so that midnight closes the old day', () => {
    const { between } = book(layoutOf(), midnights);
    const days = [-1, 0, 1, 2, 3, 4].map((day) => between(day * DAY, (day + 1) * DAY));
    expect(days).toEqual([NaN, 12, 18, 1, 59, NaN]);
  });

  it('is the reading’s own when timestamps mark ends, since that has been moved already', () => {
    const { between } = book(layoutOf('register', { timestampMarks: 'end' }), midnights);
    expect([between(0, DAY), between(DAY, DAY + 1)]).toEqual([NaN, 12]);
  });

  it('is never before the present meaning holds', () => {
    const { between } = book(layoutOf(), midnights, 2 * DAY);
    expect([between(0, 2 * DAY), between(2 * DAY, 3 * DAY)]).toEqual([12, 19]);
  });
});

it('describes a run that it passes over as one event', () => {
  expect(book(layoutOf(), runOf([500, 501, 9000, 9500, 502])).events).toEqual([
    { kind: 'passed-over', series, field: 0, minute: 2, from: 1, to: 4, readings: 2, amount: 8999 },
  ]);
});

it('books the rise over a silence of weeks, and reports one of over 400 days', () => {
  const after = (days: number) => ({ series, minutes: [0, days * DAY], values: [630, 671] });
  expect(book(layoutOf(), after(24))).toMatchObject({ total: 41, events: [] });
  expect(book(layoutOf(), after(401))).toMatchObject({
    total: 0,
    events: [{ kind: 'gap', from: 0, to: 401 * DAY, amount: 41 }],
  });
});

it('finds a swap upwards in a register that is read once a month', () => {
  const monthly = runOf([7000, 7002, 7005, 64_000, 64_003], 0, 30 * DAY);
  expect(book(layoutOf(), monthly)).toMatchObject({ total: 8, kinds: ['surge'] });
});

it('takes a dip that outlasts a week, or a shorter gap, for a fall that stays', () => {
  const values = [500, 501, 300, 300, 300, 502];
  const kindsWith = (registerGapMinutes: number) =>
    book(layoutOf('register', { registerGapMinutes }), runOf(values, -1)).kinds;
  expect(kindsWith(4)).toEqual(['passed-over']);
  expect(kindsWith(3)[0]).toBe('fall');
  expect(book(layoutOf(), runOf(values, 0, 2 * DAY)).kinds[0]).toBe('fall');
});

it.each([2, 3, 30])('keeps the good readings when one in %i is stuck, for a year', (every) => {
  const values = Array.from({ length: 365 * 96 + 1 }, (_, at) =>
    at % every === 1 ? SENTINEL : 900 + at,
  );
  const { total, events } = book(layoutOf(), runOf(values, 0, 15));
  expect(total).toBe(365 * 96);
  expect(events.length).toBe((365 * 96) / every);
  expect(events.every(({ readings }) => readings === 1)).toBe(true);
});

it.each(['register', 'register:resets'])('books a period of a %s from its context alone', (fn) => {
  const layout = layoutOf(fn, { registerGapMinutes: 6 });
  for (let seed = 1; seed <= 300; seed++) {
    const dice = new Dice(seed);
    const values = Array.from({ length: 70 }, (_, at) => dice.pick([1, 3, 50 + at, 99 + at, 900]));
    const period = { from: dice.int(15, 25), to: dice.int(30, 40) };
    const context = contextOf(layout, period);
    const [from, to] = [context.from - NEIGHBOURS, context.to + NEIGHBOURS];
    const part = bookRegisters(layout, runOf(values.slice(from, to), from), { period });
    expect(part).toEqual(bookRegisters(layout, runOf(values), { period }));
    const whole = book(layout, runOf(values)).between(period.from, period.to);
    expect(bookedIn(part.steps[0], -Infinity, Infinity)).toBe(whole);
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
    const { total } = book(layout, runOf(read, -dice.int(0, 400)));
    if (Math.abs(total - used) > 1e-6) wrong.push({ seed, total, used });
  }
  expect(wrong).toEqual([]);
});
