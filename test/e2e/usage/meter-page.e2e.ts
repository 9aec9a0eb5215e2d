import type { Browser } from 'playwright-core';
import { Rig, type Worker } from '../../support';
import { CHROMIUM, launchBrowser, PHONE, StatusPage } from '../monitoring/browser';
import { day, DISPUTED, HOUSE, ODD_ID, SETTINGS, storeWeek } from './week';

if (!CHROMIUM) process.stderr.write("SKIPPED: a meter's page. Chromium is not on PATH.\n");

(CHROMIUM ? describe : describe.skip)("a meter's page", () => {
  let browser: Browser;
  let rig: Rig;
  let worker: Worker;
  beforeAll(async () => {
    // No meter sends the first field, so the page has to open on another.
    const env = { ...SETTINGS, USAGE_FIELDS: `gas:sum,${SETTINGS.USAGE_FIELDS}` };
    [browser, rig] = await Promise.all([launchBrowser(), Rig.start({ env })]);
    worker = await rig.startWorker({ HTTP_TOKEN: 'secret' });
    await storeWeek(rig);
  });
  afterAll(() => Promise.all([browser.close(), rig.stop()]));

  async function enterToken({ page }: StatusPage, token: string) {
    await page.getByLabel('Token', { exact: true }).fill(token);
    await page.keyboard.press('Enter');
  }
  const unexpected = ({ errors }: StatusPage) =>
    errors.filter((error) => !/status of 40[014]/.test(error));

  test('is reached by keyboard with the token, and shows gaps, events, dead letters and versions', async () => {
    const status = await StatusPage.open(browser, worker);
    const { page } = status;
    await enterToken(status, 'wrong');
    await status.shows('dialog', /refused that token/);
    await enterToken(status, 'secret');
    await status.shows('#dead-letters', new RegExp(HOUSE));
    await page.getByLabel('Find a meter').fill('HOUSE');
    await status.shows('#search a', new RegExp(HOUSE));
    await page.keyboard.press('ArrowDown');
    await Promise.all([page.waitForURL(/from=/), page.keyboard.press('Enter')]);

    expect(page.url()).toBe(`${worker.url}/meter?id=${HOUSE}&from=${day(-6)}&to=${day(1)}`);
    await status.shows('#state', /^Reporting$/);
    await status.shows('#gaps', /08:00 to 14:00\s+24 readings missing/);
    await status.shows('#events', /reset/);
    await status.shows('#dead-letters', /bad-value[^]*<i id=sent>/);
    expect(await status.inkOf('usage', 'outflow')).toBeGreaterThan(1000);

    await page.getByLabel('From', { exact: true }).fill(DISPUTED);
    await page.getByLabel('Up to').fill(`${day(-1)}T00:00`);
    await page.keyboard.press('Enter');
    await status.shows('#total-note', /^20 readings/);
    await page.focus('#usage-chart');
    await page.keyboard.press('ArrowRight');
    await status.shows('#readout', /19:00 to 19:15: 1\.75/);
    await page.keyboard.press('Enter');
    await status.shows('#versions', /usage 0\.5,[^]*a newer version follows[^]*usage 1\.75/);
    await page.reload();
    await status.shows('#versions', /usage 1\.75/);
    await page.goBack();
    await status.shows('#versions', /^Choose a bar/);

    expect(await status.lowContrast()).toEqual([]);
    expect([await page.locator('#sent').count(), unexpected(status), [...status.origins]]).toEqual([
      0,
      [],
      [worker.url],
    ]);
  });

  test('opens from its address on a phone, keeps an id as text, and says what is wrong', async () => {
    const status = await StatusPage.open(browser, worker, PHONE);
    const { page } = status;
    const open = (query: Record<string, string>) =>
      page.goto(`${worker.url}/meter?${new URLSearchParams(query).toString()}`);
    await open({ id: ODD_ID, from: day(-5), to: day(-4), series: 'phase=b' });
    await enterToken(status, 'secret');
    await status.shows('#state', /Not reporting/);
    await status.shows('#total', /^96$/);
    expect(await page.innerText('h1')).toBe(ODD_ID);
    expect(await status.isOnFirstScreen('#total')).toBe(true);
    await page.getByLabel('Series').selectOption('');
    await status.shows('#total', /^1\d\d/);

    await open({ id: '..', from: day(-4), to: day(-5) });
    await status.shows('#problem', /must be later/);
    await open({ id: 'nobody' });
    await status.shows('#silence', /No device "nobody" is stored/);
    expect([await page.locator('#sent').count(), unexpected(status)]).toEqual([0, []]);
  });
});
