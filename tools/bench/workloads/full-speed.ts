import { type Cost, type Subject, Trial, UNLIMITED } from '../trial';
import { DAY, dayBody, liveBlock, pastBlock, pointsOf } from '../traffic';
import type { Workload } from '../workload';

const LIVE = { meters: 2000, warmUpMinutes: 20, minutes: 70 };
const BACKFILL = { warmUpMeters: 100, meters: 600 };

export async function liveCost(trial: Trial): Promise<Cost> {
  const { meters, warmUpMinutes, minutes } = LIVE;
  const block = liveBlock(meters, minutes);
  await trial.start();
  trial.publishLive(block, 0, warmUpMinutes);
  await trial.drained(meters * warmUpMinutes);
  // The stand-in sends nothing until this process yields, so publishing is not in the time.
  trial.publishLive(block, warmUpMinutes, minutes);
  const points = meters * (minutes - warmUpMinutes);
  const cost = await trial.cost(points, () => trial.drained(pointsOf(block)));
  await trial.check(block);
  return cost;
}

/** The bodies are made once, for all the trials. */
export function backfillCost(): (trial: Trial) => Promise<Cost> {
  const { warmUpMeters, meters } = BACKFILL;
  const block = pastBlock(meters);
  const bodies = Array.from({ length: meters }, (_, meter) => dayBody(block, meter, 'readings'));
  return async (trial) => {
    await trial.start();
    for (const body of bodies.slice(0, warmUpMeters)) trial.publish(body);
    await trial.drained(warmUpMeters * DAY);
    for (const body of bodies.slice(warmUpMeters)) trial.publish(body);
    const points = (meters - warmUpMeters) * DAY;
    const cost = await trial.cost(points, () => trial.drained(pointsOf(block)));
    await trial.check(block);
    return cost;
  };
}

/** Measures the subjects in turn, so that each ratio is of neighbours in time. */
export const backfill: Workload = async ({ runs, figures }) => {
  const measure = backfillCost();
  const costOf = (subject: Subject): Promise<Cost> =>
    Trial.of(subject, { env: UNLIMITED }, measure);
  for (let run = 0; run < runs; run++) {
    const floor = await costOf('floor');
    const sluice = await costOf('Sluice');
    figures.add('Worker CPU, floor', floor.workerMicros, 'µs');
    figures.add('Worker CPU, Sluice', sluice.workerMicros, 'µs');
    const ratio = sluice.workerMicros / floor.workerMicros;
    figures.add('Sluice against the floor', ratio, '×', { atMost: 2.5 });
    figures.add('InfluxDB CPU', sluice.influxMicros, 'µs');
    figures.add('Points a second end to end', sluice.pointsPerSecond, '', { atLeast: 100_000 });
  }
};
