import { setTimeout as sleep } from 'node:timers/promises';
import { chartOf, type Flow } from '../chart';
import { type Figures, percentile } from '../figures';
import { cpuMicros } from '../proc';
import { DAY, dayBody, pastBlock, pointsOf } from '../traffic';
import { type Subject, Trial } from '../trial';
import type { Workload } from '../workload';

const METERS = 200;
/** Stored before the burst, which also warms the worker up. */
const DASHBOARD_METERS = 10;
const PUBLISH_SECONDS = 1;
const LEAK_RATE = 25_000;
const QUERY_PAUSE_MS = 20;

interface Look {
  readonly seconds: number;
  readonly published: number;
  readonly written: number;
  readonly cpuSeconds: number;
}

/** Calls `step` over and over, until `done`. */
async function repeat<T>(done: () => boolean, step: () => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  while (!done()) results.push(await step());
  return results;
}

function perSecond(looks: readonly Look[], key: keyof Look): number[] {
  return looks
    .slice(1)
    .map((look, i) => (look[key] - looks[i][key]) / (look.seconds - looks[i].seconds));
}

async function measure(trial: Trial, figures: Figures): Promise<Flow> {
  const { rig, subject } = trial;
  const block = pastBlock(DASHBOARD_METERS + METERS);
  const bodies = Array.from({ length: block.meters }, (_, m) => dayBody(block, m, 'readings'));
  await trial.start();
  for (const body of bodies.splice(0, DASHBOARD_METERS)) trial.publish(body);
  await trial.drained(DASHBOARD_METERS * DAY);

  const dashboard =
    `SELECT mean(usage) FROM usage_1m WHERE device_id =~ /-00000[0-9]$/ ` +
    `AND time >= ${block.firstMinute}m AND time < ${block.firstMinute + DAY}m GROUP BY time(1h)`;
  const timeQuery = async (): Promise<number> => {
    await sleep(QUERY_PAUSE_MS);
    const startMs = performance.now();
    await rig.query(dashboard);
    return performance.now() - startMs;
  };
  let [published, stored] = [0, false];
  const look = async (): Promise<Look> => ({
    written: (await trial.influxCounts()).points,
    seconds: performance.now() / 1000,
    published,
    cpuSeconds: cpuMicros(rig.influx.pid) / 1e6,
  });
  const burst = async (): Promise<void> => {
    await trial.pace(METERS, PUBLISH_SECONDS, (index) => {
      trial.publish(bodies[index]);
      published += DAY;
    });
    await trial.drained(pointsOf(block)).finally(() => (stored = true));
  };

  await timeQuery();
  const first = await look();
  const done = (): boolean => stored;
  const [{ seconds }, latencies, later] = await Promise.all([
    trial.cost(METERS * DAY, burst),
    repeat(done, timeQuery),
    repeat(done, () => sleep(1000).then(look)),
  ]);
  const looks = [first, ...later];
  const peakCpu = Math.max(...perSecond(looks, 'cpuSeconds')) * 100;
  figures.add(`${subject}: the query's p99`, percentile(latencies, 99), 'ms');
  figures.add(`${subject}: InfluxDB's CPU in its busiest second`, peakCpu, '% of a core');
  figures.add(`${subject}: all is stored in`, seconds, 's');
  await trial.check(block);
  return {
    seconds: later.map((each) => each.seconds - first.seconds),
    inflow: perSecond(looks, 'published'),
    outflow: perSecond(looks, 'written'),
  };
}

export const burst: Workload = async ({ runs, figures, drawChart }) => {
  const env = { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: LEAK_RATE };
  const flowOf = (subject: Subject): Promise<Flow> =>
    Trial.of(subject, { env }, (trial) => measure(trial, figures));
  for (let run = 0; run < runs; run++) {
    const [unthrottled, sluice] = [await flowOf('unthrottled'), await flowOf('Sluice')];
    drawChart(
      chartOf([
        { title: 'An unthrottled worker', ...unthrottled },
        { title: `Sluice, at a leak rate of ${LEAK_RATE.toLocaleString('en')}`, ...sluice },
      ]),
    );
  }
};
