import { Rig, startEmulator, until } from '../../../test/support';
import { check } from '../check';
import { peakRssMib } from '../proc';
import { DAY, dayBody, pastBlock, pointsOf } from '../traffic';
import { Trial } from '../trial';
import type { Workload } from '../workload';

const SETTINGS = { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 50_000 };
const METERS_TO_A_MILLION = Math.ceil(1e6 / DAY);

/**
 * One worker drains 1 million points, 1 million more, and 10 million. The first gives its memory,
 * which only rises; the second its CPU, once V8 has compiled the code.
 */
export const backlog: Workload = async ({ longRuns, figures }) => {
  const block = pastBlock(12 * METERS_TO_A_MILLION);
  for (let run = 0; run < longRuns; run++) {
    await Trial.of('Sluice', { env: SETTINGS }, async (trial) => {
      let meter = 0;
      const drain = async (millions: number): Promise<{ mib: number; micros: number }> => {
        const meters = millions * METERS_TO_A_MILLION;
        for (let i = 0; i < meters; i++) trial.publish(dayBody(block, meter++, 'readings'));
        const { workerMicros } = await trial.cost(meters * DAY, () => trial.drained(meter * DAY));
        return { mib: trial.peakRssMib, micros: workerMicros };
      };
      await trial.start();
      const [first, small, large] = [await drain(1), await drain(1), await drain(10)];
      await trial.check(block);
      figures.add('Peak RSS, 1 million', first.mib, 'MiB', { atMost: 200 });
      figures.add('Peak RSS, 10 million', large.mib, 'MiB', { atMost: 200 });
      figures.add('Difference in RSS', (large.mib / first.mib - 1) * 100, '%', { within: 10 });
      figures.add('Worker CPU, 1 million', small.micros, 'µs');
      figures.add('Worker CPU, 10 million', large.micros, 'µs');
      const percentMore = (large.micros / small.micros - 1) * 100;
      figures.add('Difference in CPU', percentMore, '%', { within: 15 });
    });
  }
};

/**
 * Google's emulator ignores flow control, so this shows whether the worker bounds its own memory.
 * All settings are the defaults, at whose leak rate the 4 million points take 14 minutes.
 */
export const emulatorBacklog: Workload = async ({ longRuns, figures }) => {
  const block = pastBlock(4 * METERS_TO_A_MILLION);
  const drain = async (rig: Rig): Promise<void> => {
    for (let meter = 0; meter < block.meters; meter++) {
      await rig.feed.publish(dayBody(block, meter, 'readings'));
    }
    const worker = await rig.startWorker();
    const stored = (): Promise<number> =>
      worker.metric('sluice_messages_total', { outcome: 'stored' });
    await until(async () => (await stored()) >= block.meters, {
      what: () => `the acks. The worker last said:\n${worker.tail}`,
      timeoutMs: 30 * 60_000,
      intervalMs: 5000,
    });
    await rig.rolledUp(pointsOf(block));
    await check((statement) => rig.query(statement), block, ['1m', '5m']);
    figures.add('Peak RSS, 4 million', peakRssMib(worker.pid), 'MiB', { atMost: 200 });
  };
  for (let run = 0; run < longRuns; run++) {
    const pubsub = await startEmulator();
    try {
      const rig = await Rig.start({ pubsub, proxy: false });
      await drain(rig).finally(() => rig.stop());
    } finally {
      await pubsub.stop();
    }
  }
};
