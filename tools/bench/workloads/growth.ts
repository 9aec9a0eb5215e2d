import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../../../test/support';
import { dayBody, liveBlock, pastBlock, pointsOf } from '../traffic';
import { type Cost, Trial, UNLIMITED } from '../trial';
import type { Workload } from '../workload';
import { JAVASCRIPT_MAPPING } from './mapping';

const JSONATA_MAPPING = `{
  "deviceId": data.deviceId,
  "readings": [(data.readings ? data.readings : data).{"timestamp": timestamp, "usage": usage}]
}`;

/** Registers with three tiers report to a worker that has just been started again, at the default rates. */
function coldStart(meters: number): Promise<Cost> {
  const env = { USAGE_FIELDS: 'usage:register', ROLLUP_INTERVALS: '5m,1h,1d' };
  return Trial.of('Sluice', { env }, async (trial) => {
    const block = { ...liveBlock(meters, 3), register: true };
    await trial.start(UNLIMITED);
    trial.publishLive(block, 0, 2);
    await trial.drained(2 * meters);
    await trial.stop('SIGTERM');
    await trial.start();
    trial.publishLive(block, 2, 3);
    const cost = await trial.cost(meters, () => trial.drained(pointsOf(block)));
    await trial.check(block);
    return cost;
  });
}

function mapped(name: string, text: string, lane: 'live' | 'backfill') {
  return (meters: number): Promise<Cost> => {
    const file = join(tempDir('mapping'), name);
    writeFileSync(file, text);
    const env = { ...UNLIMITED, MESSAGE_MAPPING_FILE: file };
    return Trial.of('Sluice', { env }, async (trial) => {
      const block = lane === 'live' ? liveBlock(meters, 4) : pastBlock(meters);
      await trial.start();
      if (lane === 'live') trial.publishLive(block, 0, block.minutes);
      else for (let at = 0; at < meters; at++) trial.publish(dayBody(block, at, 'readings'));
      const cost = await trial.cost(pointsOf(block), () => trial.drained(pointsOf(block)));
      await trial.check(block);
      return cost;
    });
  };
}

const JOBS = [
  { label: 'Cold start of registers', meters: 5000, run: coldStart },
  { label: 'JSONata, live', meters: 2000, run: mapped('copy.jsonata', JSONATA_MAPPING, 'live') },
  { label: 'JSONata, a day', meters: 30, run: mapped('copy.jsonata', JSONATA_MAPPING, 'backfill') },
  { label: 'JavaScript, live', meters: 2000, run: mapped('copy.mjs', JAVASCRIPT_MAPPING, 'live') },
  {
    label: 'JavaScript, a day',
    meters: 30,
    run: mapped('copy.mjs', JAVASCRIPT_MAPPING, 'backfill'),
  },
];

/** Each job runs at a usual size and at ten times that, and must not cost more than ten times as much. */
export const growth: Workload = async ({ longRuns, figures }) => {
  for (let run = 0; run < longRuns; run++) {
    for (const { label, meters, run: measure } of JOBS) {
      const [usual, large] = [await measure(meters), await measure(10 * meters)];
      const name = `${label}, ${meters.toLocaleString('en')} meters`;
      figures.add(`${name}: time`, usual.seconds, 's');
      figures.add(`${name}: worker CPU`, usual.workerMicros, 'µs');
      figures.add(`${label}, ten times as many: time`, large.seconds / usual.seconds, '×');
      const cpu = ({ workerMicros, influxMicros }: Cost): number => workerMicros + influxMicros;
      const ratio = (10 * cpu(large)) / cpu(usual);
      figures.add(`${label}, ten times as many: all CPU`, ratio, '×', { atMost: 10 });
    }
  }
};
