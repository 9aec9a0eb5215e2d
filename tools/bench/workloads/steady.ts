import { Figures } from '../figures';
import { rssMib } from '../proc';
import { type Block, liveBlock, liveBody, pointsOf, readingsBody } from '../traffic';
import { type Cost, Trial } from '../trial';
import type { Workload } from '../workload';

const METERS = 100_000;
/** After one window of minutes, a meter's part of the cache is as large as it gets. */
const MINUTES_KEPT = 5;
/** At the default leak rate, the rest of that window takes this long. */
const CATCH_UP_SECONDS = 80;

/** Every meter reports at the same moment, to a worker that has just started. */
async function firstMinute(trial: Trial, block: Block): Promise<Cost> {
  trial.publishLive(block, 0, 1);
  return trial.cost(METERS, () => trial.drained(METERS));
}

/** Stands in for the rest of the window: each meter's next minutes, in one message. */
async function catchUp(trial: Trial, block: Block): Promise<void> {
  const [from, to] = [block.firstMinute + 1, block.firstMinute + MINUTES_KEPT];
  await trial.pace(METERS, CATCH_UP_SECONDS, (meter) =>
    trial.publish(readingsBody(block, meter, from, to), from * 60_000),
  );
  await trial.drained(METERS * MINUTES_KEPT);
}

function lastMinute(trial: Trial, block: Block): Promise<Cost> {
  const minute = block.firstMinute + MINUTES_KEPT;
  return trial.cost(METERS, async () => {
    await Promise.all([
      trial.pace(METERS, 60, (meter) =>
        trial.publish(liveBody(block, meter, minute), minute * 60_000),
      ),
      trial.profileInflux(60),
    ]);
    await trial.drained(pointsOf(block));
  });
}

async function ofSluice(trial: Trial, block: Block, figures: Figures): Promise<Cost> {
  await trial.start();
  const startMib = rssMib(trial.worker.pid);
  const before = await trial.influxCounts();
  const { seconds } = await firstMinute(trial, block);
  const queries = (await trial.influxCounts()).queries - before.queries;
  const readAtFirst = await trial.seriesRead();
  figures.add('Cold start: the first minute clears in', seconds, 's', { atMost: 60 });
  figures.add('Cold start: series read a second', readAtFirst / seconds, '', { atMost: 2500 });
  figures.add('Cold start: series to a query', readAtFirst / queries, '');

  await catchUp(trial, block);
  const cost = await lastMinute(trial, block);
  const readSince = (await trial.seriesRead()) - readAtFirst;
  figures.add('Series read after the first minute', readSince, '', { atMost: 0 });
  figures.add('Peak RSS', trial.peakRssMib, 'MiB', { atMost: 300 });
  const bytes = ((trial.peakRssMib - startMib) * 2 ** 20) / METERS;
  figures.add('Of that, above the RSS at start, per meter', bytes, 'B');
  const cacheBytes = await trial.worker.metric('sluice_cache_bytes');
  figures.add('Rollup cache per meter', cacheBytes / METERS, 'B');
  figures.add('Worker CPU', cost.workerMicros, 'µs');
  figures.add('InfluxDB CPU', cost.influxMicros, 'µs');
  await trial.check(block);
  return cost;
}

/** The last minute opens a window, which is when the cache is trimmed: the dearest of the five. */
function recentBlock(): Block {
  const recent = liveBlock(METERS, MINUTES_KEPT + 1);
  return { ...recent, firstMinute: recent.firstMinute - (recent.firstMinute % 5) };
}

export const steady: Workload = async ({ longRuns, figures }) => {
  for (let run = 0; run < longRuns; run++) {
    await Trial.of('Sluice', {}, (trial) => ofSluice(trial, recentBlock(), figures));
  }
};

/** What the journal and the rollups cost InfluxDB, beside a worker that writes each reading once. */
export const steadyInflux: Workload = async ({ longRuns, figures }) => {
  for (let run = 0; run < longRuns; run++) {
    const block = recentBlock();
    const sluice = await Trial.of('Sluice', {}, (trial) => ofSluice(trial, block, new Figures()));
    const unthrottled = await Trial.of('unthrottled', {}, async (trial) => {
      await trial.start();
      await firstMinute(trial, block);
      await catchUp(trial, block);
      const cost = await lastMinute(trial, block);
      figures.add('Peak RSS, unthrottled', trial.peakRssMib, 'MiB');
      await trial.check(block);
      return cost;
    });
    figures.add('Worker CPU, unthrottled', unthrottled.workerMicros, 'µs');
    figures.add('Worker CPU, Sluice', sluice.workerMicros, 'µs');
    figures.add('InfluxDB CPU, unthrottled', unthrottled.influxMicros, 'µs');
    figures.add('InfluxDB CPU, Sluice', sluice.influxMicros, 'µs');
    const ratio = sluice.influxMicros / unthrottled.influxMicros;
    figures.add('InfluxDB CPU, Sluice against unthrottled', ratio, '×', { atMost: 3 });
  }
};
