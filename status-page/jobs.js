import { capitalised, duration, element, number, plural } from './format.js';

const TONES = {
  running: 'busy',
  queued: '',
  paused: 'warn',
  done: 'good',
  failed: 'bad',
  idle: '',
  cancelled: 'warn',
};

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

/** `onHold` says that an outage, and not a setting, is what keeps jobs from moving. */
export function jobRow(job, onHold) {
  const isMoving = job.state === 'running' || job.state === 'queued';
  const isHeld = onHold && (isMoving || job.state === 'paused');
  let timeLeft = '–';
  if (isMoving && !isHeld)
    timeLeft = job.etaSeconds === null ? 'Unknown' : duration(job.etaSeconds * 1000);
  const name = job.id === '' ? element('i', '', 'Unnamed backfill') : element('bdi', '', job.id);
  return element(
    'tr',
    '',
    Object.assign(element('th', '', name), { scope: 'row' }),
    element('td', isHeld ? 'warn' : TONES[job.state], isHeld ? 'On hold' : capitalised(job.state)),
    progressCell(job),
    element('td', job.deadLetters > 0 ? 'bad' : '', number(job.deadLetters)),
    element('td', '', timeLeft),
  );
}
