/* global document */
// The lists of a meter's page.
import { withCommands } from './conditions.js';
import { element, plural } from './format.js';
import { local, spanText, timeText } from './local-time.js';

/** A list shows this many entries, and counts the rest. */
const LISTED = 60;

/** A total is shown with the digits that a bill could be disputed over. */
const exact = new Intl.NumberFormat('en', { maximumFractionDigits: 6 });

export const valueText = (value) =>
  typeof value === 'number' ? exact.format(value) : String(value ?? '–');

export const tagsText = (tags = {}) =>
  Object.entries(tags)
    .map(([key, value]) => `${key}=${value}`)
    .join(' ');

export const valuesText = (values) =>
  Object.entries(values)
    .flatMap(([name, value]) => (value === null ? [] : `${name} ${valueText(value)}`))
    .join(', ');

/** Writes the times in one of the worker's sentences as the rest of the page does. */
export const readable = (text) =>
  text.replace(/\d{4}-(0\d|1[0-2])-[0-3]\dT[0-2]\d:[0-5]\d:00(Z|[+-]\d\d:\d\d)/g, (time) =>
    Number.isNaN(Date.parse(time)) ? time : timeText(time),
  );

export const link = (href, ...children) => Object.assign(element('a', '', ...children), { href });

export function fill(id, entries, rowOf, whenEmpty) {
  const rows = entries.slice(0, LISTED).map(rowOf);
  const more = entries.length - rows.length;
  if (more > 0)
    rows.push(element('li', 'note', `And ${more} more. Choose a shorter time to see them.`));
  if (rows.length === 0 && whenEmpty) rows.push(element('li', 'note', whenEmpty));
  document.getElementById(id).replaceChildren(...rows);
}

const note = (...parts) => element('p', 'note', parts.filter(Boolean).join(' · '));

export const warningRow = ({ kind, text }) =>
  element('li', kind === 'note' ? 'note' : 'notice warn', ...withCommands(readable(text)));

export const gapRow = (gap) =>
  element(
    'li',
    '',
    element('p', '', spanText(gap)),
    note(`${plural(gap.missingSamples, 'reading')} missing`, tagsText(gap.tags)),
  );

export const eventRow = (event, versionsAddress) =>
  element(
    'li',
    'letter',
    element('p', '', element('code', '', event.kind), ' ', link(versionsAddress, spanText(event))),
    note(readable(event.text), tagsText(event.tags)),
  );

export const deadLetterRow = ({ reasons, detail, published, messageId }, timeZone) =>
  element(
    'li',
    'letter',
    element('code', '', reasons.join(', ')),
    element('p', 'detail', detail),
    note(
      timeText(new Date(published).toLocaleString('sv', { timeZone }).replace(' ', 'T')),
      `message ${messageId}`,
    ),
  );

/** The versions of each series' minute, oldest first. Minutes that have several come before the others. */
export function byMinute(versions) {
  const minutes = new Map();
  for (const version of versions) {
    // The offset tells apart the two hours that share their local time when the clocks go back.
    const key = JSON.stringify([
      version.tags,
      local(version.timestamp),
      version.timestamp.slice(-6).replace(/.*Z/, ''),
    ]);
    minutes.set(key, [...(minutes.get(key) ?? []), version]);
  }
  return [...minutes.values()].sort((a, b) => Number(b.length > 1) - Number(a.length > 1));
}

export function minuteRow(versions) {
  const [{ timestamp, tags }] = versions;
  const lines = versions.map((version, at) => {
    const isReplaced = versions.slice(at + 1).some((next) => next.timestamp === version.timestamp);
    const second = version.timestamp.slice(17, 19);
    return element(
      'div',
      'version',
      element(isReplaced ? 'span' : 'b', '', valuesText(version.values)),
      note(
        second !== '00' && `stamped at second ${second}`,
        `published ${timeText(version.published)}${version.published.slice(16, 19)}`,
        isReplaced && 'a newer version follows',
      ),
    );
  });
  const title = element('p', '', timeText(timestamp), ' ', element('small', '', tagsText(tags)));
  return element(
    'li',
    versions.length > 1 ? 'minute several' : 'minute',
    title,
    element('div', '', ...lines),
  );
}
