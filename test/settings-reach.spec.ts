// Every setting must be shown to change what Sluice does. A setting of the pipeline is tried here,
// through the worker's own wiring. One that needs a server or a process names the suite that tries it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ALL_SETTINGS, decoderOptionsOf, layoutOf, loadSettings, SCHEMA } from '#config';
import { createDecoder } from '#readings';
import { LiveSettings } from '../apps/worker/src/config/live-settings';
import { pipelineSettingsOf } from '../apps/worker/src/config/pipeline-settings';
import { Allowances } from '../apps/worker/src/ingest/allowances';
import { createRig, NOW, OLD, range } from './support/pipeline-rig';

type Env = Record<string, string>;
type Worker = Awaited<ReturnType<typeof start>>;

interface Trial {
  readonly value: string;
  readonly beside?: Env;
  readonly observe: (worker: Worker) => Promise<unknown>;
  /** What is observed with the default, and then with the value. */
  readonly gives: readonly [unknown, unknown];
}

const REQUIRED = {
  PUBSUB_PROJECT_ID: 'sluice-test',
  PUBSUB_SUBSCRIPTION: 'usage',
  INFLUXDB_URL: 'http://127.0.0.1:8086',
  INFLUXDB_BUCKET: 'meters',
};
const load = (env: Env) =>
  loadSettings(ALL_SETTINGS, { env: { ...REQUIRED, ...env }, directory: __dirname });

async function start(env: Env) {
  const loaded = load(env);
  const layout = layoutOf(loaded.settings);
  const rig = createRig(pipelineSettingsOf(loaded.settings, layout));
  const { clock, broker, store, log } = rig;
  Object.assign(store, { slotSeconds: layout.journal?.slotSeconds, fields: layout.fields });
  const allowances = await Allowances.open(new LiveSettings(loaded, log), log, clock);
  const faults: string[] = [];
  const { pipeline } = rig.connect({
    decoder: createDecoder(layout, decoderOptionsOf(loaded.settings)),
    shards: [{ name: 'default', store, allowance: allowances.of('default') }],
    deadLetters: { send: (_, [{ reason }]) => Promise.resolve(void faults.push(reason)) },
  });
  await clock.advance(10_000);
  const publish = (body: unknown) =>
    broker.publish({ data: Buffer.from(typeof body === 'string' ? body : JSON.stringify(body)) });
  return {
    ...{ ...rig, pipeline, faults },
    reload(changed: Env) {
      const { settings } = load(changed);
      pipeline.decoder = createDecoder(layout, decoderOptionsOf(settings));
      pipeline.tune(pipelineSettingsOf(settings, layout));
    },
    /** Stores the bodies one after another, and tells how long that took. */
    async send(...bodies: unknown[]) {
      const startMs = clock.monotonicMs();
      for (const body of bodies) {
        publish(body);
        await rig.drain();
      }
      return clock.monotonicMs() - startMs;
    },
    writes: (tier: unknown) => store.requests.filter((r) => r.kind === 'write' && r.tier === tier),
  };
}

const at = (minute: number, more: object = {}) => ({
  deviceId: 'm',
  timestamp: minute * 60,
  usage: 1,
  ...more,
});
const span = (minutes: number, from = OLD) => range(minutes).map((n) => at(from + n));
const seconds = (ms: number) => Math.round(ms / 1000);

/** Sends the bodies, and gives the series and values of the minutes that were written. */
const minutesOf =
  (...bodies: unknown[]) =>
  async (worker: Worker) => {
    await worker.send(...bodies);
    return worker
      .writes(0)
      .flatMap(({ points }) => points.map(({ key, values }) => `${key} ${values.join()}`));
  };
const lanesOf = (body: unknown) => async (worker: Worker) => {
  await worker.send(body);
  return worker.pipeline.stats.pointsIn.live > 0 ? 'live' : 'backfill';
};
const secondsFor = (body: unknown) => async (worker: Worker) => seconds(await worker.send(body));
const largestWrite = (worker: Worker) =>
  Math.max(...worker.writes('journal').map(({ points }) => points.length));

const STORED = ['device_id=m 1'];
const LINES = { MESSAGE_FORMAT: 'line-protocol' };
const LINE = `power,device_id=m,host=h usage=1 ${NOW * 60}`;
const REGISTER = { USAGE_FIELDS: 'usage:register' };

const TRIALS: Record<string, Trial> = {
  INFLUXDB_READ_RATE: {
    value: '10',
    observe: secondsFor(range(50).map((n) => at(NOW, { deviceId: `m${n}` }))),
    gives: [1, 11],
  },
  WRITE_SETTLE_SECONDS: {
    value: '5',
    observe(worker) {
      const failures = [{ failure: { kind: 'timed-out', detail: 'slow' } } as const];
      worker.store.fateOf = ({ kind }) => (kind === 'write' ? failures.pop() : undefined);
      return secondsFor(at(NOW))(worker);
    },
    gives: [31, 6],
  },
  INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: {
    value: '100',
    observe: secondsFor(span(1000)),
    gives: [0, 10],
  },
  BACKFILL_LEAK_RATE: { value: '100', observe: secondsFor(span(1000)), gives: [0, 10] },
  INFLUXDB_TARGET_LATENCY_MS: {
    value: '10',
    async observe(worker) {
      worker.store.fateOf = () => ({ replyMs: 50 });
      await worker.send(span(1000));
      return largestWrite(worker) > 400;
    },
    gives: [true, false],
  },
  BUCKET_CAPACITY_POINTS: {
    value: '100',
    async observe(worker) {
      for (const id of 'abc') worker.publish(id, OLD, 60);
      await worker.clock.advance(3);
      return worker.pipeline.stats.lanes.backfill.waitingMessages;
    },
    gives: [0, 2],
  },
  BUCKET_BURST_SECONDS: {
    value: '0.02',
    observe: (worker) => worker.send(span(1000)).then(() => largestWrite(worker)),
    gives: [501, 101],
  },
  INFLUXDB_SUCCESS_MESSAGE_BATCH_SIZE: { value: '1', observe: secondsFor(at(NOW)), gives: [1, 0] },
  ROLLUP_FLUSH_INTERVAL_MS: { value: '7000', observe: secondsFor(at(NOW)), gives: [1, 7] },
  ROLLUP_CACHE_MB: {
    value: '0',
    observe: (worker) =>
      worker.send(at(NOW), at(NOW + 1)).then(() => worker.pipeline.stats.shards[0].seriesRead),
    gives: [2, 4],
  },
  LIVE_WINDOW_SECONDS: { value: '60', observe: lanesOf(at(NOW - 5)), gives: ['live', 'backfill'] },
  LIVE_POINTS_PER_MINUTE: {
    value: '2',
    observe: lanesOf(span(3, NOW - 3)),
    gives: ['live', 'backfill'],
  },
  USAGE_FIELDS: {
    value: 'volts:mean',
    observe: minutesOf(at(NOW, { volts: 230 })),
    gives: [STORED, ['device_id=m 230']],
  },
  ROLLUP_INTERVALS: {
    value: '15m',
    observe: (worker) => worker.send(span(15, NOW - 15)).then(() => worker.rows(1, 'm')),
    gives: [
      [5, 5, 5, 5, 5, 5],
      [15, 15],
    ],
  },
  JOURNAL: {
    value: 'off',
    observe: (worker) => worker.send(at(NOW), at(NOW + 0.5)).then(() => worker.rows(0, 'm')),
    gives: [[2], [1]],
  },
  TIMESTAMP_MARKS: {
    value: 'end',
    observe: (worker) => worker.send(at(NOW)).then(() => worker.stored(0, 'm', NOW - 1)),
    gives: [[], [1]],
  },
  TIME_ZONE: {
    value: 'Asia/Seoul',
    beside: { ROLLUP_INTERVALS: '1d' },
    observe: (worker) =>
      worker.send(at(NOW)).then(() => (NOW - worker.writes(1)[0].points[0].minute) / 60),
    gives: [12, 21],
  },
  REGISTER_MAX_GAP: {
    value: '1h',
    beside: REGISTER,
    async observe(worker) {
      await worker.send(at(NOW - 600, { usage: 100 }), at(NOW - 2, { usage: 107 }));
      return worker.stored(1, 'm', NOW - 5)[0];
    },
    gives: [7, 0],
  },
  DEVICE_TAG: { value: 'meter', observe: minutesOf(at(NOW)), gives: [STORED, ['meter=m 1']] },
  MESSAGE_FORMAT: {
    value: 'line-protocol',
    beside: { TAG_KEYS: 'none' },
    observe: minutesOf(LINE),
    gives: [[], STORED],
  },
  LINE_PROTOCOL_DEVICE_TAG: {
    value: 'host',
    beside: { ...LINES, TAG_KEYS: 'none' },
    observe: minutesOf(LINE),
    gives: [STORED, ['device_id=h 1']],
  },
  LINE_PROTOCOL_MEASUREMENT: {
    value: 'other',
    beside: { ...LINES, TAG_KEYS: 'none' },
    observe: minutesOf(LINE),
    gives: [STORED, []],
  },
  TAG_KEYS: {
    value: 'site',
    observe: minutesOf(at(NOW, { tags: { site: 's', room: 'r' } })),
    gives: [['device_id=m,room=r,site=s 1'], ['device_id=m,site=s 1']],
  },
  CLOSED_BEFORE: {
    value: '2026-07-01T12:00:00Z',
    beside: REGISTER,
    // Two places obey it. The decoder refuses a closed reading, and the rollups leave a closed window alone.
    async observe(worker) {
      worker.store.database.put(0, { key: 'device_id=m', minute: NOW - 1, values: [100] });
      await worker.send(at(NOW - 9, { deviceId: 'late' }), at(NOW, { usage: 103 }));
      return [worker.faults, worker.stored(1, 'm', NOW - 5).length > 0];
    },
    gives: [
      [[], true],
      [['closed-period'], false],
    ],
  },
  DEVICE_SAMPLE_PERCENT: { value: '0', observe: minutesOf(at(NOW)), gives: [STORED, []] },
  MAX_READING_AGE: { value: '1d', observe: minutesOf(at(OLD)), gives: [STORED, []] },
};

/** The suite in which each of the other settings is set, and its effect is checked. */
const SUITES: Record<string, string> = {
  PUBSUB_PROJECT_ID: 'test/e2e/set-up/settings.e2e.ts',
  PUBSUB_SUBSCRIPTION: 'test/e2e/set-up/settings.e2e.ts',
  PUBSUB_EMULATOR_HOST: 'test/e2e/delivery/subscriber.e2e.ts',
  PUBSUB_API_ENDPOINT: 'libs/pubsub/src/client.spec.ts',
  GOOGLE_APPLICATION_CREDENTIALS: 'libs/pubsub/src/client.spec.ts',
  PUBSUB_ACK_DEADLINE_SECONDS: 'test/e2e/set-up/settings.e2e.ts',
  PUBSUB_BACKFILL_SUBSCRIPTION: 'test/e2e/jobs/jobs.e2e.ts',
  PUBSUB_SPILLWAY_TOPIC: 'test/e2e/jobs/jobs.e2e.ts',
  PUBSUB_MAX_MESSAGES: 'test/e2e/set-up/settings.e2e.ts',
  PUBSUB_DEAD_LETTER_TOPIC: 'test/e2e/dead-letters/dead-letters.e2e.ts',
  DEAD_LETTER_DIR: 'test/e2e/set-up/settings.e2e.ts',
  DEAD_LETTER_MAX_MB: 'test/e2e/delivery/nothing-stops-the-worker.e2e.ts',
  INFLUXDB_URL: 'test/e2e/influxdb/influx-replies.e2e.ts',
  INFLUXDB_SHARDS: 'test/e2e/set-up/setup.e2e.ts',
  INFLUXDB_BUCKET: 'test/e2e/influxdb/influx-store.e2e.ts',
  INFLUXDB_ROLLUP_BUCKET: 'test/e2e/influxdb/influx-store.e2e.ts',
  INFLUXDB_TOKEN: 'test/e2e/influxdb/influx-replies.e2e.ts',
  INFLUXDB_USERNAME: 'test/e2e/influxdb/influx-replies.e2e.ts',
  INFLUXDB_PASSWORD: 'test/e2e/influxdb/influx-replies.e2e.ts',
  INFLUXDB_TIMEOUT_SECONDS: 'test/e2e/set-up/settings.e2e.ts',
  WRITER_GROUP: 'test/e2e/influxdb/influx-store.e2e.ts',
  STANDBY: 'test/e2e/scaling/standby.e2e.ts',
  REDIS_URL: 'test/e2e/scaling/fleet-workers.e2e.ts',
  MEASUREMENT_PREFIX: 'test/e2e/set-up/settings.e2e.ts',
  MEASUREMENT_NAMES: 'test/e2e/set-up/settings.e2e.ts',
  SAMPLES_FIELD: 'test/e2e/set-up/settings.e2e.ts',
  MESSAGE_MAPPING_FILE: 'test/e2e/mappings/threads.e2e.ts',
  JOB_ATTRIBUTE: 'test/e2e/jobs/jobs.e2e.ts',
  APP_ENV: 'libs/config/src/load.spec.ts',
  HTTP_HOST: 'test/e2e/set-up/http-address.e2e.ts',
  HTTP_PORT: 'test/e2e/set-up/http-address.e2e.ts',
  HTTP_TOKEN: 'test/e2e/usage/access.e2e.ts',
  LOG_LEVEL: 'test/e2e/delivery/rate-holds.e2e.ts',
  SHUTDOWN_TIMEOUT_SECONDS: 'test/e2e/set-up/settings.e2e.ts',
};

test('every setting has one proof: a trial here, or a suite elsewhere', () => {
  expect([...Object.keys(TRIALS), ...Object.keys(SUITES)].sort()).toEqual([...ALL_SETTINGS].sort());
});

test.each(Object.entries(TRIALS))('%s changes what a worker does', async (name, trial) => {
  const { value, beside = {}, observe, gives } = trial;
  const changed = { ...beside, [name]: value };
  expect(gives[1]).not.toEqual(gives[0]);
  expect([await observe(await start(beside)), await observe(await start(changed))]).toEqual(gives);
  if (!SCHEMA[name].reloads) return;
  const worker = await start(beside);
  worker.reload(changed);
  expect(await observe(worker)).toEqual(gives[1]);
});

test.each(Object.entries(SUITES))('%s is set in %s', (name, suite) => {
  const source = readFileSync(join(__dirname, '..', suite), 'utf8');
  expect(new RegExp(`${name}(_FILE)?\\b`).test(source)).toBe(true);
});
