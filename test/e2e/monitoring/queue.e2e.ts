// Trends take whole minutes to show, so these cases wait side by side, at rates that cost little.
import type { Browser } from 'playwright-core';
import type { JobSummary } from '#jobs';
import {
  type Env,
  findEmulator,
  type Influxd,
  NO_EMULATOR,
  type PubSubServer,
  Rig,
  startEmulator,
  startInfluxd,
  until,
  type Worker,
} from '../../support';
import { defaultSpillway, history, liveReading, range } from '../../support/meters';
import { CHROMIUM, launchBrowser, StatusPage } from './browser';

const RATE = 'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE';
const TIMEOUT_MS = 300_000;
const SERVERS = ['the stand-in', ...(findEmulator() ? ['the emulator'] : [])];

if (!CHROMIUM) process.stderr.write('SKIPPED: the queue on the page. Chromium is not on PATH.\n');
if (SERVERS.length === 1)
  process.stderr.write(`SKIPPED: the queue on the emulator. ${NO_EMULATOR}\n`);

(CHROMIUM ? describe : describe.skip)('the status page', () => {
  let browser: Browser;
  let influx: Influxd;
  let emulator: PubSubServer | undefined;
  beforeAll(async () => {
    [browser, influx, emulator] = await Promise.all([
      launchBrowser(),
      startInfluxd(),
      SERVERS.length > 1 ? startEmulator() : undefined,
    ]);
  });
  afterAll(() => Promise.all([browser.close(), influx.stop(), emulator?.stop()]));

  async function withWorker(
    server: string,
    env: Env,
    body: (rig: Rig, worker: Worker) => Promise<void>,
  ) {
    const pubsub = server === 'the emulator' ? emulator : undefined;
    const rig = await Rig.start({ influx, pubsub, leases: {}, proxy: false, env });
    try {
      await defaultSpillway(rig);
      await body(rig, await rig.startWorker());
    } finally {
      await rig.stop();
    }
  }

  /** Meters report together once a minute, and the worker may hold 10 s of them. */
  const reportEachMinute = (
    server: string,
    share: number,
    body: (worker: Worker) => Promise<void>,
  ) =>
    withWorker(server, { [RATE]: 10 }, async (rig, worker) => {
      const report = () => rig.publish(...range(share * 600).map((n) => liveReading(`m${n}`)));
      const timer = setInterval(() => void report(), 60_000);
      await report()
        .then(() => body(worker))
        .finally(() => clearInterval(timer));
    });

  const fallsBehind = (worker: Worker) =>
    worker.metric('sluice_condition_active', { condition: 'falling-behind' });

  test.concurrent.each(SERVERS)(
    'says "Falling behind" of meters at 125%% of the rate, and never of meters at 67%%, on %s',
    (server) =>
      reportEachMinute(server, 1.25, (overloaded) =>
        reportEachMinute(server, 0.67, async (busy) => {
          let [behind, wronglyBehind] = [0, 0];
          const hasLasted = async () => {
            wronglyBehind += await fallsBehind(busy);
            behind = (await fallsBehind(overloaded)) ? behind + 1 : behind && -Infinity;
            return behind >= 10;
          };
          await until(hasLasted, { intervalMs: 1000, timeoutMs: 200_000 });
          expect(wronglyBehind).toBe(0);
          const status = await StatusPage.open(browser, overloaded);
          await status.shows('#state', /Falling behind/);
          await status.shows(
            '[data-condition=falling-behind]',
            /outruns the rate.* limit of 10 points[^]*raise INFLUXDB_PUBSUB_MESSAGE_LEAK/,
          );
          await status.page.close();
        }),
      ),
    TIMEOUT_MS,
  );

  test.concurrent.each(SERVERS)(
    'shows a job behind a larger one as queued, with a time that comes true, on %s',
    (server) =>
      withWorker(
        server,
        { [RATE]: 200, BUCKET_CAPACITY_POINTS: 1000, PUBSUB_MAX_MESSAGES: 10 },
        async (rig, worker) => {
          const publish = (id: string, total: number) =>
            rig.feed.publishAll(
              range(total).map((n) => history(`${id}${n}`, 100)),
              { 'sluice-job': id, 'sluice-job-total': `${total}` },
            );
          const jobNamed = async (id: string) =>
            (JSON.parse((await worker.get('/jobs')).body) as JobSummary[]).find(
              (job) => job.id === id,
            );
          const status = await StatusPage.open(browser, worker);
          await publish('large', 100);
          await until(async () => ((await jobNamed('large'))?.messagesStored ?? 0) >= 10);
          await publish('second', 30);
          // The emulator ignores flow control, so it may hand over both jobs at once.
          const state = server === 'the stand-in' ? 'Queued' : '(Queued|Running)';
          await status.shows(
            '#jobs',
            new RegExp(`second\\s+${state}\\s+[1-9]\\d* of 30.*\\s+0\\s+\\d.* s`),
          );
          const [{ etaSeconds }, startMs] = [(await jobNamed('second'))!, performance.now()];
          await status.page.close();
          const isDone = async () => (await jobNamed('second'))?.state === 'done';
          await until(isDone, { intervalMs: 1000, timeoutMs: 120_000 });
          const truth = (performance.now() - startMs) / 1000;
          expect(Math.abs(etaSeconds! - truth)).toBeLessThan(truth / 3);
        },
      ),
    TIMEOUT_MS,
  );
});
