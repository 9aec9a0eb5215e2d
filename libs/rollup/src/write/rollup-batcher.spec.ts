import { NOON, RollupRig, runOf, whole } from '../../../../test/simulation/rollup-rig';

describe('RollupBatcher', () => {
  it('starts a batch as soon as it has enough points', async () => {
    const rig = new RollupRig({ batchPoints: 5 });
    await rig.write(whole(runOf(NOON, [1, 2, 3, 4])));
    await rig.clock.advance(100);
    expect(rig.rollup(NOON)).toBeUndefined();
    await rig.write(whole(runOf(NOON + 4, [5])));
    await rig.clock.advance(100);
    expect(rig.rollup(NOON)).toEqual([15, 5]);
  });

  it('does not let the tail wait for ever', async () => {
    const rig = new RollupRig({ batchPoints: 5000 });
    await rig.write(whole(runOf(NOON, [1])));
    await rig.clock.advance(900);
    await rig.write(whole(runOf(NOON + 1, [2])));
    expect(rig.rolledUp).toEqual([]);
    await rig.clock.advance(150);
    expect(rig.rollup(NOON)).toEqual([3, 2]);
    expect([rig.rolledUp.length, rig.clock.pendingTimers]).toEqual([2, 0]);
  });

  it.each([1e6, 0])(
    'keeps whole a window split across batches, with a cache of %i',
    async (cacheBytes) => {
      const rig = new RollupRig({ cacheBytes });
      await rig.roll(runOf(NOON, [1, 2]));
      await rig.roll(runOf(NOON + 2, [3, 4, 5, 6]));
      expect([rig.rollup(NOON), rig.rollup(NOON + 5)]).toEqual([
        [15, 5],
        [6, 1],
      ]);
    },
  );

  it('waits for the rest of a window that a request cut, and so need not read it', async () => {
    const rig = new RollupRig();
    const run = runOf(NOON - 600, new Array<number>(10).fill(1));
    await rig.write({ run, from: 0, to: 7 });
    await rig.clock.advance(100);
    await rig.write({ run, from: 7, to: 10 });
    await rig.clock.advance(100);
    expect(rig.rolledUp.map(({ slice }) => slice.to)).toEqual([5, 10]);
    expect([rig.rollup(NOON - 595), rig.reads]).toEqual([[5, 5], 0]);
  });

  it('rolls up what came during a batch once that has ended', async () => {
    const rig = new RollupRig();
    rig.store.fateOf = ({ tier }) => (tier === 1 ? { replyMs: 5000 } : undefined);
    await rig.write(whole(runOf(NOON, [1])));
    await rig.clock.advance(100);
    await rig.write(whole(runOf(NOON + 1, [2])));
    await rig.clock.advance(4000);
    expect(rig.store.requests.filter(({ tier }) => tier === 1)).toHaveLength(1);
    await rig.clock.advance(7000);
    expect([rig.rollup(NOON), rig.rolledUp.length]).toEqual([[3, 2], 2]);
  });

  it('blames a refused rollup on the rows in its window alone', async () => {
    const rig = new RollupRig({ batchPoints: 3 });
    rig.store.refuses = (tier, { key, minute }) =>
      tier === 1 && minute === NOON && key.endsWith('a');
    await rig.roll(runOf(NOON - 1, [1]), runOf(NOON, [1]), runOf(NOON, [1], 'b'));
    expect(rig.rolledUp.map(({ fault }) => fault?.reason)).toEqual([
      undefined,
      'rollup-refused',
      undefined,
    ]);
  });
});
