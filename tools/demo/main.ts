import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { Rig, startPubSub, until, type Worker } from '../../test/support';
import { figure, HEADING, row } from './chart';
import { check } from './check';
import { Flow } from './flow';
import { type MeterMessage, Meters } from './meters';

const LEAK_RATE = 2000;
const CAPACITY_POINTS = 10_000;
const LIVE_METERS = 6000;
const BURST_METERS = 24;
const BURST_AT_SECOND = 5;
/** How long live traffic goes on alone once the burst has drained. */
const CALM_SECONDS = 2;
const GIVE_UP_SECONDS = 120;
const TICKS_PER_SECOND = 10;

class Demo {
  readonly meters = new Meters(LIVE_METERS);
  readonly flow = new Flow();
  private bursts = 0;

  constructor(
    private readonly rig: Rig,
    private readonly worker: Worker,
  ) {
    rig.proxy.recording = false;
    rig.proxy.onRequest = (request) => this.flow.arriving(request);
  }

  /** Sends live traffic and one burst, until that has drained and `leastSeconds` have passed. */
  async play(leastSeconds = 0): Promise<void> {
    console.log(`\n${HEADING}`);
    this.flow.takeSecond();
    const startMs = performance.now();
    for (let second = 1, calm = 0; calm <= CALM_SECONDS || second <= leastSeconds; second++) {
      const sending = second === BURST_AT_SECOND ? this.burst() : [];
      for (let tick = 1; tick <= TICKS_PER_SECOND; tick++) {
        await sleep(
          Math.max(0, startMs + (second - 1 + tick / TICKS_PER_SECOND) * 1000 - performance.now()),
        );
        sending.push(...this.publish(this.meters.due()));
      }
      console.log(row(second, this.flow.takeSecond(), LEAK_RATE));
      await Promise.all(sending);

      if (second > BURST_AT_SECOND && this.flow.waiting < LEAK_RATE / 10) calm++;
      if (this.worker.exit || second > GIVE_UP_SECONDS) {
        throw new Error(`The worker did not drain the burst. It last said:\n${this.worker.tail}`);
      }
    }
  }

  private burst(): Promise<unknown>[] {
    // Each burst is of an earlier day than the last.
    const messages = this.meters.recollect(BURST_METERS, ++this.bursts + 1);
    console.log(
      `      A re-collection: ${BURST_METERS} meters each send a whole past day at once.`,
    );
    return this.publish(messages);
  }

  private publish(messages: MeterMessage[]): Promise<unknown>[] {
    return messages.map((message) => {
      this.flow.publishing(message);
      return this.rig.feed.publish(message);
    });
  }
}

async function main({ keep }: { keep?: boolean }): Promise<boolean> {
  console.log('Starting InfluxDB, Pub/Sub and the worker, all on this machine.\n');
  const pubsub = await startPubSub({ quiet: true });
  const rig = await Rig.start({ pubsub, influx: { own: true } });
  try {
    const spillway = await pubsub.createFeed();
    const worker = await rig.startWorker({
      INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: LEAK_RATE,
      BUCKET_CAPACITY_POINTS: CAPACITY_POINTS,
      PUBSUB_SPILLWAY_TOPIC: spillway.topic,
      PUBSUB_BACKFILL_SUBSCRIPTION: spillway.subscription,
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
        'Each line is a second, in points. Live delay is from publishing to usage_5m.',
      ].join('\n'),
    );

    const demo = new Demo(rig, worker);
    await demo.play();
    const sent = [...demo.meters.sentTotals.values()].reduce(
      (sum, { minutes }) => sum + minutes,
      0,
    );
    const rolledUp = async (): Promise<boolean> =>
      (await rig.influx.sum(rig.database, 'usage_5m', 'samples')) >= sent;
    // If some never arrive, the check says which.
    await until(rolledUp, { timeoutMs: 20_000, intervalMs: 300 }).catch(() => undefined);

    console.log('\nWhat InfluxDB holds, against what the meters sent:');
    const exact = await check(rig, demo.meters.sentTotals);
    const longest = (demo.flow.longestLiveDelayMs / 1000).toFixed(1);
    console.log(
      exact
        ? `\nNothing lost and every sum exact. No live reading took over ${longest} s.`
        : `\nFAILED: what is stored is not what was sent. The worker last said:\n${worker.tail}`,
    );
    if (!keep || !exact) return exact;

    console.log(`\nGoing on, with a burst each minute, until Ctrl-C. Watch at ${worker.url}/`);
    for (;;) await demo.play(60);
  } finally {
    await rig.stop();
    await pubsub.stop();
  }
}

const options = new Command('npm run demo --')
  .description('Runs live meters and a burst through Sluice on local servers, and checks the sums.')
  .option('--keep', 'keep running after the check, until Ctrl-C')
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
