import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { type Attributes, Rig, startPubSub, until, type Worker } from '../../test/support';
import { bill } from './bill';
import { figure, HEADING, row } from './chart';
import { check } from './check';
import { Flow, type Second, type Sender } from './flow';
import { type MeterMessage, Meters } from './meters';
import { type JobRun, pictureOf } from './picture';

const LEAK_RATE = 2000;
/** The large job overflows the bucket, so the small one has to pass a spilled backlog. */
const CAPACITY_POINTS = 30_000;
const LIVE_METERS = 6000;
/** Each is a re-collection of one past day, published all at once. */
const JOBS = [
  { sender: 'large', meters: 24, atSecond: 3 },
  { sender: 'small', meters: 3, atSecond: 8 },
] as const;
/** How long live traffic goes on alone once the jobs are written. */
const CALM_SECONDS = 2;
const GIVE_UP_SECONDS = 120;
const TICKS_PER_SECOND = 10;

interface Run {
  readonly seconds: Second[];
  readonly jobs: JobRun[];
}

class Demo {
  readonly meters = new Meters(LIVE_METERS);
  readonly flow = new Flow();
  private jobsStarted = 0;

  constructor(
    private readonly rig: Rig,
    private readonly worker: Worker,
  ) {
    rig.proxy.recording = false;
    rig.proxy.onRequest = (request) => this.flow.arriving(request);
  }

  /** Sends live traffic and the jobs, until those are written and `leastSeconds` have passed. */
  async play(leastSeconds = 0): Promise<Run> {
    console.log(`\n${HEADING}`);
    this.flow.takeSecond();
    const run: Run = { seconds: [], jobs: [] };
    const startMs = performance.now();
    for (let second = 0, calm = 0; calm <= CALM_SECONDS || second < leastSeconds;) {
      const due = JOBS.filter(({ atSecond }) => atSecond === second);
      const sending = due.flatMap((job) => this.startJob(job, run));
      for (let tick = 1; tick <= TICKS_PER_SECOND; tick++) {
        const dueMs = startMs + (second + tick / TICKS_PER_SECOND) * 1000;
        await sleep(Math.max(0, dueMs - performance.now()));
        sending.push(...this.publish('live', this.meters.due()));
      }
      run.seconds.push(this.flow.takeSecond());
      console.log(row(second + 1, run.seconds[second], LEAK_RATE));
      second++;
      for (const job of run.jobs) {
        if (job.writtenAt !== undefined || this.flow.waiting[job.sender] > 0) continue;
        job.writtenAt = second;
        console.log(`      The ${job.sender} job is written, after ${second - job.publishedAt} s.`);
      }
      await Promise.all(sending);

      if (run.jobs.filter(({ writtenAt }) => writtenAt).length === JOBS.length) calm++;
      if (this.worker.exit || second > GIVE_UP_SECONDS) {
        throw new Error(`The worker did not finish the jobs. It last said:\n${this.worker.tail}`);
      }
    }
    return run;
  }

  private startJob(
    { sender, meters, atSecond }: (typeof JOBS)[number],
    run: Run,
  ): Promise<unknown>[] {
    // Each job is of an earlier day than the last.
    const messages = this.meters.recollect(meters, ++this.jobsStarted + 1);
    const points = messages.reduce((sum, { readings }) => sum + readings.length, 0);
    run.jobs.push({ sender, points, publishedAt: atSecond });
    console.log(`      A ${sender} job: ${meters} meters each send a whole past day at once.`);
    return this.publish(sender, messages, {
      'sluice-job': `${sender}-${messages[0].readings[0].timestamp.slice(0, 10)}`,
      'sluice-job-total': String(messages.length),
    });
  }

  private publish(
    sender: Sender,
    messages: MeterMessage[],
    attributes?: Attributes,
  ): Promise<unknown>[] {
    return messages.map((message) => {
      this.flow.publishing(sender, message);
      return this.rig.feed.publish(message, attributes);
    });
  }
}

async function allJobsDone(worker: Worker): Promise<boolean> {
  const jobs = JSON.parse((await worker.get('/jobs')).body) as { state: string }[];
  return jobs.filter(({ state }) => state === 'done').length === JOBS.length;
}

async function main({ keep, picture }: { keep?: boolean; picture?: string }): Promise<boolean> {
  console.log('Starting InfluxDB, Pub/Sub and the worker, all on this machine.\n');
  const pubsub = await startPubSub({ quiet: true });
  const rig = await Rig.start({ pubsub, influx: { own: true } });
  try {
    const setup = await rig.sluice(['setup']);
    if (setup.code !== 0) throw new Error(`sluice setup failed:\n${setup.stdout}${setup.stderr}`);
    const worker = await rig.startWorker({
      INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: LEAK_RATE,
      BUCKET_CAPACITY_POINTS: CAPACITY_POINTS,
    });
    const token = rig.influx.env.INFLUXDB_TOKEN;
    console.log(
      [
        `  Pub/Sub      ${pubsub.description} at ${pubsub.host}`,
        `               project ${pubsub.projectId}, topic ${rig.feed.topic}`,
        `  InfluxDB     ${rig.influx.url}, database ${rig.database}`,
        ...(token ? [`               token ${token}`] : []),
        `  Status page  ${worker.url}/`,
        '',
        `${figure(LIVE_METERS)} meters report once a minute. The leak rate is ${figure(LEAK_RATE)} points a second.`,
        'Each line is a second, in points written to InfluxDB. Live delay is from publishing to usage_5m.',
      ].join('\n'),
    );

    const demo = new Demo(rig, worker);
    const { seconds, jobs } = await demo.play();
    const sent = [...demo.meters.sentTotals.values()].reduce(
      (sum, { minutes }) => sum + minutes,
      0,
    );
    const rolledUp = async (): Promise<boolean> =>
      (await rig.influx.sum(rig.database, 'usage_5m', 'samples')) >= sent;
    // If some never arrive, the check says which.
    await until(rolledUp, { timeoutMs: 20_000, intervalMs: 300 }).catch(() => undefined);

    await until(() => allJobsDone(worker), { timeoutMs: 20_000, intervalMs: 300 });
    console.log(`\n$ sluice jobs\n${(await rig.sluice(['jobs'])).stdout.trimEnd()}`);

    console.log('\nWhat InfluxDB holds, against what the meters sent:');
    const exact = await check(rig, demo.meters.sentTotals);
    const longest = (demo.flow.longestLiveDelayMs / 1000).toFixed(1);
    console.log(
      exact
        ? `\nNothing lost and every sum exact. No live reading took over ${longest} s.`
        : `\nFAILED: what is stored is not what was sent. The worker last said:\n${worker.tail}`,
    );
    if (exact && picture) writeFileSync(picture, pictureOf(seconds, jobs, LEAK_RATE));
    if (!exact) return false;

    const page = await bill(
      rig,
      worker,
      demo.meters.dateOf(JOBS.length + 1),
      demo.meters.dateOf(1),
    );
    if (!keep) {
      console.log(
        `\nA meter's page is at ${page} while the demo runs. To keep it running: npm run demo -- --keep`,
      );
      return true;
    }
    console.log(`\nOpen a meter's page at ${page}`);

    console.log(`\nGoing on, with two jobs each minute, until Ctrl-C. Watch at ${worker.url}/`);
    for (;;) await demo.play(60);
  } finally {
    await rig.stop();
    await pubsub.stop();
  }
}

const options = new Command('npm run demo --')
  .description(
    'Runs live meters and two jobs through Sluice on local servers, and checks the sums.',
  )
  .option('--keep', 'keep running after the check, until Ctrl-C')
  .option('--picture <file>', "draw the run as an SVG, as for the README's docs/images/burst.svg")
  .parse()
  .opts();

// The servers and their files are removed when this process ends, however it ends.
main(options).then(
  (exact) => (process.exitCode = exact ? 0 : 1),
  (error: unknown) => {
    console.error(`Error: ${error instanceof Error ? error.message : String(error)}`);
    process.exit(1);
  },
);
