import { figure } from './chart';
import { type Second, type Sender, SENDERS } from './flow';

/** One job in a run. Its times are in seconds from the run's start. */
export interface JobRun {
  readonly sender: Exclude<Sender, 'live'>;
  readonly points: number;
  readonly publishedAt: number;
  writtenAt?: number;
}

const [WIDTH, HEIGHT] = [840, 350];
const PLOT = { left: 56, top: 112, width: 764, height: 184 };
/** No background, and colours that show on white and on black: a page's theme is not known here. */
const INK = '#768390';
const COLOURS: Record<Sender, string> = { live: '#1a9b8c', small: '#d9730d', large: '#2f81f7' };
const NAMES: Record<Sender, string> = {
  live: 'Live meters',
  small: 'Small job',
  large: 'Large job',
};

const text = (x: number, y: number, content: string, style = ''): string =>
  `<text x="${x.toFixed(1)}" y="${y.toFixed(1)}" ${style}>${content}</text>`;

/** Draws each sender's points a second as a stack, under a line for the life of each job. */
export function pictureOf(
  seconds: readonly Second[],
  jobs: readonly JobRun[],
  rate: number,
): string {
  const { left, top, width, height } = PLOT;
  const stacked = ({ outflow }: Second, layers: number): number =>
    SENDERS.slice(0, layers).reduce((sum, sender) => sum + outflow[sender], 0);
  const most = Math.max(rate * 1.15, ...seconds.map((second) => stacked(second, SENDERS.length)));
  const x = (second: number): number => left + (second / seconds.length) * width;
  const y = (points: number): number => top + height - (points / most) * height;

  const layers = SENDERS.map((sender, layer) => {
    const bars = seconds.map((second, index) => {
      const [from, to] = [layer, layer + 1].map((count) => y(stacked(second, count)).toFixed(1));
      const [start, end] = [x(index) + 1, x(index + 1) - 1].map((edge) => edge.toFixed(1));
      return from === to ? '' : `M${start} ${from}V${to}H${end}V${from}z`;
    });
    return `<path d="${bars.join('')}" fill="${COLOURS[sender]}"/>`;
  });
  const lives = jobs.flatMap(
    ({ sender, points, publishedAt, writtenAt = seconds.length }, index) => {
      const [lineY, colour] = [60 + index * 36, COLOURS[sender]];
      const label = `${NAMES[sender]}: ${figure(points)} points published at once, written in ${writtenAt - publishedAt} s`;
      return [
        text(x(publishedAt), lineY - 9, label, `fill="${colour}" font-weight="600"`),
        `<path d="M${x(publishedAt).toFixed(1)} ${lineY - 4}v8v-4H${x(writtenAt).toFixed(1)}v-4v8" fill="none" stroke="${colour}" stroke-width="2"/>`,
      ];
    },
  );
  const keys = SENDERS.flatMap((sender, index) => [
    `<rect x="${left + index * 130}" y="${HEIGHT - 19}" width="12" height="12" fill="${COLOURS[sender]}"/>`,
    text(left + index * 130 + 18, HEIGHT - 8, NAMES[sender]),
  ]);
  const ticks = Array.from({ length: Math.floor(seconds.length / 5) + 1 }, (_, index) => index * 5);
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${HEIGHT}" viewBox="0 0 ${WIDTH} ${HEIGHT}" font-family="system-ui, sans-serif" font-size="13" fill="${INK}" role="img">`,
    '<title>Two jobs and live meters share one leak rate, and the small job finishes first</title>',
    text(
      left,
      20,
      'Points a second into InfluxDB, from one worker',
      'font-size="17" font-weight="600"',
    ),
    ...lives,
    ...layers,
    `<path d="M${left} ${y(rate).toFixed(1)}h${width}" stroke="${INK}" stroke-width="1.5" stroke-dasharray="6 4"/>`,
    text(left + 2, y(rate) - 7, 'Leak rate'),
    ...[0, rate / 2, rate].map((points) =>
      text(left - 8, y(points) + 4, figure(points), 'text-anchor="end"'),
    ),
    ...ticks.map((second) =>
      text(x(second), top + height + 18, `${second} s`, 'text-anchor="middle"'),
    ),
    ...keys,
    '</svg>\n',
  ].join('\n');
}
