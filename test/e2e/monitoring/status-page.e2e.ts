import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import { onPath, until, type Worker } from '../../support';
import { useRigs } from '../../support/suite';

const executablePath = onPath('chromium') ?? onPath('chromium-browser') ?? onPath('google-chrome');
if (!executablePath) process.stderr.write('SKIPPED: the status page. Chromium is not on PATH.\n');

const OFF_THE_NETWORK = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

const newRig = useRigs();

(executablePath ? describe : describe.skip)('the status page', () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath, args: OFF_THE_NETWORK });
  });
  afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));
  afterAll(() => browser.close());

  async function open(worker: Worker, options?: BrowserContextOptions) {
    const page = await (await browser.newContext(options)).newPage();
    const [errors, origins] = [[] as string[], new Set<string>()];
    page.on('pageerror', (error) => errors.push(error.message));
    page.on('console', (line) => line.type() === 'error' && errors.push(line.text()));
    page.on('request', (request) => origins.add(new URL(request.url()).origin));
    const response = await page.goto(worker.url);
    const shows = async (selector: string, pattern: RegExp) => {
      let text = '';
      const matches = async () => pattern.test((text = await page.innerText(selector)));
      await until(matches, {
        what: () => `${selector} to be like ${String(pattern)}, not "${text}"`,
      });
    };
    return { page, errors, origins, shows, headers: response!.headers() };
  }

  /** How many pixels of a chart have a line's colour in the present colour scheme. */
  const inkOf = (page: Page, chart: string, line: string) =>
    page.evaluate<number>(`(() => {
      const canvas = document.querySelector('#${chart}-chart canvas');
      const hex = getComputedStyle(document.body).getPropertyValue('--${line}');
      const wanted = hex.match(/\\w\\w/g).map((pair) => parseInt(pair, 16));
      const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
      let count = 0;
      for (let i = 0; i < data.length; i += 4)
        if (data[i + 3] > 128 && wanted.every((v, c) => Math.abs(data[i + c] - v) < 4)) count++;
      return count;
    })()`);

  test('opens on a burst already drawn, in both schemes, and asks nobody but the worker', async () => {
    const rig = await newRig({
      env: { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 10, BUCKET_CAPACITY_POINTS: 5000 },
    });
    const worker = await rig.startWorker();
    const readings = Array.from({ length: 3000 }, (_, i) => ({
      timestamp: 1.7e9 + i * 60,
      usage: 1,
    }));
    await rig.publish({ deviceId: 'first', readings }, { deviceId: 'second', readings });
    await worker.until(async () => {
      const { history } = JSON.parse((await worker.get('/status.json')).body);
      return history.outflow.filter((flow: number) => flow > 0).length > 2;
    });

    const { page, errors, origins, shows, headers } = await open(worker);
    await shows('#state', /Draining/);
    expect(await page.innerText('#backfill .level')).toBe('3,000 points');
    expect(await page.innerText('#drain')).toMatch(/^[7-9] min \d+ s$/);
    expect(await page.innerText('#backfill .note')).toMatch(/3,000 more wait for room/);
    expect(await page.innerText('#outflow-note')).toMatch(/of the limit of 10$/);
    expect(await page.isHidden('#discarding')).toBe(true);
    const backgrounds = new Set();
    for (const colorScheme of ['light', 'dark'] as const) {
      await page.emulateMedia({ colorScheme });
      backgrounds.add(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
      for (const line of ['inflow', 'outflow', 'limit'])
        await until(() => inkOf(page, 'flow', line));
      await until(() => inkOf(page, 'level', 'backfill'));
    }
    expect(backgrounds.size).toBe(2);
    expect(headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';/);
    expect([...origins]).toEqual([worker.url]);
    expect(errors).toEqual([]);
    expect((await worker.get('/assets/package.json')).status).toBe(404);
  });

  test('on a phone, shows dead letters as text, what is discarded, what is down, and silence', async () => {
    const rig = await newRig({ env: { MAX_READING_AGE: '2d' } });
    const worker = await rig.startWorker();
    const { page, errors, shows } = await open(worker, { viewport: { width: 320, height: 640 } });
    await shows('#dead-letters', /None since the start/);
    const markup = `<b id=sent>${'x'.repeat(80)}</b>`;
    await rig.publish(
      { deviceId: 'meter', timestamp: Date.now(), usage: markup },
      { deviceId: 'meter', timestamp: 1.7e9, usage: 1 },
    );
    await shows('#dead-letters', /bad-value[^]*<b id=sent>xxx/);
    expect(await page.locator('#sent').count()).toBe(0);
    await shows('#discarding', /MAX_READING_AGE.* 1 reading discarded/);
    expect(await page.isHidden('#cautions')).toBe(true);
    const timestamp = Date.now();
    await rig.publish(...[1, 2].map((usage) => ({ deviceId: markup, timestamp, usage })));
    await shows('#cautions', /Set JOURNAL=1m.*Once, at .* from <b id=sent>x/);
    expect(errors).toEqual([]);

    await rig.proxy.goDown();
    await rig.publish({ deviceId: 'meter', timestamp: Date.now(), usage: 1 });
    await shows('#dependencies', /InfluxDB\s+Down\s+\S[^]*Subscription\s+Up/);
    await shows('#drain', /On hold/);
    expect(await page.innerText('#state')).toBe('Unready');
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(320);

    await worker.kill();
    await shows('#state', /Not answering/);
    expect(await page.innerText('#silence')).toMatch(/figures below are from \d\d:\d\d:\d\d/);
    await rig.proxy.comeBack();
    await rig.startWorker({ HTTP_PORT: new URL(worker.url).port });
    await shows('#state', /Keeping up/);
    expect(await page.isHidden('#silence')).toBe(true);
  });
});
