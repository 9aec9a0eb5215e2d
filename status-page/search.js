/* global AbortController, clearTimeout, document, location, setTimeout, URLSearchParams */
// The search box of both pages. Its results are links, which the arrow keys move through.
import { get } from './api.js';
import { element } from './format.js';

const LISTED = 8;
const PAUSE_MS = 200;

const form = document.getElementById('search');
const input = Object.assign(element('input', ''), {
  type: 'search',
  placeholder: 'Find a meter',
  autocomplete: 'off',
  autocapitalize: 'off',
  spellcheck: false,
});
const list = element('ul', '');
input.setAttribute('aria-label', input.placeholder);
list.setAttribute('aria-live', 'polite');
form.append(input, list);

const addressOf = (id) => `meter?${new URLSearchParams({ id })}`;

let request;
let timer;

function close() {
  clearTimeout(timer);
  request?.abort();
  list.replaceChildren();
}

/** Lists the ids that contain what was typed, and gives them unless the search failed. */
async function search() {
  request?.abort();
  const { signal } = (request = new AbortController());
  const query = new URLSearchParams({ q: input.value.trim(), limit: LISTED + 1 });
  try {
    const ids = await get(`meters?${query}`, { signal });
    const links = ids
      .slice(0, LISTED)
      .map((id) =>
        Object.assign(element('a', '', element('bdi', '', id)), { href: addressOf(id) }),
      );
    list.replaceChildren(...links.map((link) => element('li', '', link)));
    if (ids.length === 0) list.append(element('li', 'note', 'No stored id contains that.'));
    if (ids.length > LISTED) list.append(element('li', 'note', 'Type more to see the others.'));
    return ids;
  } catch (error) {
    if (!signal.aborted) list.replaceChildren(element('li', 'note', error.message));
    return undefined;
  }
}

input.addEventListener('input', () => {
  clearTimeout(timer);
  if (input.value.trim() === '') close();
  else timer = setTimeout(search, PAUSE_MS);
});

form.addEventListener('submit', async (event) => {
  event.preventDefault();
  clearTimeout(timer);
  const typed = input.value.trim();
  const ids = await search();
  if (ids?.length === 1 || ids?.[0] === typed) location.assign(addressOf(ids[0]));
  // A device that has only dead letters is not listed, but it has a page.
  else if (ids?.length === 0 && typed !== '') location.assign(addressOf(typed));
});

form.addEventListener('keydown', (event) => {
  if (event.key === 'Escape') {
    input.focus();
    close();
  }
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const stops = [input, ...list.querySelectorAll('a')];
  stops.at((stops.indexOf(event.target) + step) % stops.length).focus();
});

for (const type of ['click', 'focusin']) {
  document.addEventListener(type, ({ target }) => form.contains(target) || close());
}
