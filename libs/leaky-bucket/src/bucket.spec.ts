import fc from 'fast-check';
import type { Lane } from './allowance';
import { Bucket } from './bucket';

interface TestParcel {
  deviceId: string;
  lane: Lane;
  points: number;
  order: number;
  taken: number;
  next: this | undefined;
}

let order = 0;
const run = (deviceId: string, lane: Lane, points: number): TestParcel => ({
  deviceId,
  lane,
  points,
  order: order++,
  taken: 0,
  next: undefined,
});

function bucketOf(...runs: TestParcel[]) {
  const bucket = new Bucket<TestParcel>();
  for (const each of runs) bucket.add(each);
  return bucket;
}

function leak(bucket: Bucket<TestParcel>, times: number, points: number) {
  for (let n = 0; n < times; n++) bucket.release(bucket.take(points));
}

describe('Bucket', () => {
  test.each([1, 7, 100])('backfill gets a fifth beside live, in takes of %d', (size) => {
    const [old, live] = [run('a', 'backfill', 9999), run('b', 'live', 9999)];
    leak(bucketOf(old, live), 3500 / size, size);
    expect([live.taken, old.taken]).toEqual([2800, 700]);
  });

  test('either lane gets all that the other leaves', () => {
    const [old, live] = [run('a', 'backfill', 150), run('b', 'live', 10)];
    const bucket = bucketOf(old, live);
    leak(bucket, 1, 100);
    expect([live.taken, old.taken]).toEqual([10, 90]);
    const more = run('b', 'live', 1000);
    bucket.add(more);
    leak(bucket, 5, 100);
    expect([more.taken, old.taken]).toEqual([440, 150]);
  });

  test("one meter's year does not block another's hour", () => {
    const hour = run('b', 'backfill', 60);
    leak(bucketOf(run('a', 'backfill', 525_600), hour), 15, 100);
    expect(hour.taken).toBe(60);
  });

  test('discarded runs leave no trace, and the rest keep their order', () => {
    const runs = ['a', 'a', 'a', 'b', 'c'].map((id) => run(id, 'live', 10));
    const bucket = bucketOf(...runs);
    const out = bucket.take(4);
    bucket.discard((each) => [0, 2, 3].includes(runs.indexOf(each)));
    expect([bucket.points, bucket.readyPoints]).toEqual([20, 10]);
    const later = [run('a', 'live', 1), run('b', 'live', 1)];
    for (const each of later) bucket.add(each);
    bucket.release(out);
    expect(bucket.take(100).map(({ run }) => run)).toEqual([runs[1], later[0], runs[4], later[1]]);
  });

  test('every point leaves once, in order, and no device is out twice', () => {
    const step = fc.oneof(
      fc.tuple(
        fc.constantFrom('a', 'b', 'c'),
        fc.constantFrom<Lane>('live', 'backfill'),
        fc.integer({ min: 1, max: 3000 }),
      ),
      fc.integer({ min: 1, max: 2000 }),
      fc.constant('release' as const),
    );
    fc.assert(
      fc.property(fc.array(step, { size: 'medium' }), (steps) => {
        const bucket = bucketOf();
        const out: ReturnType<typeof bucket.take>[] = [];
        const queues = new Map<string, TestParcel[]>();
        const reached = new Map<TestParcel, number>();
        const take = (most: number) => {
          const expected = Math.min(most, bucket.readyPoints);
          const busy = out.flat().map(({ run }) => run.deviceId);
          const slices = bucket.take(most);
          expect(slices.reduce((sum, { from, to }) => sum + to - from, 0)).toBe(expected);
          for (const { run, from, to } of slices) {
            const queue = queues.get(run.deviceId + run.lane)!;
            expect(busy).not.toContain(run.deviceId);
            expect([run.order, from]).toEqual([queue[0].order, reached.get(run) ?? 0]);
            reached.set(run, to);
            if (to === run.points) queue.shift();
          }
          out.push(slices);
        };
        for (const each of steps) {
          if (each === 'release') bucket.release(out.shift() ?? []);
          else if (typeof each === 'number') take(each);
          else {
            const added = run(...each);
            queues.set(each[0] + each[1], [...(queues.get(each[0] + each[1]) ?? []), added]);
            bucket.add(added);
          }
        }
        for (const slices of out.splice(0)) bucket.release(slices);
        take(1e9);
        expect([bucket.points, [...queues.values()].flat()]).toEqual([0, []]);
      }),
      { seed: 3, numRuns: 200 },
    );
  });
});
