import type { Figures } from '../figures';
import { DAY, dayBody, liveBlock, pastBlock } from '../traffic';
import { type Cost, Trial, UNLIMITED } from '../trial';
import type { Workload } from '../workload';

/** More than a rollup batch holds, so each point is followed by a rollup of its own, as in real time. */
const LIVE = { meters: 20_000, warmUpMinutes: 2, minutes: 5 };
const BACKFILL = { warmUpMeters: 100, meters: 700 };

interface Load extends Cost {
  readonly seriesRead: number;
  readonly peakRssMib: number;
}

/** Measures a worker with no journal and then one with it, so that a ratio is of neighbours in time. */
async function offAndOn<T>(measure: (trial: Trial) => Promise<T>): Promise<{ off: T; on: T }> {
  const resultWith = (JOURNAL: string): Promise<T> =>
    Trial.of('Sluice', { env: { ...UNLIMITED, JOURNAL } }, async (trial) => {
      await trial.start();
      return measure(trial);
    });
  return { off: await resultWith('off'), on: await resultWith('auto') };
}

async function loadOf(trial: Trial, points: number, work: () => Promise<void>): Promise<Load> {
  const readBefore = await trial.seriesRead();
  const cost = await trial.cost(points, work);
  const seriesRead = (await trial.seriesRead()) - readBefore;
  return { ...cost, seriesRead, peakRssMib: trial.peakRssMib };
}

async function live(trial: Trial): Promise<Load> {
  const { meters, warmUpMinutes, minutes } = LIVE;
  const block = liveBlock(meters, warmUpMinutes + minutes);
  const send = async (from: number, to: number): Promise<void> => {
    for (let minute = from; minute < to; minute++) {
      trial.publishLive(block, minute, minute + 1);
      await trial.drained(meters * (minute + 1));
    }
  };
  await send(0, warmUpMinutes);
  const load = await loadOf(trial, meters * minutes, () => send(warmUpMinutes, block.minutes));
  await trial.check(block);
  return load;
}

async function backfill(trial: Trial): Promise<Load> {
  const { warmUpMeters, meters } = BACKFILL;
  const block = pastBlock(meters);
  const send = (from: number, to: number): Promise<void> => {
    for (let meter = from; meter < to; meter++) trial.publish(dayBody(block, meter, 'readings'));
    return trial.drained(to * DAY);
  };
  await send(0, warmUpMeters);
  const load = await loadOf(trial, (meters - warmUpMeters) * DAY, () => send(warmUpMeters, meters));
  await trial.check(block);
  return load;
}

function addLoads(
  figures: Figures,
  label: string,
  { off, on }: { off: Load; on: Load },
  targets: { timesInflux: number; mib: number },
): void {
  const parts = [
    ['InfluxDB', 'influxMicros', targets.timesInflux],
    ['worker', 'workerMicros', 1.5],
  ] as const;
  for (const [name, key, atMost] of parts) {
    figures.add(`${label}: ${name} CPU, journal`, on[key], 'µs');
    figures.add(`${label}: ${name} CPU, journal against none`, on[key] / off[key], '×', { atMost });
  }
  figures.add(`${label}: peak RSS, journal`, on.peakRssMib, 'MiB', { atMost: targets.mib });
}

/** What the default journal costs. */
export const journal: Workload = async ({ runs, figures }) => {
  for (let run = 0; run < runs; run++) {
    const steady = await offAndOn(live);
    addLoads(figures, 'Live', steady, { timesInflux: 1.7, mib: 350 });
    figures.add('Live: series read in steady state, journal', steady.on.seriesRead, '', {
      atMost: 0,
    });
    const history = await offAndOn(backfill);
    addLoads(figures, 'Backfill', history, { timesInflux: 2.5, mib: 250 });
    const meters = BACKFILL.meters - BACKFILL.warmUpMeters;
    figures.add('Backfill: series read per message, journal', history.on.seriesRead / meters, '');
  }
};
