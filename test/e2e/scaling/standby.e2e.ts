import { faults, readOf, type Worker } from '../../support';
import { reading } from '../../support/meters';
import { useRigs } from '../../support/suite';

const newRig = useRigs();
const roleOf = async (worker: Worker) => [
  JSON.parse((await worker.get('/status.json')).body).role,
  await worker.metric('sluice_standby'),
];

test('a standby is ready, takes and reads nothing, and goes on with a window when the other stops', async () => {
  const rig = await newRig({ env: { STANDBY: 'true' } });
  const first = await rig.startWorker();
  await first.logged(/Taking messages/);
  await first.ready();
  const { streamsOpened } = rig.subscription.counts;
  const second = await rig.startWorker();
  await second.logged(/Standing by/);
  await rig.publish(reading('m', 0, 1), reading('m', 1, 2));
  await rig.allAcked();
  expect(rig.subscription.counts.streamsOpened).toBe(streamsOpened);
  expect(await second.metric('sluice_series_read_total')).toBe(0);
  await first.until(async () => (await roleOf(first)).join() === 'active,0');
  expect(await roleOf(second)).toEqual(['standby', 1]);

  await first.stop();
  // Without the last heartbeat, it would wait at least seven seconds.
  await second.logged(/Taking messages/, 6000);
  await rig.publish(reading('m', 2, 4));
  await rig.allAcked();
  expect(await rig.points('usage_5m')).toMatchObject([{ usage: 7, samples: 3 }]);
});

test('STANDBY is refused to an account that may not read the heartbeats', async () => {
  const rig = await newRig({ env: { STANDBY: 'true', JOURNAL: 'off', ROLLUP_INTERVALS: 'none' } });
  rig.proxy.on(readOf('usage_layout'), faults.reply(403, { error: 'not authorized' }));
  const worker = await rig.spawnWorker();
  expect((await worker.exited).code).toBe(78);
  expect(worker.tail).toContain("STANDBY cannot use the workers' heartbeats");
});
