import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import { onPath, until, type Worker } from '../../support';

export const CHROMIUM = onPath('chromium') ?? onPath('chromium-browser') ?? onPath('google-chrome');
export const PHONE = { viewport: { width: 320, height: 568 } };

const OFF_THE_NETWORK = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

export const launchBrowser = () =>
  chromium.launch({ executablePath: CHROMIUM, args: OFF_THE_NETWORK });

/** Runs in the page. A canvas turns any CSS colour into numbers, and applies WCAG's formula to them. */
const LOW_CONTRAST = `(() => {
  const pen = document.createElement('canvas').getContext('2d', { willReadFrequently: true });
  const luminanceOf = (layers) => {
    for (const colour of layers) {
      pen.fillStyle = colour;
      pen.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data]
      .map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  return [...document.body.querySelectorAll('*')]
    .filter((node) => node.checkVisibility())
    .filter((node) => [...node.childNodes].some((c) => c.nodeType === 3 && c.data.trim()))
    .flatMap((node) => {
      const styles = [];
      for (let at = node; at; at = at.parentElement) styles.unshift(getComputedStyle(at));
      const behind = styles.map((style) => style.backgroundColor);
      const pair = [luminanceOf(behind), luminanceOf([...behind, styles.at(-1).color])];
      const ratio = Math.max(...pair) / Math.min(...pair);
      const faded = styles.some((style) => style.opacity < 1);
      return ratio < 4.5 || faded ? [ratio.toFixed(2) + ' for ' + node.textContent] : [];
    });
})()`;

/** A worker's status page, in a browser context of its own. */
export class StatusPage {
  readonly errors: string[] = [];
  readonly origins = new Set<string>();
  headers: Record<string, string> = {};

  private constructor(readonly page: Page) {
    page.on('pageerror', (error) => this.errors.push(error.message));
    page.on('console', (line) => line.type() === 'error' && this.errors.push(line.text()));
    page.on('request', (request) => this.origins.add(new URL(request.url()).origin));
  }

  static async open(browser: Browser, worker: Worker, options?: BrowserContextOptions) {
    const opened = new StatusPage(await browser.newPage(options));
    opened.headers = (await opened.page.goto(worker.url))!.headers();
    return opened;
  }

  /** Waits until an element's text matches. */
  async shows(selector: string, pattern: RegExp): Promise<void> {
    let text = '';
    const matches = async () =>
      pattern.test((text = (await this.page.locator(selector).allInnerTexts()).join('\n')));
    const what = () => `${selector} to be like ${String(pattern)}, not "${text}"`;
    await until(matches, { what, intervalMs: 250 });
  }

  /** The texts that fall short of WCAG's level AA, in either colour scheme. */
  async lowContrast(): Promise<string[]> {
    const found: string[] = [];
    for (const colorScheme of ['dark', 'light'] as const) {
      await this.page.emulateMedia({ colorScheme });
      found.push(...(await this.page.evaluate<string[]>(LOW_CONTRAST)));
    }
    return found;
  }

  /** Whether all of an element can be seen without scrolling, and the page is no wider than the screen. */
  isOnFirstScreen(selector: string): Promise<boolean> {
    return this.page.evaluate<boolean>(
      `document.querySelector('${selector}').getBoundingClientRect().bottom + scrollY <= innerHeight
        && document.documentElement.scrollWidth <= innerWidth`,
    );
  }

  /** How many pixels of a chart have a line's colour in the present colour scheme. */
  inkOf(chart: string, line: string): Promise<number> {
    return this.page.evaluate<number>(`(() => {
      const canvas = document.querySelector('#${chart}-chart canvas');
      const hex = getComputedStyle(document.body).getPropertyValue('--${line}');
      const wanted = hex.match(/\\w\\w/g).map((pair) => parseInt(pair, 16));
      const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
      let count = 0;
      for (let i = 0; i < data.length; i += 4)
        if (data[i + 3] > 128 && wanted.every((v, c) => Math.abs(data[i + c] - v) < 4)) count++;
      return count;
    })()`);
  }
}
