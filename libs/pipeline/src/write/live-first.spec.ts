import { createLayout, type LayoutOptions } from '#readings';
import { createRig, NOW, range } from '../../../../test/support/pipeline-rig';

const DAY = 1440;
const WINDOW = NOW - 20 * DAY;
const REGISTERS: LayoutOptions = {
  fields: [{ name: 'usage', fn: 'register', int: false }],
  intervals: [
    { name: '5m', minutes: 5 },
    { name: '1h', minutes: 60 },
    { name: '1d', minutes: DAY },
  ],
};

/** A worker at the default rates, on a server that takes 5 ms a request and more for each row it reads. */
async function start(options: LayoutOptions = {}, overrides = {}) {
  const layout = createLayout({ journal: 'auto', ...options });
  const flowControl = { maxMessages: 20_000, maxBytes: 1e8, maxLeaseSeconds: 3600 };
  const rig = createRig({ layout, rate: 5000, readRate: 2500, flowControl, ...overrides });
  const { clock, broker, store } = rig;
  Object.assign(store, { slotSeconds: 1, fields: layout.fields });
  store.fateOf = ({ kind, tier, spans }) => {
    const read = kind === 'read' && tier === 0 ? spans : [];
    const rows = read.reduce((sum, span) => sum + store.database.rows(0, span).minutes.length, 0);
    return { replyMs: 5 + rows / 400 };
  };
  const worker = rig.connect({});
  await clock.advance(1000);
  const send = (body: unknown) => broker.publish({ data: Buffer.from(JSON.stringify(body)) });

  /** Sends one live reading after another until all is acked, and gives the longest wait for an ack. */
  async function slowestLiveMs(
    readingOf = (n: number): object => ({ deviceId: `live${n}`, usage: 1 }),
  ) {
    let slowest = 0;
    for (let n = 0; broker.unacked > 0; n++) {
      const sentAtMs = clock.monotonicMs();
      const live = send({ timestamp: NOW * 60, ...readingOf(n) });
      await clock.advanceUntil(() => live.acked, 60_000);
      slowest = Math.max(slowest, clock.monotonicMs() - sentAtMs);
    }
    return slowest;
  }
  return { ...rig, ...worker, send, slowestLiveMs };
}

describe('a live reading is rolled up within 3 s', () => {
  test('beside one reading for each of many registers, with three tiers', async () => {
    const run = await start(REGISTERS);
    run.send(range(8000).map((n) => ({ deviceId: `m${n}`, timestamp: WINDOW * 60, usage: 9 })));
    expect(await run.slowestLiveMs()).toBeLessThan(3000);
    expect(run.stored(1, 'm7999', WINDOW)).toEqual([0, 1]);
  });

  test('beside late dips amid two weeks of minutes, also if it is of the same register', async () => {
    const run = await start(REGISTERS);
    const meters = range(100);
    for (const n of meters) {
      for (let row = -7 * DAY; row < 7 * DAY; row++) {
        const point = { key: `device_id=m${n}`, minute: WINDOW + row, values: [100_000 + row] };
        run.store.database.put(0, point);
      }
      run.send({ deviceId: `m${n}`, timestamp: (WINDOW + 2) * 60, usage: 500 });
    }
    const lastValue = 100_000 + 7 * DAY - 1;
    const sameRegister = (n: number) => ({ deviceId: `m${99 - n}`, usage: lastValue + 40 });
    expect(await run.slowestLiveMs(sameRegister)).toBeLessThan(3000);
    // The dips took long enough to have held a live reading up.
    expect(run.clock.monotonicMs()).toBeGreaterThan(6000);
    for (const n of meters) expect(run.stored(1, `m${n}`, WINDOW)).toEqual([5, 5]);
    expect(run.stored(1, 'm99', NOW - 5)[0]).toBe(40);
  });

  test('beside three messages that are each too large for the bucket', async () => {
    const run = await start({}, { capacityPoints: 100_000 });
    const idOf = (n: number) => `${n}`.padEnd(200, 'x');
    for (const minute of [NOW - 3, NOW - 2, NOW - 1]) {
      run.send(range(13_000).map((n) => ({ deviceId: idOf(n), timestamp: minute * 60, usage: 1 })));
    }
    expect(await run.slowestLiveMs()).toBeLessThan(3000);
    expect(run.stored(1, idOf(12_999), NOW - 5)).toEqual([3, 3]);
  });

  test('beside a register whose every third reading is stuck', async () => {
    const run = await start(REGISTERS);
    const readings = range(10 * DAY + 1).map((row) => ({
      timestamp: (WINDOW + row) * 60,
      usage: row % 3 === 1 ? 500 : 100_000 + row,
    }));
    run.send({ deviceId: 'm', readings });
    expect(await run.slowestLiveMs()).toBeLessThan(3000);
    const rises = run.rows(3, 'm').filter((_, column) => column % 2 === 0);
    expect(rises.reduce((sum, rise) => sum + rise)).toBe(10 * DAY);
  });
});

test('a window that both lanes touch is exact in every tier, however their steps interleave', async () => {
  const run = await start(
    { intervals: REGISTERS.intervals },
    { readRate: 50, flushIntervalMs: 30 },
  );
  const meters = range(100);
  for (const n of meters) {
    const readings = [NOW - 50, NOW - 4].map((minute) => ({ timestamp: minute * 60, usage: 1 }));
    run.send({ deviceId: `m${n}`, readings });
  }
  for (const n of meters) {
    run.send({ deviceId: `m${(n * 37) % 100}`, timestamp: (NOW - 2) * 60, usage: 10 });
    await run.clock.advance(150);
  }
  await run.drain();
  expect(run.pipeline.stats.pointsIn).toEqual({ live: 100, backfill: 200 });
  for (const n of meters) {
    expect(run.stored(1, `m${n}`, NOW - 5)).toEqual([11, 2]);
    expect([run.rows(2, `m${n}`), run.rows(3, `m${n}`)]).toEqual([
      [12, 3],
      [12, 3],
    ]);
  }
});

test('minutes that have fallen behind the journal catch up at its pace, not in a lump', async () => {
  const run = await start({}, { rate: 1000 });
  let stalls = 1;
  run.store.fateOf = ({ kind, tier, sentAtMs }) =>
    kind === 'write' && tier === 0 && sentAtMs > 5000 && stalls-- > 0
      ? { replyMs: 10_000 }
      : undefined;
  for (const n of range(20)) run.publish(`m${n}`, WINDOW, DAY);
  await run.drain();
  const seconds = range(15).map((s) => run.sentBetween(16_000 + s * 1000, 17_000 + s * 1000));
  expect(Math.min(...seconds)).toBeGreaterThan(1000);
  expect(Math.max(...seconds)).toBeLessThan(1600);
});

test('a large message is decoded in steps, and the next message still comes after it', async () => {
  const run = await start({}, { rate: 1e6, readRate: 1e6 });
  const first = NOW - 30 * DAY;
  run.send(range(41_000).map((n) => ({ deviceId: 'm', timestamp: (first + n) * 60, usage: 1 })));
  run.send({ deviceId: 'm', timestamp: first * 60, usage: 7 });
  await run.clock.advanceUntil(() => run.pipeline.stats.heldMessages === 2, 1000);
  expect(run.pipeline.stats).toMatchObject({ heldMessages: 2, pointsIn: { backfill: 0 } });
  await run.clock.advanceUntil(() => run.broker.unacked === 0, 60_000);
  expect(run.stored(1, 'm', first)[0]).toBe(11);
});
