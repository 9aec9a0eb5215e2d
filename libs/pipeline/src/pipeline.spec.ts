import { createDecoder, type RawMessage } from '#readings';
import {
  journalLayout,
  layout,
  NOW,
  OLD,
  range,
  start,
  withSpillway,
} from '../../../test/support/pipeline-rig';
import type { Spillway } from './model/ports';

const manySeries = (name: string, count: number, minute = NOW) => ({
  data: Buffer.from(
    JSON.stringify(
      range(count).map((n) => ({
        deviceId: `${name}${n}`.padEnd(200, 'x'),
        timestamp: minute * 60,
        usage: 1,
      })),
    ),
  ),
});

describe('the faults of the obvious implementation', () => {
  test('silence does not strand the bucket: a burst drains at the full rate', async () => {
    const run = await start();
    for (const n of range(10)) run.publish(`m${n}`, OLD, 1440);
    await run.drain();
    const writes = run.minuteWrites();
    const seconds = (writes.at(-1)!.sentAtMs - writes[0].sentAtMs) / 1000;
    expect(14_400 / seconds).toBeGreaterThan(1000);
    expect(14_400 / seconds).toBeLessThan(1010);
  });

  test('idle time is not banked for the next burst', async () => {
    const run = await start();
    run.publish('m', OLD, 5000);
    await run.drain();
    expect(run.sentBetween(60_000, 61_001)).toBeLessThanOrEqual(1101);
  });

  test('many small messages are throttled like one large one', async () => {
    const run = await start({ rate: 10 });
    for (const n of range(500)) run.publish(`m${n}`, NOW, 1);
    await run.clock.advance(10_000);
    expect(run.sentBetween(0, Infinity)).toBeLessThanOrEqual(102);
    expect(run.sentBetween(0, Infinity)).toBeGreaterThanOrEqual(100);
  });

  test('a batch that never fills is rolled up, and a window split across batches is whole', async () => {
    const run = await start({ batchPoints: 3 });
    run.publish('m', OLD, 3);
    await run.drain(500);
    run.publish('m', OLD + 3, 2);
    await run.drain(1500);
    expect(run.stored(1, 'm', OLD)).toEqual([5, 5]);
  });
});

describe('memory is bounded', () => {
  test('a message larger than the whole bucket goes through', async () => {
    const run = await start({ capacityPoints: 100 });
    run.publish('m', OLD, 10);
    run.publish('m', OLD + 10, 1440);
    await run.drain(3000);
    expect(run.pipeline.stats.shards[0].pointsStored).toBe(1450);
  });

  test('what is handed over past the flow control waits undecoded, and is never nacked', async () => {
    const flowControl = { maxMessages: 10, maxBytes: 1e6, maxLeaseSeconds: 3600 };
    const run = await start({ capacityPoints: 500, flowControl });
    const messages = range(5000).map((n) => run.publish(`m${n}`, OLD, 1));
    await run.clock.advance(10);
    const { heldPoints, waitingMessages } = run.pipeline.stats.lanes.backfill;
    expect([waitingMessages, heldPoints]).toEqual([4680, 320]);
    await run.drain();
    expect(run.pipeline.stats.outcomes.stored).toBe(5000);
    expect(Math.max(...messages.map(({ deliveries }) => deliveries))).toBe(1);
  });

  test('the bucket counts the memory of series, not only points', async () => {
    const run = await start({ capacityPoints: 130_000, rate: 50_000 });
    for (const name of 'abcd') run.broker.publish(manySeries(name, 4000));
    await run.clock.advance(10);
    expect(run.pipeline.stats.lanes.live).toMatchObject({ heldPoints: 12_000, waitingMessages: 1 });
    await run.drain();
    expect(run.pipeline.stats).toMatchObject({ heldBytes: 0, outcomes: { stored: 4 } });
  });

  test('a large body is not decoded beside an oversize message, and with a spillway holds up no live data', async () => {
    const decoder = createDecoder(layout);
    const decode = jest.fn((message: RawMessage, atMs: number) =>
      decoder.decodeInSteps(message, atMs),
    );
    const run = await start({ capacityPoints: 130_000, rate: 5000 }, (broker) => ({
      ...withSpillway(broker),
      decoder: { ...decoder, decodeInSteps: decode },
    }));
    for (const name of 'ab') run.broker.publish(manySeries(name, 13_000));
    const live = run.publish('live', NOW, 1);
    expect(await run.clock.advanceUntil(() => live.acked, 1500)).toBe(true);
    expect(decode).toHaveBeenCalledTimes(2);
    await run.drain();
    expect(run.pipeline.stats.shards[0].pointsStored).toBe(26_001);
  });

  test('what a mapping makes counts against the bound', async () => {
    const decoder = createDecoder(layout);
    const reshape = ([message]: readonly RawMessage[]) =>
      Promise.resolve([{ ...message, data: Buffer.from(message.data.toString().padEnd(2 ** 20)) }]);
    const flowControl = { maxMessages: 100, maxBytes: 1e6, maxLeaseSeconds: 3600 };
    const run = await start({ capacityPoints: 1, flowControl }, () => ({
      decoder: { ...decoder, reshape },
    }));
    for (const n of range(40)) run.publish(`m${n}`, NOW, 1);
    await run.clock.advance(51);
    expect(run.pipeline.stats.heldBytes / 2 ** 20).toBeCloseTo(16, 0);
    await run.drain();
    expect(run.pipeline.stats).toMatchObject({ heldBytes: 0, outcomes: { stored: 40 } });
  });

  test('whole days of many meters leave nothing in the cache, and need no read', async () => {
    const run = await start({ rate: 100_000, batchPoints: 1e6 });
    for (const n of range(20)) run.publish(`m${n}`, OLD, 1440);
    await run.drain();
    expect(run.pipeline.stats.shards[0]).toMatchObject({ cacheBytes: 0, seriesRead: 0 });
  });

  test('a small bucket does not slow the leak', async () => {
    const run = await start({ capacityPoints: 200 });
    for (const n of range(100)) run.publish(`m${n}`, OLD, 50);
    await run.drain(6200);
  });
});

describe('live data goes first', () => {
  test('a device that floods is moved to backfill, and is stored', async () => {
    const run = await start({ rate: 10 });
    for (const n of range(300)) run.publish('flood', NOW, 1, n);
    await run.clock.advance(10);
    expect(run.pipeline.stats.pointsIn).toEqual({ live: 120, backfill: 180 });
    await run.drain();
    expect(run.stored(1, 'flood', NOW)).toEqual([299, 1]);
  });

  test('a message larger than the bucket leaves live data its fifth of the room', async () => {
    const run = await start({ capacityPoints: 2000 });
    run.publish('month', OLD, 10_000);
    const live = range(100).map((n) => run.publish(`m${n}`, NOW, 1));
    await run.clock.advance(1500);
    expect(live.filter(({ acked }) => !acked)).toEqual([]);
  });

  test("a live rollup does not wait for the reads of a backlog's scattered windows", async () => {
    const run = await start({ rate: 20_000, readRate: 2500 });
    const readings = range(365).map((day) => ({ timestamp: (OLD - day * 1440) * 60, usage: 1 }));
    for (const n of range(60)) {
      run.broker.publish({ data: Buffer.from(JSON.stringify({ deviceId: `m${n}`, readings })) });
    }
    await run.clock.advance(2000);
    const live = run.publish('live', NOW, 1);
    expect(await run.clock.advanceUntil(() => live.acked, 3000)).toBe(true);
    await run.drain();
  });

  test('a correction beats an earlier reading whose spill then fails', async () => {
    let failSpill = (): void => undefined;
    const spill = () =>
      new Promise<void>((_, reject) => (failSpill = () => reject(new Error('no'))));
    const run = await start({ capacityPoints: 2000, layout: journalLayout }, () => ({
      spillway: { spill },
    }));
    run.publish('other', OLD, 3000);
    run.publish('m', NOW - 1000, 1005);
    await run.clock.advance(1000);
    const correction = run.publish('m', NOW + 2, 1, 6);
    await run.clock.advanceUntil(() => correction.acked, 5000);
    failSpill();
    await run.drain();
    expect(run.stored(1, 'm', NOW)).toEqual([10, 5]);
    expect(run.pipeline.stats.heldBytes).toBe(0);
  });

  test.each([true, false])(
    'a waiting message is written once while a slow spill of it is open (it succeeds: %s)',
    async (succeeds) => {
      const open: (() => void)[] = [];
      const spillway = { problem: 'no subscription' as string | undefined };
      const run = await start({ rate: 1000, capacityPoints: 2000 }, (broker) => ({
        spillway: Object.assign(spillway, {
          spill: async (message) => {
            await new Promise<void>((resolve) => open.push(resolve));
            if (!succeeds) throw new Error('no');
            broker.spill(message);
          },
        } satisfies Spillway),
      }));
      for (const n of range(4)) run.publish(`m${n}`, OLD, 1440);
      await run.clock.advance(100);
      spillway.problem = undefined;
      // The first message is stored meanwhile, which makes room for one that is being spilled.
      await run.clock.advance(4000);
      expect(open).toHaveLength(3);
      spillway.problem = 'no subscription';
      for (const end of open) end();
      await run.drain();
      expect(run.pipeline.stats.outcomes.spilled).toBe(succeeds ? 3 : 0);
      expect(run.minuteWrites().flatMap(({ points }) => points)).toHaveLength(4 * 1440);
    },
  );

  test('backfill that came while the spillway was not known to be safe is spilled once it is', async () => {
    const spillway = { problem: 'no subscription' as string | undefined };
    const run = await start({ capacityPoints: 2000 }, (broker) => ({
      spillway: Object.assign(spillway, withSpillway(broker).spillway),
    }));
    for (const n of range(20)) run.publish(`m${n}`, OLD, 1440);
    await run.clock.advance(600);
    expect(run.pipeline.stats).toMatchObject({
      spillwayProblem: 'no subscription',
      outcomes: { spilled: 0 },
    });
    spillway.problem = undefined;
    await run.clock.advance(600);
    expect(run.pipeline.stats.outcomes.spilled).toBe(19);
    await run.drain();
  });

  test('a spillway that is absent is no problem, and is used once it appears', async () => {
    const flowControl = { maxMessages: 20, maxBytes: 1e8, maxLeaseSeconds: 3600 };
    const spillway = { absent: true, problem: 'not found' as string | undefined };
    const run = await start({ capacityPoints: 2000, flowControl }, (broker) => ({
      spillway: Object.assign(spillway, withSpillway(broker).spillway),
    }));
    for (const n of range(20)) run.publish(`m${n}`, OLD, 1440);
    await run.clock.advance(600);
    expect(run.pipeline.stats).toMatchObject({
      spillwayProblem: undefined,
      outcomes: { spilled: 0 },
    });
    expect(run.logs).toMatchObject([{ message: expect.stringContaining('Run `sluice setup`') }]);
    Object.assign(spillway, { absent: false, problem: undefined });
    await run.drain();
    expect(run.pipeline.stats.outcomes).toMatchObject({ spilled: 19, stored: 20 });
  });

  test('a large body that waits for memory holds up no live data, even with no spillway', async () => {
    const run = await start({ capacityPoints: 130_000, rate: 5000 });
    for (const name of 'abc') run.broker.publish(manySeries(name, 13_000));
    const live = run.publish('live', NOW, 1);
    expect(await run.clock.advanceUntil(() => live.acked, 1500)).toBe(true);
    await run.drain();
    expect(run.pipeline.stats.shards[0].pointsStored).toBe(39_001);
  });

  test('a correction beats an earlier reading that still waits for room', async () => {
    const run = await start({ capacityPoints: 2000, layout: journalLayout });
    run.publish('other', OLD, 3000);
    run.publish('m', NOW - 1000, 1005);
    await run.clock.advance(1000);
    const correction = run.publish('m', NOW + 2, 1, 6);
    await run.clock.advanceUntil(() => run.stored(0, 'm', NOW + 2).length > 0, 5000);
    expect(run.pipeline.stats.lanes.backfill.waitingMessages).toBe(1);
    await run.drain();
    expect([correction.deliveries, run.stored(1, 'm', NOW)]).toEqual([1, [10, 5]]);
  });

  test("with a spillway, a shard that is down holds up no other shard's live data", async () => {
    const run = await start({}, withSpillway, ['a', 'b']);
    run.store.fateOf = () => ({ failure: { kind: 'unavailable', detail: 'away' } });
    run.publish('a1', NOW, 1);
    for (const n of range(20)) run.publish(`a-queued${n}`, OLD, 1440);
    await run.clock.advance(3000);
    const [down, up] = [run.publish('a2', NOW, 1), run.publish('b1', NOW, 1)];
    await run.clock.advance(2000);
    expect([down.acked, up.acked, run.pipeline.stats.outcomes.spilled]).toEqual([true, true, 22]);
    run.store.fateOf = () => undefined;
    await run.drain();
    expect(run.stored(1, 'a2', NOW)).toEqual([1, 1]);
    expect(run.pipeline.stats).toMatchObject({ heldBytes: 0, outcomes: { stored: 23 } });
    // Only the write that was open goes on, so little is written a second time.
    expect(run.sentBetween(65_000, Infinity)).toBeLessThanOrEqual(20 * 1440 + 2 + 101);
  });
});

test("a device's readings keep their order within a lane, however they wait and are read", async () => {
  const run = await start({ capacityPoints: 300, layout: journalLayout });
  // They are published in one tick, so the journal cannot tell which is the later.
  for (const n of range(20)) run.publish('m', OLD, n % 2 ? 1 : 100, n + 1);
  await run.drain();
  expect(run.rows(0, 'm', OLD, OLD + 2)).toEqual([20, 19]);
});

test('numeric keys that USAGE_FIELDS lacks are logged once each, and only a few are kept', async () => {
  const run = await start();
  const send = (more: object) => {
    const body = { deviceId: 'm', timestamp: NOW * 60, usage: 1, ...more };
    run.broker.publish({ data: Buffer.from(JSON.stringify(body)) });
  };
  for (const more of [{ kwh: 1 }, { kwh: 2 }, { 'a\nb': 3 }, {}]) send(more);
  await run.drain();
  expect(run.logs.map(({ message }) => /lacks: (.*)\. Add/.exec(message)?.[1])).toEqual([
    '"kwh"',
    String.raw`"kwh", "a\nb"`,
  ]);
  expect(run.pipeline.stats.warnings['unlisted-keys']).toMatchObject({ count: 3 });
  for (const n of range(100)) send({ [`${n}`.padEnd(5000, 'x')]: 1 });
  await run.drain();
  expect(run.logs).toHaveLength(12);
  expect(run.pipeline.stats.warnings['unlisted-keys']!.problem.length).toBeLessThan(1000);
});

test('a shutdown leaves the leases to run out while a timed-out write may still land', async () => {
  const run = await start();
  run.store.fateOf = () => ({ failure: { kind: 'timed-out', detail: 'slow' } });
  const message = run.publish('m', NOW, 1);
  await run.clock.advance(1000);
  void run.pipeline.stop(20_000);
  await run.clock.advance(45_000);
  expect([message.deliveries, message.acked]).toEqual([1, false]);
});

test.each([200, 1000])(
  'an InfluxDB that takes %d ms to answer still gets the leak rate',
  async (replyMs) => {
    const run = await start({ rate: 5000 });
    run.store.fateOf = () => ({ replyMs });
    for (const day of range(4))
      for (const n of range(20)) run.publish(`m${n}`, OLD + day * 1440, 1440);
    await run.clock.advance(15_000);
    expect(run.sentBetween(65_000, 75_000)).toBeGreaterThan(47_500);
    expect(run.sentBetween(65_000, 75_000)).toBeLessThanOrEqual(50_501);
  },
);

test('bad messages that cannot be dead-lettered leave most of the flow control to good ones', async () => {
  let full = true;
  const send = jest.fn(() =>
    full ? Promise.reject(new Error('the files are full')) : Promise.resolve(),
  );
  const flowControl = { maxMessages: 100, maxBytes: 1e6, maxLeaseSeconds: 3600 };
  const run = await start({ flowControl }, () => ({ deadLetters: { send } }));
  for (const n of range(500)) run.broker.publish({ data: Buffer.from(`bad ${n}`) });
  await run.clock.advance(30_000);
  expect(run.pipeline.stats).toMatchObject({
    heldMessages: 25,
    deadLetterProblem: 'the files are full',
  });
  expect(send.mock.calls.length).toBeLessThan(500 + 25 * 12);
  full = false;
  await run.drain();
  expect(run.pipeline.stats).toMatchObject({
    deadLetterProblem: undefined,
    outcomes: { 'dead-lettered': 500 },
  });
});

describe('an overloaded InfluxDB', () => {
  test('gets a slower rate, which is back within 20 s of good replies with no catch-up', async () => {
    const run = await start();
    for (const n of range(40)) run.publish(`m${n}`, OLD, 1440);
    run.store.fateOf = ({ sentAtMs }) =>
      sentAtMs < 70_000 ? { failure: { kind: 'overloaded', detail: '503' } } : undefined;
    await run.drain();
    const goodMs = run.minuteWrites().find(({ sentAtMs }) => sentAtMs >= 70_000)!.sentAtMs;
    const seconds = range(25).map((s) =>
      run.sentBetween(goodMs + s * 1000, goodMs + s * 1000 + 1000),
    );
    expect(seconds[0]).toBeLessThan(200);
    expect(seconds[19]).toBeGreaterThan(940);
    expect(Math.max(...seconds)).toBeLessThanOrEqual(1101);
  });
});
