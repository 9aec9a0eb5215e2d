import { writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { faults, type Worker, writeOf } from '../../support';
import { range, reading } from '../../support/meters';
import { useRigs } from '../../support/suite';

const newRig = useRigs();
const DAY = 'from=2026-07-01&to=2026-07-02';
const USAGE_PATHS = [
  ...['', '/gaps', '/events', '/versions'].map((kind) => `/usage${kind}?${DAY}`),
  ...['/usage/meter?id=private-1', '/meters', '/meters/private-1', `/USAGE/?${DAY}`],
];
const OPEN_PATHS = ['/', '/meter', '/assets/page.js', '/healthz', '/readyz', '/metrics'];

/** `fetch` does not let a caller set `Host`. */
const ask = (worker: Worker, path: string, headers = {}) =>
  new Promise<{ status?: number; body: string }>((resolve, reject) => {
    get(worker.url + path, { headers }, (reply) => {
      text(reply).then((body) => resolve({ status: reply.statusCode, body }), reject);
    }).on('error', reject);
  });

const statusesOf = async (worker: Worker, paths: string[], headers?: object) => [
  ...new Set(
    await Promise.all(paths.map(async (path) => (await ask(worker, path, headers)).status)),
  ),
];

test('a token from a file guards all but the health, the metrics and the static files, and reloads', async () => {
  const rig = await newRig();
  const file = join(rig.cwd, 'token');
  writeFileSync(file, 'first-secret\n');
  const worker = await rig.startWorker({ HTTP_TOKEN_FILE: file });
  await rig.publish(reading('private-1', 0, 1));
  await rig.allAcked();

  const guarded = [...USAGE_PATHS, '/status.json', '/jobs'];
  const first = { authorization: 'Bearer first-secret', host: 'meters.example' };
  expect(await statusesOf(worker, OPEN_PATHS)).toEqual([200]);
  expect(await statusesOf(worker, [...guarded, '/unknown'])).toEqual([401]);
  expect(await statusesOf(worker, guarded, first)).toEqual([200]);
  const posted = await fetch(`${worker.url}/usage`, { method: 'POST', body: 'not read' });
  expect([posted.status, posted.headers.get('www-authenticate')]).toEqual([401, 'Bearer']);

  writeFileSync(file, 'second-secret');
  worker.signal('SIGHUP');
  await worker.logged(/^Reloaded/);
  expect(await statusesOf(worker, guarded, first)).toEqual([401]);
  expect(await statusesOf(worker, guarded, { authorization: 'Bearer second-secret' })).toEqual([
    200,
  ]);
  expect(JSON.stringify(worker.logs)).not.toContain('-secret');
});

test('with an empty token, which is none, a request for another host gets no usage, device id or text of a message', async () => {
  const rig = await newRig();
  const worker = await rig.startWorker({ HTTP_TOKEN: '' });
  await rig.publish(
    { ...reading('private-1', 0, 1), private_key: 2 },
    reading('private-clock', 0, 1, 946_684_800),
  );
  await rig.allAcked();
  const reports = (...parts: string[]) =>
    worker.until(async () => {
      const { body } = await ask(worker, '/status.json');
      return parts.every((part) => body.includes(part));
    });
  await reports('from private-clock', 'private_key', '"stored":2');
  await rig.publish(...range(6).map((minute) => reading('private-2', minute, 'private-text')));
  await rig.allAcked();
  rig.proxy.on(writeOf('usage_5m'), faults.reply(500, 'cannot take device_id=private-3'));
  await rig.publish(reading('private-3', 0, 1));
  await reports('The latest was', 'private-text', 'private-3');
  expect((await ask(worker, '/readyz')).body).toContain('private-3');

  const stranger = { host: 'meters.example' };
  expect(await statusesOf(worker, USAGE_PATHS, stranger)).toEqual([403]);
  for (const path of [...OPEN_PATHS, '/status.json', '/jobs']) {
    expect((await ask(worker, path, stranger)).body).not.toMatch(/private[-_]/);
  }
  expect(JSON.parse((await ask(worker, '/status.json', stranger)).body)).toMatchObject({
    deadLetters: [{ reason: 'bad-value', count: 6 }],
    conditions: expect.arrayContaining([
      expect.objectContaining({ cause: expect.stringMatching(/answered 500\.$/) }),
      expect.objectContaining({ name: 'unset-clock' }),
    ]),
  });
});
