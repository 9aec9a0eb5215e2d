import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { shardsOf } from './derived';
import { loadSettings, SettingsError } from './load';
import { ALL_SETTINGS, SCHEMA } from './schema';

type Texts = Record<string, string>;

const REQUIRED = {
  PUBSUB_PROJECT_ID: 'demo',
  PUBSUB_SUBSCRIPTION: 'usage',
  INFLUXDB_URL: 'http://localhost:8086',
  INFLUXDB_BUCKET: 'meters',
};

let directory: string;
beforeEach(() => (directory = mkdtempSync(join(tmpdir(), 'sluice-settings-'))));
afterEach(() => rmSync(directory, { recursive: true }));

function file(name: string, content: string | Buffer) {
  writeFileSync(join(directory, name), content);
  return join(directory, name);
}

const load = (env: Texts = {}) =>
  loadSettings(ALL_SETTINGS, { env: { ...REQUIRED, ...env }, directory });

function problemsOf(env: Texts) {
  try {
    load(env);
    return [];
  } catch (error) {
    if (error instanceof SettingsError) return error.problems;
    throw error;
  }
}

describe('where a setting comes from', () => {
  it('is the environment, then the file of APP_ENV, then .env, then the default', () => {
    file('.env', 'APP_ENV=dev\nHTTP_PORT=1\nWRITER_GROUP=base\nHTTP_HOST=base');
    file('.env.dev', 'HTTP_PORT=2\nWRITER_GROUP=dev');
    expect(load({ HTTP_PORT: '3' }).sources).toMatchObject({
      HTTP_PORT: { shown: '3', origin: 'environment' },
      WRITER_GROUP: { shown: 'dev', origin: '.env.dev' },
      HTTP_HOST: { shown: 'base', origin: '.env' },
      LOG_LEVEL: { shown: 'info', origin: 'default' },
      TIME_ZONE: { shown: undefined, origin: 'unset' },
    });
  });

  it("lets the environment's APP_ENV pick the file", () => {
    file('.env', 'APP_ENV=dev');
    file('.env.dev', 'HTTP_PORT=2');
    file('.env.live', 'HTTP_PORT=3');
    expect(load({ APP_ENV: 'live' }).settings.HTTP_PORT).toBe(3);
  });

  it('warns when APP_ENV has no file', () => {
    expect(load({ APP_ENV: 'prod' }).warnings).toEqual([expect.stringContaining('no .env.prod')]);
  });

  it('takes an empty value as unset', () => {
    file('.env', 'HTTP_PORT=1\nLOG_LEVEL=""');
    const { settings } = load({ HTTP_PORT: '', TIME_ZONE: ' ' });
    expect(settings).toMatchObject({ HTTP_PORT: 1, LOG_LEVEL: 'info', TIME_ZONE: undefined });
  });

  it('demands only what was asked for', () => {
    const { settings } = loadSettings(['HTTP_PORT'], { env: { LOG_LEVEL: 'loud' }, directory });
    expect(settings).toEqual({ HTTP_PORT: 9464 });
  });
});

describe('secrets', () => {
  it('come from a _FILE, without its mark and line end, and are not shown', () => {
    const { settings, sources } = load({ INFLUXDB_TOKEN_FILE: file('t', '\ufeffs3cret\r\n') });
    expect(settings.INFLUXDB_TOKEN).toBe('s3cret');
    expect(JSON.stringify(sources)).not.toContain('s3cret');
  });

  it('follow the same precedence in either form', () => {
    file('.env', 'INFLUXDB_TOKEN=low');
    expect(load({ INFLUXDB_TOKEN_FILE: file('t', 'high') }).settings.INFLUXDB_TOKEN).toBe('high');
  });

  it.each([
    ['redis://:s3cret%@host', '%25'],
    ['redis://host:6379/s3cret@host', '%2F'],
  ])('must be escaped in %s, or a part would be shown', (url, remedy) => {
    const problems = problemsOf({ REDIS_URL: url });
    expect(problems).toEqual([expect.stringContaining(remedy)]);
    expect(problems[0]).not.toContain('s3cret');
    expect(problemsOf({ REDIS_URL: 'redis://:s3cret%2F1@host:6379/1' })).toEqual([]);
  });

  it('must not be an empty file', () => {
    expect(problemsOf({ INFLUXDB_TOKEN_FILE: file('t', '\n') })).toEqual([
      'INFLUXDB_TOKEN_FILE names an empty file',
    ]);
  });

  it.each<Texts>([
    { INFLUXDB_TOKEN: 's3cret', INFLUXDB_TOKEN_FILE: 's3cret' },
    { INFLUXDB_TOKEN_FILE: 's3cret' },
    { REDIS_URL: 'http://:s3cret@host' },
    { INFLUXDB_URL: 'http://me:s3cret@host:8086' },
    { INFLUXDB_URL: 'me:s3cret@host:8086' },
    { INFLUXDB_URL: 'http://me:s3cret/1@host:8086' },
    { INFLUXDB_URL: 'http://host:8086?u=me&p=s3cret' },
    { INFLUXDB_URL: '', INFLUXDB_SHARDS: 'a=http://a:1,b=http://me:s3cret@b:1' },
  ])('are not echoed by the fault in %j', (env) => {
    const problems = problemsOf(env);
    expect(problems).toHaveLength(1);
    expect(problems[0]).not.toContain('s3cret');
  });
});

describe('faults', () => {
  it('are listed all at once, by name', () => {
    file('.env', Buffer.from('\ufeffA=1', 'utf16le'));
    const env = {
      PUBSUB_PROJECT_ID: '',
      HTTP_PORT: 'x',
      INFLUXDB_USERNAME: 'me',
      TIME_ZONE: 'Mars',
    };
    expect(problemsOf(env)).toEqual([
      expect.stringContaining('.env is not UTF-8'),
      expect.stringMatching(/^PUBSUB_PROJECT_ID is required/),
      expect.stringMatching(/^TIME_ZONE .*"Mars" from environment/),
      expect.stringMatching(/^HTTP_PORT .*"x" from environment/),
      expect.stringContaining('INFLUXDB_PASSWORD must be set together'),
    ]);
  });

  it.each([
    ['INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE', '5,000'],
    ['INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE', '0'],
    ['INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE', '0x10'],
    ['BUCKET_CAPACITY_POINTS', '1.5'],
    ['INFLUXDB_URL', 'localhost:8086'],
    ['PUBSUB_SUBSCRIPTION', 'projects/demo/topics/usage'],
    ['PUBSUB_EMULATOR_HOST', 'localhost'],
    ['PUBSUB_API_ENDPOINT', 'pubsub.invalid'],
    ['PUBSUB_API_ENDPOINT', 'https://pubsub.invalid:443'],
    ['PUBSUB_API_ENDPOINT', 'pubsub.invalid:70000'],
    ['USAGE_FIELDS', 'usage:median'],
    ['USAGE_FIELDS', 'usage:sum,usage:max'],
    ['USAGE_FIELDS', 'timestamp:sum'],
    ['ROLLUP_INTERVALS', '5m,12m'],
    ['ROLLUP_INTERVALS', '7m'],
    ['DEVICE_TAG', 'time'],
    ['MAX_READING_AGE', '2'],
  ])('include %s=%s', (name, value) => {
    expect(problemsOf({ [name]: value })).toEqual([expect.stringMatching(`^${name} `)]);
  });

  it("do not include any setting's default or example", () => {
    for (const { parse, example, default: fallback } of Object.values(SCHEMA)) {
      for (const text of [example, fallback]) expect(() => text && parse(text)).not.toThrow();
    }
  });
});

describe('rules across settings', () => {
  const spillway = { PUBSUB_SPILLWAY_TOPIC: 'spill', PUBSUB_BACKFILL_SUBSCRIPTION: 'backfill' };

  it.each<[Texts, string]>([
    [{ INFLUXDB_URL: '' }, 'INFLUXDB_URL is required'],
    [{ INFLUXDB_SHARDS: 'a=http://a:8086' }, 'both set'],
    [{ INFLUXDB_TOKEN: 't', INFLUXDB_USERNAME: 'me' }, 'one way to sign in'],
    [{ INFLUXDB_PASSWORD: 'p' }, 'set together'],
    [{ PUBSUB_SPILLWAY_TOPIC: 'spill' }, 'needs PUBSUB_BACKFILL_SUBSCRIPTION'],
    [{ PUBSUB_BACKFILL_SUBSCRIPTION: 'usage' }, 'must differ from PUBSUB_SUBSCRIPTION'],
    [{ ...spillway, PUBSUB_DEAD_LETTER_TOPIC: 'projects/demo/topics/spill' }, 'would loop'],
    [{ MESSAGE_MAPPING_FILE: 'no-such.jsonata' }, 'MESSAGE_MAPPING_FILE: '],
    [{ MESSAGE_MAPPING_FILE: 'm', MESSAGE_FORMAT: 'line-protocol' }, 'must be json'],
    [{ CLOSED_BEFORE: '2026-02-30' }, 'CLOSED_BEFORE: '],
    [{ CLOSED_BEFORE: '2025-10-26T02:30', TIME_ZONE: 'Europe/Paris' }, 'occurs twice'],
    [{ MEASUREMENT_NAMES: '1h=hourly' }, 'the resolutions are 1m, 5m'],
    [{ MEASUREMENT_NAMES: '1m=usage_5m' }, 'two kinds of point'],
    [{ USAGE_FIELDS: 'samples:sum' }, 'two things as samples'],
    [{ MEASUREMENT_NAMES: '5m=usage_jobs' }, 'two kinds of point in usage_jobs'],
    [{ USAGE_FIELDS: 'v:mean,v_count:sum' }, 'two things as v_count'],
    [{ USAGE_FIELDS: 'v:mean+max,v_max:max' }, 'two things as v_max'],
  ])('refuse %j', (env, problem) => {
    expect(problemsOf(env)).toEqual([expect.stringContaining(problem)]);
  });

  it('accept a full and sound set', () => {
    const { settings, warnings } = load({
      ...spillway,
      INFLUXDB_URL: '',
      INFLUXDB_SHARDS: 'a=http://a:8086/, b=http://b:8086',
      INFLUXDB_USERNAME: 'me',
      INFLUXDB_PASSWORD: 'p',
      MESSAGE_MAPPING_FILE: file('m.jsonata', 'data'),
      CLOSED_BEFORE: '2026-07-01',
      ROLLUP_INTERVALS: '5m,1h,1d',
      MEASUREMENT_NAMES: '1h=hourly',
    });
    expect(warnings).toEqual([]);
    expect(shardsOf(settings)).toEqual([
      { name: 'a', url: 'http://a:8086' },
      { name: 'b', url: 'http://b:8086' },
    ]);
  });
});

it('warns of a CLOSED_BEFORE that has not come yet', () => {
  expect(load({ CLOSED_BEFORE: '2999-01-01' }).warnings).toEqual([
    expect.stringContaining('future'),
  ]);
  expect(load({ CLOSED_BEFORE: '2020-01-01' }).warnings).toEqual([]);
});

it('warns that the emulator overrides an endpoint', () => {
  const endpoint = { PUBSUB_API_ENDPOINT: 'pubsub.invalid:443' };
  expect(load(endpoint)).toMatchObject({ settings: endpoint, warnings: [] });
  expect(load({ ...endpoint, PUBSUB_EMULATOR_HOST: 'localhost:8085' }).warnings).toEqual([
    'PUBSUB_API_ENDPOINT is ignored, because PUBSUB_EMULATOR_HOST is set',
  ]);
});

describe('a name that is nearly a setting', () => {
  it.each([
    ['INFLUXDB_PUBSUB_MESAGE_LEAK_RATE', 'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE'],
    ['TIMEZONE', 'TIME_ZONE'],
    ['time_zone', 'TIME_ZONE'],
    ['ROLLUP_INTERVAL', 'ROLLUP_INTERVALS'],
    ['INFLUXDB_TOKEN_FLIE', 'INFLUXDB_TOKEN_FILE'],
  ])('draws a warning for %s, from the environment or a file', (name, meant) => {
    const warning = [`${name} is not a setting and is ignored; did you mean ${meant}?`];
    expect(load({ [name]: 'x' }).warnings).toEqual(warning);
    file('.env', `${name}=x`);
    expect(load().warnings).toEqual(warning);
  });

  it('draws one for a guess in a file, but not for what another program reads there', () => {
    file('.env', 'LEAK_RATE=100\nINFLUXDB_DATABASE=x\nNODE_ENV=production\nPORT=1');
    expect(load().warnings).toEqual([
      'LEAK_RATE is not a setting and is ignored; did you mean INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE?',
      'INFLUXDB_DATABASE is not a setting and is ignored; .env.example lists them',
    ]);
  });

  it('is refused in APP_ENV, where it would pick the settings of another environment', () => {
    file('.env.trial', '');
    expect(() => load({ APP_ENV: 'trail' })).toThrow(/no \.env\.trail .*did you mean \.env\.trial/);
    expect(load({ APP_ENV: 'production' }).warnings).toEqual([expect.stringContaining('APP_ENV')]);
  });

  it('draws none on an ordinary machine', () => {
    const names = `PATH HOME USER LANG LC_TIME TZ TERM PWD HOSTNAME HOST PORT NODE_ENV NODE_OPTIONS
      HTTP_PROXY HTTPS_PROXY http_proxy NO_PROXY APP_NAME APP_URL LOGNAME LOG_FORMAT CI DEBUG
      GOOGLE_CLOUD_PROJECT GCLOUD_PROJECT FIRESTORE_EMULATOR_HOST INVOCATION_ID JOURNAL_STREAM
      NOTIFY_SOCKET KUBERNETES_SERVICE_HOST REDIS_HOST REDIS_PORT INFLUXDB_PORT INFLUXDB_HOST
      INFLUXDB_DB INFLUXDB_ORG INFLUXDB_SERVICE_HOST TEST_INFLUXDB_URL npm_config_loglevel`;
    const env = Object.fromEntries(names.split(/\s+/).map((name) => [name, 'x']));
    expect(load(env).warnings).toEqual([]);
  });
});
