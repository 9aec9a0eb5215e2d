import { until } from '../../../test/support';
import type { Figures } from '../figures';
import { DAY, dayBody, liveBlock, liveBody, pastBlock, pointsOf, valueOf } from '../traffic';
import { type Cost, Trial, UNLIMITED } from '../trial';
import type { Workload } from '../workload';

/** More than a rollup batch holds, so each point is followed by a rollup of its own, as in real time. */
const LIVE = { meters: 20_000, warmUpMinutes: 2, minutes: 5 };
const BACKFILL = { warmUpMeters: 100, meters: 700 };
const DISK_METERS = 30;

/** InfluxDB would otherwise keep the points in its log for ten minutes. */
const COMPACT_SOON = { 'cache-snapshot-write-cold-duration': '1s' };

/** Waits until InfluxDB has moved every point from its log to its files, and gives their size. */
async function compactedBytes({ rig }: Trial): Promise<number> {
  const total = async (part: string, column: string): Promise<number> => {
    const rows = await rig.query(`SHOW STATS FOR '${part}'`);
    return rows.reduce((sum, row) => sum + Number(row[column]), 0);
  };
  await until(async () => (await total('tsm1_cache', 'memBytes')) === 0);
  return total('tsm1_filestore', 'diskBytes');
}

interface Load extends Cost {
  readonly seriesRead: number;
  readonly peakRssMib: number;
}

/** Measures a worker with no journal and then one with it, so that a ratio is of neighbours in time. */
async function offAndOn<T>(
  measure: (trial: Trial) => Promise<T>,
  influx?: typeof COMPACT_SOON,
): Promise<{ off: T; on: T }> {
  const resultWith = (JOURNAL: string): Promise<T> =>
    Trial.of('Sluice', { env: { ...UNLIMITED, JOURNAL }, influx }, async (trial) => {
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

/** Publish times are uneven, as a fleet's are, since even ones would compress to nothing. */
async function diskPerReading(trial: Trial): Promise<number> {
  const block = pastBlock(DISK_METERS);
  for (let minute = block.firstMinute; minute < block.firstMinute + DAY; minute++) {
    for (let meter = 0; meter < DISK_METERS; meter++) {
      const delayMs = valueOf(block, meter + DISK_METERS, minute) * 5000;
      trial.publish(liveBody(block, meter, minute), Math.round(minute * 60_000 + delayMs));
    }
  }
  await trial.drained(pointsOf(block));
  const bytes = await compactedBytes(trial);
  await trial.check(block);
  return bytes / pointsOf(block);
}

/** The bounds on memory are those of the `steady` and `backlog` workloads. */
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

/** What the default journal costs. The same readings always take the same room, so disk is measured once. */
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
  const { off, on } = await offAndOn(diskPerReading, COMPACT_SOON);
  figures.add('Disk per live reading, no journal', off, 'B');
  figures.add('Disk per live reading, journal', on, 'B');
};
