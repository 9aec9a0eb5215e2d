/* global AbortSignal, document, fetch, setTimeout */
import { flowChart, levelChart } from './charts.js';
import { duration, element, number, plural, timeOfDay } from './format.js';

const POLL_MS = 1000;
const TIMEOUT_MS = 5000;
const NAMES = {
  influxdb: 'InfluxDB',
  subscription: 'Subscription',
  'backfill-subscription': 'Backfill subscription',
  'dead-letters': 'Dead letters',
  spillway: 'Spillway',
  redis: 'Redis',
};
/** The other outcomes are listed once they have happened. */
const USUAL_OUTCOMES = ['stored', 'dead-lettered'];

const byId = (id) => document.getElementById(id);
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const charts = [flowChart(), levelChart()];

/** Unchanged text is left alone, so that a selection survives and a screen reader does not repeat it. */
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function setRows(id, rows) {
  const list = byId(id);
  rows.forEach((row, index) => {
    const old = list.children[index];
    if (!old) list.append(row);
    else if (!old.isEqualNode(row)) old.replaceWith(row);
  });
  while (list.children.length > rows.length) list.lastChild.remove();
}

function setNotice(id, text) {
  byId(id).hidden = !text;
  setText(byId(id), text);
}

function setState(tone, text) {
  byId('state').className = tone;
  setText(byId('state'), text);
  document.title = `${text} · Sluice`;
}

function setTile(id, figure, note) {
  setText(byId(id), figure);
  setText(byId(`${id}-note`), note);
}

function stateOf({ stopping, dependencies, drainMs, history, configuredRate }) {
  const down = dependencies.filter(({ problem }) => problem);
  if (stopping) return ['warn', 'Stopping'];
  if (down.some(({ optional }) => !optional)) return ['bad', 'Unready'];
  if (down.length > 0) return ['warn', 'Degraded'];
  if (history.limit.at(-1) < configuredRate) return ['warn', 'Slowed down'];
  return ['good', drainMs > 2000 ? 'Draining' : 'Keeping up'];
}

function showTiles({ history, lanes: { live, backfill }, ...report }) {
  const [inflow, outflow, limit] = [history.inflow, history.outflow, history.limit].map(
    (column) => column.at(-1) ?? 0,
  );
  const held = live.heldPoints + live.waitingPoints + backfill.heldPoints + backfill.waitingPoints;
  const quietMs = report.sinceLastMessageMs;
  setTile(
    'inflow',
    number(inflow),
    quietMs > 5000 ? `No message for ${duration(quietMs)}` : 'Taken from Pub/Sub',
  );

  const limitNote = [
    `${Math.round((outflow / limit) * 100) || 0}% of the limit of ${number(limit)}`,
    limit < report.configuredRate && `lowered from ${number(report.configuredRate)}`,
    report.fleetWorkers > 1 && `shared by ${report.fleetWorkers} workers`,
  ];
  setTile('outflow', number(outflow), limitNote.filter(Boolean).join(', '));

  // The estimate assumes the whole leak rate, of which other workers may take a part.
  const atLeast = report.drainMs > 0 && report.fleetWorkers > 1 ? '≥ ' : '';
  const drain = report.drainMs === undefined ? 'On hold' : atLeast + duration(report.drainMs);
  setTile('drain', drain, held > 0 ? `${plural(held, 'point')} held` : 'Nothing is held');
  setTile(
    'lag',
    duration(live.oldestPublishAgeMs),
    live.oldestAgeMs > 0 ? 'Of the oldest held' : 'Nothing live is held',
  );
}

function showLanes({ lanes, capacityPoints }) {
  setText(byId('capacity'), `holds up to ${plural(capacityPoints, 'point')}`);
  for (const [name, { heldPoints, waitingPoints, oldestAgeMs }] of Object.entries(lanes)) {
    const part = (selector) => byId(name).querySelector(selector);
    const percent = Math.min(100, (heldPoints / capacityPoints) * 100);
    const oldest = oldestAgeMs > 0 ? `Oldest held for ${duration(oldestAgeMs)}` : 'Empty';
    const waiting = waitingPoints > 0 ? `; ${number(waitingPoints)} more wait for room` : '';
    setText(part('.level'), plural(heldPoints, 'point'));
    setText(part('.note'), oldest + waiting);
    part('.bar div').style.width = `${heldPoints > 0 ? Math.max(percent, 1.5) : 0}%`;
  }
}

function dependencyRow({ name, problem, optional }) {
  const [kind, ...shard] = name.split('/');
  return element(
    'li',
    problem ? (optional ? 'warn' : 'bad') : 'good',
    element('b', '', [NAMES[kind] ?? kind, ...shard].join(' ')),
    element('span', '', problem ? 'Down' : 'Up'),
    problem ? element('p', 'note', problem) : '',
  );
}

function outcomeRow([outcome, count]) {
  return element(
    'li',
    '',
    element('b', '', capitalised(outcome)),
    element('span', '', number(count)),
  );
}

function howOften({ count, atMs }, nowMs) {
  const when =
    nowMs - atMs < 86_400_000 ? `at ${timeOfDay(atMs)}` : `${duration(nowMs - atMs)} ago`;
  return count === 1 ? `Once, ${when}` : `${number(count)} times, last ${when}`;
}

function showCautions({ cautions, nowMs }) {
  const lines = cautions.map(
    (caution) => `${caution.problem}. ${howOften(caution, nowMs)}, from ${caution.deviceId}.`,
  );
  setNotice('cautions', lines.join('\n\n'));
}

function deadLetterRow({ reason, detail, count, messageId, atMs }, nowMs) {
  const row = element(
    'li',
    'letter',
    element('code', '', reason),
    element('p', 'detail', detail),
    element('p', 'note', howOften({ count, atMs }, nowMs)),
  );
  row.title = `Message ${messageId}`;
  return row;
}

function show(report) {
  const { discardNotices, discardedReadings, outcomes, deadLetters } = report;
  setState(...stateOf(report));
  setText(byId('route'), `${report.subscription.split('/').at(-1)} → ${report.influxBucket}`);
  setText(byId('process'), `Running on ${report.host} for ${duration(report.uptimeMs)}`);
  const discarded = `${plural(discardedReadings, 'reading')} discarded so far.`;
  setNotice(
    'discarding',
    discardNotices.length > 0 ? [...discardNotices, discarded].join('. ') : '',
  );
  showCautions(report);
  showTiles(report);
  showLanes(report);
  for (const draw of charts) draw(report);
  setRows('dependencies', report.dependencies.map(dependencyRow));
  const happened = Object.entries(outcomes).filter(
    ([name, n]) => n > 0 || USUAL_OUTCOMES.includes(name),
  );
  setRows('outcomes', happened.map(outcomeRow));
  const letters = deadLetters.map((letter) => deadLetterRow(letter, report.nowMs));
  setRows(
    'dead-letters',
    letters.length > 0 ? letters : [element('li', 'note', 'None since the start.')],
  );
}

async function fetchReport() {
  const response = await fetch('status.json', { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`status.json answered ${response.status}`);
  return response.json();
}

let heardAtMs;

async function poll() {
  const report = await fetchReport().catch(() => undefined);
  setTimeout(poll, POLL_MS);
  if (report) {
    heardAtMs = Date.now();
    setNotice('silence', '');
    show(report);
  } else {
    const stale = heardAtMs ? ` The figures below are from ${timeOfDay(heardAtMs)}.` : '';
    setState('bad', 'Not answering');
    setNotice('silence', `The worker is not answering.${stale} This page keeps trying.`);
  }
}

poll();
