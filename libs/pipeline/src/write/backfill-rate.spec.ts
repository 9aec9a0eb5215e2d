import { NOW, OLD, range, start, withSpillway } from '../../../../test/support/pipeline-rig';

type Run = Awaited<ReturnType<typeof start>>;

function publishBacklog(run: Run, devices: number, days = 1) {
  for (const day of range(days))
    for (const n of range(devices)) run.publish(`m${n}`, OLD + day * 1440, 1440);
}

/** Lets time pass, and tells how many 1-minute points were sent meanwhile. */
async function during(run: Run, seconds: number) {
  const fromMs = run.clock.monotonicMs();
  await run.clock.advance(seconds * 1000);
  return run.sentBetween(fromMs, fromMs + seconds * 1000);
}

describe('a cap on backfill', () => {
  test('holds, follows a reload, and leaves the rest of the rate to live data', async () => {
    const run = await start({ rate: 5000, backfillRate: 300 });
    publishBacklog(run, 50);
    expect(Math.abs((await during(run, 10)) - 3000)).toBeLessThanOrEqual(61);
    const live = range(1000).map((n) => run.publish(`live${n}`, NOW, 1));
    await run.clock.advance(1500);
    expect(live.filter(({ acked }) => !acked)).toEqual([]);
    run.tune({ backfillRate: 2000 });
    expect(Math.abs((await during(run, 10)) - 20_000)).toBeLessThanOrEqual(401);
    run.tune({ backfillRate: undefined });
    expect(await during(run, 4)).toBeGreaterThan(19_500);
  });

  test('above the leak rate changes nothing', async () => {
    const run = await start({ rate: 1000, backfillRate: 1e6 });
    publishBacklog(run, 20);
    const sent = await during(run, 10);
    expect(sent).toBeGreaterThan(9900);
    expect(sent).toBeLessThanOrEqual(10_101);
  });

  test('of 0 writes no backfill, nacks none, and all of it is stored after the pause', async () => {
    const flowControl = { maxMessages: 40, maxBytes: 1e8, maxLeaseSeconds: Infinity };
    const run = await start({ rate: 20_000, backfillRate: 0, flowControl }, withSpillway);
    const backfill = range(60).map((n) => run.publish(`m${n}`, OLD, 1440));
    const live = run.publish('m1', NOW, 1);
    expect(await during(run, 600)).toBe(1);
    expect(live.acked).toBe(true);
    run.tune({ backfillRate: undefined });
    await run.drain();
    expect(run.sentBetween(0, Infinity)).toBe(60 * 1440 + 1);
    expect(backfill.filter(({ deliveries }) => deliveries !== 1)).toEqual([]);
  });

  test('of 0 does not turn live readings into a request each', async () => {
    const flowControl = { maxMessages: 1000, maxBytes: 1e6, maxLeaseSeconds: Infinity };
    const run = await start({ backfillRate: 0, flowControl });
    publishBacklog(run, 20);
    for (const n of range(500)) {
      run.publish(`live${n}`, NOW, 1);
      await run.clock.advance(10);
    }
    expect(run.minuteWrites().length).toBeLessThanOrEqual(21);
  });
});

describe('a latency target', () => {
  /** A server that works on one request at a time, for a while per request and per point. */
  function slowServer(run: Run, requestMs: number) {
    const server = { pointsPerSecond: 2000, writes: [] as { atMs: number; replyMs: number }[] };
    let freeAtMs = 0;
    run.store.fateOf = ({ kind, sentAtMs, points }) => {
      if (kind !== 'write') return undefined;
      freeAtMs = Math.max(freeAtMs, sentAtMs) + (points.length / server.pointsPerSecond) * 1000;
      const replyMs = freeAtMs - sentAtMs + requestMs;
      server.writes.push({ atMs: sentAtMs, replyMs });
      return { replyMs };
    };
    return server;
  }

  async function measure(run: Run, server: ReturnType<typeof slowServer>) {
    server.writes.length = 0;
    const rate = (await during(run, 10)) / 10;
    const times = server.writes.map(({ replyMs }) => replyMs).sort((a, b) => a - b);
    return { rate, p90Ms: times[Math.floor(times.length * 0.9)] };
  }

  test.each([
    [50, 2],
    [100, 2],
    [250, 20],
    [1000, 200],
  ])(
    'of %d ms finds what a server %d ms away can take, and follows it',
    async (targetLatencyMs, requestMs) => {
      const run = await start({ rate: 20_000, targetLatencyMs });
      const server = slowServer(run, requestMs);
      publishBacklog(run, 50, 4);
      for (const pointsPerSecond of [2000, 500, 4000]) {
        server.pointsPerSecond = pointsPerSecond;
        await run.clock.advance(20_000);
        const { rate, p90Ms } = await measure(run, server);
        expect(rate).toBeGreaterThan((pointsPerSecond * 2) / 3);
        expect(p90Ms).toBeLessThan(2 * targetLatencyMs);
      }
    },
  );

  test('leaves the leak rate as the ceiling, also for a distant server', async () => {
    const run = await start({ rate: 5000, targetLatencyMs: 300 });
    run.store.fateOf = () => ({ replyMs: 200 });
    publishBacklog(run, 50, 3);
    await run.clock.advance(10_000);
    const sent = await during(run, 10);
    expect(sent).toBeGreaterThan(47_500);
    expect(sent).toBeLessThanOrEqual(50_501);
  });

  test.each([2, 8, 25])('that is met in %d ms costs none of the leak rate', async (replyMs) => {
    const run = await start({ rate: 10_000, targetLatencyMs: 40 });
    run.store.fateOf = () => ({ replyMs });
    publishBacklog(run, 50, 3);
    await run.clock.advance(5000);
    expect(await during(run, 10)).toBeGreaterThan(98_000);
  });

  test('that is never met does not slow live data', async () => {
    const run = await start({ rate: 5000, targetLatencyMs: 10 });
    run.store.fateOf = () => ({ replyMs: 100 });
    publishBacklog(run, 20);
    await run.clock.advance(5000);
    expect(await during(run, 10)).toBeLessThanOrEqual(1010);
    for (const n of range(1000)) run.publish(`live${n}`, NOW, 1);
    expect(await during(run, 0.5)).toBeGreaterThanOrEqual(1000);
  });
});

test('a slowdown ends while there is nothing to write', async () => {
  const run = await start();
  run.store.fateOf = ({ sentAtMs }) =>
    sentAtMs < 65_000 ? { failure: { kind: 'overloaded', detail: '503' } } : undefined;
  run.publish('m', NOW, 1);
  await run.drain();
  expect(run.pipeline.stats.shards[0].effectiveRate).toBeLessThan(500);
  await run.clock.advance(17_000);
  expect(run.pipeline.stats.shards[0].effectiveRate).toBe(1000);
});

test('no allowance is saved up while the store holds writes back', async () => {
  const run = await start();
  const held = new Promise<void>((resolve) => run.clock.after(5000, resolve));
  const write = run.store.write.bind(run.store);
  Object.assign(run.store, {
    whenWritable: () => held,
    write: (...request: Parameters<typeof write>) => held.then(() => write(...request)),
  });
  publishBacklog(run, 50);
  expect(await during(run, 6)).toBeLessThanOrEqual(1101);
});
