import { NOON, RollupRig, runOf, whole } from '../../../../test/simulation/rollup-rig';

const REGISTER = [{ name: 'energy', fn: 'register', int: false }] as const;
const THREE_TIERS = [
  { name: '5m', minutes: 5 },
  { name: '1h', minutes: 60 },
  { name: '1d', minutes: 1440 },
];
const YESTERDAY = NOON - 1440;

describe('RollupWriter', () => {
  const rising = (minute: number) => 100 + minute;

  it.each([
    ['a sum', {}, 1, () => 1],
    ['a register', { fields: REGISTER }, 1, rising],
    ['a register that is always 0', { fields: REGISTER }, 1, () => 0],
    [
      'a register stuck at 0 for a time',
      { fields: REGISTER },
      1,
      (n: number) => (n > 9 && n < 90 ? 0 : rising(n)),
    ],
    ['three tiers', { intervals: THREE_TIERS }, 15, () => 1],
    ['a register and three tiers', { fields: REGISTER, intervals: THREE_TIERS }, 15, rising],
    [
      'a field that never comes',
      {
        fields: [...REGISTER, { name: 'volts', fn: 'mean', int: false } as const],
        intervals: THREE_TIERS,
      },
      15,
      (n: number) => [rising(n), NaN],
    ],
  ])('reads nothing in steady state, alone, with %s', async (_, options, everyMinutes, valueAt) => {
    const rig = new RollupRig(options);
    const report = async (minute: number) => {
      await rig.roll(runOf(NOON + minute, [valueAt(minute)]));
      await rig.clock.advance(everyMinutes * 60_000);
    };
    await report(0);
    const { reads } = rig;
    for (let turn = 1; turn < 130; turn++) await report(turn * everyMinutes);
    expect([rig.rolledUp.length, rig.reads]).toEqual([130, reads]);
    expect(rig.rollupWriter.stats.cacheBytes).toBeLessThan(5000);
  });

  it('pays a mark and a look for each tier', async () => {
    const rig = new RollupRig({ intervals: THREE_TIERS });
    await rig.roll(runOf(NOON, [1]));
    rig.store.requests.length = 0;
    await rig.roll(runOf(NOON + 1, [2]));
    expect(rig.store.requests.map(({ kind }) => kind).join(' ')).toBe(
      `write${' mark write look'.repeat(3)}`,
    );
    expect(rig.rollup(NOON - 720, 3)).toEqual([3, 2]);
  });

  it("takes in another writer's minute although its cache knew the window", async () => {
    const rig = new RollupRig();
    await rig.roll(runOf(NOON, [1]));
    await new RollupRig({ beside: rig }).roll(runOf(NOON + 1, [2]));
    await rig.roll(runOf(NOON + 2, [4]));
    expect(rig.rollup(NOON)).toEqual([7, 3]);
  });

  it('drops its cache once when the database was dropped and made again', async () => {
    const rig = new RollupRig({ intervals: THREE_TIERS });
    await rig.roll(runOf(NOON, [1]));
    rig.store.database.clear();
    await rig.roll(runOf(NOON + 1, [2]));
    await rig.roll(runOf(NOON + 2, [4]));
    expect([rig.rollup(NOON), rig.rollup(NOON, 2), rig.rollup(NOON - 720, 3)]).toEqual([
      [6, 2],
      [6, 2],
      [6, 2],
    ]);
    expect(rig.rollupWriter.stats.cacheDrops).toBe(1);
  });

  it('notices a drop before its first rollup, by the mark that it reserved', async () => {
    const rig = new RollupRig({ batchPoints: 2 });
    await rig.through(rig.store.raiseMark(0));
    await rig.through(rig.rollupWriter.start());
    await rig.write(whole(runOf(NOON, [1])));
    rig.store.database.clear();
    await rig.roll(runOf(NOON + 1, [2, 2, 2, 2]));
    expect(rig.rollup(NOON)).toEqual([8, 4]);
  });

  it("reads a live meter once by the server's clock, when its own is years fast", async () => {
    const rig = new RollupRig();
    const serverMs = rig.clock.wallMs();
    jest.spyOn(rig.store, 'nowMs').mockReturnValue(serverMs);
    jest.spyOn(rig.clock, 'wallMs').mockReturnValue(serverMs + 1e11);
    await rig.roll(runOf(NOON, [1]));
    expect(rig.store.requests.flatMap(({ spans }) => spans)).toMatchObject([{ to: Infinity }]);
  });

  it('books each step of a register, and moves part of one when a late reading splits it', async () => {
    const rig = new RollupRig({ fields: REGISTER });
    await rig.roll(
      runOf(YESTERDAY, [100, 101, 102, 103]),
      runOf(YESTERDAY + 7, [107, 108, 109, 110, 111]),
    );
    const rises = () => [0, 5, 10].map((minute) => rig.rollup(YESTERDAY + minute)?.[0]);
    expect(rises()).toEqual([3, 7, 1]);
    await rig.roll(runOf(YESTERDAY + 5, [105]));
    expect(rises()).toEqual([5, 5, 1]);
  });

  it('refuses a sum that is too large to be exact', async () => {
    const rig = new RollupRig({ fields: [{ name: 'pulses', fn: 'sum', int: true }] });
    await rig.roll(runOf(NOON, [Number.MAX_SAFE_INTEGER, 2]));
    expect(rig.rollup(NOON)).toBeUndefined();
    expect(rig.rolledUp[0].fault?.detail).toContain('pulses is too large to be exact');
  });

  it('leaves alone the rollup of a window whose minutes have begun to expire', async () => {
    const rig = new RollupRig();
    await rig.roll(runOf(YESTERDAY, [1, 1, 1, 1, 1]));
    rig.store.horizons = [YESTERDAY + 2];
    await rig.roll(runOf(YESTERDAY + 3, [9]));
    expect(rig.rollup(YESTERDAY)).toEqual([5, 5]);
    expect(rig.rolledUp[1].fault?.reason).toBe('beyond-retention');
    expect(rig.rolledUp[1].fault?.detail).toContain('usage_1m keeps no whole window from before');
  });

  it('keeps little of a series whose days come newest first', async () => {
    const rig = new RollupRig();
    const day = new Array<number>(1440).fill(1);
    for (let back = 1; back <= 4; back++) await rig.roll(runOf(NOON - back * 1440, day));
    expect([rig.reads, rig.rollupWriter.stats.rollupsWritten]).toEqual([0, 4 * 288]);
    expect(rig.rollupWriter.stats.cacheBytes).toBeLessThan(15_000);
  });
});
