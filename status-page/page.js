/* global document, setTimeout */
import { get } from './api.js';
import { flowChart, levelChart } from './charts.js';
import { conditionRows, stateOf } from './conditions.js';
import {
  brief,
  capitalised,
  duration,
  element,
  number,
  plural,
  timeOfDay,
  when,
} from './format.js';
import { jobRow } from './jobs.js';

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

const isOnHold = ({ halted, conditions }) =>
  halted || conditions.some(({ name }) => name === 'stalled');

function drainTile(report) {
  const { drain, paused, backlogs } = report;
  const { live, backfill } = report.lanes;
  const held = live.heldPoints + live.waitingPoints + backfill.heldPoints + backfill.waitingPoints;
  const heldNote = held > 0 ? `${plural(held, 'point')} held` : 'Nothing is held';
  if (isOnHold(report)) return ['On hold', heldNote];
  if (paused) return ['Paused', heldNote];
  const ages = Object.values(backlogs).map(({ ageMs }) => ageMs);
  let note = heldNote;
  if (drain.atLeast && ages.length > 0)
    note += `. More wait in Pub/Sub, published ${duration(Math.max(...ages))} ago`;
  else if (drain.pointsToCome >= 1) note += `, and about ${brief(drain.pointsToCome)} to come`;
  return [(drain.atLeast ? 'at least ' : '') + duration(drain.ms), note];
}

function lagTile({ liveLagMs, dependencies, backlogs, lanes: { live } }) {
  if (backlogs.main?.ageMs > live.oldestPublishAgeMs)
    return [duration(liveLagMs), 'Behind a backlog in Pub/Sub'];
  if (live.oldestAgeMs > 0) return [duration(liveLagMs), 'Of the oldest held'];
  const cutOff = dependencies.some(({ name, problem }) => name === 'subscription' && problem);
  return cutOff ? ['Unknown', 'Nothing can arrive'] : [duration(0), 'Nothing live is held'];
}

function showTiles(report) {
  const { history } = report;
  const [inflow, outflow, limit] = [history.inflow, history.outflow, history.limit].map(
    (column) => column.at(-1) ?? 0,
  );
  const quietMs = report.sinceLastMessageMs;
  setTile(
    'inflow',
    number(inflow),
    quietMs > 5000 ? `No message for ${duration(quietMs)}` : 'Taken from Pub/Sub',
  );

  const limitNote = [
    // Writes are confirmed in lumps, so a moment's outflow can be a little over the limit.
    `${Math.min(100, Math.round((outflow / limit) * 100) || 0)}% of the limit of ${number(limit)}`,
    limit < report.configuredRate && `lowered from ${number(report.configuredRate)}`,
    (report.backfillRate ?? limit) < limit &&
      `backfill ${report.paused ? 'paused' : `up to ${number(report.backfillRate)}`}`,
    report.fleetWorkers > 1 && `shared by ${report.fleetWorkers} workers`,
  ];
  setTile('outflow', number(outflow), limitNote.filter(Boolean).join(', '));

  setTile('drain', ...drainTile(report));
  setTile('lag', ...lagTile(report));
}

function showLanes({ lanes, capacityPoints, pointsAwaitingRollups }) {
  setText(byId('owed'), `for ${plural(pointsAwaitingRollups, 'written point')}`);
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

function dependencyRow({ name, problem, optional, hanging, starting }) {
  const [kind, ...shard] = name.split('/');
  let [tone, word] = ['good', 'Up'];
  if (starting) [tone, word] = ['', 'Connecting'];
  else if (problem) [tone, word] = [optional ? 'warn' : 'bad', hanging ? 'Hanging' : 'Down'];
  return element(
    'li',
    tone,
    element('b', '', [NAMES[kind] ?? kind, ...shard].join(' ')),
    element('span', '', word),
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

function deadLetterRow({ reason, detail, deviceId, count, messageId, atMs }, nowMs) {
  const device =
    deviceId === undefined ? [] : [element('b', '', element('bdi', '', deviceId)), ': '];
  const times = count === 1 ? 'Once,' : `${number(count)} times, last`;
  const row = element(
    'li',
    'letter',
    element('code', '', reason),
    element('p', 'detail', ...device, detail),
    element('p', 'note', `${times} ${when(atMs, nowMs)}`),
  );
  row.title = `Message ${messageId}`;
  return row;
}

function showJobs(report) {
  const { jobs, jobsLeftOut, jobsProblem } = report;
  byId('jobs-card').hidden = jobs.length === 0;
  setRows(
    'jobs',
    jobs.map((job) => jobRow(job, isOnHold(report))),
  );
  const notes = [
    jobsLeftOut > 0 && `${plural(jobsLeftOut, 'earlier job')}: see sluice jobs.`,
    jobsProblem && `Other workers' counts may be out of date: ${jobsProblem}`,
  ];
  setNotice('jobs-note', notes.filter(Boolean).join(' '));
}

function show(report) {
  const { outcomes, deadLetters } = report;
  setState(...stateOf(report));
  setText(byId('route'), `${report.subscription.split('/').at(-1)} → ${report.influxBucket}`);
  const role = report.usesStandby ? ` as the ${report.role} worker` : '';
  setText(byId('process'), `Running${role} on ${report.host} for ${duration(report.uptimeMs)}`);
  setRows('conditions', conditionRows(report));
  showJobs(report);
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

let heard;

async function poll() {
  const report = await get('status.json', { timeoutMs: TIMEOUT_MS }).catch(() => undefined);
  setTimeout(poll, POLL_MS);
  document.body.classList.toggle('stale', !report);
  if (report) {
    heard = { atMs: Date.now(), host: report.host };
    setNotice('silence', '');
    show(report);
  } else {
    const stale = heard ? ` The figures below are from ${timeOfDay(heard.atMs)}.` : '';
    setState('bad', 'Not answering');
    setNotice(
      'silence',
      `The worker is not answering.${stale} Check that it is running, and any tunnel to it. This page keeps trying.`,
    );
    if (heard)
      setText(
        byId('process'),
        `No answer from ${heard.host} for ${duration(Date.now() - heard.atMs)}`,
      );
  }
}

poll();
