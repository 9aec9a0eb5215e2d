import type { JobSummary } from '#jobs';
import {
  checkRollups,
  type Influxd,
  type Rig,
  startInfluxd,
  until,
  type Worker,
} from '../../support';
import { describeIfInfluxHas, useRigs } from '../../support/suite';
import { DAY, readings } from '../scaling/shard-rig';

const newRig = useRigs();
const range = (length: number) => Array.from({ length }, (_, index) => index);
/** Each of these characters means something to line protocol, InfluxQL, a page or a terminal. */
const ODD_ID = 'Zürich, "june"=100% <b>\n\u001b[2J\'; DROP\\';

let second: Influxd;
beforeAll(async () => void (second = await startInfluxd()));
afterAll(() => second.stop());

async function served(worker: Worker, id: string): Promise<JobSummary | undefined> {
  const jobs: JobSummary[] = JSON.parse((await worker.get('/jobs')).body);
  return jobs.find((job) => job.id === id);
}

function publishJob(rig: Rig, id: string, bodies: unknown[]) {
  return rig.feed.publishAll(bodies, { batch: id, 'sluice-job-total': String(bodies.length) });
}

test('two workers on two shards let a small job pass, and drop a cancelled one', async () => {
  const rig = await newRig({ env: { JOB_ATTRIBUTE: 'batch' } });
  await second.createDatabase({ name: rig.database });
  const spillway = await rig.pubsub.createFeed();
  const env = {
    INFLUXDB_URL: undefined,
    INFLUXDB_SHARDS: `a=${rig.influx.url},b=${second.url}`,
    PUBSUB_SPILLWAY_TOPIC: spillway.topic,
    PUBSUB_BACKFILL_SUBSCRIPTION: spillway.subscription,
    INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 97,
    BUCKET_CAPACITY_POINTS: 5000,
    ROLLUP_FLUSH_INTERVAL_MS: 100,
  };
  const servers = [rig.influx, second];
  const workers = await Promise.all([rig.startWorker(env), rig.startWorker(env)]);

  // At this rate the large job would take over ten minutes.
  await publishJob(
    rig,
    'wrong',
    range(300).map((n) => readings(`w${n}`, DAY, 803)),
  );
  await until(async () => (await served(workers[0], 'wrong'))?.etaSeconds);
  await publishJob(rig, ODD_ID, [
    ...range(4).map((n) => readings(`s${n}`, DAY, 30)),
    { deviceId: 'x' },
  ]);
  const small = {
    id: ODD_ID,
    state: 'done',
    messagesStored: 4,
    messagesTotal: 5,
    pointsStored: 120,
    deadLetters: 1,
    etaSeconds: 0,
  };
  for (const worker of workers) {
    await worker.until(async () => (await served(worker, ODD_ID))?.state === 'done');
    expect(await served(worker, ODD_ID)).toMatchObject(small);
  }
  for (const method of ['POST', 'PUT', 'DELETE']) {
    for (const path of ['/jobs', '/jobs/wrong', '/jobs/wrong/cancel']) {
      expect((await fetch(workers[0].url + path, { method })).status).toBe(404);
    }
  }
  expect(await served(workers[1], 'wrong')).toMatchObject({ state: 'running', messagesTotal: 300 });

  const cancel = await rig.sluice(['jobs', 'cancel', 'wrong'], { env });
  expect(cancel).toMatchObject({ code: 0, stdout: expect.stringContaining('discards') });
  expect(cancel.stdout).toMatch(/[1-9][\d,]* points[^]*partly written/);
  await rig.allAcked();
  const spilled = rig.standIn.subscription(spillway.subscription);
  await until(() => spilled.backlog === 0);
  expect(spilled.counts.acked).toBeGreaterThan(0);
  const ends = () => workers.flatMap(({ logs }) => logs).map(({ job, msg }) => [job, msg]);
  await until(() => ends().some(([job, msg]) => job === 'wrong' && msg === 'A job is cancelled'));
  expect(ends()).toContainEqual([ODD_ID, 'A job is done']);
  await Promise.all(workers.map((worker) => worker.stop()));

  let stored = 0;
  for (const server of servers) {
    expect((await checkRollups(server, rig.database)).differences).toEqual([]);
    stored += await server.sum(rig.database, 'usage_1m');
  }
  const [json, table, unnamed, mistyped, done, restarted] = await Promise.all([
    rig.sluice(['jobs', '--json'], { env }),
    rig.sluice(['jobs'], { env }),
    rig.sluice(['jobs', 'cancel', ''], { env }),
    rig.sluice(['jobs', 'cancel', 'wrnog'], { env }),
    rig.sluice(['jobs', 'cancel', ODD_ID], { env }),
    rig.startWorker(env),
  ]);
  const jobs: JobSummary[] = JSON.parse(json.stdout);
  const wrong = jobs.find(({ id }) => id === 'wrong')!;
  expect(jobs).toHaveLength(2);
  expect(jobs.find(({ id }) => id === ODD_ID)).toMatchObject(small);
  expect(wrong).toMatchObject({ state: 'cancelled', pointsStored: stored - 120, etaSeconds: null });
  expect(wrong.messagesStored + wrong.messagesCancelled).toBe(300);
  expect(table.stdout.trimEnd().split('\n')).toHaveLength(3);
  expect(table.stdout).not.toContain('\u001b');
  expect(unnamed).toMatchObject({ code: 2, stderr: expect.stringContaining('unnamed job') });
  for (const refused of [mistyped, done]) {
    expect(refused).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining('--yes'),
    });
  }

  // A worker that has just started looks for a cancellation before it reads a job's message.
  await rig.feed.publish('not even JSON', { batch: 'wrong' });
  await rig.publish(readings('u', DAY, 7));
  await rig.allAcked();
  expect(await served(restarted, 'wrong')).toMatchObject({
    deadLetters: 0,
    messagesCancelled: wrong.messagesCancelled + 1,
  });
  expect(await served(restarted, '')).toMatchObject({ pointsStored: 7, messagesTotal: null });
});

test('the jobs that release 0.1.0 stored are listed, and stay cancelled', async () => {
  const rig = await newRig();
  const report = (tags: string, stored: number, cancelled: boolean) =>
    `usage_jobs,${tags} messages_stored=${stored}i,points_stored=${stored * 10}i,dead_letters=0i,messages_cancelled=0i,messages_total=5i,messages_held=0i,messages_under_way=0,messages_per_second=0,cancelled=${cancelled}`;
  await rig.influx.write(rig.database, [
    report('job=a%20b,reporter=one', 2, false),
    report('job=a%20b,reporter=two', 3, false),
    report('job=wrong,reporter=cancel', 0, true),
  ]);
  const worker = await rig.startWorker();
  await rig.feed.publish(readings('w', DAY, 7), { 'sluice-job': 'wrong' });
  await rig.allAcked();
  expect(await served(worker, 'a b')).toMatchObject({ state: 'done', pointsStored: 50 });
  expect(await served(worker, 'wrong')).toMatchObject({ pointsStored: 0, messagesCancelled: 1 });
});

describeIfInfluxHas('write limits', 'at max-series-per-database', () => {
  test('a job is counted and can be cancelled, whatever the WRITER_GROUP of the command', async () => {
    const rig = await newRig({
      influx: { config: { data: { 'max-series-per-database': 20 } } },
      env: { WRITER_GROUP: 'east', INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 100 },
    });
    const worker = await rig.startWorker();
    await rig.publish(readings('m', DAY, 5));
    await rig.allAcked();
    const fill = async () => {
      for (const n of range(20)) await rig.influx.write(rig.database, `other,n=${n} v=1`);
    };
    await expect(fill()).rejects.toThrow('max-series-per-database');

    await rig.feed.publish(readings('m', DAY, 20_000), { 'sluice-job': 'wrong' });
    await until(async () => (await served(worker, 'wrong'))?.pointsStored);
    const env = { WRITER_GROUP: undefined };
    await until(
      async () => JSON.parse((await rig.sluice(['jobs', '--json'], { env })).stdout).length > 1,
    );
    expect(await rig.sluice(['jobs', 'cancel', 'wrong'], { env })).toMatchObject({ code: 0 });
    await rig.allAcked();
    expect(await served(worker, 'wrong')).toMatchObject({
      state: 'cancelled',
      messagesCancelled: 1,
    });
    // However often it was reported, each reporter has one point for each of its jobs.
    expect(await rig.query('SELECT count(job_report) FROM usage_layout')).toMatchObject([
      { count: 3 },
    ]);
  });
});
