/* global document, matchMedia, ResizeObserver, uPlot */
import { colour, FONT } from './charts.js';
import { brief } from './format.js';

const secondsOf = (time) => Date.parse(time) / 1000;

/** Each row is a step of the axis, the text of its ticks, and the text where the day or year changes. */
const TICKS = [
  [28 * 86_400, '{MMM}', '\n{YYYY}', null, null, null, null, null, 1],
  [86_400, '{D} {MMM}', '\n{YYYY}', null, null, null, null, null, 1],
  [60, '{HH}:{mm}', '\n{D} {MMM}', null, '\n{D} {MMM}', null, null, null, 1],
];

/**
 * A bar for each period, over shaded gaps and under a mark for each event. `onPoint` is told which
 * bar the pointer or the keyboard is on, and `onChoose` which was clicked or entered.
 */
export function meterChart(timeZone, { onPoint, onChoose }) {
  const box = document.getElementById('usage-chart');
  const size = () => ({ width: box.clientWidth, height: box.clientHeight });
  const plain = { font: FONT, stroke: colour('muted'), ticks: { show: false } };
  let shown = { bars: [], gaps: [], events: [] };
  let pointed;

  // uPlot's own bars are all of one width, and days and months are not.
  function draw(chart) {
    const { ctx, bbox } = chart;
    const ratio = uPlot.pxRatio;
    const clamped = (x) => Math.min(Math.max(x, bbox.left), bbox.left + bbox.width);
    const xOf = (time) => clamped(chart.valToPos(secondsOf(time), 'x', true));
    const fill = ({ from, to }, top, bottom, hasMargins) => {
      const width = xOf(to) - xOf(from);
      const margin = hasMargins && width > 3 * ratio ? Math.min(width * 0.1, 4 * ratio) : 0;
      ctx.fillRect(xOf(from) + margin, top, Math.max(ratio, width - 2 * margin), bottom - top);
    };
    ctx.save();
    ctx.fillStyle = colour('gap')();
    for (const gap of shown.gaps) fill(gap, bbox.top, bbox.top + bbox.height);
    const [sure, doubtful] = [colour('outflow')(), colour('inflow')()];
    for (const bar of shown.bars) {
      if (typeof bar.value !== 'number') continue;
      ctx.fillStyle = bar.warnings.length > 0 ? doubtful : sure;
      fill(bar, chart.valToPos(bar.value, 'y', true), chart.valToPos(0, 'y', true), true);
    }
    ctx.fillStyle = colour('bad')();
    for (const { to } of shown.events) {
      ctx.beginPath();
      ctx.arc(xOf(to), bbox.top - 7 * ratio, 4 * ratio, 0, 2 * Math.PI);
      ctx.fill();
    }
    ctx.restore();
  }

  function point({ cursor: { left } }) {
    const seconds = left >= 0 ? plot.posToVal(left, 'x') : NaN;
    const bar = shown.bars.find(
      ({ from, to }) => secondsOf(from) <= seconds && seconds < secondsOf(to),
    );
    if (bar !== pointed) onPoint((pointed = bar));
  }

  const plot = new uPlot(
    {
      ...size(),
      padding: [16, 18, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), timeZone),
      hooks: { draw: [draw], setCursor: [point] },
      scales: {
        y: { range: (_, min, max) => [Math.min(0, min * 1.05), max > 0 ? max * 1.05 : 1] },
      },
      axes: [
        { ...plain, size: 44, space: 60, grid: { show: false }, values: TICKS },
        {
          ...plain,
          size: 50,
          gap: 0,
          grid: { stroke: colour('line'), width: 1 },
          values: (_, splits) => splits.map((value) => `${brief(value)}  `),
        },
      ],
      series: [{}, { paths: () => null, points: { show: false } }],
    },
    [[], []],
    box,
  );
  new ResizeObserver(() => plot.setSize(size())).observe(box);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => plot.redraw());

  plot.over.addEventListener('click', () => pointed && onChoose(pointed));
  box.addEventListener('keydown', (event) => {
    if (event.key === 'Enter' && pointed) return onChoose(pointed);
    const at = shown.bars.indexOf(pointed);
    const next = {
      ArrowRight: at + 1,
      ArrowLeft: at < 0 ? -1 : Math.max(0, at - 1),
      Home: 0,
      End: -1,
    }[event.key];
    const bar = next === undefined ? undefined : shown.bars.at(next);
    if (!bar) return;
    event.preventDefault();
    const middle = (secondsOf(bar.from) + secondsOf(bar.to)) / 2;
    plot.setCursor({ left: plot.valToPos(middle, 'x'), top: 0 });
  });

  return (data) => {
    shown = data;
    onPoint((pointed = undefined));
    const { bars } = data;
    const values = bars.map(({ value }) => (typeof value === 'number' ? value : null));
    const edges = [...bars.map(({ from }) => from), ...bars.slice(-1).map(({ to }) => to)];
    plot.setData([edges.map(secondsOf), edges.map((_, at) => values[at] ?? null)]);
  };
}
