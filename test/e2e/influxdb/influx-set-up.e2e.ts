import { systemClock } from '#common';
import { InfluxAdmin, InfluxQueries, type InfluxStore, setUpTarget, targetOf } from '#influx';
import {
  checkContinuousQueries,
  checkMappings,
  checkRetention,
  checkServer,
  checkWriteWindows,
} from '../../../libs/influx/src/check';
import { learnKeepMinutes, readPolicy } from '../../../libs/influx/src/retention/policy';
import { closeAll, failureOf, minuteOf, nowMinute, slice, storeFor } from './influx-rig';
import { freshName, type Influxd, influxHas, startInfluxd } from '../../support';
import { InfluxdV2 } from '../../support/influxd/v2';
import { describeIfInfluxHas } from '../../support/suite';

const T = minuteOf('2024-03-05T10:00');
const AT = T * 60;

let influx: Influxd;
let db: string;
const open = (env: Record<string, string> = {}) =>
  storeFor({ ...influx.env, INFLUXDB_BUCKET: db, ...env });
const misconfigured = (detail: RegExp) =>
  expect.objectContaining({ kind: 'misconfigured', detail: expect.stringMatching(detail) });

const IS_V2 = influxHas('buckets');
const userWho = async (right: 'READ' | 'WRITE' | 'ALL') =>
  (await influx.createLogin({ right, database: db })).env;

beforeAll(async () => {
  const limits = {
    data: { 'max-values-per-tag': 3, 'max-series-per-database': 10 },
    http: { 'max-body-size': 2000 },
  };
  influx = await startInfluxd({ auth: true, config: influxHas('write limits') ? limits : {} });
});
beforeEach(async () => {
  db = await influx.createDatabase();
});
afterEach(closeAll);
afterAll(() => influx.stop());

function deleteDevices(node: InfluxStore, tier: number, deviceIds: string[]) {
  const admin = new InfluxAdmin(node);
  return admin.delete(admin.measurementOf(tier), { deviceIds, from: -Infinity, to: Infinity });
}

describe('a fault of the set-up refuses no point, and says what to mend', () => {
  it.each([
    [
      'a wrong password',
      () => ({ [IS_V2 ? 'INFLUXDB_TOKEN' : 'INFLUXDB_PASSWORD']: 'not-it' }),
      /401.*INFLUXDB_PASSWORD/,
    ],
    ['no right to write', () => userWho('READ'), /403.*write rights/],
    ['a missing database', () => ({ INFLUXDB_BUCKET: 'absent' }), /INFLUXDB_BUCKET \(absent\)/],
    [
      'a missing policy',
      () => ({ INFLUXDB_BUCKET: `${db}/absent` }),
      IS_V2 ? /no dbrp mapping/ : /policy not found/,
    ],
    ['a wrong path', () => ({ INFLUXDB_URL: `${influx.url}/absent` }), /404.*INFLUXDB_URL/],
    ['https for http', () => ({ INFLUXDB_URL: influx.url.replace(':', 's:') }), /TLS/],
  ])('%s', async (_, settings, detail) => {
    const store = open(await settings());
    expect(await store.write(0, [slice('a', [T])])).toEqual(misconfigured(detail));
    expect(await failureOf(store.checkAccess())).toEqual(misconfigured(detail));
    expect(await failureOf(store.raiseMark(1))).toEqual(misconfigured(detail));
  });

  it('a missing InfluxDB bucket for rollups', async () => {
    const store = open({ INFLUXDB_ROLLUP_BUCKET: `${db}/absent` });
    expect(await failureOf(store.checkAccess())).toEqual(misconfigured(/INFLUXDB_ROLLUP_BUCKET/));
  });
});

describe('a user who is no administrator', () => {
  it('passes the access check, which stores nothing', async () => {
    const store = open(await userWho('ALL'));
    await store.checkAccess();
    expect(await store.compareWithStored()).toEqual({ problems: [] });
    expect(await influx.query(db, 'SHOW MEASUREMENTS')).toEqual([]);
    expect(await store.identify()).toEqual({
      version: expect.stringMatching(IS_V2 ? /^v?2\./ : /^v?1\./),
      flavour: IS_V2 ? '2.x' : '1.x',
      rollupsUnsafe: undefined,
    });
  });

  it('can read the retention', async () => {
    db = await influx.createDatabase({ retention: '1d' });
    expect(await open(await userWho('ALL')).horizon(0)).toBeGreaterThan(nowMinute() - 1500);
  });

  it('needs only to write when there are no rollups and no journal', async () => {
    const login = await userWho('WRITE');
    const store = open({ ...login, ROLLUP_INTERVALS: 'none', JOURNAL: 'off' });
    await store.checkAccess();
    expect(await store.compareWithStored()).toEqual({
      problems: [],
      skipped: expect.stringContaining(IS_V2 ? 'database not found' : '403'),
    });
    expect(await failureOf(open(login).checkAccess())).toEqual(misconfigured(/read and write/));
  });

  it('who cannot read learns the horizon from a refusal', async () => {
    db = await influx.createDatabase({ retention: '1d' });
    const store = open(await userWho('WRITE'));
    await store.write(0, [slice('a', [T, nowMinute()])]);
    // Only 2.x names the retention in a refusal, and so tells it before any reading is refused.
    const known = expect.closeTo(nowMinute() - 1440, -1);
    expect(await store.horizon(0)).toEqual(IS_V2 ? known : -Infinity);
    await store.write(0, [slice('a', [T, T + 7, nowMinute()], [1, 1, NaN])]);
    expect(await store.horizon(0)).toEqual(IS_V2 ? known : T + 8);
  });

  it('who cannot read is held at a type conflict, not refused', async () => {
    await influx.write(db, `usage_1m,device_id=a usage=1i ${AT}`);
    const verdict = await open(await userWho('WRITE')).write(0, [slice('a', [T])]);
    expect(verdict).toEqual(misconfigured(/integer.*float.*could not be read/));
  });
});

describeIfInfluxHas('write limits', "the server's limits", () => {
  it('on a body asks for a smaller request', async () => {
    const minutes = [...Array(200).keys()].map((i) => T + i);
    expect(await open().write(0, [slice('a', minutes)])).toEqual({ kind: 'too-large' });
  });

  it('on tag values is named, and never blames a known device', async () => {
    const store = open();
    await store.write(0, [slice('a', [T]), slice('b', [T]), slice('c', [T])]);
    const fault = { reason: 'series-limit', detail: expect.stringMatching(/Raise max-values-per/) };
    expect(await store.write(0, [slice('a', [T + 1]), slice('new', [T])])).toEqual({
      kind: 'refused',
      fault,
      all: false,
    });
    expect(await store.write(0, [slice('new', [T, T + 20_000])])).toEqual({
      kind: 'refused',
      fault,
      all: true,
    });
  });

  it('on series does not condemn points that pass in a smaller request', async () => {
    const store = open();
    const minutes = [...Array(11).keys()].map((i) => T + i);
    expect(await store.write(0, [slice('a', minutes)])).toEqual({
      kind: 'refused',
      fault: { reason: 'series-limit', detail: expect.stringMatching(/Raise max-series-per/) },
      all: false,
    });
    expect(await store.write(0, [slice('a', [T])])).toEqual({ kind: 'stored' });
  });

  it('can refuse a mark, which a person must mend', async () => {
    for (let writer = 0; writer < 3; writer++) await open().raiseMark(1);
    expect(await failureOf(open().raiseMark(1))).toEqual(misconfigured(/Raise max-values-per/));
  });
});

describe("the words of a server's error", () => {
  it("are not read into a device's id", async () => {
    const id = 'timeout field type conflict dropped=2';
    const verdict = await open().write(0, [slice('a', [T]), slice(id, [T], [Infinity])]);
    expect(verdict).toMatchObject({ fault: { reason: 'point-refused' }, all: false });
  });
});

describe('comparing the settings with what is stored', () => {
  const problems = async (env?: Record<string, string>) =>
    (await open(env).compareWithStored()).problems;

  it('gives the device tag and the types that fit', async () => {
    await influx.write(db, [
      `usage_1m,meter=a,site=x usage=1i,volts=230 ${AT}`,
      `usage_5m,meter=a,site=x usage=1i,volts=230,samples=1 ${AT}`,
    ]);
    const found = (await problems({ USAGE_FIELDS: 'usage:sum,volts:mean' })).join('\n');
    expect(found).toMatch(/usage_1m holds data without the tag device_id.*Set DEVICE_TAG=meter;/);
    expect(found).toMatch(/integer.*float. Set USAGE_FIELDS=usage:sum:int,volts:mean$/m);
    expect(found).toMatch(/samples as float.*Set SAMPLES_FIELD=samples_new$/m);
    const fitting = {
      DEVICE_TAG: 'meter',
      USAGE_FIELDS: 'usage:sum:int,volts:mean',
      SAMPLES_FIELD: 'samples_new',
    };
    expect(await problems(fitting)).toEqual([]);
  });

  it('proposes another measurement where no type fits every tier', async () => {
    await influx.write(db, [
      `usage_1m,device_id=a usage=1i ${AT}`,
      `usage_5m,device_id=a usage=1 ${AT}`,
    ]);
    expect(await problems({ USAGE_FIELDS: 'usage:sum:int' })).toEqual([
      expect.stringMatching(/Set MEASUREMENT_NAMES=1m=usage_1m,5m=usage_5m_new$/),
    ]);
  });

  it('notices data with no tags at all, until it is deleted', async () => {
    await influx.write(db, `usage_1m usage=1 ${AT}`);
    expect(await problems()).toEqual([expect.stringContaining('it has no tags')]);
    await influx.query(db, 'DELETE FROM usage_1m');
    expect(await problems()).toEqual([]);
  });

  it('accepts a field that has the right type in some shard', async () => {
    await influx.write(db, `usage_1m,device_id=a usage=1i ${AT}`);
    await influx.write(db, `usage_1m,device_id=a usage=1 ${AT + 30 * 86_400}`);
    expect(await problems()).toEqual([]);
  });
});

describeIfInfluxHas('continuous queries', 'the check of continuous queries', () => {
  it('names the continuous queries that write into a rollup measurement', async () => {
    const other = await influx.createDatabase();
    await influx.createPolicy(db, 'apart');
    const create = (name: string, on: string, into: string) =>
      influx.query(
        on,
        `CREATE CONTINUOUS QUERY ${name} ON ${on} BEGIN SELECT sum(usage) INTO ${into} FROM usage_1m GROUP BY time(5m), * END`,
      );
    await create('here', db, '"five min"');
    await create('from_afar', other, `${db}.autogen."five min"`);
    await create('other_name', db, 'usage_1h');
    await create('other_policy', db, 'apart."five min"');
    await create('other_database', other, '"five min"');
    expect(await checkContinuousQueries(open({ MEASUREMENT_NAMES: '5m=five min' }))).toEqual([
      expect.stringContaining(`DROP CONTINUOUS QUERY "here" ON "${db}"`),
      expect.stringContaining(`DROP CONTINUOUS QUERY "from_afar" ON "${other}"`),
    ]);
  });
});

describe('checking and setting up', () => {
  it('warns when rollups expire before their minutes', async () => {
    const short = await influx.createDatabase({ retention: '2d' });
    expect(await checkRetention(open({ INFLUXDB_ROLLUP_BUCKET: short }))).toEqual([
      expect.stringMatching(/keeps rollups for 2d, but .* keeps minutes for ever/),
    ]);
    const outliving = open({ INFLUXDB_BUCKET: short, INFLUXDB_ROLLUP_BUCKET: db });
    expect(await checkRetention(outliving)).toEqual([]);
    expect(await checkMappings(outliving)).toEqual([]);
    expect(await checkWriteWindows(outliving)).toEqual([]);
  });

  it.each([
    [0, []],
    [600_000, [expect.stringMatching(/^warning: .*clock/)]],
  ])(
    'with this host %i ms ahead, warns only of a clock that is wrong',
    async (aheadMs, expected) => {
      const clock = { ...systemClock, wallMs: () => Date.now() + aheadMs };
      const found: string[] = [];
      const report = {
        add: (status: string, ...details: string[]) =>
          void found.push(...details.map((detail) => `${status}: ${detail}`)),
        ask: (_: string, check: () => Promise<void>) => check(),
      };
      const store = storeFor({ ...influx.env, INFLUXDB_BUCKET: db }, { clock });
      await checkServer(store, report, () => Promise.resolve(undefined));
      expect(found.filter((line) => !line.startsWith('ok'))).toEqual(expected);
    },
  );

  it('creates a database and its policy once, and not in a dry run', async () => {
    const name = `${freshName('my-db')}/kept`;
    const store = open({ INFLUXDB_BUCKET: name });
    const setUp = (dryRun: boolean) => setUpTarget(store.client, targetOf(name), dryRun);
    const { outcome, detail } = await setUp(true);
    expect(outcome).toBe('would-create');
    expect(detail).toMatch(IS_V2 ? /^bucket / : /^CREATE DATABASE .*; CREATE RETENTION POLICY/);
    expect(await setUp(false)).toEqual({ outcome: 'created', detail });
    await store.checkAccess();
    expect(await setUp(false)).toEqual({ outcome: 'exists' });
  });
});

describe('rollups in a retention policy that is not the default', () => {
  const IDS = ['a', 'b ,=c', 'é'];
  let apart: string;
  let store: ReturnType<typeof open>;
  const devices = async (tier: number) => {
    const ids: string[] = [];
    for await (const id of new InfluxQueries(store).devices([tier])) ids.push(id);
    return ids;
  };
  beforeEach(async () => {
    apart = await influx.createPolicy(db, 'long', { retention: '36500d', shardDuration: '30d' });
    const names = { INFLUXDB_ROLLUP_BUCKET: apart, MEASUREMENT_NAMES: '5m=five min' };
    store = open({ ...(await userWho('ALL')), ...names });
    await store.write(0, [slice('a', [T])]);
    // The tag `area` sorts first, and puts the series out of their devices' order.
    const rollups = IDS.map((id, n) => slice(id, [T], [1, 1], { area: String(9 - n) }));
    expect(await store.write(1, rollups)).toEqual({ kind: 'stored' });
  });

  it('are found with their tags and retention, so a second start goes ahead', async () => {
    expect(await store.compareWithStored()).toEqual({ problems: [] });
    expect(await new InfluxQueries(store).tagKeys(1)).toEqual(['area', 'device_id']);
    expect(await devices(1)).toEqual(IDS);
    expect(await new InfluxAdmin(store).measurements(apart)).toContain('five min');
    expect(await readPolicy(store.client, targetOf(apart))).toEqual({
      keepMinutes: 36_500 * 1440,
      shardMinutes: 30 * 1440,
    });
  });

  it('are deleted by device, and the minutes apart from them', async () => {
    await deleteDevices(store, 1, IDS.slice(0, 2));
    expect(await influx.points(apart, 'five min')).toMatchObject([{ device_id: 'é' }]);
    expect(await devices(0)).toEqual(['a']);
    await deleteDevices(store, 0, ['a']);
    expect(await influx.points(db, 'usage_1m')).toEqual([]);
  });
});

describe('a confirmed write', () => {
  it('is seen by the next read, which is what the marks rely on', async () => {
    const [writer, reader] = [open(), open()];
    for (let count = 1; count <= 100; count++) {
      await writer.raiseMark(count);
      expect([...(await reader.readMarks(600)).others.values()]).toEqual([count]);
    }
  });
});

describeIfInfluxHas('write windows', 'a policy with a FUTURE LIMIT and a PAST LIMIT', () => {
  beforeEach(async () => {
    const limits = 'DURATION INF REPLICATION 1 DEFAULT FUTURE LIMIT 1h PAST LIMIT 2d';
    await influx.query('', `CREATE RETENTION POLICY limited ON ${db} ${limits}`);
  });

  it.each([120, 30 * 1440, -2 * 1440 - 5, -30 * 1440])(
    'refuses a point %i minutes away, and nothing is taken to have expired',
    async (away) => {
      const store = open();
      expect(await store.write(0, [slice('a', [nowMinute()])])).toEqual({ kind: 'stored' });
      expect(await store.write(0, [slice('a', [nowMinute() + away])])).toEqual({
        kind: 'refused',
        fault: { reason: 'beyond-retention', detail: expect.stringContaining('FUTURE LIMIT') },
        all: true,
      });
      expect(await store.horizon(0)).toBe(-Infinity);
    },
  );

  it('is warned of', async () => {
    expect(await checkWriteWindows(open())).toEqual([
      expect.stringContaining('PAST LIMIT of 2d'),
      expect.stringContaining('FUTURE LIMIT of 1h'),
    ]);
  });
});

describeIfInfluxHas('buckets', 'on 2.x', () => {
  const setUp = (name: string, env?: Record<string, string>) =>
    setUpTarget(open(env).client, targetOf(name), false);

  it('a bucket is found through its mapping, whatever its name', async () => {
    const v2 = influx;
    if (!(v2 instanceof InfluxdV2)) throw new Error('The server is not 2.x.');
    db = await influx.createDatabase({ retention: '3d' });
    const [{ id: bucketID }] = await v2.bucketsOf(db);
    const database = freshName('legacy');
    await v2.api('POST', 'dbrps', { orgID: v2.orgID, bucketID, database, retention_policy: 'rp' });
    const { client } = open(await userWho('ALL'));
    for (const name of [database, `${database}/rp`]) {
      expect(await readPolicy(client, targetOf(name))).toMatchObject({ keepMinutes: 3 * 1440 });
    }
  });

  it('a writer with a password learns the retention before any reading is refused, and stores nothing', async () => {
    const v2 = influx;
    if (!(v2 instanceof InfluxdV2)) throw new Error('The server is not 2.x.');
    const short = await influx.createDatabase({ retention: '3d' });
    const login = await v2.createPasswordLogin(freshName('user'));
    const store = storeFor({ ...login, INFLUXDB_BUCKET: short, INFLUXDB_ROLLUP_BUCKET: db });
    expect(await readPolicy(store.client, targetOf(short))).toBeUndefined();
    expect(Math.abs((await store.horizon(0)) - (nowMinute() - 3 * 1440))).toBeLessThan(5);
    expect(await learnKeepMinutes(store, targetOf(db))).toBe(Infinity);
    for (const bucket of [short, db])
      expect(await influx.query(bucket, 'SELECT * FROM /./')).toEqual([]);
  });

  it('setup maps a bucket named db/autogen, and makes no second one', async () => {
    const name = freshName('upgraded');
    await influx.write(await influx.createPolicy(name, 'autogen'), `usage_1m usage=1 ${AT}`);
    const detail = `DBRP mapping of ${name}/autogen`;
    expect(await setUp(name)).toEqual({ outcome: 'created', detail });
    expect(await influx.count(name, 'usage_1m')).toBe(1);
  });

  it('a token for one bucket finds it set up, and is told what it needs for another', async () => {
    expect(await setUp(db, await userWho('WRITE'))).toEqual({ outcome: 'exists' });
    const failure = await failureOf(setUp('another', await userWho('ALL')));
    expect(failure).toEqual(misconfigured(/cannot create another.*all-access token/));
  });
});
