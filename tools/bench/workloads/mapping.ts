import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../../../test/support';
import { DAY, dayBody, liveBlock, pastBlock, pointsOf } from '../traffic';
import { type Cost, Trial, UNLIMITED } from '../trial';
import type { Workload } from '../workload';

const LIVE = { meters: 2000, warmUpMinutes: 15, minutes: 50 };
const BACKFILL = { warmUpMeters: 100, meters: 500 };

/** It builds every reading anew, as one that renames keys does. */
const MAPPING = `
  const readingOf = ({ timestamp, usage }) => ({ timestamp, usage });
  export default ({ data }) => ({
    deviceId: data.deviceId,
    readings: (data.readings ?? [data]).map(readingOf),
  });`;

async function live(trial: Trial): Promise<Cost> {
  const { meters, warmUpMinutes, minutes } = LIVE;
  const block = liveBlock(meters, minutes);
  await trial.start();
  trial.publishLive(block, 0, warmUpMinutes);
  await trial.drained(meters * warmUpMinutes);
  trial.publishLive(block, warmUpMinutes, minutes);
  const points = meters * (minutes - warmUpMinutes);
  const cost = await trial.cost(points, () => trial.drained(pointsOf(block)));
  await trial.check(block);
  return cost;
}

async function backfill(trial: Trial): Promise<Cost> {
  const { warmUpMeters, meters } = BACKFILL;
  const block = pastBlock(meters);
  const bodies = Array.from({ length: meters }, (_, meter) => dayBody(block, meter, 'readings'));
  await trial.start();
  for (const body of bodies.slice(0, warmUpMeters)) trial.publish(body);
  await trial.drained(warmUpMeters * DAY);
  for (const body of bodies.slice(warmUpMeters)) trial.publish(body);
  const points = (meters - warmUpMeters) * DAY;
  const cost = await trial.cost(points, () => trial.drained(pointsOf(block)));
  await trial.check(block);
  return cost;
}

/** The same messages, without and with a mapping in JavaScript. The CPU time is that of all threads. */
export const mapping: Workload = async ({ runs, figures }) => {
  const file = join(tempDir('mapping'), 'copy.mjs');
  writeFileSync(file, MAPPING);
  const kinds = [
    { label: 'Live', measure: live, atMost: 1.5 },
    { label: 'Backfill', measure: backfill, atMost: 2.5 },
  ];
  for (let run = 0; run < runs; run++) {
    for (const { label, measure, atMost } of kinds) {
      const costWith = (MESSAGE_MAPPING_FILE?: string): Promise<Cost & { peakMib: number }> =>
        Trial.of('Sluice', { env: { ...UNLIMITED, MESSAGE_MAPPING_FILE } }, async (trial) => ({
          ...(await measure(trial)),
          peakMib: trial.peakRssMib,
        }));
      const own = await costWith();
      const mapped = await costWith(file);
      figures.add(`${label}: worker CPU per point, own form`, own.workerMicros, 'µs');
      figures.add(`${label}: worker CPU per point, mapped`, mapped.workerMicros, 'µs');
      const ratio = mapped.workerMicros / own.workerMicros;
      figures.add(`${label}: mapped against own form`, ratio, '×', { atMost });
      figures.add(`${label}: further peak RSS`, mapped.peakMib - own.peakMib, 'MiB');
    }
  }
};
