import { until } from '../../../test/support';
import { DAY, liveBody, pastBlock, pointsOf, valueOf } from '../traffic';
import { type Subject, Trial, UNLIMITED } from '../trial';
import type { Workload } from '../workload';

const METERS = 30;
/** InfluxDB would otherwise keep the points in its log for ten minutes. */
const COMPACT_SOON = { 'cache-snapshot-write-cold-duration': '1s' };

/** Publish times are uneven, as a fleet's are, since even ones would compress to nothing. */
async function bytesPerReading(trial: Trial): Promise<number> {
  const block = pastBlock(METERS);
  await trial.start();
  for (let minute = block.firstMinute; minute < block.firstMinute + DAY; minute++) {
    for (let meter = 0; meter < METERS; meter++) {
      const delayMs = valueOf(block, meter + METERS, minute) * 5000;
      trial.publish(liveBody(block, meter, minute), Math.round(minute * 60_000 + delayMs));
    }
  }
  await trial.drained(pointsOf(block));
  const total = async (part: string, column: string): Promise<number> => {
    const rows = await trial.rig.query(`SHOW STATS FOR '${part}'`);
    return rows.reduce((sum, row) => sum + Number(row[column]), 0);
  };
  await until(async () => (await total('tsm1_cache', 'memBytes')) === 0);
  await trial.check(block);
  return (await total('tsm1_filestore', 'diskBytes')) / pointsOf(block);
}

/** The same readings always take the same room, so this runs once. */
export const disk: Workload = async ({ figures }) => {
  const measure = (subject: Subject, env = {}): Promise<number> =>
    Trial.of(subject, { env: { ...UNLIMITED, ...env }, influx: COMPACT_SOON }, bytesPerReading);
  const bytes = await measure('Sluice');
  figures.add('Disk per reading, with its journal and rollups', bytes, 'B');
  figures.add('With JOURNAL=off', await measure('Sluice', { JOURNAL: 'off' }), 'B');
  if (!Trial.earlierDir) return;
  const ratio = bytes / (await measure('earlier build'));
  figures.add('Against the earlier build with JOURNAL=1m', ratio, '×', { atMost: 1 });
};
