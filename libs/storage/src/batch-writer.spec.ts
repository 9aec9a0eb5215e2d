import type { Run } from '#readings';
import { NOON, RollupRig, runOf, whole } from '../../../test/simulation/rollup-rig';

const BAD = 666;

/** Delivers the runs, and tells of each row as `device@minute`, by its outcome. */
async function deliver(rig: RollupRig, runs: Run[]) {
  const rows = { stored: [] as string[], refused: [] as string[] };
  rig.store.refuses = (_, { values }) => values.includes(BAD);
  await rig.through(
    rig.batchWriter.deliver({
      slices: runs.map(whole),
      onWritten: (slices, fault) => {
        for (const { run, from, to } of slices) {
          const names = run.minutes
            .slice(from, to)
            .map((at) => `${run.series.deviceId}@${at - NOON}`);
          rows[fault ? 'refused' : 'stored'].push(...names);
        }
      },
    }),
  );
  return rows;
}

const devices = (count: number, valueOf: (device: number) => number) =>
  Array.from({ length: count }, (_, device) => runOf(NOON, [valueOf(device)], String(device)));

describe('BatchWriter', () => {
  it('isolates one refused point among 1,024 in two requests a halving', async () => {
    const rig = new RollupRig();
    const { stored, refused } = await deliver(
      rig,
      devices(1024, (n) => (n === 700 ? BAD : 1)),
    );
    expect([stored.length, refused]).toEqual([1023, ['700@0']]);
    expect(rig.store.requests).toHaveLength(21);
  });

  it('spends one request on a flood that is refused whole', async () => {
    const rig = new RollupRig();
    expect(
      (
        await deliver(
          rig,
          devices(500, () => BAD),
        )
      ).refused,
    ).toHaveLength(500);
    expect(rig.store.requests).toHaveLength(1);
  });

  it('does not blame an overtaken row, for which nothing was sent, when all else is refused', async () => {
    const rig = new RollupRig();
    const runs = [runOf(NOON, [NaN], 'a'), runOf(NOON, [BAD, NaN, BAD], 'b')];
    expect(await deliver(rig, runs)).toEqual({ stored: ['a@0', 'b@1'], refused: ['b@0', 'b@2'] });
    expect(rig.store.requests).toHaveLength(1);
  });

  it('spends no request on points older than the retention', async () => {
    const rig = new RollupRig();
    rig.store.horizons = [NOON + 1];
    expect(
      (
        await deliver(
          rig,
          devices(500, () => 1),
        )
      ).refused,
    ).toHaveLength(500);
    expect(rig.store.requests).toEqual([]);
  });

  it("tells of a run's rows in order while it isolates", async () => {
    const { stored } = await deliver(new RollupRig(), [runOf(NOON, [1, 1, BAD, 1, 1])]);
    expect(stored).toEqual(['a@0', 'a@1', 'a@3', 'a@4']);
  });

  it('splits on 413, and remembers the size that passed', async () => {
    const rig = new RollupRig();
    rig.store.mostPoints = 100;
    await deliver(
      rig,
      devices(400, () => 1),
    );
    expect(
      (
        await deliver(
          rig,
          devices(200, () => 2),
        )
      ).stored,
    ).toHaveLength(200);
    expect(rig.store.requests.map(({ points }) => points.length)).toEqual([
      400, 200, 100, 100, 100, 100, 100, 100,
    ]);
  });

  it.each([
    ['a write that timed out to settle', { kind: 'timed-out', detail: '' }, 30_000],
    ['as long as Retry-After says', { kind: 'overloaded', detail: '', retryAfterMs: 2000 }, 2000],
  ] as const)('waits for %s', async (_, failure, waitMs) => {
    const rig = new RollupRig();
    rig.store.fateOf = () =>
      rig.store.requests.length === 1 ? { failure, replyMs: 10 } : undefined;
    expect((await deliver(rig, [runOf(NOON, [1])])).stored).toEqual(['a@0']);
    expect(rig.store.requests.map(({ sentAtMs }) => sentAtMs)).toEqual([0, 10 + waitMs]);
  });
});
