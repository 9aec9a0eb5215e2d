import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Rig, ROOT } from '../../support';
import { useRigs } from '../../support/suite';

const newRig = useRigs({ env: { ROLLUP_FLUSH_INTERVAL_MS: 100 } });
const MAPPED = { MESSAGE_MAPPING_FILE: 'map.mjs' };
const unit = readFileSync(join(ROOT, 'deploy/sluice.service'), 'utf8');
const shippedHeapLimit = { nodeArgs: [/--max-old-space-size=\d+/.exec(unit)![0]] };

const mapping = (usage: string) => `
  import { existsSync } from 'node:fs';
  import { toKwh } from 'own-units';
  const kept = [];
  export default async ({ data: { id, wh, act }, publishTime }) => {
    if (act === 'throws') throw new Error('no such meter');
    if (act === 'exits') process.exit(3);
    if (act === 'throws later') await new Promise(() => setTimeout(() => null.x));
    while (act === 'hangs');
    while (act === 'waits' && !existsSync('go'));
    while (act === 'fills the heap') kept.push(new Array(100_000).fill(0.5));
    while (act === 'fills buffers') kept.push(Buffer.alloc(2 ** 20, 1));
    return { deviceId: id, timestamp: publishTime, usage: ${usage} };
  };`;

async function prepare() {
  const rig = await newRig();
  return { rig, write: (name: string, text: string) => writeFileSync(join(rig.cwd, name), text) };
}

async function start() {
  const { rig, write } = await prepare();
  mkdirSync(join(rig.cwd, 'node_modules/own-units'), { recursive: true });
  write('node_modules/own-units/index.js', 'exports.toKwh = (wh) => wh / 1000;');
  write('map.mjs', mapping('toKwh(wh)'));
  return { rig, write, worker: await rig.startWorker(MAPPED, shippedHeapLimit) };
}

async function stored(rig: Rig) {
  const points = await rig.points('usage_1m');
  return Object.fromEntries(points.map(({ device_id, usage }) => [device_id, usage]));
}

function deadLetters(rig: Rig) {
  const folder = join(rig.cwd, 'dead-letters');
  return readdirSync(folder)
    .map((name) => readFileSync(join(folder, name), 'utf8'))
    .join('');
}

test('a mapping that throws, exits, hangs or fills the memory costs only its own message', async () => {
  const { rig, worker } = await start();
  const acts = ['throws', 'exits', 'throws later', 'hangs', 'fills the heap', 'fills buffers'];
  const good = (id: string) => ({ id, wh: 2000 });
  await rig.publish(good('first'), ...acts.flatMap((act) => [{ act }, good(act)]));
  await rig.allAcked(100_000);

  expect(await stored(rig)).toEqual(Object.fromEntries(['first', ...acts].map((id) => [id, 2])));
  expect(await worker.metric('sluice_dead_letters_total', { reason: 'mapping-failed' })).toBe(6);
  const letters = deadLetters(rig);
  for (const why of ['map.mjs, line 6', 'code: 3', 'map.mjs, line 8', 'did not finish in 5 s']) {
    expect(letters).toContain(why);
  }
  expect(letters.match(/MiB of memory/g)).toHaveLength(2);
  expect(worker.logs.filter(({ level, msg }) => level === 'warn' && /InfluxDB/.test(msg))).toEqual(
    [],
  );
  expect((await worker.get('/readyz')).status).toBe(200);
});

test('live readings pass backfill that is being mapped, and SIGHUP takes only a sound mapping', async () => {
  const { rig, write, worker } = await start();
  // A body this large may take half a minute, which is time enough on a busy machine.
  await rig.publish({ id: 'large', wh: 1000, act: 'waits', padding: ' '.repeat(2 ** 20) });
  await rig.feed.publish({ id: 'job', wh: 1000, act: 'waits' }, { 'sluice-job': 'j' });
  await rig.publish({ id: 'live', wh: 1000 });
  await rig.rolledUp(1);
  expect(await stored(rig)).toEqual({ live: 1 });
  expect((await worker.get('/healthz')).status).toBe(200);
  write('go', '');
  await rig.allAcked();

  write('map.mjs', mapping('wh +'));
  worker.signal('SIGHUP');
  await worker.logged(/The old mapping stays.*map\.mjs, line 13: SyntaxError/);
  // The thread that replaces the one that exits must not read the broken file either.
  await rig.publish({ act: 'exits' }, { id: 'old', wh: 1000 });
  await rig.allAcked();

  write('map.mjs', mapping('wh'));
  worker.signal('SIGHUP');
  await worker.logged(/Reloaded the mapping/);
  await rig.publish({ id: 'new', wh: 1000 });
  await rig.allAcked();
  expect(await stored(rig)).toEqual({ large: 1, job: 1, live: 1, old: 1, new: 1000 });
  expect(await worker.stop()).toMatchObject({ code: 0 });
});

test('threads start only with a mapping, and JSONata that hangs costs only its own message', async () => {
  const { rig, write } = await prepare();
  write('threads', '');
  write('note.cjs', `process.on('worker', () => require('fs').appendFileSync('threads', '+'));`);
  const threadsStarted = () => readFileSync(join(rig.cwd, 'threads'), 'utf8').length;
  const worker = await rig.startWorker({}, { nodeArgs: ['-r', './note.cjs'] });
  await rig.publish({ deviceId: 'unmapped', timestamp: Date.now(), usage: 1 });
  await rig.allAcked();
  expect(threadsStarted()).toBe(0);

  write(
    'map.jsonata',
    `($loop := function() { $loop() };
      data.hangs ? $loop() : { "deviceId": data.id, "timestamp": publishTime, "usage": 2 })`,
  );
  write('.env', 'MESSAGE_MAPPING_FILE=map.jsonata');
  worker.signal('SIGHUP');
  await worker.logged(/Reloaded the mapping/);
  expect(threadsStarted()).toBe(2);

  await rig.publish({ id: 'before' }, { hangs: true }, { id: 'after' });
  await rig.allAcked(60_000);
  expect(await stored(rig)).toEqual({ unmapped: 1, before: 2, after: 2 });
  expect(await worker.metric('sluice_dead_letters_total', { reason: 'mapping-failed' })).toBe(1);
  expect(deadLetters(rig)).toContain('did not finish in 5 s');
});

test('a worker does not start with a broken mapping', async () => {
  const { rig, write } = await prepare();
  write('map.mjs', 'export const map = () => null;');
  const worker = await rig.spawnWorker(MAPPED);
  expect(await worker.exited).toMatchObject({ code: 78 });
  expect(worker.tail).toContain('exports no function');
});
