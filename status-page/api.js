/* global AbortSignal, document, fetch, sessionStorage */
import { element } from './format.js';

const TOKEN_KEY = 'sluice-token';

let asking;

/** Resolves once a token has been entered. It is kept until the tab is closed, and never in an address. */
function askForToken(wasRefused) {
  const input = Object.assign(element('input', ''), {
    id: 'token',
    type: 'password',
    required: true,
    pattern: '[ -~]+',
    autocomplete: 'current-password',
  });
  const note = wasRefused
    ? element('p', 'bad problem', 'The worker refused that token.')
    : element('p', 'note', 'It is the setting HTTP_TOKEN, and is kept until you close this tab.');
  const form = element(
    'form',
    '',
    Object.assign(element('h2', '', 'This worker asks for its token'), { id: 'token-title' }),
    note,
    element('label', '', 'Token', input),
    element('button', 'primary', 'Open'),
  );
  const dialog = element('dialog', 'card', form);
  dialog.setAttribute('aria-labelledby', 'token-title');
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    form.addEventListener('submit', (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN_KEY, input.value.trim());
      dialog.close();
    });
    dialog.addEventListener('close', () => {
      dialog.remove();
      asking = undefined;
      resolve();
    });
  });
}

/** Gives the worker's JSON, and asks for the token if that is needed. It rejects with the worker's own message. */
export async function get(path, { signal, timeoutMs } = {}) {
  for (;;) {
    await asking;
    const token = sessionStorage.getItem(TOKEN_KEY);
    const response = await fetch(path, {
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      signal: timeoutMs ? AbortSignal.timeout(timeoutMs) : signal,
    });
    if (response.ok) return response.json();
    if (response.status !== 401) {
      const { message } = await response.json().catch(() => ({}));
      const error = new Error(message ?? `The worker answered ${response.status}`);
      throw Object.assign(error, { status: response.status });
    }
    // Another request may have asked for the token while this one was on its way.
    if (token === sessionStorage.getItem(TOKEN_KEY)) asking ??= askForToken(token !== null);
  }
}
