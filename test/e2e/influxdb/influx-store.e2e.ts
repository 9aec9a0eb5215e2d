import { systemClock } from '#common';
import { InfluxQueries, InfluxStore } from '#influx';
import { measurementOf } from '../../../libs/influx/src/http/node';
import { countDevices, listDevices } from '../../../libs/influx/src/read/devices';
import {
  closeAll,
  failureOf,
  minuteOf,
  nowMinute,
  seriesOf,
  settingsOf,
  slice,
  storeFor,
} from './influx-rig';
import { type Influxd, startInfluxd } from '../../support';

const T = minuteOf('2024-03-05T10:00');
const WEEK = 7 * 1440;
const range = (length: number) => [...Array(length).keys()];

let influx: Influxd;
let db: string;
const open = (env: Record<string, string> = {}, group?: string) =>
  storeFor({ ...influx.env, INFLUXDB_BUCKET: db, ...env }, { group });

beforeAll(async () => {
  influx = await startInfluxd({ config: { http: { 'max-row-limit': 10 } } });
});
beforeEach(async () => {
  db = await influx.createDatabase();
});
afterEach(closeAll);
afterAll(() => influx.stop());

describe('what is written', () => {
  it('is stored with its types, and without the values that are missing', async () => {
    const store = open({ USAGE_FIELDS: 'kwh:sum,pulses:sum:int' });
    const values = [0.1 + 0.2, 3, NaN, -4, NaN, NaN, 1e-7, NaN, 0, 0];
    const minutes = range(5).map((i) => T + i);
    expect(await store.write(0, [slice('a', minutes, values)])).toEqual({ kind: 'stored' });

    expect(await influx.query(db, 'SHOW FIELD KEYS')).toEqual([
      { fieldKey: 'kwh', fieldType: 'float' },
      { fieldKey: 'pulses', fieldType: 'integer' },
    ]);
    expect(await store.read(0, [{ series: seriesOf('a'), from: T, to: Infinity }])).toEqual([
      { minutes: [T, T + 1, T + 3, T + 4], values: [0.1 + 0.2, 3, NaN, -4, 1e-7, NaN, 0, 0] },
    ]);
  });

  it('reads back exactly under any id and any stored name', async () => {
    const store = open({
      MEASUREMENT_PREFIX: `my "use", it's`,
      USAGE_FIELDS: `k "w"=h:sum`,
    });
    const ids = [
      'a,b',
      'a b',
      'a=b',
      `o'brien`,
      '"q"',
      '계량기',
      `x' OR 1=1; --`,
      '/.*/',
      '$p',
      '😀',
    ];
    await store.write(
      0,
      ids.map((id, i) => slice(id, [T], [i], { 'the site': id })),
    );
    const spans = ids.map((id) => ({
      series: seriesOf(id, { 'the site': id }),
      from: T,
      to: T + 1,
    }));
    expect(await store.read(0, spans)).toEqual(ids.map((_, i) => ({ minutes: [T], values: [i] })));
    expect(await countDevices(measurementOf(store, 0))).toBe(ids.length);
  });

  it('goes to the rollup policy, and is read from there', async () => {
    await influx.createPolicy(db, 'for ever');
    const store = open({ INFLUXDB_ROLLUP_BUCKET: `${db}/for ever` });
    await store.write(1, [slice('a', [T], [15, 5])]);
    expect(await influx.count(db, 'usage_5m')).toBe(0);
    expect(await influx.sum(`${db}/for ever`, 'usage_5m')).toBe(15);
    expect(await store.read(1, [{ series: seriesOf('a'), from: T, to: T + 5 }])).toEqual([
      { minutes: [T], values: [15, 5] },
    ]);
  });
});

describe('a read', () => {
  it('keeps apart the series of a device, even when a tag is named like the field', async () => {
    const store = open();
    const tagSets: Record<string, string>[] = [{}, { site: 'x' }, { usage: 'home' }];
    await store.write(
      0,
      tagSets.map((tags, i) => slice('a', [T], [i], tags)),
    );
    const spans = [...tagSets, { site: 'y' }].map((tags) => ({
      series: seriesOf('a', tags),
      from: -Infinity,
      to: Infinity,
    }));
    expect((await store.read(0, spans)).map(({ values }) => values)).toEqual([[0], [1], [2], []]);
  });

  it('finds series whose tags InfluxQL would take for something else', async () => {
    const store = open();
    const tagSets: Record<string, string>[] = [
      { _name: 'x' },
      { Time: 'x' },
      { since: '2024-01-01' },
      { 'a"b\\c': `d\\,'e` },
      { 7: 'x' },
    ];
    const slices = tagSets.map((tags, i) => slice('a', [T], [i], tags));
    expect(await store.write(0, slices)).toEqual({ kind: 'stored' });
    const rows = await store.read(
      0,
      slices.map(({ run }) => ({ series: run.series, from: T, to: T + 1 })),
    );
    expect(rows.map(({ values }) => values)).toEqual(tagSets.map((_, i) => [i]));
  });

  it('fetches only the channels that are asked for, of a device that has 5,000', async () => {
    const store = open();
    const slices = range(5000).map((i) =>
      slice('hub', [T], [i + 1], { channel: `c${i}`, site: 'x' }),
    );
    await store.write(0, slices);
    const queries = jest.spyOn(store.client, 'query');
    const spans = slices.map(({ run }) => ({ series: run.series, from: T, to: T + 5 }));
    const values = [];
    for (let from = 0; from < spans.length; from += 200) {
      for (const rows of await store.read(0, spans.slice(from, from + 200)))
        values.push(...rows.values);
    }
    expect(values).toEqual(range(5000).map((i) => i + 1));
    expect(await store.readEnds(0, 0, 'last', 1, [spans[7]])).toEqual([
      { minutes: [T], values: [8] },
    ]);
    const replies = await Promise.all(queries.mock.results.map(({ value }) => value));
    expect(replies.flat(2)).toHaveLength(5001);
  });

  it('is whole past max-row-limit and past one chunk, with each span in its own bounds', async () => {
    const store = open();
    const long = range(10_050).map((i) => T + i);
    await store.write(0, [slice('long', long), ...range(120).map((i) => slice(`m${i}`, [T], [i]))]);
    const rows = await store.read(0, [
      ...range(120).map((i) => ({ series: seriesOf(`m${i}`), from: T, to: T + 5 })),
      { series: seriesOf('long'), from: T, to: Infinity },
      { series: seriesOf('long'), from: T + 2, to: T + 4 },
    ]);
    expect(rows.slice(0, 120).map(({ values }) => values)).toEqual(range(120).map((i) => [i]));
    expect(rows.slice(120).map(({ minutes }) => minutes)).toEqual([long, [T + 2, T + 3]]);
  });

  it("takes another program's points between the minutes as one reading a minute", async () => {
    await influx.write(db, [
      `usage_1m,device_id=a usage=1 ${T * 60 + 20}`,
      `usage_1m,device_id=a usage=2 ${T * 60 + 60}`,
      `usage_1m,device_id=a usage=3 ${T * 60 + 80}`,
    ]);
    expect(
      await new InfluxQueries(open()).points({
        tier: 0,
        deviceIds: ['a'],
        range: { from: T, to: T + 5 },
      }),
    ).toEqual([{ series: seriesOf('a'), minutes: [T, T + 1], values: [1, 2], crowded: [T + 1] }]);
  });

  it('of a register passes over zeros, across shards', async () => {
    const store = open({ USAGE_FIELDS: 'other:sum,kwh:register' });
    const minutes = [T, T + 1, T + WEEK, T + WEEK + 1, T + 2 * WEEK, T + 2 * WEEK + 1];
    await store.write(0, [
      slice('a', minutes, [9, 0, 9, 400, 9, 401, 9, 402, 9, 0, 9, NaN]),
      slice('a', [T + 5], [9, 7], { phase: 'b' }),
      slice('zeros', [T], [9, 0]),
    ]);
    const spans = [
      { series: seriesOf('a'), from: T, to: Infinity },
      { series: seriesOf('a'), from: T + 2, to: T + WEEK + 1 },
      { series: seriesOf('zeros'), from: T, to: Infinity },
    ];
    const inside = { minutes: [T + WEEK], values: [401] };
    const none = { minutes: [], values: [] };
    expect(await store.readEnds(0, 1, 'first', 2, spans)).toEqual([
      { minutes: [T + 1, T + WEEK], values: [400, 401] },
      inside,
      none,
    ]);
    expect(await store.readEnds(0, 1, 'last', 2, spans)).toEqual([
      { minutes: [T + WEEK, T + WEEK + 1], values: [401, 402] },
      inside,
      none,
    ]);
  });

  it('of a missing database is a fault of the set-up, not an empty window', async () => {
    const read = open({ INFLUXDB_BUCKET: 'absent' }).read(0, [
      { series: seriesOf('a'), from: T, to: T + 5 },
      { series: seriesOf('a'), from: T + 5, to: T + 10 },
    ]);
    expect(await failureOf(read)).toEqual({
      kind: 'misconfigured',
      detail: expect.stringMatching(/database not found.*INFLUXDB_BUCKET/),
      missing: true,
    });
  });
});

describe('a type conflict', () => {
  it('blocks a field that is stored only with another type, and names both', async () => {
    await influx.write(db, `usage_1m,device_id=a usage=1i ${T * 60}`);
    expect(await open().write(0, [slice('a', [T + 1, T + 2])])).toEqual({
      kind: 'refused',
      fault: { reason: 'type-conflict', detail: expect.stringMatching(/integer.*float.*:int/) },
      all: true,
      blockedColumn: 0,
    });
  });

  it('in one old shard refuses only its points', async () => {
    await influx.write(db, `usage_1m,device_id=a usage=1i ${T * 60}`);
    await influx.write(db, `usage_1m,device_id=a usage=1 ${(T + WEEK) * 60}`);
    const store = open();
    const mixed = await store.write(0, [slice('a', [T + 1, T + WEEK + 1])]);
    expect(mixed).toMatchObject({ kind: 'refused', all: false });
    const old = await store.write(0, [slice('a', [T + 1, T + 2])]);
    expect(old).toMatchObject({ kind: 'refused', all: true });
    expect([mixed, old].filter((verdict) => 'blockedColumn' in verdict)).toEqual([]);
  });

  it('in the shard of the present blocks, although older shards agree', async () => {
    // The second is in the next shard, should this one end while the test runs.
    const minutes = [nowMinute(), nowMinute() + 10];
    await influx.write(db, `usage_1m,device_id=a usage=1 ${T * 60}`);
    await influx.write(
      db,
      minutes.map((minute) => `usage_1m,device_id=a usage=1i ${minute * 60}`),
    );
    expect(await open().write(0, [slice('b', [minutes[1]])])).toMatchObject({ blockedColumn: 0 });
  });

  it('in two fields of one point is not taken for two points', async () => {
    await influx.write(db, `usage_1m,device_id=a x=1i,y=1i ${T * 60}`);
    const verdict = await open({ USAGE_FIELDS: 'x:sum,y:sum,z:sum' }).write(0, [
      slice('a', [T + 1, T + 2], [1, 1, NaN, NaN, NaN, 1]),
    ]);
    expect(verdict).toMatchObject({ kind: 'refused', all: false });
  });
});

describe('retention', () => {
  it('sets the horizon of each InfluxDB bucket', async () => {
    const short = await influx.createDatabase({ retention: '36h' });
    const store = open({ INFLUXDB_BUCKET: short, INFLUXDB_ROLLUP_BUCKET: `${db}/autogen` });
    const earliest = nowMinute() - 36 * 60;
    const horizon = await store.horizon(0);
    expect(horizon).toBeGreaterThanOrEqual(earliest);
    expect(horizon).toBeLessThanOrEqual(nowMinute() - 36 * 60 + 1);
    expect(await store.horizon(1)).toBe(-Infinity);
  });

  it('refuses all of a batch only when every point is too old', async () => {
    const store = open({ INFLUXDB_BUCKET: await influx.createDatabase({ retention: '1d' }) });
    const refused = { kind: 'refused', fault: { reason: 'beyond-retention' } };
    expect(await store.write(0, [slice('a', [T, nowMinute()])])).toMatchObject({
      ...refused,
      all: false,
    });
    expect(await store.write(0, [slice('a', [T, T + 1])])).toMatchObject({ ...refused, all: true });
  });
});

describe.each([
  ['a day slow', -1440, 'behind'],
  ['three years fast', 3 * 365 * 1440, 'ahead of'],
])('on a host whose clock is %s', (_, skewMinutes, direction) => {
  const clock = { ...systemClock, wallMs: () => Date.now() + skewMinutes * 60_000 };

  it("the horizon goes by the server's clock, and the skew is reported once", async () => {
    const INFLUXDB_BUCKET = await influx.createDatabase({ retention: '36h' });
    const log = { debug: jest.fn(), info: jest.fn(), warn: jest.fn(), error: jest.fn() };
    const settings = settingsOf({ ...influx.env, INFLUXDB_BUCKET });
    const store = new InfluxStore(influx.url, settings, { clock, log });
    const earliest = nowMinute() - 36 * 60;
    const horizon = await store.horizon(0);
    store.close();
    expect(horizon).toBeGreaterThanOrEqual(earliest);
    expect(horizon).toBeLessThanOrEqual(nowMinute() - 36 * 60 + 2);
    expect(store.client.serverClock.skewMs! / 60_000).toBeCloseTo(skewMinutes, 0);
    // The number of seconds varies by one from reply to reply, as the header has no fractions.
    const problem = expect.stringMatching(RegExp(`is [\\d,]+ s ${direction} that of InfluxDB`));
    expect(store.client.serverClock.problem).toEqual(problem);
    expect(log.warn.mock.calls).toEqual([[{ skewSeconds: expect.any(Number), count: 1 }, problem]]);
  });

  it("a type conflict blocks only in the shard of the server's present", async () => {
    const bucket = await influx.createPolicy(db, 'hourly', { shardDuration: '1h' });
    const [old, present] = [nowMinute() - 180, nowMinute() + 10];
    await influx.write(bucket, `usage_1m,device_id=a usage=1 ${T * 60}`);
    await influx.write(
      bucket,
      [old, present].map((minute) => `usage_1m,device_id=a usage=1i ${minute * 60}`),
    );
    const store = storeFor({ ...influx.env, INFLUXDB_BUCKET: bucket }, { clock });
    expect(await store.write(0, [slice('b', [present])])).toMatchObject({ blockedColumn: 0 });
    const verdict = await store.write(0, [slice('b', [old])]);
    expect([verdict.kind, 'blockedColumn' in verdict]).toEqual(['refused', false]);
  });
});

describe('a mark', () => {
  const seenBy = async (store: InfluxStore, seconds = 300) =>
    (await store.readMarks(seconds)).others;

  it('shows its writer the oldest that is still stored', async () => {
    const store = open();
    expect(await store.reserveMark()).toBeUndefined();
    await store.raiseMark(1);
    expect((await store.readMarks(300)).oldestOwn).toBe(0);
    await influx.query(db, 'DROP MEASUREMENT usage_writers');
    expect((await store.readMarks(300)).oldestOwn).toBeUndefined();
  });

  it('and a minute, once confirmed, are seen by the next read, beside other writers', async () => {
    const reader = open({}, '*');
    const write = async (writer: number) => {
      const store = open({ WRITER_GROUP: `group${writer}` });
      const peer = open({ WRITER_GROUP: `group${writer}` });
      for (let turn = 1; turn <= 25; turn++) {
        // By turns this makes a new series, starts a new shard, and overwrites a point.
        const minute = T + (turn >> 3) * WEEK;
        const written = slice(`m${writer}-${turn >> 1}`, [minute], [turn]);
        expect(await store.write(0, [written])).toEqual({ kind: 'stored' });
        const span = { series: written.run.series, from: minute, to: minute + 1 };
        expect(await reader.read(0, [span])).toEqual([{ minutes: [minute], values: [turn] }]);
        await store.raiseMark(turn);
        expect([...(await seenBy(peer)).values()]).toEqual([turn]);
      }
    };
    await Promise.all(range(6).map(write));
  });

  it('shows its highest count to the rest of its group, and never to its writer', async () => {
    const [one, two, stranger] = [open(), open(), open({ WRITER_GROUP: 'other' })];
    expect(await seenBy(two)).toEqual(new Map());
    await one.raiseMark(1);
    await one.raiseMark(2);
    expect([...(await seenBy(two)).values()]).toEqual([2]);
    expect((await seenBy(one)).size).toBe(0);
    expect((await seenBy(stranger)).size).toBe(0);
  });

  it('of a repair is seen by every group, and a repair sees every group', async () => {
    const [worker, stranger, repair] = [open(), open({ WRITER_GROUP: 'other' }), open({}, '*')];
    await Promise.all([worker.raiseMark(1), stranger.raiseMark(2), repair.raiseMark(3)]);
    expect([...(await seenBy(worker)).values()]).toEqual([3]);
    expect([...(await seenBy(stranger)).values()]).toEqual([3]);
    expect([...(await seenBy(repair)).values()].sort()).toEqual([1, 2]);
  });

  it('is seen only as far back as is asked', async () => {
    const at = Math.floor(Date.now() / 1000) - 1000;
    await influx.write(db, `usage_writers,group=default,writer=w count=7i ${at}`);
    expect(await seenBy(open())).toEqual(new Map());
    expect(await seenBy(open(), 2000)).toEqual(new Map([['w', 7]]));
  });
});

describe('a walk', () => {
  const all = async (ids: AsyncIterable<string>) => {
    const list = [];
    for await (const id of ids) list.push(id);
    return list;
  };

  it('lists the devices of several tiers once each, in the order of their bytes', async () => {
    const store = open();
    await store.write(0, [slice('😀', [T]), slice('b', [T]), slice('Z', [T + WEEK])]);
    await store.write(0, [slice('ｍ', [T + WEEK]), slice('a', [T]), slice('b', [T + WEEK])]);
    await store.write(1, [slice('b', [T], [1, 1]), slice('c', [T], [1, 1])]);
    const expected = ['Z', 'a', 'b', 'c', 'ｍ', '😀'];
    for (const pageSize of [1, 2, 5, 100]) {
      expect(
        await all(listDevices([measurementOf(store, 0), measurementOf(store, 1)], { pageSize })),
      ).toEqual(expected);
    }
  });

  it('misses no device while those behind it are deleted or added', async () => {
    const store = open();
    const ids = range(12).map((i) => `m${String(i).padStart(2, '0')}`);
    await store.write(
      0,
      ids.map((id) => slice(id, [T])),
    );
    const seen = [];
    for await (const id of listDevices([measurementOf(store, 0)], { pageSize: 3 })) {
      if (seen.push(id) < 8)
        await influx.query(db, `DELETE FROM usage_1m WHERE device_id = '${id}'`);
      else await store.write(0, [slice(`a${id}`, [T])]);
    }
    expect(seen).toEqual(ids);
  });

  it('reads the ids that only another program can store', async () => {
    await influx.write(db, [
      `usage_1m,device_id=a.\r usage=1 ${T * 60}`,
      `usage_1m,device_id=ab\r usage=2 ${T * 60}`,
      `usage_1m,device_id=c\\d usage=3 ${T * 60}`,
    ]);
    const store = open();
    const [first, , third] = await all(listDevices([measurementOf(store, 0)]));
    const runs = await new InfluxQueries(store).points({
      tier: 0,
      deviceIds: [first, third],
      range: { from: T, to: T + 1 },
    });
    expect(runs.map(({ values }) => values)).toEqual([[1], [3]]);
  });
});
