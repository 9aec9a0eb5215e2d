import { MESSAGE_FORMATS, JOURNAL_MODES, TIMESTAMP_MARKS } from '#readings';
import * as v from './values';

export interface SettingSpec<T = unknown> {
  readonly parse: v.Parser<T>;
  readonly help: string;
  /** The default, as it would be written in the environment. */
  readonly default?: string;
  readonly required?: true;
  readonly example?: string;
  /** The value is never shown, and may be given in a file named by `<NAME>_FILE`. */
  readonly secret?: true;
  /** SIGHUP applies a new value. */
  readonly reloads?: true;
}

type Section = Readonly<Record<string, SettingSpec>>;

const pubsub = {
  PUBSUB_PROJECT_ID: {
    parse: v.projectId,
    required: true,
    example: 'my-project',
    help: 'The Google Cloud project that short topic and subscription names belong to.',
  },
  PUBSUB_SUBSCRIPTION: {
    parse: v.resourceName('subscriptions'),
    required: true,
    example: 'usage-sluice',
    help: 'The subscription to pull from, by short or full resource name.',
  },
  PUBSUB_EMULATOR_HOST: {
    parse: v.matching(/^(http:\/\/)?[^/\s]+:\d+$/, 'host:port, such as localhost:8085'),
    example: 'localhost:8085',
    help: 'The address of the emulator. With it, nothing looks for credentials or a metadata server.',
  },
  PUBSUB_API_ENDPOINT: {
    parse: v.endpoint,
    example: 'europe-west1-pubsub.googleapis.com:443',
    help: 'A regional or private endpoint, used with TLS and credentials. `PUBSUB_EMULATOR_HOST` overrides it.',
  },
  GOOGLE_APPLICATION_CREDENTIALS: {
    parse: v.text,
    example: '/etc/sluice/key.json',
    help: 'A Google credentials file. Not needed on a VM that has its own service account.',
  },
  STANDBY: {
    parse: v.boolean,
    default: 'false',
    help: 'With `true`, a worker takes messages only while no other of its `WRITER_GROUP` does. All may have the same settings.',
  },
  PUBSUB_ACK_DEADLINE_SECONDS: {
    parse: v.integer(10, 600),
    default: '60',
    help: "The length of a lease, and so how long a dead worker's messages wait.",
  },
  PUBSUB_BACKFILL_SUBSCRIPTION: {
    parse: v.resourceName('subscriptions'),
    example: 'usage-spillway-sluice',
    help: 'A second subscription, with its own flow control, that always feeds the backfill lane. Unset, it is `<PUBSUB_SUBSCRIPTION>-spillway`, if that exists.',
  },
  PUBSUB_SPILLWAY_TOPIC: {
    parse: v.resourceName('topics'),
    example: 'usage-spillway',
    help: 'Takes backfill while its lane is full. `PUBSUB_BACKFILL_SUBSCRIPTION` must be attached to it. With both unset, it is `<PUBSUB_SUBSCRIPTION>-spillway`, which `sluice setup` makes.',
  },
  PUBSUB_MAX_MESSAGES: {
    parse: v.integer(1, 1_000_000),
    example: '20000',
    help: 'Messages outstanding per subscription. Unset, it follows from the capacity and the leak rate.',
  },
  PUBSUB_DEAD_LETTER_TOPIC: {
    parse: v.resourceName('topics'),
    example: 'usage-dead-letters',
    help: 'Takes each dead letter as it was sent, with the reason in added attributes.',
  },
  DEAD_LETTER_DIR: {
    parse: v.text,
    default: 'dead-letters',
    help: 'Where dead letters go when there is no such topic, or it refuses them.',
  },
  DEAD_LETTER_MAX_MB: {
    parse: v.number(0.001, 1_000_000),
    default: '1024',
    help: 'The most MiB of dead-letter files. At the cap, bad messages are held and the worker is unready.',
  },
} as const satisfies Section;

const influx = {
  INFLUXDB_URL: {
    parse: v.influxUrl,
    example: 'http://localhost:8086',
    help: 'The address of InfluxDB. Required unless `INFLUXDB_SHARDS` is set.',
  },
  INFLUXDB_SHARDS: {
    parse: v.shards,
    example: 'a=http://db-a:8086,b=http://db-b:8086',
    help: "Several nodes as `name=url` pairs, in place of `INFLUXDB_URL`. A device's node follows from the names.",
  },
  INFLUXDB_BUCKET: {
    parse: v.bucket,
    required: true,
    example: 'meters',
    help: 'The InfluxDB bucket for minutes. On 1.x, `database` or `database/retention-policy`.',
  },
  INFLUXDB_ROLLUP_BUCKET: {
    parse: v.bucket,
    example: 'meters/forever',
    help: 'The InfluxDB bucket for rollups, so that they can outlive the minutes. Unset, they go beside them.',
  },
  INFLUXDB_TOKEN: { parse: v.text, secret: true, help: 'An API token.' },
  INFLUXDB_USERNAME: { parse: v.text, help: 'A 1.x user, in place of a token.' },
  INFLUXDB_PASSWORD: { parse: v.text, secret: true, help: "That user's password." },
  INFLUXDB_TIMEOUT_SECONDS: {
    parse: v.number(0.1, 600),
    default: '15',
    help: 'How long a request may take.',
  },
  INFLUXDB_READ_RATE: {
    parse: v.number(0.1, 10_000_000),
    default: '2500',
    help: 'Series read back a second, at most.',
  },
  WRITE_SETTLE_SECONDS: {
    parse: v.number(0, 3600),
    default: '30',
    help: 'How long a timed-out write may still land. Nothing is written for its series meanwhile.',
  },
  WRITER_GROUP: {
    parse: v.matching(/^[\w.-]{1,64}$/, 'up to 64 letters, digits, _ . and -'),
    default: 'default',
    help: 'Workers that can receive the same device must have the same group.',
  },
} as const satisfies Section;

const pace = {
  INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: {
    parse: v.number(0.001, 100_000_000),
    default: '5000',
    reloads: true,
    help: 'The leak rate: 1-minute points written a second, at most, per shard. May be fractional.',
  },
  BACKFILL_LEAK_RATE: {
    parse: v.number(0, 100_000_000),
    example: '1000',
    reloads: true,
    help: "A cap on each worker's backfill, within the leak rate. 0 pauses it, and needs a spillway.",
  },
  INFLUXDB_TARGET_LATENCY_MS: {
    parse: v.number(1, 600_000),
    example: '100',
    reloads: true,
    help: 'Backfill speeds up and slows down to keep writes this fast, never above either rate.',
  },
  BUCKET_CAPACITY_POINTS: {
    parse: v.integer(1, 100_000_000),
    default: '500000',
    help: 'Decoded points held in memory.',
  },
  BUCKET_BURST_SECONDS: {
    parse: v.number(0, 3600),
    default: '0.1',
    help: 'Seconds of unused allowance that may be saved up. More makes a token bucket; under 0.02, timers cannot keep up a high rate.',
  },
  INFLUXDB_SUCCESS_MESSAGE_BATCH_SIZE: {
    parse: v.integer(1, 10_000_000),
    default: '5000',
    reloads: true,
    help: 'Written readings of one lane that start a rollup batch. With a journal, a fifth of a second of the leak rate starts one too.',
  },
  ROLLUP_FLUSH_INTERVAL_MS: {
    parse: v.integer(1, 600_000),
    default: '1000',
    help: 'The longest that a smaller batch waits.',
  },
  ROLLUP_CACHE_MB: {
    parse: v.number(0, 65_536),
    default: '128',
    help: 'MiB of recent points kept so that windows need not be read back.',
  },
  LIVE_WINDOW_SECONDS: {
    parse: v.integer(0, 31_536_000),
    default: '600',
    help: 'A message is backfill if one of its readings was older than this when it was published.',
  },
  LIVE_POINTS_PER_MINUTE: {
    parse: v.integer(1, 1_000_000_000),
    default: '120',
    help: 'Points that one device may put in the live lane per minute of publish time. The rest is backfill.',
  },
  REDIS_URL: {
    parse: v.redisUrl,
    secret: true,
    example: 'redis://localhost:6379',
    help: 'A Redis or Valkey server, which makes the leak rate one budget for all workers.',
  },
} as const satisfies Section;

const layout = {
  USAGE_FIELDS: {
    parse: v.fields,
    default: 'usage:sum',
    help: 'The fields to store, as `name:fn[:option]...` by comma; fn is `sum`, `mean`, `min`, `max`, `last` or `register`, or several as in `mean+max`. The options are `required`, and one of `int`, `text` and `bool`. A `sum` takes `max=50`, beyond which a reading is a fault. A `register` also takes `max=30/h`, and one of `wraps=100000`, `resets` and `net`.',
  },
  ROLLUP_INTERVALS: {
    parse: v.intervals,
    default: '5m',
    help: 'The rollup tiers, such as `5m,1h,1d`, each dividing the next and a day; or `none`.',
  },
  JOURNAL: {
    parse: v.oneOf(...JOURNAL_MODES),
    default: 'auto',
    help: 'How readings make a minute. `auto` adds up the readings of a minute, and lets the newest published version win, also if it is stamped otherwise. `1s` tells versions apart by their second alone, and `1m` keeps one reading a minute. `off` writes minutes directly, and promises no order.',
  },
  TIMESTAMP_MARKS: {
    parse: v.oneOf(...TIMESTAMP_MARKS),
    default: 'start',
    help: 'Which edge of its interval a timestamp marks. With `end`, a reading is stored a minute earlier (a second with `JOURNAL=1s`), so that midnight closes the old day.',
  },
  TIME_ZONE: {
    parse: v.zone,
    example: 'Europe/Paris',
    help: 'The IANA zone of window edges and of times with no offset. Unset, edges are UTC and such times are refused.',
  },
  REGISTER_MAX_GAP: {
    parse: v.parseDuration,
    default: '400d',
    help: 'The longest step of a `register` that is booked. A glitch is passed over if it lasts no longer than this, and at most 7 days.',
  },
  MEASUREMENT_PREFIX: {
    parse: v.storedName,
    default: 'usage',
    help: 'Names the measurements: `usage_1m`, `usage_5m`, `usage_writers`.',
  },
  MEASUREMENT_NAMES: {
    parse: v.measurementNames,
    example: '1m=power,5m=power_five',
    help: 'Other measurement names, by resolution.',
  },
  DEVICE_TAG: {
    parse: v.storedName,
    default: 'device_id',
    help: 'The tag that holds the device id.',
  },
  SAMPLES_FIELD: {
    parse: v.storedName,
    default: 'samples',
    help: "The field that holds a window's number of minutes.",
  },
} as const satisfies Section;

const messages = {
  MESSAGE_FORMAT: {
    parse: v.oneOf(...MESSAGE_FORMATS),
    default: 'json',
    help: '`json` or `line-protocol`.',
  },
  MESSAGE_MAPPING_FILE: {
    parse: v.text,
    example: 'mappings/tasmota.jsonata',
    reloads: true,
    help: "A JavaScript module or a JSONata expression that turns other payloads into Sluice's message form.",
  },
  JOB_ATTRIBUTE: {
    parse: v.text,
    default: 'sluice-job',
    help: "The attribute that names a message's job, and makes it backfill.",
  },
  LINE_PROTOCOL_DEVICE_TAG: {
    parse: v.text,
    example: 'host',
    help: 'The incoming tag that holds the device id. Unset, it is `DEVICE_TAG`.',
  },
  LINE_PROTOCOL_MEASUREMENT: {
    parse: v.text,
    example: 'energy',
    help: 'The only incoming measurement that is taken. Unset, all are.',
  },
  TAG_KEYS: {
    parse: v.tagKeys,
    example: 'site,phase',
    help: 'The only tags that are stored, by comma, or `none`. Unset, all are.',
  },
  CLOSED_BEFORE: {
    parse: v.text,
    example: '2026-07-01',
    reloads: true,
    help: 'Readings before this date or time are dead-lettered, so that a billed period cannot change.',
  },
  DEVICE_SAMPLE_PERCENT: {
    parse: v.number(0, 100),
    example: '10',
    help: 'For development: stores a stable share of the devices and discards the rest.',
  },
  MAX_READING_AGE: {
    parse: v.parseDuration,
    example: '2d',
    help: 'For development: discards readings older than this.',
  },
} as const satisfies Section;

const daemon = {
  APP_ENV: {
    parse: v.matching(/^[\w.-]+$/, 'letters, digits, _ . and -'),
    example: 'production',
    help: 'Picks the file `.env.<APP_ENV>`.',
  },
  HTTP_HOST: {
    parse: v.text,
    default: '127.0.0.1',
    help: 'The address for `/healthz`, `/readyz`, `/metrics`, the status page and `/usage`.',
  },
  HTTP_PORT: {
    parse: v.integer(0, 65_535),
    default: '9464',
    help: 'Their port; 0 picks a free one.',
  },
  HTTP_TOKEN: {
    parse: v.matching(/^[ -~]+$/, 'printable ASCII, such as `openssl rand -hex 32` gives'),
    secret: true,
    reloads: true,
    help: "The bearer token that the worker's routes ask for, but for its health and metrics. Unset, usage, device ids and messages are served only on loopback.",
  },
  LOG_LEVEL: {
    parse: v.oneOf('debug', 'info', 'warn', 'error'),
    default: 'info',
    reloads: true,
    help: '`debug`, `info`, `warn` or `error`.',
  },
  SHUTDOWN_TIMEOUT_SECONDS: {
    parse: v.number(1, 3600),
    default: '25',
    help: 'How long the worker may take to stop.',
  },
} as const satisfies Section;

export const SECTIONS: Readonly<Record<string, Section>> = {
  'Pub/Sub': pubsub,
  InfluxDB: influx,
  'Pace and memory': pace,
  'Stored data': layout,
  Messages: messages,
  Process: daemon,
};

const specs = { ...pubsub, ...influx, ...pace, ...layout, ...messages, ...daemon };

export type SettingName = keyof typeof specs;

export const SCHEMA: { readonly [Name in SettingName]: SettingSpec<NonNullable<Settings[Name]>> } =
  specs;

type ValueOf<Spec> =
  Spec extends SettingSpec<infer T>
    ? Spec extends { default: string } | { required: true }
      ? T
      : T | undefined
    : never;

export type Settings = { readonly [Name in SettingName]: ValueOf<(typeof specs)[Name]> };

const namesOf = <T extends object>(section: T): (keyof T)[] => Object.keys(section) as (keyof T)[];

export const ALL_SETTINGS = namesOf(specs);
/** Every variable that Sluice reads, which includes the `_FILE` form of each secret. */
export const VARIABLE_NAMES: readonly string[] = ALL_SETTINGS.flatMap((name) =>
  SCHEMA[name].secret ? [name, `${name}_FILE`] : [name],
);
export const INFLUX_SETTINGS = namesOf(influx);
export const LAYOUT_SETTINGS = namesOf(layout);
export const MESSAGE_SETTINGS = namesOf(messages);

export type InfluxSettings = Pick<Settings, keyof typeof influx>;
export type LayoutSettings = Pick<Settings, keyof typeof layout> & {
  /** Set where `JOURNAL` is off only because the server cannot hold one. It says what that risks. */
  readonly journalRisk?: string;
};
export type MessageSettings = Pick<Settings, keyof typeof messages>;
