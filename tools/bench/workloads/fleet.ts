import { estimate } from '#config';
import { cpuMicros, peakRssMib } from '../proc';
import { liveBody, pointsOf, thisMinute } from '../traffic';
import { Trial } from '../trial';
import type { Workload } from '../workload';

const METERS = 750_000;
/** The first minute creates the series, the second catches up with that, and the rest are measured. */
const MINUTES = { warmUp: 2, measured: 3 };

const planFor = (meters: number): ReturnType<typeof estimate> =>
  estimate({
    meters,
    fields: 1,
    intervalMinutes: 1,
    tierMinutes: [5],
    journal: 'auto',
    recollectMinutes: 0,
    recollectMeters: 0,
    rate: 5000,
    capacityPoints: 500_000,
    retentionMinutes: 7 * 1440,
  });

/** A large fleet reports every minute, to a worker with the settings that `sluice plan` suggests. */
export const fleet: Workload = async ({ longRuns, figures, meters = METERS }) => {
  const plan = planFor(meters);
  const options = { env: plan.suggestedSettings, influx: { 'max-series-per-database': 0 } };
  for (let run = 0; run < longRuns; run++) {
    await Trial.of('Sluice', options, async (trial) => {
      const minutes = MINUTES.warmUp + MINUTES.measured;
      const block = { prefix: 'meter', meters, minutes, firstMinute: thisMinute() };
      const send = (from: number, count: number): Promise<void> =>
        trial.pace(count * meters, count * 60, (index) => {
          const minute = block.firstMinute + from + Math.floor(index / meters);
          trial.publish(liveBody(block, index % meters, minute), minute * 60_000);
        });
      const secondsToDrain = async (): Promise<number> =>
        (await trial.cost(1, () => trial.drained(pointsOf(block)))).seconds;
      await trial.start();
      await send(0, MINUTES.warmUp);
      figures.add('Meters', meters, '');
      figures.add('Behind after a cold start of two minutes', await secondsToDrain(), 's');

      const standInBefore = cpuMicros(process.pid);
      const cost = await trial.cost(MINUTES.measured * meters, () =>
        send(MINUTES.warmUp, MINUTES.measured),
      );
      const standInCores = (cpuMicros(process.pid) - standInBefore) / cost.seconds / 1e6;
      figures.add('Behind after three more', await secondsToDrain(), 's', { atMost: 5 });
      const cores = (micros: number): number => (micros * cost.pointsPerSecond) / 1e6;
      const compared = [
        ['Worker CPU', cores(cost.workerMicros), plan.workerCores, 'cores'],
        ['InfluxDB CPU', cores(cost.influxMicros), plan.influxCores, 'cores'],
        ["The worker's peak RSS", trial.peakRssMib, plan.workerMemoryMib, 'MiB'],
      ] as const;
      for (const [label, measured, planned, unit] of compared) {
        figures.add(label, measured, unit);
        figures.add(`${label}, against the plan`, (measured / planned - 1) * 100, '%', {
          within: 25,
        });
      }
      figures.add("The stand-in's CPU", standInCores, 'cores');
      figures.add("InfluxDB's peak RSS", peakRssMib(trial.rig.influx.pid), 'MiB');
      await trial.check(block);
    });
  }
};
