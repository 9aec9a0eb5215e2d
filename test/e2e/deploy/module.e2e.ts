import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { SluiceStatus } from '../../../apps/worker/src';
import {
  type Env,
  faults,
  freePort,
  freshName,
  type Rig,
  startRedis,
  type Worker,
  writeOf,
} from '../../support';
import { useRigs } from '../../support/suite';

const newRig = useRigs({ env: { ROLLUP_FLUSH_INTERVAL_MS: 50 } });
const TIME = '2024-07-01T10:00:00.000Z';

const startHost = (rig: Rig, settings: Env, env?: Env) =>
  rig.spawnWorker(
    { HOST_SETTINGS: JSON.stringify(settings), ...env },
    { program: join(__dirname, 'module-host.mjs') },
  );

async function stateOf(host: Worker) {
  const id = freshName('state');
  host.process.stdin.write(`${id}\n`);
  const { status, config, before, after } = await host.logged(new RegExp(id));
  return { status: status as SluiceStatus, config, before, after };
}

/** Nothing ends the host but an empty event loop, so any timer or socket that is left fails this. */
async function expectToEndAfterClose(host: Worker) {
  host.process.stdin.end();
  await host.logged(/^closed$/);
  await host.until(() => host.exit, { what: 'the process to end by itself', timeoutMs: 4000 });
  expect(host.exit).toEqual({ code: 0, signal: null });
}

test('maps, stores, tells onStored, and leaves the application and its process alone', async () => {
  const rig = await newRig();
  const port = await freePort();
  // These are the application's own, and Sluice would refuse them or act on them.
  writeFileSync(join(rig.cwd, '.env'), 'LOG_LEVEL=verbose\nREDIS_URL=mine\nDEVICE_TAG=meter');
  const settings = {
    USAGE_FIELDS: 'kwh:sum,mode:last:text,on:last:bool',
    REDIS_URL: '',
    SHUTDOWN_TIMEOUT_SECONDS: 1,
  };
  const host = await startHost(rig, settings, {
    USAGE_FIELDS: 'beaten:sum',
    HOST_PORT: port,
    HTTP_PORT: port,
  });
  for (const deviceId of ['throws', 'hangs', undefined]) {
    await rig.publish({
      deviceId,
      timestamp: TIME,
      kwh: 2,
      mode: 'eco',
      on: false,
      tags: { site: 'x y' },
    });
    await rig.allAcked();
  }

  const { status, config, before, after } = await stateOf(host);
  expect(await rig.points('usage_5m')).toMatchObject([{ kwh: 2 }, { kwh: 2 }, { kwh: 2 }]);
  expect(host.logs.filter(({ msg }) => msg === 'stored').map(({ rollups }) => rollups)).toEqual(
    ['throws', 'hangs', 'a,b'].map((deviceId) => [
      {
        measurement: 'usage_5m',
        interval: '5m',
        deviceId,
        tags: { site: 'x y' },
        time: TIME,
        fields: { kwh: 2, mode: 'eco', on: false, samples: 1 },
      },
    ]),
  );
  expect(await host.logged(/onStored failed.*The host is at fault/)).toMatchObject({
    context: 'Sluice',
  });
  expect(status).toMatchObject({
    ready: true,
    alive: true,
    down: [],
    messages: { stored: 3 },
    metrics: expect.stringContaining('sluice_messages_total{outcome="stored"} 3'),
  });
  host.process.stdin.write('meters\n');
  expect((await host.logged(/^meters$/)).meters).toEqual(['a,b', 'hangs', 'throws']);
  expect(after).toEqual(before);
  expect(config).toEqual(settings);
  for (const path of ['/', '/metrics', '/healthz', '/readyz', '/status.json', '/jobs', '/meters']) {
    expect([path, (await host.get(path)).status]).toEqual([path, 404]);
  }
  await expectToEndAfterClose(host);
  expect(host.logs.filter(({ level }) => level !== 'host')).toEqual([]);
});

test('with no HTTP server, drains on close, and tells onStored only of what is confirmed', async () => {
  const [rig, redis] = await Promise.all([newRig(), startRedis()]);
  try {
    rig.proxy.on(writeOf('usage_5m'), faults.reply(500), { times: 1 });
    const slow = rig.proxy.on(writeOf('usage_5m'), faults.delay(1000));
    const host = await startHost(rig, { REDIS_URL: redis.url });
    await rig.publish({ deviceId: 'meter', timestamp: TIME, usage: 2 });
    await host.until(() => slow.hits.length > 0);
    await expectToEndAfterClose(host);
    expect(rig.subscription.backlog).toBe(0);
    expect(host.logs.filter(({ msg }) => msg === 'stored')).toHaveLength(1);
  } finally {
    await redis.stop();
  }
});

test('closes while InfluxDB, Pub/Sub and Redis are all away', async () => {
  const rig = await newRig();
  await rig.pubsub.client.createTopic('dead-letters');
  const host = await startHost(rig, {
    REDIS_URL: `redis://127.0.0.1:${await freePort()}`,
    PUBSUB_DEAD_LETTER_TOPIC: 'dead-letters',
    SHUTDOWN_TIMEOUT_SECONDS: 1,
  });
  const held = rig.proxy.on(writeOf('usage_1m'), faults.hold());
  await rig.publish({ deviceId: 'meter', timestamp: TIME, usage: 2 });
  await host.until(() => held.hits.length > 0);
  await Promise.all([rig.proxy.goDown(), rig.standIn.goDown()]);
  await host.until(async () => (await stateOf(host)).status.down.length >= 2);
  await expectToEndAfterClose(host);
});

test('stops by itself on a fatal error, and leaves the application running', async () => {
  const rig = await newRig();
  await rig.influx.write(rig.database, 'usage_1m,device_id=meter usage="text" 1719828000');
  const host = await startHost(rig, {});
  const { error } = await host.logged(/^fatal$/);
  expect((await stateOf(host)).status).toMatchObject({
    ready: false,
    alive: false,
    down: [{ name: 'worker', problem: error }],
  });
  await expectToEndAfterClose(host);
});

test('refuses a name that is not a setting', async () => {
  const host = await startHost(await newRig(), { TIMEZONE: 'UTC' });
  expect((await host.exited).code).toBe(1);
  expect(host.tail).toContain('TIMEZONE is not a setting; did you mean TIME_ZONE?');
});
