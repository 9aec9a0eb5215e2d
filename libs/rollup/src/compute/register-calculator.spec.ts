import { SCHEMA } from '#config';
import { createLayout, decodeEvents, type Run } from '#readings';
import { bookRegisters } from '#registers';
import { Dice } from '../../../../test/simulation/dice';
import { NOON, RollupRig, runOf } from '../../../../test/simulation/rollup-rig';
import { REGISTER_CASES } from '../../../../test/support/register-cases';
import { rollUpMinutes } from './first-tier';

const DAY = 1440;
const YESTERDAY = NOON - DAY;
const { series } = runOf(0, []);
const fieldsOf = (fn = 'register') => SCHEMA.USAGE_FIELDS.parse(`energy:${fn}`);
const fields = fieldsOf();
const stored = (rig: RollupRig, tier: number | 'events'): Run => ({
  series,
  ...rig.store.database.rows(tier, { series, from: 0, to: Infinity }),
});
const total = (rig: RollupRig, tier = 1) =>
  stored(rig, tier)
    .values.map(Number)
    .reduce((sum, value, at) => (at % 2 ? sum : sum + (value || 0)), 0);
const eventsOf = (rig: RollupRig) => decodeEvents(fields, stored(rig, 'events'));
const counted = (rig: RollupRig) =>
  Object.entries(rig.rollupWriter.stats.registerEvents).filter(([, count]) => count > 0);
const written = (rig: RollupRig, tier: number) =>
  rig.store.requests.filter((request) => request.tier === tier).flatMap(({ points }) => points);

/** Sends readings one at a time, by default a window apart. */
async function send(rig: RollupRig, values: number[], first = YESTERDAY, every = 5) {
  for (const [at, value] of values.entries()) await rig.roll(runOf(first + at * every, [value]));
}

/** Removes the minutes before a horizon, and gives a worker that starts afterwards. */
function afterExpiry(rig: RollupRig, horizon: number): RollupRig {
  const minutes = rig.store.database.tier(0).get(series.key);
  for (const minute of minutes?.keys() ?? []) if (minute < horizon) minutes?.delete(minute);
  const restarted = new RollupRig({ fields, beside: rig });
  restarted.store.horizons = [horizon];
  return restarted;
}

it.each(REGISTER_CASES)(
  'books $name and stores its events, in any order of arrival, through two writers',
  async ({ readings, options, total: used }) => {
    for (let seed = 0; seed < (readings.length > 20 ? 2 : 8); seed++) {
      const dice = new Dice(seed);
      const layout = {
        fields: fieldsOf(`register${options}`),
        intervals: [{ name: '2m', minutes: 2 }],
      };
      const first = new RollupRig(layout);
      const rigs = [first, new RollupRig({ ...layout, beside: first })];
      const order = readings.map((value, at) => ({ value, at, turn: seed ? dice.fraction() : at }));
      for (const { value, at } of order.sort((a, b) => a.turn - b.turn)) {
        await dice.pick(rigs).roll(runOf(YESTERDAY + at, [value]));
      }
      expect(total(first)).toBeCloseTo(used, 6);
      expect(eventsOf(first)).toEqual(bookRegisters(createLayout(layout), stored(first, 0)).events);
    }
  },
);

it('stores what all of a register’s minutes give, whatever it does and however it is read', async () => {
  const wrong = [];
  for (let seed = 1; seed <= 150; seed++) {
    const dice = new Dice(seed);
    const options = {
      fields: fieldsOf(dice.pick(['register', 'register', 'register:resets'])),
      timestampMarks: dice.pick(['start', 'end'] as const),
      registerGapMinutes: dice.pick([12, 400 * DAY]),
    };
    const rig = new RollupRig({ ...options, cacheBytes: dice.pick([0, 1e6, 1e6]) });
    const every = dice.pick([1, 2, 5, 15, DAY, 9 * DAY]);
    let level = dice.pick([0, 1, 500]);
    const readings = Array.from({ length: 30 }, (_, at) => {
      level += dice.pick([0, 0, 0.25, 0.25, 0.25, 1, 40]);
      if (dice.chance(0.08)) level = dice.pick([0, 0.25, level / 2, level * 30]);
      const value = dice.chance(0.12) ? dice.pick([0, 3, level - 0.25, 70_000]) : level;
      const lateness = dice.chance(0.15) ? dice.int(1, 30) : 0;
      return { minute: YESTERDAY - (30 - at) * every, value, turn: at + lateness };
    });
    const corrections = [1, 2, 3].map(() => ({
      ...dice.pick(readings),
      value: dice.pick([0, dice.pick(readings).value]),
      turn: dice.int(0, 60),
    }));
    for (const { minute, value } of [...readings, ...corrections].sort((a, b) => a.turn - b.turn)) {
      await rig.roll(runOf(minute, [value]));
    }
    const {
      rollups,
      booking: { events },
    } = rollUpMinutes(createLayout(options), stored(rig, 0));
    const rises = ({ minutes, values }: Run) =>
      minutes.flatMap((minute, row) => (values[2 * row] ? `${minute} ${values[2 * row]}` : []));
    const want = JSON.stringify([rises(rollups), events]);
    const got = JSON.stringify([rises(stored(rig, 1)), eventsOf(rig)]);
    if (got !== want) wrong.push(seed);
  }
  expect(wrong).toEqual([]);
}, 120_000);

it('books each midnight’s reading in the day that it closes, in every tier', async () => {
  const intervals = [5, 60, DAY].map((minutes) => ({ name: `${minutes}m`, minutes }));
  const rig = new RollupRig({ fields, intervals });
  const first = NOON - 720 - 5 * DAY;
  await send(rig, [700, 712, 730, 731, 790], first, DAY);
  const days = [-1, 0, 1, 2, 3, 4].map((day) => rig.rollup(first + day * DAY, 3)?.[0]);
  expect(days).toEqual([undefined, 12, 18, 1, 59, 0]);
  expect(rig.rollup(first + DAY - 5)).toEqual([12, 0]);
});

describe('a live register', () => {
  /** What is read and written in two hours of live readings, after the first quarter. */
  async function steady(fn: string, valueAt: (minute: number) => number) {
    const rig = new RollupRig({ fields: fieldsOf(fn) });
    for (let minute = 0; minute < 135; minute++) {
      if (minute === 15) rig.store.requests.length = 0;
      await rig.roll(runOf(NOON + minute, [valueAt(minute)]));
      await rig.clock.advance(60_000);
    }
    return {
      reads: rig.reads,
      rollups: written(rig, 1).length,
      odd: stored(rig, 'events').minutes,
    };
  }

  it('is never read, and takes one more rollup for each window', async () => {
    const plain = { reads: 0, rollups: 120 + 24, odd: [] };
    expect(await steady('register', (minute) => 900 + minute)).toEqual(plain);
    expect(await steady('register:resets', (minute) => minute % 50)).toEqual(plain);
  });

  it('is not read after a swap, or after a start from nothing', async () => {
    const swapped = (minute: number) => (minute < 2 ? 15_000 : 900) + minute;
    expect(await steady('register', swapped)).toMatchObject({ reads: 0 });
    expect(await steady('register', (minute) => minute)).toMatchObject({ reads: 0 });
  });

  it('rewrites only its newest windows, however long it has been flapping', async () => {
    const flapping = await steady('register', (minute) => (minute % 3 === 2 ? 7 : 9000 + minute));
    expect(flapping.reads).toBe(0);
    expect(flapping.rollups).toBeLessThan(2 * 120);
  });
});

it('rewrites only the windows of an excursion, and takes back what it first made of it', async () => {
  const rig = new RollupRig({ fields });
  await send(rig, [100, 101, 102, 120, 121], YESTERDAY + 1);
  expect(total(rig)).toBe(21);
  rig.store.requests.length = 0;
  await rig.roll(runOf(YESTERDAY + 26, [105]));
  expect(written(rig, 1).map(({ minute }) => minute - YESTERDAY)).toEqual([15, 20, 25]);
  await rig.roll(runOf(YESTERDAY + 27, [106]));
  expect([total(rig), counted(rig)]).toEqual([6, [['passed-over', 1]]]);
  await send(rig, [103, 104], YESTERDAY + 16);
  expect([total(rig), eventsOf(rig)]).toEqual([6, []]);
});

it('books the step that follows a late reading, also when newer readings come with it', async () => {
  const rig = new RollupRig({ fields, batchPoints: 5000 });
  await rig.roll(runOf(YESTERDAY + 12, [710]));
  await rig.roll(runOf(YESTERDAY + 1, [700]), runOf(YESTERDAY + 22, [725]));
  expect(total(rig)).toBe(25);
});

it('stores the event of a long gap, whichever side comes first', async () => {
  for (const minutes of [
    [-20_000, 0],
    [0, -20_000],
  ]) {
    const rig = new RollupRig({ fields, cacheBytes: 0, registerGapMinutes: 7 * DAY });
    for (const minute of minutes) await rig.roll(runOf(YESTERDAY + minute, [minute ? 63 : 100]));
    expect([total(rig), counted(rig)]).toEqual([0, [['gap', 1]]]);
    expect(eventsOf(rig)).toMatchObject([{ from: YESTERDAY - 20_000, to: YESTERDAY, amount: 37 }]);
  }
});

describe('a closed window', () => {
  const closedEvents = (rig: RollupRig) => eventsOf(rig).filter(({ kind }) => kind === 'closed');

  it('stays as billed when its last reading turns out to be a spike, which is an event', async () => {
    const rig = new RollupRig({ fields });
    await send(rig, [100, 101, 102, 140], YESTERDAY + 1);
    rig.rollupWriter.closedBefore = YESTERDAY + 20;
    await send(rig, [104, 105], YESTERDAY + 21, 1);
    expect([rig.rollup(YESTERDAY + 15), rig.rollup(YESTERDAY + 20)]).toEqual([
      [38, 1],
      [3, 2],
    ]);
    expect(closedEvents(rig)).toMatchObject([
      { from: YESTERDAY + 15, to: YESTERDAY + 20, amount: -38 },
    ]);
    expect(rig.rollupWriter.stats.closedWindows).toBe(1);

    await send(rig, [141, 142], YESTERDAY + 21, 1);
    expect([total(rig), eventsOf(rig)]).toEqual([42, []]);
  });

  it('is not written for a sum either', async () => {
    const rig = new RollupRig();
    await rig.roll(runOf(YESTERDAY, [1, 2]));
    rig.rollupWriter.closedBefore = YESTERDAY + 5;
    await rig.roll(runOf(YESTERDAY + 4, [4, 8]));
    expect([rig.rollup(YESTERDAY)?.[0], rig.rollup(YESTERDAY + 5)?.[0]]).toEqual([3, 8]);
    expect(closedEvents(rig)).toMatchObject([{ minute: YESTERDAY, amount: 4 }]);
  });

  it('is any before the present meaning, and no step is lost at that seam', async () => {
    const rig = new RollupRig({ fields });
    await send(rig, [50, 51], YESTERDAY + 1, 1);
    Object.assign(rig.store, { meaningFrom: YESTERDAY + 5, bookingFrom: YESTERDAY + 5 });
    await send(rig, [54, 56], YESTERDAY + 5);
    expect([stored(rig, 1).values, eventsOf(rig)]).toEqual([[1, 2, 5, 1, 0, 1], []]);
  });
});

describe('where minutes expire', () => {
  const first = YESTERDAY - 12 * DAY;
  const daily = Array.from({ length: 12 }, (_, day) => 5000 + 80 * day);

  it('keeps the step of the oldest reading when that is sent again', async () => {
    const rig = new RollupRig({ fields });
    await send(rig, daily, first, DAY);
    const restarted = afterExpiry(rig, first + DAY + 600);
    await send(restarted, daily.slice(2), first + 2 * DAY, DAY);
    expect([total(rig), eventsOf(rig)]).toEqual([880, []]);
  });

  it('stores a gap for a register that returns after its last minute has expired', async () => {
    const rig = new RollupRig({ fields });
    await send(rig, daily.slice(0, 2), first, DAY);
    await send(afterExpiry(rig, first + 5 * DAY), [6000, 6001, 6003], YESTERDAY + 1, 1);
    expect(total(rig)).toBe(83);
    expect(eventsOf(rig)).toMatchObject([{ kind: 'gap', from: first + DAY, to: YESTERDAY + 1 }]);
  });

  it('books a new register as ever, with its corrections', async () => {
    const rig = afterExpiry(new RollupRig({ fields }), first);
    await send(rig, [600, 609, 610], YESTERDAY + 1, 1);
    await send(rig, [602, 603], YESTERDAY + 2, 1);
    expect([total(rig), eventsOf(rig)]).toEqual([3, []]);
  });

  it('goes on filling a first window that was begun before minutes expired', async () => {
    const rig = new RollupRig({ fields });
    await send(rig, [600, 601], YESTERDAY + 1, 1);
    await send(afterExpiry(rig, first), [603], YESTERDAY + 3);
    expect([total(rig), eventsOf(rig)]).toEqual([3, []]);
  });

  it('does not book the end of a dip anew once the dip’s start has expired', async () => {
    const rig = new RollupRig({ fields });
    await send(rig, [5000, 300, 5002, 5003], YESTERDAY + 1);
    await send(afterExpiry(rig, YESTERDAY + 5), [7, 5005], YESTERDAY + 21);
    expect(total(rig)).toBe(5);
    expect(eventsOf(rig).map(({ kind }) => kind)).toEqual(['passed-over', 'passed-over']);
  });
});

it('reads the contexts of a fleet that glitches at once in turns, and keeps none', async () => {
  const rig = new RollupRig({ fields, cacheBytes: 1e9, batchPoints: 5000 });
  const ids = Array.from({ length: 40 }, (_, n) => `m${n}`);
  for (const id of ids) {
    for (let at = 0; at < 1000; at++) {
      const point = { key: `device_id=${id}`, minute: YESTERDAY + at, values: [9000 + at] };
      rig.store.database.put(0, point);
    }
  }
  await rig.roll(...ids.map((id) => runOf(YESTERDAY + 502, [3], id)));
  expect(ids.map((id) => rig.rollup(YESTERDAY + 500, 1, id))).toEqual(ids.map(() => [5, 5]));
  const contextsOf = ({ spans }: (typeof rig.store.requests)[number]) =>
    spans.filter(({ from }) => from < YESTERDAY - DAY).length;
  const reads = rig.store.requests.filter(({ kind, tier }) => kind === 'read' && tier === 0);
  expect(Math.max(...reads.map(contextsOf))).toBeLessThan(15);
  expect(rig.rollupWriter.stats.cacheBytes).toBeLessThan(100_000);
});
