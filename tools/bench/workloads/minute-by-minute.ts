import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Env, type Feed, tempDir } from '../../../test/support';
import { type Block, liveBlock } from '../traffic';
import { Trial, UNLIMITED } from '../trial';
import type { Context, Workload } from '../workload';

/** More than a rollup batch holds, so each point is followed by a rollup of its own, as in real time. */
const METERS = 20_000;
const WARM_UP_MINUTES = 2;

const MAPPING = `{"deviceId": data.deviceId, "timestamp": data.timestamp, "usage": data.usage}`;

/** Each run is a further minute of readings, through the same workers. */
async function measure(
  trial: Trial,
  label: string,
  { runs, figures }: Context,
  { register, partitions }: Pick<Block, 'register'> & { partitions?: Feed[] },
): Promise<void> {
  const block = { ...liveBlock(METERS, WARM_UP_MINUTES + runs), register };
  trial.publishLive(block, 0, WARM_UP_MINUTES, partitions);
  await trial.drained(METERS * WARM_UP_MINUTES);
  for (let minute = WARM_UP_MINUTES; minute < block.minutes; minute++) {
    const readBefore = await trial.seriesRead();
    trial.publishLive(block, minute, minute + 1, partitions);
    const cost = await trial.cost(METERS, () => trial.drained(METERS * (minute + 1)));
    figures.add(`${label}: worker CPU`, cost.workerMicros, 'µs');
    figures.add(`${label}: InfluxDB CPU`, cost.influxMicros, 'µs');
    const read = (await trial.seriesRead()) - readBefore;
    if (read > 0) figures.add(`${label}: series read per point`, read / METERS, '');
  }
  await trial.check(block);
}

export const features: Workload = async (context) => {
  const mappingFile = join(tempDir('mapping'), 'copy.jsonata');
  writeFileSync(mappingFile, MAPPING);
  const variants: Record<string, Env> = {
    'No rollups': { ROLLUP_INTERVALS: 'none' },
    '5m': {},
    '5m,1h,1d': { ROLLUP_INTERVALS: '5m,1h,1d' },
    '5m, a register': { USAGE_FIELDS: 'usage:register' },
    '5m, a mapping': { MESSAGE_MAPPING_FILE: mappingFile },
  };
  for (const [label, env] of Object.entries(variants)) {
    await Trial.of('Sluice', { env: { ...UNLIMITED, ...env } }, async (trial) => {
      await trial.start();
      await measure(trial, label, context, { register: 'USAGE_FIELDS' in env });
    });
  }
};

export const workers: Workload = async (context) => {
  const fleets = [
    { label: '1 worker', count: 1, shared: true },
    { label: '3, partitioned', count: 3, shared: false },
    { label: '3, shared', count: 3, shared: true },
  ];
  for (const { label, count, shared } of fleets) {
    await Trial.of('Sluice', { env: UNLIMITED }, async (trial) => {
      const { feed, pubsub } = trial.rig;
      const feeds = [feed];
      while (feeds.length < count) feeds.push(shared ? feed : await pubsub.createFeed());
      await Promise.all(
        feeds.map((own, i) => trial.start(shared ? {} : { WRITER_GROUP: `partition-${i}` }, own)),
      );
      await measure(trial, label, context, { partitions: feeds });
    });
  }
};
