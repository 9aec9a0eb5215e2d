import { element, when } from './format.js';

const TONES = { critical: 'bad', warning: 'warn', notice: 'busy' };
const IDLE_AFTER_MS = 10_000;
const DRAINING_ABOVE_MS = 2000;

/** The tone and the words of the badge. It is green only while readings are stored as they come. */
export function stateOf({
  stopping,
  role,
  conditions,
  dependencies,
  drain,
  lanes,
  sinceLastMessageMs,
}) {
  if (stopping) return ['warn', 'Stopping'];
  const gravest = conditions.find(({ severity }) => severity !== 'notice');
  if (gravest) return [TONES[gravest.severity], gravest.title];
  if (dependencies.some(({ starting }) => starting)) return ['', 'Starting'];
  if (role === 'standby') return ['good', 'Standing by'];
  if (drain.atLeast || drain.ms > DRAINING_ABOVE_MS) return ['busy', 'Draining'];
  if (sinceLastMessageMs <= IDLE_AFTER_MS) return ['good', 'Keeping up'];
  const holding = lanes.live.oldestAgeMs + lanes.backfill.oldestAgeMs > 0;
  return holding ? ['busy', 'Draining'] : ['', 'Idle'];
}

/** A remedy has its commands between backticks. */
export const withCommands = (text) =>
  text.split('`').map((part, index) => (index % 2 === 1 ? element('code', '', part) : part));

export function conditionRows({ conditions, nowMs }) {
  return conditions.map(({ name, severity, title, cause, remedy, atMs }) => {
    const last = atMs === undefined ? [] : [' ', element('small', '', `last ${when(atMs, nowMs)}`)];
    const row = element(
      'li',
      `notice ${TONES[severity]}`,
      element('h2', '', title, ...last),
      element('p', 'cause', cause),
      element('p', 'remedy', element('b', '', 'What to do: '), ...withCommands(remedy)),
    );
    row.dataset.condition = name;
    return row;
  });
}
