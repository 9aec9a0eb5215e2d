// Runs a real pipeline on a fake clock, and compares what it foretold with what then happened.
import type { PipelineSettings, Source } from '#pipeline';
import { MemoryJobStore } from '../../../../test/support/memory-job-store';
import { createRig, OLD, range, withSpillway } from '../../../../test/support/pipeline-rig';
import { JobBoard } from '../board';
import type { JobSummary } from '../tally';
import { JobTracker } from '../tracker';
import { type QueueView, QueueWatch } from './queue-watch';

const RATE = 100;
const MAX_MESSAGES = 40;

interface Second extends QueueView {
  readonly jobs: readonly JobSummary[];
  /** Backfill is unacked, or over two seconds of live traffic are. */
  readonly isBusy: boolean;
}

async function start({
  spillway = true,
  maxMessages = MAX_MESSAGES,
  ...settings
}: Partial<PipelineSettings> & { spillway?: boolean; maxMessages?: number } = {}) {
  const flowControl = { maxMessages, maxBytes: 1e8, maxLeaseSeconds: 3600 };
  const rig = createRig({
    rate: RATE,
    capacityPoints: 2000,
    livePointsPerMinute: 1e9,
    flowControl,
    ...settings,
  });
  const { clock, broker, log } = rig;
  const stores = [new MemoryJobStore(clock)];
  const jobs = new JobTracker({ attribute: 'sluice-job', stores, clock, log });
  const { pipeline, stream } = rig.connect({ jobs, ...(spillway && withSpillway(broker)) });
  const queue = new QueueWatch(jobs, clock);
  const arrivalsOf = (source: Source) => {
    const delivered = broker.messages.filter((m) => m.source === source && m.deliveries > 0);
    return {
      full: stream.outstanding[source] >= maxMessages,
      messagesReceived: delivered.length,
      newestSentAtMs: delivered.at(-1)?.sentAtMs ?? 0,
    };
  };
  const send = (body: unknown, attributes = {}) =>
    broker.publish({ data: Buffer.from(JSON.stringify(body)), attributes });
  const seconds: Second[] = [];
  let devices = 0;

  const run = {
    ...rig,
    seconds,
    board: new JobBoard(stores, () => undefined),
    /** The live points that are published in a second of the run. */
    traffic: steadily(0) as (second: number) => number,
    /** Publishes messages of 100 points. */
    backfill(messages: number, id?: string, { total = true } = {}) {
      const attributes = id && {
        'sluice-job': id,
        ...(total && { 'sluice-job-total': `${messages}` }),
      };
      const readings = range(100).map((n) => ({ timestamp: (OLD + n) * 60, usage: 1 }));
      range(messages).forEach(() => send({ deviceId: `b${devices++}`, readings }, attributes));
    },
    /** Gives the index of the next second. */
    async pass(count: number) {
      for (let left = count; left > 0; left--) {
        const timestamp = Math.floor(clock.wallMs() / 60_000) * 60;
        for (let points = run.traffic(seconds.length); points > 0; points -= 25) {
          send(
            range(Math.min(points, 25)).map(() => ({
              deviceId: `l${devices++ % 500}`,
              timestamp,
              usage: 1,
            })),
          );
        }
        await clock.advance(1000);
        const { stats } = pipeline;
        const view = queue.look({
          stats,
          subscribers: [arrivalsOf('main'), arrivalsOf('backfill')],
          hasSpillway: spillway,
          rateShare: 1,
          halted: stats.shards[0].problems.length > 0,
        });
        const isBusy = stats.lanes.backfill.oldestAgeMs > 0 || view.liveLagMs > 3000;
        seconds.push({ ...view, jobs: jobs.known, isBusy });
      }
      return seconds.length;
    },
    /** The seconds from `from` on at which a time left was off by over a third, or was not given. */
    misses(from: number, id?: string) {
      const jobAt = ({ jobs }: Second) => jobs.find((job) => job.id === id);
      const isOver = (second: Second) =>
        id === undefined ? !second.isBusy : jobAt(second)?.state === 'done';
      const end = seconds.findIndex((second, at) => at >= from && isOver(second));
      expect(end - from).toBeGreaterThan(15);
      // A flush takes a second or two, which is over a third of the last few.
      return seconds.slice(from, end - 9).flatMap((second, at) => {
        const truth = end - from - at;
        const { ms, atLeast } = second.drain;
        const told = id === undefined ? (atLeast ? null : ms / 1000) : jobAt(second)?.etaSeconds;
        return told && Math.abs(told - truth) <= truth / 3 ? [] : [`${told} for ${truth}`];
      });
    },
  };
  await clock.advance(60_000);
  return run;
}

const steadily = (share: number) => () => share * RATE;
const onTheMinute = (share: number) => (second: number) =>
  second % 60 === 0 ? share * RATE * 60 : 0;

describe('the time left is within a third', () => {
  test.each([
    ['a burst that the worker holds', 0, 18, undefined],
    ['a burst beside live traffic at half the rate', 0.5, 18, undefined],
    ['a burst that was spilled', 0, 120, undefined],
    ['a spilled burst beside live traffic', 0.5, 120, undefined],
    ['a job beside live traffic that leaves it only its sure fifth', 0.8, 40, 'june'],
  ])('for %s', async (_, share, messages, id) => {
    const run = await start({ capacityPoints: messages > 20 ? 2000 : 5000 });
    run.traffic = steadily(share);
    await run.pass(10);
    run.backfill(messages, id);
    const from = await run.pass(2);
    await run.pass(260);
    expect(run.misses(from, id)).toEqual([]);
  });

  test.each([5, 45])('for a job that starts %i s after meters report on the minute', async (at) => {
    const run = await start({ maxMessages: 400, capacityPoints: 20_000 });
    run.traffic = onTheMinute(0.6);
    await run.pass(120 + at);
    run.backfill(50, 'june');
    const from = await run.pass(2);
    await run.pass(180);
    expect(run.misses(from, 'june')).toEqual([]);
  });

  test('for a job that waits in the spillway behind a larger one, and is queued meanwhile', async () => {
    const run = await start();
    run.backfill(200, 'large');
    await run.pass(5);
    run.backfill(60, 'second');
    const from = await run.pass(3);
    await run.pass(280);
    const states = run.seconds.flatMap(
      ({ jobs }) => jobs.find(({ id }) => id === 'second')?.state ?? [],
    );
    expect(states.filter((state, at) => state !== states[at - 1])).toEqual([
      'running',
      'queued',
      'running',
      'done',
    ]);
    for (const id of ['large', 'second', undefined]) expect(run.misses(from, id)).toEqual([]);
  });

  test('for an announced job that no worker has seen, with no spillway', async () => {
    const run = await start({ spillway: false });
    run.backfill(150, 'large');
    await run.pass(5);
    run.backfill(40, 'second');
    await run.board.announce('second', 40);
    const from = await run.pass(4);
    await run.pass(60);
    expect(await run.board.list()).toMatchObject([
      { id: 'large', state: 'running' },
      { id: 'second', state: 'queued', etaSeconds: expect.any(Number) },
    ]);
    await run.pass(150);
    for (const id of ['large', 'second', undefined]) expect(run.misses(from, id)).toEqual([]);
  });

  test('when a small job starts and ends beside a large one', async () => {
    const run = await start({ capacityPoints: 10_000 });
    run.backfill(40, 'large');
    await run.pass(10);
    run.backfill(8, 'small');
    const from = await run.pass(1);
    await run.pass(60);
    for (const id of ['large', undefined]) expect(run.misses(from, id)).toEqual([]);
  });

  test.each([
    ['a job', 0, 60],
    ['live traffic that waited in Pub/Sub', 0.5, 0],
  ])('5 s after InfluxDB returns, for %s', async (_, share, messages) => {
    const run = await start();
    run.traffic = steadily(share);
    await run.pass(40);
    run.backfill(messages, 'june');
    await run.pass(5);
    const { fateOf } = run.store;
    run.store.fateOf = () => ({ replyMs: 1, failure: { kind: 'unavailable', detail: 'away' } });
    await run.pass(90);
    if (messages > 0)
      expect(run.seconds.at(-1)?.jobs).toMatchObject([{ state: 'paused', etaSeconds: null }]);
    run.store.fateOf = fateOf;
    // The worker learns of it at its next attempt.
    const attempts = run.minuteWrites().length;
    while (run.minuteWrites().length === attempts) await run.pass(1);
    const from = await run.pass(5);
    await run.pass(150);
    expect(run.misses(from)).toEqual([]);
  });

  test("at backfill's own rate, where that is capped", async () => {
    const run = await start({ backfillRate: 20 });
    run.backfill(30, 'june');
    const from = await run.pass(2);
    await run.pass(170);
    expect(run.misses(from, 'june')).toEqual([]);
  });
});

test('the time left is "at least" while nothing counts what waits in Pub/Sub', async () => {
  const run = await start({ spillway: false });
  run.backfill(100);
  await run.pass(10);
  const { drain, jobs } = run.seconds[9];
  expect(drain.atLeast).toBe(true);
  expect(drain.ms).toBeLessThan(90_000);
  expect(jobs).toMatchObject([{ state: 'running', etaSeconds: null }]);
  const from = await run.pass(65);
  await run.pass(40);
  expect(run.misses(from)).toEqual([]);
});

test('a job that was given up halfway adds nothing to the time of a later one', async () => {
  const run = await start();
  await run.board.announce('given up', 100_000);
  await run.pass(90);
  run.backfill(60, 'june');
  const from = await run.pass(4);
  await run.pass(70);
  expect(run.misses(from)).toEqual([]);
});

describe.each([
  ['holds all that is published', 5000],
  ['is full', MAX_MESSAGES],
])('a worker that %s', (_, maxMessages) => {
  async function fallsBehind(traffic: (second: number) => number, seconds: number) {
    const run = await start({ maxMessages, capacityPoints: 200_000 });
    run.traffic = traffic;
    await run.pass(seconds);
    return run.seconds.map((second) => second.fallsBehind);
  }

  test.each([
    ['on the minute', onTheMinute],
    ['steadily', steadily],
  ])(
    'falls behind from the fourth minute on at 125%% of the rate, and never at 67%%, if meters report %s',
    async (_, pattern) => {
      expect((await fallsBehind(pattern(1.25), 380)).slice(180)).not.toContain(false);
      expect(await fallsBehind(pattern(0.67), 250)).not.toContain(true);
    },
  );

  test('does not fall behind by one burst', async () => {
    const burst = (second: number) => (second === 5 ? 150 * RATE : 10);
    expect(await fallsBehind(burst, 220)).not.toContain(true);
  });
});

test('falling behind ends within two minutes of the overload, long before the queue does', async () => {
  const run = await start({ maxMessages: 5000, capacityPoints: 200_000 });
  run.traffic = (second) => (second < 240 ? 2 * RATE : 0);
  await run.pass(240);
  expect(run.seconds.at(-1)?.fallsBehind).toBe(true);
  await run.pass(120);
  expect(run.seconds.at(-1)).toMatchObject({ fallsBehind: false, isBusy: true });
});

test('backfill falls behind while it keeps outrunning its rate, and a large job does not', async () => {
  const run = await start();
  for (let second = 0; second < 300; second++) {
    run.backfill(2);
    await run.pass(1);
  }
  expect(run.seconds.at(-1)?.fallsBehind).toBe(true);

  const other = await start();
  await other.board.announce('june', 600);
  for (let second = 0; second < 300; second++) {
    other.backfill(2, 'june', { total: false });
    await other.pass(1);
  }
  expect(other.seconds.filter(({ fallsBehind }) => fallsBehind)).toEqual([]);
});
