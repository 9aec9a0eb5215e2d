import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  deadLetterTopic,
  expectExactRollups,
  history,
  liveReading,
  reading,
  TEN,
  thisMinute,
} from '../../support/meters';
import { faults, startWorker } from '../../support';
import { describeIfInfluxHas, useRigs } from '../../support/suite';

const newRig = useRigs();
const said = ({ logs }: { logs: object[] }) => JSON.stringify(logs);

describe('a worker that would do harm does not start', () => {
  test('bad settings are listed together, with no secret, and the exit code is 78', async () => {
    const worker = await startWorker({
      INFLUXDB_URL: 'http://me:hunter2@127.0.0.1:1',
      INFLUXDB_PUBSUB_MESAGE_LEAK_RATE: 10,
      BUCKET_CAPACITY_POINTS: 'many',
    });
    expect((await worker.exited).code).toBe(78);
    for (const name of ['PUBSUB_SUBSCRIPTION', 'INFLUXDB_URL', 'BUCKET_CAPACITY_POINTS']) {
      expect(worker.tail).toContain(name);
    }
    expect(worker.tail).toContain('did you mean INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE');
    expect(worker.tail).not.toContain('hunter2');
  });

  test.each([
    ['InfluxDB 3', { 'x-influxdb-version': '3.2.0', 'x-influxdb-build': 'Core' }],
    ['InfluxDB Cloud', { 'x-influxdb-version': 'cloud2', 'x-influxdb-build': 'Cloud' }],
  ])('on %s it refuses rollups, and runs without them', async (name, headers) => {
    const rig = await newRig();
    rig.proxy.on(({ path }) => path === '/ping', faults.reply(204, undefined, headers));
    await rig.publish(history('m', 5));
    const refusing = await rig.spawnWorker();
    expect((await refusing.exited).code).toBe(78);
    expect(said(refusing)).toMatch(new RegExp(`${name}.*ROLLUP_INTERVALS=none`));
    expect(rig.subscription.counts.delivered).toBe(0);

    await rig.startWorker({ ROLLUP_INTERVALS: 'none' });
    await rig.allAcked();
  });

  test('it waits for InfluxDB, and then refuses names and types that do not fit', async () => {
    const rig = await newRig();
    await rig.influx.write(rig.database, `usage_1m,meter=m usage=1i ${TEN}`);
    await rig.publish(reading('m', 1, 1));
    await rig.proxy.goDown();
    const worker = await rig.spawnWorker();
    await worker.logged(/retrying/);
    expect(await worker.unready()).toContain('influxdb');
    await rig.proxy.comeBack();
    expect((await worker.exited).code).toBe(78);
    expect(said(worker)).toContain('DEVICE_TAG=meter');
    expect(said(worker)).toContain('USAGE_FIELDS=usage:sum:int');
    expect(rig.subscription.counts.delivered).toBe(0);

    await rig.startWorker({ DEVICE_TAG: 'meter', USAGE_FIELDS: 'usage:sum:int' });
    await rig.allAcked();
    expect(await rig.points('usage_5m')).toEqual([{ meter: 'm', time: TEN, usage: 2, samples: 2 }]);
  });
});

test('rights on its own database let a worker start twice, with rollups in db/rp', async () => {
  const rig = await newRig({ influx: { auth: true } });
  const rollupBucket = await rig.influx.createPolicy(rig.database, 'long');
  const { env } = await rig.influx.createLogin({ right: 'ALL', database: rig.database });
  for (const minute of [0, 1]) {
    const worker = await rig.startWorker({ ...env, INFLUXDB_ROLLUP_BUCKET: rollupBucket });
    await rig.publish(reading('m', minute, 1));
    await rig.allAcked();
    await worker.stop();
  }
  expect(await rig.influx.sum(rollupBucket, 'usage_5m')).toBe(2);
  await expectExactRollups(rig, 1, { rollupBucket });
});

describeIfInfluxHas('write windows', 'under a FUTURE LIMIT', () => {
  test('a reading from too far ahead is dead-lettered, and live ones go on', async () => {
    const rig = await newRig();
    const policy = 'DURATION INF REPLICATION 1 DEFAULT FUTURE LIMIT 1m';
    await rig.query(`CREATE RETENTION POLICY limited ON ${rig.database} ${policy}`);
    const letters = await deadLetterTopic(rig);
    await rig.startWorker(letters.env);
    for (const message of [reading('fast', 4, 1, thisMinute()), liveReading('m')]) {
      await rig.publish(message);
      await rig.allAcked();
    }
    expect(await letters.take()).toMatchObject([
      { detail: expect.stringContaining('FUTURE LIMIT') },
    ]);
    expect(await rig.points('usage_5m')).toMatchObject([{ device_id: 'm', usage: 1 }]);
  });
});

describe('a worker at work', () => {
  test('warns when all that it gets is skipped', async () => {
    const rig = await newRig({ env: { MESSAGE_FORMAT: 'line-protocol' } });
    const worker = await rig.startWorker({ LINE_PROTOCOL_MEASUREMENT: 'Energy' });
    await rig.publish(`energy,device_id=m usage=1 ${TEN}`);
    expect((await worker.logged(/skipped/)).msg).toContain('LINE_PROTOCOL_MEASUREMENT');
  });

  test('logs JSON with no line per message, and announces what it discards', async () => {
    const rig = await newRig();
    const worker = await rig.startWorker({ MAX_READING_AGE: '2d', DEVICE_SAMPLE_PERCENT: 50 });
    await rig.publish(...Array.from({ length: 200 }, (_, n) => (n % 2 ? 'bad' : history('m', 1))));
    await rig.allAcked();
    worker.signal('SIGINT');
    expect((await worker.exited).code).toBe(0);
    expect(await rig.points('usage_1m')).toEqual([]);
    expect(worker.logs.length).toBeLessThan(12);
    expect(worker.logs.filter(({ level }) => level === 'raw')).toEqual([]);
    expect(said(worker)).toMatch(/DEVICE_SAMPLE_PERCENT.*MAX_READING_AGE/);
  });

  // Each of these would take memory from the messages. Zod 4 is five times the size of `zod/v3`.
  test('has loaded no library that only other settings or a question about usage need', async () => {
    const rig = await newRig();
    const lister = join(rig.cwd, 'list-modules.cjs');
    writeFileSync(
      lister,
      `process.on('SIGUSR2', () => console.log(JSON.stringify({ msg: 'Loaded', files: Object.keys(require.cache) })));`,
    );
    const worker = await rig.startWorker({}, { nodeArgs: ['-r', lister] });
    await rig.publish(liveReading('m'));
    await rig.allAcked();
    worker.signal('SIGUSR2');
    const files = (await worker.logged(/^Loaded$/)).files as string[];
    const unneeded =
      /\/(zod\/v4|ioredis|jsonata|pino-pretty|csv-\w+|libs\/(usage|maintenance|import))\//;
    expect(files).toContainEqual(expect.stringContaining('/libs/pipeline/'));
    expect(files.filter((file) => unneeded.test(file))).toEqual([]);
  });
});
