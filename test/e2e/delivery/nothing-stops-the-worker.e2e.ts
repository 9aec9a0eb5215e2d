import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { faults, ROOT, until, writeOf } from '../../support';
import { expectExactRollups, liveReading, range, reading, thisMinute } from '../../support/meters';
import { useRigs } from '../../support/suite';
import { fieldNames, WORST_BODIES, worstMessage } from '../replay/worst-bodies';

const newRig = useRigs();
const unit = readFileSync(join(ROOT, 'deploy/sluice.service'), 'utf8');
const shippedHeapLimit = { nodeArgs: [/--max-old-space-size=\d+/.exec(unit)![0]] };

describe('under the shipped heap limit', () => {
  test('three messages of 200,000 series each are taken in turn, and millions of keys are refused by name', async () => {
    const rig = await newRig({
      env: { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 1e6, ROLLUP_INTERVALS: 'none', JOURNAL: 'off' },
    });
    // Indexing so many series would take InfluxDB minutes, and it is the worker that is tested.
    rig.proxy.on(writeOf('usage_1m'), faults.reply(204));
    const worker = await rig.startWorker({}, shippedHeapLimit);
    const keys = worstMessage(WORST_BODIES['many keys'], 2_900_000);
    await rig.feed.publish(keys.data, keys.attributes);
    await worker.logged(/over-limit.*different keys/);
    const series = worstMessage(WORST_BODIES['many series'], 200_000);
    await rig.feed.publishAll([series.data, series.data, series.data], series.attributes);
    await rig.allAcked(100_000);
    expect(await worker.metric('sluice_points_stored_total')).toBe(600_000);
  });

  test('wide readings are stored, or refused by name', async () => {
    const rig = await newRig({
      env: {
        USAGE_FIELDS: fieldNames(200)
          .map((name) => `${name}:sum`)
          .join(),
      },
    });
    const worker = await rig.startWorker(
      { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 100_000 },
      shippedHeapLimit,
    );
    for (const count of [600_000, 10_000, 10_000]) {
      const { data, attributes } = worstMessage(WORST_BODIES['one field of many'], count);
      await rig.feed.publish(data, attributes);
    }
    await rig.allAcked(100_000);
    expect(await worker.metric('sluice_dead_letters_total', { reason: 'over-limit' })).toBe(1);
    expect(await rig.influx.sum(rig.database, 'usage_5m', 'samples')).toBe(10_000);
  });
});

test('with the dead-letter files at their cap, good data flows past more bad messages than can be held', async () => {
  const rig = await newRig({
    leases: {},
    env: { DEAD_LETTER_MAX_MB: 0.001, PUBSUB_MAX_MESSAGES: 100 },
  });
  const worker = await rig.startWorker();
  await rig.publish(...range(400).map((n) => `not JSON ${n}`));
  await rig.publish(liveReading('good'));
  await rig.rolledUp(1);
  expect(await worker.unready()).toContain('DEAD_LETTER_MAX_MB');
  const { delivered, acked, nacked } = rig.subscription.counts;
  const saved = await worker.metric('sluice_messages_total', { outcome: 'dead-lettered' });
  expect({ delivered, nacked }).toEqual({ delivered: 401, nacked: 0 });
  expect(acked).toBeLessThanOrEqual(saved + 1);
});

test("a recording of last month's live messages is backfill", async () => {
  const rig = await newRig();
  const worker = await rig.startWorker();
  const lastMonth = thisMinute() - 30 * 86_400;
  for (const n of range(5)) {
    const published = new Date((lastMonth + n * 60 + 5) * 1000).toISOString();
    await rig.feed.publish(reading('m', n, 1, lastMonth), { 'sluice-publish-time': published });
  }
  await rig.allAcked();
  const pointsIn = (lane: string) => worker.metric('sluice_points_in_total', { lane });
  expect([await pointsIn('live'), await pointsIn('backfill')]).toEqual([0, 5]);
});

test.each([
  ['a day slow', -86_400_000],
  ['three years fast', 3 * 365 * 86_400_000],
])(
  'a worker whose clock is %s stores good readings as live, and reports its clock',
  async (_, skewMs) => {
    const rig = await newRig({ env: { MAX_READING_AGE: '2d' } });
    await rig.influx.setRetention(rig.database, { retention: '30d' });
    const wrongClock = join(rig.cwd, 'wrong-clock.cjs');
    writeFileSync(wrongClock, `const { now } = Date; Date.now = () => now() + ${skewMs};`);
    const worker = await rig.startWorker({}, { nodeArgs: ['-r', wrongClock] });
    await rig.publish(liveReading('m'));
    await rig.allAcked();
    await expectExactRollups(rig, 1);
    expect(await worker.metric('sluice_points_in_total', { lane: 'live' })).toBe(1);
    await until(() =>
      worker.logs.some(({ level, msg }) => level === 'warn' && msg.includes('clock')),
    );
  },
);
