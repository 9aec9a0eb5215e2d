import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser, BrowserContextOptions } from 'playwright-core';
import {
  type Env,
  faults,
  type Influxd,
  Rig,
  startInfluxd,
  until,
  type Worker,
  writeOf,
} from '../../support';
import { history, liveReading, range, spillway, TEN, thisMinute } from '../../support/meters';
import { CHROMIUM, launchBrowser, PHONE, StatusPage } from './browser';
import { startRelay } from './relay';

if (!CHROMIUM) process.stderr.write('SKIPPED: the status page. Chromium is not on PATH.\n');

const RATE = 'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE';
const MARKUP = `<b id=sent>${'x'.repeat(80)}</b>`;
/** Once this is loaded into a worker, SIGUSR2 sets its monotonic clock forward. */
const SKIP_TWENTY_MINUTES = `
  const now = performance.now.bind(performance);
  process.on('SIGUSR2', () => (performance.now = () => now() + 20 * 60_000));`;

const job = (id: string, total: number) => ({ 'sluice-job': id, 'sluice-job-total': `${total}` });

const isActive = (worker: Worker, condition: string) =>
  worker.metric('sluice_condition_active', { condition });

(CHROMIUM ? describe : describe.skip)('the status page', () => {
  let browser: Browser;
  let influx: Influxd;
  beforeAll(async () => {
    [browser, influx] = await Promise.all([launchBrowser(), startInfluxd()]);
  });
  afterAll(() => Promise.all([browser.close(), influx.stop()]));

  type Open = (worker: Worker, options?: BrowserContextOptions) => Promise<StatusPage>;

  /** The cases mostly wait for the worker's patience to run out, so they run side by side. */
  const withRig = (env: Env, body: (rig: Rig, open: Open) => Promise<void>) => async () => {
    const rig = await Rig.start({ influx, env });
    const pages: StatusPage[] = [];
    try {
      await body(rig, async (worker, options) => {
        pages.unshift(await StatusPage.open(browser, worker, options));
        return pages[0];
      });
    } finally {
      await Promise.all([...pages.map(({ page }) => page.close()), rig.stop()]);
    }
  };

  test.concurrent(
    'shows InfluxDB hanging, the rollups owed meanwhile, and a slowdown that clears when idle',
    withRig({ INFLUXDB_TIMEOUT_SECONDS: 120 }, async (rig, open) => {
      const worker = await rig.startWorker();
      const status = await open(worker);
      const hang = rig.proxy.on(writeOf('usage_5m'), faults.hold());
      await rig.publish(history('meter', 20));
      await status.shows('#state', /InfluxDB hangs/);
      await status.shows(
        '[data-condition=influxdb-hanging]',
        /unanswered for \d+ s[^]*What to do: .*load/,
      );
      await status.shows('#dependencies', /InfluxDB\s+Hanging/);
      await status.shows('#owed', /for 20 written points/);
      expect(await worker.metric('sluice_rollups_owed_points')).toBe(20);
      expect(await worker.metric('sluice_dependency_up', { dependency: 'influxdb' })).toBe(0);
      expect(await worker.metric('sluice_retries_total')).toBe(0);
      hang.release();
      await status.shows('#owed', /for 0 written points/);

      rig.proxy.on(writeOf('usage_1m'), faults.reply(429), { times: 1 });
      await rig.publish(liveReading('meter'));
      await status.shows('#state', /Slowed down/);
      await status.shows('#outflow-note', /lowered from 5,000/);
      await status.shows('#state', /Idle/);
      expect(await worker.metric('sluice_effective_rate_points_per_second')).toBe(5000);
      expect(await status.page.getAttribute('#state', 'class')).toBe('');
    }),
  );

  test.concurrent(
    'shows Pub/Sub hanging',
    withRig({}, async (rig, open) => {
      const relay = await startRelay(rig.pubsub.host);
      try {
        const worker = await rig.startWorker({ PUBSUB_EMULATOR_HOST: relay.host });
        relay.freeze();
        const status = await open(worker);
        await status.shows('#state', /Pub\/Sub hangs/);
        await status.shows('[data-condition=pubsub-hanging]', /What to do: Check the network/);
        await status.shows('#lag', /Unknown/);
        expect(await worker.metric('sluice_dependency_up', { dependency: 'subscription' })).toBe(0);

        relay.thaw();
        await rig.publish(liveReading('meter'));
        await status.shows('#state', /Keeping up/);
        expect(await isActive(worker, 'pubsub-hanging')).toBe(0);
      } finally {
        relay.stop();
      }
    }),
  );

  test.concurrent(
    'on a phone, shows bad messages as text, what may spoil a total, an outage, and silence',
    withRig(
      { MAX_READING_AGE: '36500d', USAGE_FIELDS: 'usage:sum,energy:register' },
      async (rig, open) => {
        const worker = await rig.startWorker();
        const status = await open(worker, PHONE);
        await status.shows('#dead-letters', /None since the start/);
        await status.shows('[data-condition=discarding]', /MAX_READING_AGE.* 0 readings discarded/);
        await rig.publish(...range(5).map(() => ({ ...liveReading('meter-7'), usage: MARKUP })));
        await status.shows('#dead-letters', /bad-value[^]*meter-7: .*<b id=sent>xxx/);
        await status.shows('#state', /Only dead letters/);
        await status.shows(
          '[data-condition=only-dead-letters]',
          /last 5 messages[^]*sluice decode/,
        );
        expect(await status.isOnFirstScreen('[data-condition=only-dead-letters] .cause')).toBe(
          true,
        );
        expect(await isActive(worker, 'only-dead-letters')).toBe(1);

        const timestamp = Date.now();
        const readings = [900, 901, 500, 501].map((energy, i) => ({
          timestamp: TEN + i * 60,
          energy,
        }));
        await rig.publish(
          { deviceId: 'wide', timestamp, usage: 1, [MARKUP]: 2 },
          { deviceId: 'reset', timestamp: '2000-01-01T00:05:00Z', usage: 1 },
          { deviceId: 'swapped', readings },
        );
        await status.shows(
          '[data-condition=unlisted-keys]',
          /lacks: "<b id=sent>x[^]*What to do: Add those that you need to USAGE_FIELDS/,
        );
        await status.shows(
          '[data-condition=unset-clock]',
          /from reset[^]*What to do: Set the clock/,
        );
        await status.shows('[data-condition=register-events]', /sluice verify/);
        await status.shows('#state', /^Dead letters$/);
        await status.shows(
          '[data-condition=dead-letters]',
          /dead-lettered 5 messages[^]*dead-letters retry/,
        );
        expect(await worker.metric('sluice_register_events_total', { kind: 'fall' })).toBe(1);
        expect(await status.page.locator('#sent').count()).toBe(0);
        expect(status.errors).toEqual([]);

        await rig.proxy.goDown();
        await rig.publish(liveReading('meter'));
        await status.shows('#state', /InfluxDB fails/);
        await status.shows(
          '[data-condition=influxdb-failing]',
          /cannot be reached[^]*What to do: Check that InfluxDB is running/,
        );
        await status.shows('#dependencies', /InfluxDB\s+Down\s+Subscription\s+Up/);
        await status.shows('#drain', /On hold/);
        expect(await status.isOnFirstScreen('[data-condition=influxdb-failing]')).toBe(true);
        expect(await status.lowContrast()).toEqual([]);

        await worker.kill();
        await status.shows('#state', /Not answering/);
        await status.shows('#silence', /figures below are from \d\d:\d\d:\d\d/);
        await status.shows('footer', /No answer from \S+ for \d/);
        expect(await status.lowContrast()).toEqual([]);
        await rig.proxy.comeBack();
        await rig.startWorker({ HTTP_PORT: new URL(worker.url).port });
        await status.shows('footer', /Running on/);
        await status.shows('#state', /^Dead letters$/);
        expect(await status.page.isHidden('#silence')).toBe(true);
        expect(await status.lowContrast()).toEqual([]);
        rmSync(join(rig.cwd, 'dead-letters'), { recursive: true });
        await status.shows('#state', /Keeping up|Idle/);
        for (const link of await status.page.locator('a:visible').all()) {
          const { width, height } = (await link.boundingBox())!;
          expect(Math.min(width, height)).toBeGreaterThanOrEqual(44);
        }
      },
    ),
  );

  test.concurrent(
    'opens on a burst already drawn, and then shows live readings stuck behind a backlog',
    withRig(
      { [RATE]: 10, BUCKET_CAPACITY_POINTS: 5000, PUBSUB_MAX_MESSAGES: 3 },
      async (rig, open) => {
        const worker = await rig.startWorker();
        await rig.publish(history('first', 3000), history('second', 3000));
        await worker.until(async () => {
          const report = JSON.parse((await worker.get('/status.json')).body);
          return report.history.outflow.filter((flow: number) => flow > 0).length > 2;
        });

        const status = await open(worker);
        const { page } = status;
        await status.shows('#state', /Draining/);
        expect(await page.innerText('#backfill .level')).toBe('3,000 points');
        await status.shows('#drain', /^[7-9] min \d+ s$/);
        expect(await page.innerText('#backfill .note')).toMatch(/3,000 more wait for room/);
        expect(await page.innerText('#outflow-note')).toMatch(/of the limit of 10$/);
        expect(await page.innerText('#lag')).toBe('0 s');
        expect(await page.isHidden('#conditions')).toBe(true);

        await rig.publish(history('third', 3000), history('fourth', 3000), liveReading('stuck'));
        const backgrounds = new Set();
        for (const colorScheme of ['light', 'dark'] as const) {
          await page.emulateMedia({ colorScheme });
          backgrounds.add(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
          for (const line of ['inflow', 'outflow', 'limit'])
            await until(() => status.inkOf('flow', line));
          await until(() => status.inkOf('level', 'backfill'));
        }
        expect(backgrounds.size).toBe(2);

        await status.shows('#drain', /^at least 1[2-4] min/);
        await status.shows('#drain-note', /More wait in Pub\/Sub/);
        await status.shows('#state', /Live data waits/);
        await status.shows('[data-condition=live-blocked]', /What to do: Run sluice setup/);
        await status.shows('#lag-note', /Behind a backlog/);
        expect(parseFloat(await page.innerText('#lag'))).toBeGreaterThan(0);
        expect(await worker.metric('sluice_lag_seconds', { lane: 'live' })).toBeGreaterThan(5);
        expect(await worker.metric('sluice_points_in_total', { lane: 'live' })).toBe(0);

        expect(status.headers['content-security-policy']).toMatch(
          /^default-src 'none'; script-src 'self';/,
        );
        expect([...status.origins]).toEqual([worker.url]);
        expect(status.errors).toEqual([]);
        expect((await worker.get('/assets/package.json')).status).toBe(404);
      },
    ),
  );

  test.concurrent(
    'lists jobs as text, takes the time to drain from their totals, and shows a pause',
    withRig({ [RATE]: 100 }, async (rig, open) => {
      const spill = await spillway(rig);
      const worker = await rig.startWorker(spill.env);
      await rig.feed.publishAll([history('a', 10), 'not JSON'], job(MARKUP, 2));
      // Only a small part of this job is published, so only its total can tell how long it will take.
      await rig.feed.publishAll(
        range(500).map((i) => history(`m${i}`, 20)),
        job('july', 90_000),
      );
      const status = await open(worker);
      await status.shows('#jobs', /<b id=sent>x+<\/b>\s+Done\s+1 of 2 messages, 10 points\s+1\s/);
      await status.shows(
        '#jobs',
        /july\s+Running\s+\d+ of 90,000 messages, [\d,]+ points\s+0\s+\d+ h/,
      );
      await status.shows('#drain', /^\d+ h \d+ min$/);
      await status.shows('#drain-note', /and about 1.\d+M to come/);
      expect(await worker.metric('sluice_drain_seconds')).toBeGreaterThan(3600);
      expect(await status.page.locator('#sent').count()).toBe(0);
      expect(await status.lowContrast()).toEqual([]);

      writeFileSync(join(rig.cwd, '.env'), 'BACKFILL_LEAK_RATE=0\n');
      worker.signal('SIGHUP');
      await status.shows('#state', /Backfill paused/);
      await status.shows('[data-condition=backfill-paused]', /What to do: .*retention/);
      await status.shows('#drain', /Paused/);
      await status.shows('#jobs', /july\s+Paused/);
      expect(await isActive(worker, 'backfill-paused')).toBe(1);
      await status.page.setViewportSize(PHONE.viewport);
      await until(() => status.isOnFirstScreen('[data-condition=backfill-paused]'));

      const publishTimeMs = Date.now() - 30 * 86_400_000;
      rig.standIn.publish(spill.feed.topic, history('old', 5), { publishTimeMs });
      await status.shows('#state', /Messages will expire/);
      await status.shows(
        '[data-condition=retention-ending]',
        /waited 30 days[^]*What to do: Resume/,
      );
      expect(status.errors).toEqual([]);
    }),
  );

  test.concurrent(
    'shows a job that failed, one on hold through a long hang, and every unfinished one',
    withRig({ [RATE]: 200, INFLUXDB_TIMEOUT_SECONDS: 4 }, async (rig, open) => {
      const worker = await rig.startWorker();
      const status = await open(worker);
      await rig.feed.publishAll(['not JSON', 'nor this'], job('refused', 2));
      await status.shows('#jobs', /refused\s+Failed\s+0 of 2 messages, 0 points\s+2/);
      await rig.feed.publish(history('long', 20_000), job('long', 1));
      for (const n of range(101)) await rig.feed.publish(history(`m${n}`, 1), job(`job${n}`, 1));
      await status.shows('#jobs-note', /97 earlier jobs/);
      await status.shows('#jobs', /^long\s+Running[^]*\d min \d+ s\s+job\d+\s+Done\s+1 of 1/);
      await status.shows('#outflow-note', /^(\d\d|100)% of the limit of 200/);

      rig.proxy.on(() => true, faults.hold());
      await status.shows('#jobs', /^long\s+On hold/);
      // By then two requests in a row have timed out.
      await status.shows('[data-condition=influxdb-hanging]', /unanswered for (9|1\d) s/);
    }),
  );

  test.concurrent(
    'names only the true cause when the worker starts while InfluxDB is down',
    withRig({}, async (rig, open) => {
      const { env } = await spillway(rig);
      await rig.proxy.goDown();
      const worker = await rig.spawnWorker(env);
      await worker.unready();
      const status = await open(worker);
      await status.shows('#state', /InfluxDB fails/);
      expect(await status.page.locator('#conditions h2').allInnerTexts()).toEqual([
        'InfluxDB fails',
      ]);
    }),
  );

  test.concurrent(
    'shows that no message has come, and then that live data is late',
    withRig({ ROLLUP_FLUSH_INTERVAL_MS: 60_000 }, async (rig, open) => {
      writeFileSync(join(rig.cwd, 'skip.cjs'), SKIP_TWENTY_MINUTES);
      const worker = await rig.startWorker({}, { nodeArgs: ['-r', './skip.cjs'] });
      const status = await open(worker);
      worker.signal('SIGUSR2');
      await status.shows('#state', /No messages/);
      await status.shows(
        '[data-condition=no-messages]',
        /for 2\d min[^]*What to do: Check the publishers/,
      );

      const publishTimeMs = Date.now() - 4 * 60_000;
      const reading = { ...liveReading('meter'), timestamp: publishTimeMs };
      rig.standIn.publish(rig.feed.topic, reading, { publishTimeMs });
      await status.shows('#state', /Live data is late/);
      await status.shows('[data-condition=live-late]', /are [45] minutes behind[^]*What to do: \w/);
      expect(await isActive(worker, 'live-late')).toBe(1);
      expect(await isActive(worker, 'no-messages')).toBe(0);
    }),
  );

  test.concurrent(
    'shows that a worker stands by, and then that it is active',
    withRig({ STANDBY: 'true' }, async (rig, open) => {
      const first = await rig.startWorker();
      await first.logged(/Taking messages/);
      const status = await open(await rig.startWorker());
      await status.shows('#state', /Standing by/);
      await first.stop();
      await status.shows('#process', /as the active worker/);
    }),
  );

  test.concurrent(
    'shows that nothing moves, though nothing is down',
    withRig({}, async (rig, open) => {
      const worker = await rig.startWorker();
      // This is what `sluice delete` writes to hold the workers' writes. It is dated so as not to lapse.
      const later = thisMinute() + 600;
      const hold = JSON.stringify(JSON.stringify({ id: 'test', purpose: 'delete', on: true }));
      await rig.influx.write(rig.database, `usage_layout,group=default hold=${hold} ${later}`);
      await rig.publish(liveReading('meter'));
      const status = await open(worker);
      await status.shows('#state', /Nothing moves/);
      await status.shows(
        '[data-condition=stalled]',
        /nothing has been written[^]*What to do: .*restart/,
      );
      await status.shows('#drain', /On hold/);
      expect(await isActive(worker, 'stalled')).toBe(1);
      expect(rig.proxy.count('usage_1m')).toBe(0);
    }),
  );
});
