import { sleep } from '#common';
import { createDecoder, type Mapper } from '#readings';
import {
  createRig,
  journalLayout as layout,
  NOW,
  OLD,
  range,
  withSpillway,
} from '../../../../test/support/pipeline-rig';
import { Job } from '../model/job';
import type { Jobs } from '../model/ports';

const LARGE = 20_000;

/** The mapping changes nothing, and takes as long as a message's attribute `ms` says. */
async function start({
  capacityPoints = 500_000,
  spillway = false,
  resultBytes = 0,
  ports = {},
} = {}) {
  const flowControl = { maxMessages: 100, maxBytes: 1e8, maxLeaseSeconds: 3600 };
  const rig = createRig({ capacityPoints, flowControl, layout });
  const { clock, broker, connect, rows } = rig;
  const batches: { lane: string; length: number }[] = [];
  const mapper: Mapper = {
    async map(messages, lane) {
      const isQuick = !resultBytes && messages.every(({ attributes }) => attributes.ms === '0');
      const taken = isQuick ? messages : messages.slice(0, 1);
      batches.push({ lane, length: taken.length });
      await sleep(clock, Number(taken[0].attributes.ms));
      return taken.map(({ data }) => Buffer.from(data.toString().padEnd(resultBytes)));
    },
  };
  const decoder = createDecoder(layout, { mapper });
  const { pipeline } = connect({ decoder, ...(spillway && withSpillway(broker)), ...ports });
  await clock.advance(60_000);

  return {
    clock,
    pipeline,
    batches,
    publish(
      deviceId: string,
      from: number,
      values: number[],
      {
        ms = 0,
        bytes = 0,
        source = 'main',
        job = '',
      }: Partial<{ ms: number; bytes: number; job: string; source: 'main' | 'backfill' }> = {},
    ) {
      const readings = values.map((usage, n) => ({ timestamp: (from + n) * 60, usage }));
      const data = Buffer.from(JSON.stringify({ deviceId, readings }).padEnd(bytes));
      return broker.publish({ data, attributes: { ms: String(ms), job }, source });
    },
    stored: (tier: number, from: number, to: number) => rows(tier, 'm', from, to),
    drain: () => rig.drain(),
  };
}

test('messages that come close together are mapped in one batch', async () => {
  const run = await start();
  for (const n of range(20)) {
    run.publish(`m${n}`, NOW, [1]);
    await run.clock.advance(1);
  }
  await run.drain();
  expect(run.batches).toEqual([{ lane: 'live', length: 20 }]);
});

describe.each([
  ['a large body', { ms: 60_000, bytes: LARGE }],
  ['the backfill subscription', { ms: 60_000, source: 'backfill' }],
] as const)('slow backfill, known by %s,', (_, slow) => {
  test.each([
    ['a recent minute', NOW - (NOW % 5) - 5],
    ['an old minute', OLD - (OLD % 5)],
  ])('is passed by a correction of %s, which it does not undo', async (_, window) => {
    const run = await start();
    const backfill = run.publish('m', window, [1, 1, 1, 1, 1], slow);
    await run.clock.advance(1000);
    const correction = run.publish('m', window + 2, [7]);
    expect(await run.clock.advanceUntil(() => correction.acked, 5000)).toBe(true);
    expect(backfill.acked).toBe(false);
    await run.drain();
    expect(run.stored(0, window, window + 5)).toEqual([1, 1, 7, 1, 1]);
    expect(run.stored(1, window, window + 5)).toEqual([11, 5]);
  });

  test('does not undo the correction after waiting for room either', async () => {
    const run = await start({ capacityPoints: 1000 });
    run.publish('other', OLD, Array<number>(70_000).fill(1), { source: 'backfill' });
    await run.clock.advance(10);
    run.publish('m', NOW - 20, Array<number>(20).fill(1), slow);
    await run.clock.advance(1000);
    run.publish('m', NOW - 1, [7]);
    await run.clock.advance(61_000);
    expect(run.pipeline.stats.lanes.backfill.waitingMessages).toBe(1);
    await run.drain();
    expect(run.stored(0, NOW - 2, NOW)).toEqual([1, 7]);
  });
});

test('a large correction is not undone by the slow live message that it passes', async () => {
  const run = await start();
  run.publish('m', NOW, [1], { ms: 3000 });
  await run.clock.advance(1000);
  run.publish('m', NOW, [7], { bytes: LARGE });
  await run.drain();
  expect(run.stored(0, NOW, NOW + 1)).toEqual([7]);
});

test('unmapped backfill is spilled before it can fill the flow control', async () => {
  const run = await start({ spillway: true });
  for (const n of range(300)) run.publish(`m${n}`, OLD, [1], { ms: 1000, bytes: LARGE });
  const live = run.publish('live', NOW, [1]);
  expect(await run.clock.advanceUntil(() => live.acked, 5000)).toBe(true);
  await run.drain();
  expect(run.pipeline.stats.shards[0].pointsStored).toBe(301);
  expect(run.batches).toHaveLength(301);
});

test('mapping stops while its results cannot be decoded', async () => {
  const run = await start({ capacityPoints: 1, resultBytes: 2 ** 21 });
  run.publish('other', OLD, Array<number>(9000).fill(1), { source: 'backfill' });
  for (const n of range(40)) run.publish(`m${n}`, OLD, [1], { source: 'backfill' });
  await run.clock.advance(1000);
  // One is in the bucket, and 16 MiB wait for room.
  expect(run.batches).toHaveLength(9);
  await run.drain();
  expect(run.pipeline.stats.outcomes.stored).toBe(41);
});

test('a message keeps its place when a reload removes the mapping', async () => {
  const run = await start();
  run.publish('m', NOW, [1], { ms: 3000 });
  await run.clock.advance(100);
  run.pipeline.decoder = createDecoder(layout);
  run.publish('m', NOW, [7]);
  await run.drain();
  expect(run.stored(0, NOW, NOW + 1)).toEqual([7]);
});

test('a message that could not be spilled stays before a later one of its batch', async () => {
  const spill = jest.fn(() => Promise.reject(new Error('down')));
  const run = await start({ ports: { spillway: { spill } } });
  for (const n of range(25)) run.publish(`m${n}`, OLD, [1], { ms: n ? 0 : 1000, bytes: LARGE });
  run.publish('m', OLD, [1], { bytes: LARGE });
  await run.clock.advanceUntil(() => spill.mock.calls.length > 0, 500);
  run.publish('m', OLD, [7], { bytes: LARGE });
  await run.drain();
  expect(spill).toHaveBeenCalledTimes(1);
  expect(run.batches.map(({ length }) => length)).toEqual([1, 26]);
  expect(run.stored(0, OLD, OLD + 1)).toEqual([7]);
});

test('a small job is not spilled with the large one that crowds the mapping', async () => {
  const known = new Map(['large', 'small'].map((id) => [id, new Job(id)]));
  const jobs = {
    idOf: ({ attributes }: { attributes: Record<string, string> }) => attributes.job || undefined,
    receive: (id: string) => known.get(id),
    isCancelled: () => false,
    onCancellation: () => undefined,
    report: () => Promise.resolve(),
  } as unknown as Jobs;
  const run = await start({ spillway: true, ports: { jobs } });
  for (const n of range(60)) run.publish(`l${n}`, OLD, [1], { ms: 1000, job: 'large' });
  for (const n of range(5)) run.publish(`s${n}`, OLD, [1], { ms: 1000, job: 'small' });
  await run.drain();
  expect(run.pipeline.stats.outcomes).toMatchObject({ stored: 65, spilled: 35 });
});
