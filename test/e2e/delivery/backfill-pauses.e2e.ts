import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { until } from '../../support';
import { expectExactRollups, history, liveReading, range, spillway } from '../../support/meters';
import { useRigs } from '../../support/suite';

const newRig = useRigs({ env: { ROLLUP_FLUSH_INTERVAL_MS: 100 }, leases: {} });

test('a pause by reload lets live data pass, warns of retention, and costs no attempt', async () => {
  const rig = await newRig({
    env: { BUCKET_CAPACITY_POINTS: 2000, PUBSUB_ACK_DEADLINE_SECONDS: 10 },
  });
  const { feed, env } = await spillway(rig);
  const spilled = rig.standIn.subscription(feed.subscription);
  spilled.config.messageRetentionDuration = { seconds: 86_400 };
  const worker = await rig.startWorker(env);
  const reload = async (text: string, applied: RegExp) => {
    writeFileSync(join(rig.cwd, '.env'), text);
    worker.signal('SIGHUP');
    await worker.logged(applied);
  };
  await reload('BACKFILL_LEAK_RATE=0\n', /BACKFILL_LEAK_RATE=0/);
  const publishTimeMs = Date.now() - 20 * 3_600_000;
  rig.standIn.publish(feed.topic, history('old', 500), { publishTimeMs });
  await rig.publish(...range(20).map((n) => history(`m${n}`, 500)), liveReading('live'));
  await rig.rolledUp(1);
  await worker.logged(/have waited 20 hours, and Pub\/Sub deletes them after 24 hours\./);
  await until(() => spilled.counts.extended > 0);
  expect(rig.proxy.count('usage_1m')).toBe(1);

  await reload('BACKFILL_LEAK_RATE=5000\n', /BACKFILL_LEAK_RATE=5000/);
  await rig.allAcked();
  await until(() => spilled.backlog === 0);
  expect([rig.subscription.mostAttempts, spilled.mostAttempts]).toEqual([1, 1]);
  await expectExactRollups(rig, 21 * 100 + 1);
});

test('a pause without a spillway fails the check and readiness, with the remedy', async () => {
  const rig = await newRig({ env: { BACKFILL_LEAK_RATE: 0 } });
  const [{ code, stdout }, worker] = await Promise.all([rig.sluice(['check']), rig.spawnWorker()]);
  const remedy = /BACKFILL_LEAK_RATE=0 needs a spillway.*sluice setup/;
  expect(code).not.toBe(0);
  expect(stdout).toMatch(remedy);
  await until(async () => remedy.test(await worker.unready()));
});
