import { SCHEMA } from '#config';
import { Dice } from '../../../../test/simulation/dice';
import { NOON, RollupRig, runOf } from '../../../../test/simulation/rollup-rig';
import { REGISTER_CASES } from '../../../../test/support/register-cases';
import { Touched } from './touched';

const YESTERDAY = NOON - 1440;
const fieldsOf = (fn = 'register') => SCHEMA.USAGE_FIELDS.value.parse(`energy:${fn}`);
const stored = (rig: RollupRig, tier: number) => [
  ...(rig.store.database.tier(tier).get('device_id=a') ?? []),
];
const total = (rig: RollupRig) => stored(rig, 1).reduce((sum, [, [rise]]) => sum + rise, 0);
const hinted = (rig: RollupRig) => stored(rig, 'hints').map(([minute]) => minute - YESTERDAY);
const counted = (rig: RollupRig) =>
  Object.entries(rig.rollupWriter.stats.registerEvents).filter(([, count]) => count > 0);

/** Sends readings a window apart, one at a time. */
async function send(rig: RollupRig, values: number[], first = YESTERDAY) {
  for (const [at, value] of values.entries()) await rig.roll(runOf(first + at * 5, [value]));
}

it.each(REGISTER_CASES)(
  'books $name in any order of arrival, through two writers',
  async ({ readings, options, total: used, events }) => {
    for (let seed = 0; seed < (readings.length > 10 ? 2 : 8); seed++) {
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
      if (events.length > 0) expect(hinted(first)).not.toEqual([]);
    }
  },
);

describe('a register that only rises', () => {
  /** The series that are read in two hours of live readings, after the first quarter. */
  async function steadyReads(fn: string, writers: number, start: number[] = []) {
    const first = new RollupRig({ fields: fieldsOf(fn) });
    const rigs = [first, new RollupRig({ fields: fieldsOf(fn), beside: first })];
    for (let minute = 0; minute < 135; minute++) {
      if (minute === 15) for (const { store } of rigs) store.requests.length = 0;
      await rigs[minute % writers].roll(runOf(NOON + minute, [start[minute] ?? 900 + minute]));
      await first.clock.advance(60_000);
    }
    if (start.length === 0) expect(stored(first, 'hints')).toEqual([]);
    return rigs.flatMap(({ store }) => store.requests.flatMap(({ spans }) => spans)).length;
  }

  it('is never read by a lone writer, even just after a swap', async () => {
    expect(await steadyReads('register', 1)).toBe(0);
    expect(await steadyReads('register', 1, [15_000, 15_001])).toBe(0);
  });

  it('is read no more than a counter by two writers', async () => {
    const counter = await steadyReads('counter', 2);
    expect(counter).toBeGreaterThan(0);
    expect(await steadyReads('register', 2)).toBe(counter);
  });
});

it('rewrites only the windows of an excursion, and counts it once', async () => {
  const rig = new RollupRig({ fields: fieldsOf() });
  await send(rig, [10, 11, 12, 9000, 9000]);
  expect([total(rig), counted(rig)]).toEqual([8990, [['surge', 1]]]);
  rig.store.requests.length = 0;
  await rig.roll(runOf(YESTERDAY + 25, [15]));
  const writes = rig.store.requests
    .filter(({ tier }) => tier === 1)
    .flatMap(({ points }) => points);
  expect(writes.map(({ minute }) => minute - YESTERDAY)).toEqual([15, 20, 25]);
  await rig.roll(runOf(YESTERDAY + 26, [16]));
  expect(total(rig)).toBe(6);
  expect(Object.fromEntries(counted(rig))).toEqual({ surge: 1, 'passed-over': 1 });
});

it('leaves a closed window as it was billed, and reports it once', async () => {
  const rig = new RollupRig({ fields: fieldsOf() });
  await send(rig, [10, 11, 12, 9000]);
  rig.rollupWriter.closedBefore = YESTERDAY + 20;
  await rig.roll(runOf(YESTERDAY + 20, [14]));
  await rig.roll(runOf(YESTERDAY + 21, [15]));
  expect([rig.rollup(YESTERDAY + 15), rig.rollup(YESTERDAY + 20)]).toEqual([
    [8988, 1],
    [3, 2],
  ]);
  expect(rig.rollupWriter.stats.closedWindows).toBe(1);
});

it("does not book the end of a dip anew once the dip's start has expired", async () => {
  const rig = new RollupRig({ fields: fieldsOf() });
  await send(rig, [5000, 300, 5002, 5003]);
  rig.store.database.tier(0).get('device_id=a')!.delete(YESTERDAY);
  rig.store.horizons = [YESTERDAY + 5];
  const restarted = new RollupRig({ fields: fieldsOf(), beside: rig });
  restarted.store.horizons = rig.store.horizons;
  await send(restarted, [7, 5005], YESTERDAY + 20);
  expect(total(rig)).toBe(5);
});

it.each(['register', 'counter'])(
  'hints a long gap of a %s, whichever side comes first',
  async (fn) => {
    for (const minutes of [
      [-20_000, 0],
      [0, -20_000],
    ]) {
      const rig = new RollupRig({ fields: fieldsOf(fn), cacheBytes: 0 });
      for (const minute of minutes) await rig.roll(runOf(YESTERDAY + minute, [minute ? 63 : 100]));
      expect([total(rig), hinted(rig), counted(rig)]).toEqual([0, [0], [['gap', 1]]]);
    }
  },
);

it('keeps the rule of a counter, and hints where a register would book otherwise', async () => {
  const rig = new RollupRig({ fields: fieldsOf('counter') });
  await send(rig, [20_000, 20_001, 300, 20_003]);
  expect([total(rig), hinted(rig), counted(rig)]).toEqual([20_004, [10, 15], [['counter', 2]]]);
});

it('fills in missing hints and books a window inside a dip, when thorough', async () => {
  const rig = new RollupRig({ fields: fieldsOf(), thorough: true });
  const { series } = runOf(0, []);
  for (const [at, value] of [5000, 300, 301, 5003].entries()) {
    rig.store.database.put(0, { key: series.key, minute: YESTERDAY + at * 5, values: [value] });
  }
  const touched = new Touched();
  touched.add(series, YESTERDAY + 10);
  await rig.through(rig.rollupWriter.roll(touched));
  expect([rig.rollup(YESTERDAY + 10), total(rig), hinted(rig)]).toEqual([[0, 1], 3, [5, 10, 15]]);
});

it('reads the context of a fleet that glitches at once in turns', async () => {
  const rig = new RollupRig({ fields: fieldsOf(), cacheBytes: 0, batchPoints: 5000 });
  const ids = Array.from({ length: 100 }, (_, n) => `m${n}`);
  await rig.roll(...ids.map((id) => runOf(YESTERDAY, [500, 9000, 502], id)));
  expect(ids.map((id) => rig.rollup(YESTERDAY, 1, id))).toEqual(ids.map(() => [2, 3]));
  const contexts = rig.store.requests.filter(({ kind, tier }) => kind === 'read' && tier === 0);
  const order = contexts.flatMap(({ spans }) => spans.filter(({ to }) => to === Infinity));
  const earliest = Math.min(...contexts.flatMap(({ spans }) => spans.map(({ from }) => from)));
  const spans = contexts.flatMap((request) => request.spans);
  // The first turn has read to the end before the last turn starts at the beginning.
  expect(spans.indexOf(order[0])).toBeLessThan(
    spans.findLastIndex(({ from }) => from === earliest),
  );
});
