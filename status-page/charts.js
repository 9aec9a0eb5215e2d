/* global document, getComputedStyle, matchMedia, ResizeObserver, uPlot */
import { brief, element, number, timeOfDay } from './format.js';

const SHORTEST_SPAN_SECONDS = 30;
/** Above the limit, each factor of ten takes this fraction of the limit's height. */
const DECADE_HEIGHT = 0.5;
export const FONT = '12px system-ui, sans-serif';

/** A colour is looked up at each draw, so that a change of colour scheme needs only a redraw. */
export const colour =
  (name, alpha = '') =>
  () =>
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim() + alpha;

/** `lines` are columns of the history, each with a colour of the same name. */
function createChart(id, lines, { scale, axis }) {
  const box = document.getElementById(`${id}-chart`);
  const legend = document.getElementById(`${id}-legend`);
  const size = () => ({ width: box.clientWidth, height: box.clientHeight });
  const plain = { font: FONT, stroke: colour('muted'), ticks: { show: false } };

  function showLegend({ data, cursor: { idx } }) {
    const pointed = typeof idx === 'number' && idx < data[0].length;
    const keys = lines.map(({ name, label }, line) => {
      const key = element(
        'span',
        'key',
        pointed ? `${label} ${number(data[line + 1][idx])}` : label,
      );
      key.style.setProperty('--tone', `var(--${name})`);
      return key;
    });
    legend.replaceChildren(pointed ? timeOfDay(data[0][idx] * 1000) : '', ...keys);
  }

  const plot = new uPlot(
    {
      ...size(),
      padding: [10, 4, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false }, points: { show: false } },
      hooks: { setCursor: [showLegend], draw: [showLegend] },
      scales: {
        x: { range: (_, min, max) => [Math.min(min, max - SHORTEST_SPAN_SECONDS), max] },
        y: scale,
      },
      axes: [
        {
          ...plain,
          size: 28,
          space: 84,
          grid: { show: false },
          // A label at the very edge would be cut in half.
          values: (chart, splits) =>
            splits.map((s) =>
              chart.valToPos(s, 'x') < chart.width - 76 ? timeOfDay(s * 1000) : '',
            ),
        },
        {
          ...plain,
          size: 46,
          gap: 0,
          grid: { stroke: colour('line'), width: 1 },
          values: (_, splits) => splits.map((value) => `${brief(value)}  `),
          ...axis,
        },
      ],
      series: [
        {},
        ...lines.map(({ name, fill, dash }) => ({
          stroke: colour(name),
          fill: fill && colour(name, fill),
          dash,
          width: dash ? 1.25 : 2,
          points: { show: false },
        })),
      ],
    },
    [[], ...lines.map(() => [])],
    box,
  );
  new ResizeObserver(() => plot.setSize(size())).observe(box);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => plot.redraw());

  return ({ nowMs, history }) =>
    plot.setData([
      history.ageMs.map((ageMs) => (nowMs - ageMs) / 1000),
      ...lines.map(({ name }) => history[name]),
    ]);
}

/** A burst can be a hundred times the limit, and on a linear scale would flatten the outflow. */
export function flowChart() {
  let knee = 1;
  const fwd = (value) =>
    value <= knee ? value / knee : 1 + Math.log10(value / knee) * DECADE_HEIGHT;
  const bwd = (height) =>
    height <= 1 ? height * knee : knee * 10 ** ((height - 1) / DECADE_HEIGHT);
  const draw = createChart(
    'flow',
    [
      { name: 'inflow', label: 'Inflow', fill: '14' },
      { name: 'outflow', label: 'Outflow', fill: '2b' },
      { name: 'limit', label: 'Limit', dash: [7, 7] },
    ],
    {
      scale: {
        distr: 100,
        fwd,
        bwd,
        range: (_, _min, max) => [0, bwd(Math.max(1, fwd(max ?? 0)) + 0.1)],
      },
      axis: {
        splits: (_, _axis, _min, max) =>
          [0, 0.5, 1, ...(max < knee * 40 ? [3, 10, 30] : [10, 100, 1e3, 1e4, 1e5])]
            .map((times) => times * knee)
            .filter((value) => value <= max),
        filter: (_, splits) => splits,
      },
    },
  );
  return (report) => {
    knee = Math.max(report.configuredRate, ...report.history.limit);
    draw(report);
  };
}

export function levelChart() {
  return createChart(
    'level',
    [
      { name: 'live', label: 'Live', fill: '2b' },
      { name: 'backfill', label: 'Backfill', fill: '2b' },
    ],
    { scale: { range: (_, _min, max) => [0, Math.max(10, max * 1.1)] }, axis: { space: 30 } },
  );
}
