/* global AbortController, addEventListener, document, FormData, history, location, Option, URLSearchParams */
// A meter's page. All that it shows follows from its address: `id`, the range `from` and `to`, the
// `value` and `series` that are charted, and the time `at` and `until` whose versions are listed.
import { get } from './api.js';
import { duration, element, number, plural } from './format.js';
import {
  later,
  local,
  MINUTES_PER_DAY,
  minutesBetween,
  monthStart,
  short,
  spanText,
  timeText,
  todayIn,
} from './local-time.js';
import { meterChart } from './meter-chart.js';
import {
  byMinute,
  deadLetterRow,
  eventRow,
  fill,
  gapRow,
  link,
  minuteRow,
  readable,
  tagsText,
  valuesText,
  valueText,
  warningRow,
} from './meter-lists.js';

const PERIODS = [
  { every: '1m', minutes: 1, name: 'minute' },
  { every: '15m', minutes: 15, name: 'quarter hour' },
  { every: '1h', minutes: 60, name: 'hour' },
  { every: '1d', minutes: MINUTES_PER_DAY, name: 'day' },
  { every: '1mo', minutes: Infinity, name: 'month' },
];
const MOST_BARS = 400;
const HINT = 'Point at a bar for its value, and choose it for the versions of its readings.';

const byId = (id) => document.getElementById(id);
const parameters = () => Object.fromEntries(new URLSearchParams(location.search));
const latestFirst = (a, b) => Date.parse(b.from) - Date.parse(a.from);
const { id = '' } = parameters();

let meter;
let drawChart;
/** What was last asked for the range and for the versions, and how to stop asking. */
const loads = { range: {}, versions: {} };

function addressWith(changes) {
  const entries = Object.entries({ ...parameters(), ...changes }).filter(([, value]) => value);
  return `meter?${new URLSearchParams(entries)}`;
}

function go(address) {
  const { at, until } = parameters();
  history.pushState(null, '', address);
  show();
  const now = parameters();
  if (now.at && (now.at !== at || now.until !== until)) byId('readings').focus();
}

function setNotice(name, text) {
  Object.assign(byId(name), { hidden: !text, textContent: text });
}

function setState(className, textContent) {
  Object.assign(byId('state'), { className, textContent });
}

function setTile(name, figure, note) {
  byId(name).textContent = figure;
  byId(`${name}-note`).textContent = note;
}

function setOptions(name, options, chosen) {
  byId(name).replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  Object.assign(byId(name), { hidden: options.length < 2, value: chosen });
}

/** Runs a task unless it has the same key as the last one, which it stops. */
async function load(name, key, task, onError) {
  if (loads[name].key === key) return;
  loads[name].request?.abort();
  const request = new AbortController();
  loads[name] = { key, request };
  const ask = (path, query) =>
    get(`${path}?${new URLSearchParams({ device: id, ...query })}`, { signal: request.signal });
  try {
    await task(ask);
  } catch (error) {
    if (request.signal.aborted) return;
    loads[name] = {};
    onError(error);
  }
}

function showTotal(name, row, valueName) {
  if (!row) return setTile(name, '–', 'Nothing is stored');
  const { values, samples, warnings } = row;
  const doubts = warnings.length > 0 ? `, ${plural(warnings.length, 'warning')}` : '';
  setTile(name, valueText(values[valueName]), plural(samples, 'reading') + doubts);
  byId(name).title = warnings.map(({ text }) => text).join('\n');
}

/** Asks by the finest period that suits the range and the meter, and that the retained tiers can give. */
async function askPeriods(ask, query) {
  const intervals = meter.series.map(({ intervalMinutes }) => intervalMinutes ?? 1);
  const shortest = Math.max(minutesBetween(query.from, query.to) / MOST_BARS || 0, ...intervals);
  const periods = PERIODS.filter(({ minutes }) => minutes >= shortest);
  for (const period of periods) {
    try {
      return { period, ...(await ask('usage', { ...query, every: period.every })) };
    } catch (error) {
      if (error.status !== 400 || period === periods.at(-1)) throw error;
    }
  }
}

function showRanges({ from, to }) {
  const today = todayIn(meter.timeZone);
  const day = (days) => later(today, days * MINUTES_PER_DAY);
  const length = minutesBetween(from, to);
  const isMonth = from.endsWith('-01') && length > 0 && to === monthStart(from, 1);
  const moved = (times) =>
    [from, to].map((time) => (isMonth ? monthStart(time, times) : later(time, times * length)));
  const ranges = [
    ['Today', day(0), day(1)],
    ['7 days', day(-6), day(1)],
    ['This month', monthStart(today, 0), monthStart(today, 1)],
    ['Last month', monthStart(today, -1), monthStart(today, 0)],
    ...(length > 0
      ? [
          ['‹ Earlier', ...moved(-1)],
          ['Later ›', ...moved(1)],
        ]
      : []),
  ];
  // The links are kept, so that the one that was pressed keeps the focus.
  ranges.forEach(([text, start, end], at) => {
    const one = byId('ranges').children[at] ?? byId('ranges').appendChild(link('', text));
    one.href = addressWith({ from: start, to: end });
    one.ariaCurrent = start === from && end === to ? 'true' : null;
  });
  for (const [name, time] of Object.entries({ from, to }))
    byId('range').elements[name].value = local(time);
}

async function showRange(ask, { from, to, value, series = '' }) {
  const names = meter.series.map(({ tags }) => tagsText(tags) || 'no tags');
  const isOfSeries = ({ tags }) => series === '' || (tagsText(tags) || 'no tags') === series;
  // The worker adds the series up, since it knows each field's function, and which series repeat another.
  const isGrouped = series === '' && names.length > 1;
  const grouping = isGrouped ? { groupBy: 'device' } : {};
  const today = todayIn(meter.timeZone);
  const twoDays = {
    from: later(today, -MINUTES_PER_DAY),
    to: later(today, MINUTES_PER_DAY),
    every: '1d',
  };
  byId('usage').ariaBusy = 'true';
  const [total, periods, gaps, events, days] = await Promise.all([
    ask('usage', { from, to, ...grouping }),
    askPeriods(ask, { from, to, ...grouping }),
    ask('usage/gaps', { from, to }),
    ask('usage/events', { from, to }),
    isGrouped
      ? ask('usage', { ...twoDays, ...grouping })
      : { rows: [...meter.yesterday, ...meter.today] },
  ]);
  const [row] = total.rows.filter(isOfSeries);
  const valueNames = Object.keys((row ?? days.rows[0])?.values ?? {});
  // In a mixed fleet, a meter sends only some of the fields.
  const isSent = (name) => [row, ...days.rows].some((one) => one && one.values[name] !== null);
  const valueName = valueNames.includes(value) ? value : (valueNames.find(isSent) ?? valueNames[0]);
  setOptions(
    'value',
    valueNames.map((name) => [name, name]),
    valueName,
  );
  setOptions(
    'series',
    names.length > 1 ? [['', 'All series'], ...names.map((name) => [name, name])] : [],
    series,
  );

  const ofDay = (date) => days.rows.find((one) => isOfSeries(one) && one.from.startsWith(date));
  showTotal('today', ofDay(today), valueName);
  showTotal('yesterday', ofDay(twoDays.from), valueName);
  showTotal('total', row, valueName);
  const shown = {
    bars: periods.rows.filter(isOfSeries).map((one) => ({ ...one, value: one.values[valueName] })),
    gaps: gaps.rows.filter(isOfSeries).sort(latestFirst),
    events: events.rows.filter(isOfSeries).sort(latestFirst),
  };
  const span =
    shown.bars.length > 0 ? spanText({ from: shown.bars[0].from, to: shown.bars.at(-1).to }) : '';
  byId('chart-title').replaceChildren(
    `${valueName ?? 'Usage'} by ${periods.period.name} `,
    element('small', '', span),
  );
  showResults('', shown, [...(row?.warnings ?? []), ...total.warnings]);
}

function showResults(problem, shown, warnings) {
  const none = problem ? 'Unknown.' : 'None.';
  byId('usage').ariaBusy = 'false';
  setNotice('problem', problem);
  drawChart(shown);
  fill('warnings', warnings, warningRow);
  fill('gaps', shown.gaps, gapRow, none);
  fill('events', shown.events, (event) => eventRow(event, versionsAround(event.to)), none);
}

/** The readings that an event is about are the last in its span, and the one that ends it. */
function versionsAround(time) {
  const offset = time.slice(19);
  const [at, until] = [-30, 30].map((minutes) => local(later(time, minutes)) + offset);
  return addressWith({ at, until });
}

async function showVersions(ask, { at, until }) {
  byId('versions-span').textContent = 'of a disputed reading';
  if (!at)
    return fill(
      'versions',
      [],
      minuteRow,
      'Choose a bar, an event or a time to see every version that was sent.',
    );
  byId('look-up').elements.at.value = local(at);
  const span = { from: at, to: until ?? later(at, 60) };
  const { rows, warnings } = await ask('usage/versions', span);
  byId('versions-span').textContent = `of the readings of ${spanText(span)}`;
  fill(
    'versions',
    byMinute(rows),
    minuteRow,
    warnings.map(({ text }) => `${text}.`).join(' ') || 'None.',
  );
}

function show() {
  const { from, to, value, series, at, until } = parameters();
  showRanges({ from, to });
  load(
    'range',
    JSON.stringify([from, to, value, series]),
    (ask) => showRange(ask, parameters()),
    (error) => {
      setTile('total', '–', '');
      showResults(error.message, { bars: [], gaps: [], events: [] }, []);
    },
  );
  load(
    'versions',
    JSON.stringify([at, until]),
    (ask) => showVersions(ask, parameters()),
    (error) => fill('versions', [], minuteRow, error.message),
  );
}

function showBar(bar) {
  const facts = bar && [
    `${spanText(bar)}: ${valueText(bar.value)}`,
    ...bar.warnings.map(({ text }) => readable(text)),
  ];
  byId('readout').textContent = facts ? facts.join(' · ') : HINT;
}

/** A month has too many readings to list, so it becomes the range. */
function chooseBar({ from, to }) {
  const isLong = minutesBetween(from, to) > MINUTES_PER_DAY;
  go(
    addressWith(
      isLong ? { from: short(local(from)), to: short(local(to)) } : { at: from, until: to },
    ),
  );
}

function showMeter() {
  const { series, reporting, timeZone, deadLetters } = meter;
  const latest = series
    .toSorted((a, b) => Date.parse(a.lastReading.time) - Date.parse(b.lastReading.time))
    .at(-1);
  const silent = series.filter((one) => !one.reporting).length;
  if (!reporting) setState('bad', 'Not reporting');
  else if (silent > 0) setState('warn', `Reporting, ${silent} series silent`);
  else setState('good', 'Reporting');
  const interval = latest?.intervalMinutes && `Reports every ${number(latest.intervalMinutes)} min`;
  byId('route').textContent = [interval, `Times are in ${timeZone}`].filter(Boolean).join(' · ');
  if (latest) {
    const { time, values } = latest.lastReading;
    const ageMs = Date.now() - Date.parse(time);
    const age = ageMs < 60_000 ? 'Just now' : `${duration(ageMs).replace(/ \d+ s$/, '')} ago`;
    setTile(
      'last',
      ageMs < -60_000 ? 'In the future' : age,
      [timeText(time), valuesText(values)].filter(Boolean).join(': '),
    );
  } else setTile('last', 'None', 'No reading is stored');
  fill('dead-letters', deadLetters, (letter) => deadLetterRow(letter, timeZone), 'None.');

  // The address gets its range at once, so that it shows the same days whenever it is opened.
  const today = todayIn(timeZone);
  const lastDay = [today, latest?.lastReading.time.slice(0, 10) ?? today].sort()[0];
  const week = { from: later(lastDay, -6 * MINUTES_PER_DAY), to: later(lastDay, MINUTES_PER_DAY) };
  const { from, to } = parameters();
  if (!from || !to) history.replaceState(null, '', addressWith(week));
  document.querySelector('main').hidden = false;
  drawChart = meterChart(timeZone, { onPoint: showBar, onChoose: chooseBar });
  show();
}

function onSubmit(name, changesOf) {
  byId(name).addEventListener('submit', (event) => {
    event.preventDefault();
    go(addressWith(changesOf(Object.fromEntries(new FormData(event.target)))));
  });
}

onSubmit('range', ({ from, to }) => ({ from: short(from), to: short(to) }));
onSubmit('look-up', ({ at }) => ({ at, until: later(at, 60) }));
for (const name of ['value', 'series']) {
  byId(name).addEventListener('change', ({ target }) => go(addressWith({ [name]: target.value })));
}
document.querySelector('main').addEventListener('click', (event) => {
  const target = event.target.closest('a');
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(target.href);
});
addEventListener('popstate', show);

byId('device').textContent = id || 'Meter';
document.title = `${id || 'Meter'} · Sluice`;
try {
  if (id === '') throw Object.assign(new Error('Find a meter by its id'), { status: 404 });
  meter = await get(`usage/meter?${new URLSearchParams({ id })}`);
} catch (error) {
  setState('bad', error.status === 404 ? 'Unknown' : 'Unavailable');
  setNotice('silence', `${error.message}.`);
}
if (meter) showMeter();
