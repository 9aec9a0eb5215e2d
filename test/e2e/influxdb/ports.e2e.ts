// What is above the ports is tested on the node in memory, so that node must answer as InfluxDB does.
import { layoutOf } from '#config';
import { InfluxQueries } from '#influx';
import type { Tier } from '#readings';
import type { Answer, QueryStore, Slice, Store } from '#storage';
import { type Influxd, startInfluxd } from '../../support';
import { MemoryNode } from '../../support/memory-node';
import { closeAll, minuteOf, settingsOf, slice, storeFor } from './influx-rig';

const ENV = { USAGE_FIELDS: 'usage:sum,energy:register', JOURNAL: '1m' };
const START = minuteOf('2025-07-01T10:00');
const HOUR = { from: START, to: START + 60 };
const EVER = { from: -Infinity, to: Infinity };

let influx: Influxd;
beforeAll(async () => (influx = await startInfluxd()));
afterAll(() => influx.stop());
afterEach(closeAll);

const NODES: Record<string, () => Promise<{ store: Store; queries: QueryStore }>> = {
  async InfluxDB() {
    const database = await influx.createDatabase();
    const store = storeFor({ ...ENV, ...influx.env, INFLUXDB_BUCKET: database });
    return { store, queries: new InfluxQueries(store) };
  },
  'the node in memory'() {
    const env = { ...ENV, INFLUXDB_URL: influx.url, INFLUXDB_BUCKET: 'unused' };
    const node = new MemoryNode(layoutOf(settingsOf(env)));
    return Promise.resolve({ store: node.store, queries: node });
  },
};

const at = (...offsets: number[]) => offsets.map((offset) => START + offset);
const brief = (answers: Answer[]) =>
  answers.map(({ series, minute, cells }) => [series.deviceId, minute - START, ...cells]);

describe.each(Object.keys(NODES))('the query port of %s', (name) => {
  async function filled(...more: [Tier, Slice][]) {
    const { store, queries } = await NODES[name]();
    const writes: [Tier, Slice][] = [
      [0, slice('b', at(0, 1, 20, 60), [1, 0, 2, 10, 4, NaN, 8, 30])],
      [0, slice("a'", at(5), [3, NaN], { site: 'north' })],
      ...more,
    ];
    for (const [tier, one] of writes)
      expect(await store.write(tier, [one])).toEqual({ kind: 'stored' });
    return queries;
  }
  const minutes = { tier: 0, deviceIds: ['b', "a'", 'absent'], range: HOUR };

  it('lists the devices of several tiers once each, and the keys of tags', async () => {
    const queries = await filled(
      [1, slice('c', at(0), [1, 1, 1])],
      [1, slice('b', at(0), [1, 1, 1])],
    );
    const ids = [];
    for await (const id of queries.devices([0, 1])) ids.push(id);
    expect(ids).toEqual(["a'", 'b', 'c']);
    expect(await queries.tagKeys(0)).toEqual(['device_id', 'site']);
    expect(await queries.keepMinutes(0)).toBe(Infinity);
    expect(await queries.searchesHistory()).toBe(true);
  });

  it('gives points by series, without the end of the range', async () => {
    expect(await (await filled()).points(minutes)).toMatchObject([
      { series: { deviceId: "a'" }, minutes: at(5), values: [3, NaN] },
      { series: { deviceId: 'b' }, minutes: at(0, 1, 20), values: [1, 0, 2, 10, 4, NaN] },
    ]);
  });

  it('gives the first and last points in order of time', async () => {
    const queries = await filled();
    const selection = { ...minutes, deviceIds: ['b'], range: EVER };
    expect(brief(await queries.ends(selection, 'first', 1))).toEqual([['b', 0, 1, 0]]);
    expect(brief(await queries.ends(selection, 'last', 2))).toEqual([
      ['b', 20, 4, NaN],
      ['b', 60, 8, 30],
    ]);
  });

  it("passes over zeros and missing values for a register's readings", async () => {
    const queries = await filled();
    for (const end of ['first', 'last'] as const) {
      const found = await queries.registerEnds(minutes.deviceIds, HOUR, 1, end, 1);
      expect(brief(found)).toEqual([['b', 1, 10]]);
      expect(brief(await queries.registerEnds(['b'], EVER, 1, end, 2))).toEqual([
        ['b', 1, 10],
        ['b', 60, 30],
      ]);
    }
  });

  it('aggregates a range, and each period that has a value', async () => {
    const queries = await filled();
    const calls = [
      { fn: 'sum', column: 0 },
      { fn: 'max', column: 1 },
      { fn: 'count', column: 1 },
    ] as const;
    const whole = { minutes: 60, origin: START };
    expect(brief(await queries.aggregate(minutes, calls, whole))).toEqual([
      ["a'", 0, 3, NaN, 0],
      ['b', 0, 7, 10, 2],
    ]);
    expect(brief(await queries.aggregate(minutes, [calls[1]], whole))).toEqual([['b', 0, 10]]);
    const periods = { minutes: 7, origin: START - 2 };
    expect(brief(await queries.aggregate(minutes, calls, periods))).toEqual([
      ["a'", 5, 3, NaN, 0],
      ['b', -2, 3, 10, 2],
      ['b', 19, 4, NaN, 0],
    ]);
  });

  it('adds up products where both columns have a value', async () => {
    const selection = { ...minutes, range: { from: START, to: START + 61 } };
    const found = await (
      await filled()
    ).sumOfProducts(selection, [0, 1], { minutes: 61, origin: START });
    expect(brief(found)).toEqual([['b', 0, 260]]);
    const periods = { minutes: 31, origin: START };
    expect(brief(await (await filled()).sumOfProducts(selection, [0, 1], periods))).toEqual([
      ['b', 0, 20],
      ['b', 31, 240],
    ]);
  });

  it("gives a reading's versions in the order of their publishing", async () => {
    const version = (usage: number, afterMs: number): [Tier, Slice] => {
      const one = slice('b', at(0), [usage, NaN]);
      return ['journal', { ...one, run: { ...one.run, publishedAtMs: START * 60_000 + afterMs } }];
    };
    const queries = await filled(version(7, 90_000), version(6, 1000));
    expect(await queries.versions(['b'], HOUR)).toMatchObject([
      { minutes: at(0, 0), values: [6, NaN, 7, NaN] },
    ]);
    // A range of the journal may begin within a minute.
    const count = (from: number, to: number) =>
      queries.aggregate(
        { tier: 'journal', deviceIds: ['b'], range: { from, to } },
        [0, 1].map((column) => ({ fn: 'count', column })),
        { minutes: to - from, origin: from },
      );
    expect(brief(await count(START - 0.5, START + 59.5))).toEqual([['b', -1, 2, 0]]);
    expect(await count(START - 5.5, START - 0.5)).toEqual([]);
  });
});
