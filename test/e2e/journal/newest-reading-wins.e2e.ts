import { faults, type ProxiedRequest, readOf, type Rig, until, writeOf } from '../../support';
import { expectExactRollups, history, range, reading, TEN, thisMinute } from '../../support/meters';
import { useRigs } from '../../support/suite';
import { dealOut, killHolder, publishAt, startWorkers, store, usageOf } from './journal-rig';

const newRig = useRigs({ env: { JOURNAL: '1m', ROLLUP_FLUSH_INTERVAL_MS: 20 } });
const NEXT_DAY = 1500;

const carrying = (text: string) => (request: ProxiedRequest) =>
  request.count('usage_journal') > 0 && request.body.includes(text);

/** Holds an original's write until another worker has acked its correction. */
async function overtake(rig: Rig, original: unknown, correction: unknown, text: string) {
  const { counts } = rig.subscription;
  const held = rig.proxy.on(carrying(text), faults.hold());
  const acked = counts.acked;
  publishAt(rig, NEXT_DAY, original);
  await until(() => held.hits.length > 0);
  publishAt(rig, NEXT_DAY + 1, correction);
  await until(() => counts.acked > acked);
  return held;
}

describe('with a journal, the newest published reading wins', () => {
  test('among three workers, over a slow original, a replay and a kill -9', async () => {
    const rig = await newRig();
    const workers = await startWorkers(rig, 3);

    const day = (usage: number) => history('day', 1440, { usage });
    (await overtake(rig, day(10), day(1), 'device_id=day usage=10 ')).release();
    await rig.allAcked();
    expect(await usageOf(rig, 'day', 'usage_1m')).toEqual(Array(1440).fill(1));

    publishAt(rig, 60, reading('replayed', 0, 10));
    await rig.allAcked();
    const recordedAt = new Date((TEN + 5) * 1000).toISOString();
    await rig.feed.publish(reading('replayed', 0, 500), { 'sluice-publish-time': recordedAt });
    await rig.allAcked();
    expect(await usageOf(rig, 'replayed', 'usage_1m')).toEqual([10]);
    expect(await usageOf(rig, 'replayed', 'usage_journal')).toEqual([500, 10]);

    const [original, correction] = [reading('killed', 0, 70), reading('killed', 0, 7)];
    const held = await overtake(rig, original, correction, 'device_id=killed usage=70 ');
    await killHolder(workers);
    held.release();
    await rig.allAcked();
    expect(await usageOf(rig, 'killed', 'usage_journal')).toEqual([70, 7]);
    expect(await usageOf(rig, 'killed', 'usage_1m')).toEqual([7]);
    await expectExactRollups(rig, 290);

    const days = ['--from', '2026-07-01', '--to', '2026-07-03'];
    const [versions, verified] = await Promise.all([
      rig.sluice(['export', ...days, '--resolution', 'journal', '--device', 'replayed']),
      rig.sluice(['verify', ...days]),
    ]);
    expect(versions.stdout.trim().split(/\r?\n/).slice(1)).toEqual([
      'replayed,2026-07-01T10:00:00Z,2026-07-01T10:00:05Z,500',
      'replayed,2026-07-01T10:00:00Z,2026-07-01T11:00:00Z,10',
    ]);
    expect(verified).toMatchObject({ code: 0, stdout: expect.stringContaining('No differences') });
  });

  test('and with 1s, six deltas add up, repeated and shuffled among three workers and a kill -9', async () => {
    const rig = await newRig({ env: { JOURNAL: '1s' } });
    const workers = await startWorkers(rig, 3);
    // One worker dies with its delta in the journal and the minute unwritten.
    const cut = rig.proxy.on(writeOf('usage_1m'), faults.swallow(), { times: 1 });
    await dealOut(rig, [{ deviceId: 'm', timestamp: TEN + 30, usage: 5 }]);
    await until(() => cut.hits.length > 0);
    await killHolder(workers);
    await until(() => rig.subscription.streams.size === 2);
    await rig.startWorker();
    const order = [0, 5, 3, 1, 0, 4, 2, 5, 1, 2, 4, 3];
    await dealOut(
      rig,
      order.map((n) => ({ deviceId: 'm', timestamp: TEN + n * 10, usage: 5 })),
    );
    await rig.allAcked();
    expect(await rig.points('usage_1m')).toMatchObject([{ time: TEN, usage: 30 }]);
    expect(await rig.points('usage_5m')).toMatchObject([{ usage: 30, samples: 1 }]);

    await store(rig, { deviceId: 'm', timestamp: TEN + 20, usage: 6 });
    expect(await usageOf(rig, 'm', 'usage_5m')).toEqual([31]);
  });

  test('also when it is switched on over stored minutes, which stay until a reading comes', async () => {
    const rig = await newRig({ env: { USAGE_FIELDS: 'usage:sum,volts:max' } });
    const before = await rig.startWorker({ JOURNAL: 'off' });
    await store(rig, history('m', 5), { ...reading('m', 1, 1), volts: 230 });
    await before.stop();

    await rig.startWorker();
    await store(rig, reading('m', 1, 6), reading('m', 5, 2));
    expect(await usageOf(rig, 'm', 'usage_journal')).toEqual([6, 2]);
    expect(await usageOf(rig, 'm', 'usage_1m')).toEqual([1, 6, 1, 1, 1, 2]);
    expect(await rig.points('usage_5m')).toMatchObject([
      { usage: 10, volts: 230, samples: 5 },
      { usage: 2, volts: null, samples: 1 },
    ]);
  });

  test('and with no rollups at all', async () => {
    const rig = await newRig({ env: { ROLLUP_INTERVALS: 'none' } });
    await rig.startWorker();
    publishAt(rig, NEXT_DAY + 1, history('m', 60, { usage: 1 }));
    await rig.allAcked();
    publishAt(rig, NEXT_DAY, history('m', 61, { usage: 10 }));
    await rig.allAcked();
    expect(await usageOf(rig, 'm', 'usage_1m')).toEqual([...range(60).map(() => 1), 10]);
    expect(await rig.points('usage_5m')).toEqual([]);
  });

  test('and a lone worker reads a live meter once, with a register and three tiers', async () => {
    const rig = await newRig();
    await rig.startWorker({ USAGE_FIELDS: 'usage:register', ROLLUP_INTERVALS: '5m,1h,1d' });
    const from = thisMinute() - 300;
    await store(rig, reading('m', 0, 100, from));
    const reads = rig.proxy.on(
      (request) => ['journal', '1m', '5m', '1h'].some((name) => readOf(`usage_${name}`)(request)),
      ({ forward }) => forward(),
    );
    for (const n of range(7)) await store(rig, reading('m', n + 1, 101 + n, from));
    expect(reads.hits.map(({ statement }) => statement)).toEqual([]);
    expect(await rig.influx.sum(rig.database, 'usage_1d')).toBe(7);
  });
});
