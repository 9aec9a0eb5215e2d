import { capitalised, duration, element, number, plural } from './format.js';

/** Running jobs come first and are all shown. Of the others, only the latest few are. */
const MOST_ENDED = 5;
const TONES = { running: 'busy', done: 'good', idle: '', cancelled: 'warn', paused: 'warn' };

function progressCell({
  messagesStored,
  messagesTotal,
  messagesCancelled,
  pointsStored,
  deadLetters,
}) {
  const messages =
    messagesTotal === null
      ? plural(messagesStored, 'message')
      : `${number(messagesStored)} of ${plural(messagesTotal, 'message')}`;
  const cancelled = messagesCancelled > 0 ? `, ${number(messagesCancelled)} cancelled` : '';
  const cell = element(
    'td',
    'progress',
    `${messages}, ${plural(pointsStored, 'point')}${cancelled}`,
  );
  if (messagesTotal === null) return cell;
  const filled = element('div', '');
  // Counts can run ahead of the total after a redelivery.
  filled.style.width = `${Math.min(100, ((messagesStored + deadLetters) / messagesTotal) * 100)}%`;
  cell.append(element('div', 'bar', filled));
  return cell;
}

function jobRow(job, paused) {
  const state = paused && job.state === 'running' ? 'paused' : job.state;
  let timeLeft = state === 'running' ? 'Unknown' : '–';
  if (state === 'running' && job.etaSeconds !== null) timeLeft = duration(job.etaSeconds * 1000);
  const name = job.id === '' ? element('i', '', 'Unnamed backfill') : element('bdi', '', job.id);
  return element(
    'tr',
    '',
    Object.assign(element('th', '', name), { scope: 'row' }),
    element('td', TONES[state], capitalised(state)),
    progressCell(job),
    element('td', job.deadLetters > 0 ? 'bad' : '', number(job.deadLetters)),
    element('td', '', timeLeft),
  );
}

export function jobRows(jobs, paused) {
  const shown = jobs.slice(0, jobs.filter(({ state }) => state === 'running').length + MOST_ENDED);
  return { rows: shown.map((job) => jobRow(job, paused)), leftOut: jobs.length - shown.length };
}
