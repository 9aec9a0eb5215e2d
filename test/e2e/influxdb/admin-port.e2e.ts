// The commands that change stored data are tested on the node in memory, so it must act as InfluxDB does.
import { layoutOf } from '#config';
import { InfluxAdmin } from '../../../libs/influx/src/admin/admin';
import { copyPoints } from '../../../libs/maintenance/src/copy';
import type { AdminStore, Store } from '#storage';
import { faults, type Influxd, startFaultProxy, startInfluxd, until } from '../../support';
import { MemoryAdmin } from '../../support/memory-admin';
import { MemoryNode } from '../../support/memory-node';
import { closeAll, minuteOf, settingsOf, slice, storeFor } from './influx-rig';

const ENV = { USAGE_FIELDS: 'usage:sum,pulses:sum:int', JOURNAL: '1m' };
const START = minuteOf('2025-07-01T10:00');
const BOTH = { deviceIds: ['b', "a'"], from: -Infinity, to: Infinity };
const reader = { paced: <T>(_: number, request: () => Promise<T>) => request() };
const allowance = { acquire: ({ backfill }: { backfill: number }) => Promise.resolve(backfill) };

let influx: Influxd;
beforeAll(async () => (influx = await startInfluxd()));
afterAll(() => influx.stop());
afterEach(closeAll);

const NODES: Record<string, () => Promise<{ store: Store; admin: AdminStore }>> = {
  async InfluxDB() {
    const database = await influx.createDatabase();
    const store = storeFor({
      ...ENV,
      ...influx.env,
      INFLUXDB_BUCKET: database,
      INFLUXDB_ROLLUP_BUCKET: await influx.createDatabase(),
    });
    return { store, admin: new InfluxAdmin(store) };
  },
  'the node in memory'() {
    const env = { ...ENV, INFLUXDB_URL: influx.url, INFLUXDB_BUCKET: 'unused' };
    const node = new MemoryNode(layoutOf(settingsOf(env)));
    return Promise.resolve({ store: node.store, admin: new MemoryAdmin(node) });
  },
};

const at = (...offsets: number[]) => offsets.map((offset) => START + offset);

describe.each(Object.keys(NODES))('the administration port of %s', (name) => {
  async function filled() {
    const { store, admin } = await NODES[name]();
    const slices = [
      slice('b', at(0, 1, 20, 60), [1, 0, 2, 10, 4, NaN, 8, 30]),
      slice('b', at(1), [7, NaN], { site: 'north' }),
      slice("a'", at(5), [3, NaN]),
    ];
    expect(await store.write(0, slices)).toEqual({ kind: 'stored' });
    const minutes = admin.measurementOf(0);
    const counted = async (measurement = minutes) =>
      (await admin.count(measurement, BOTH)).map((one) => [one.series.key, one.points, one.values]);
    return { admin, minutes, counted };
  }

  it('lists measurements, their fields and their devices', async () => {
    const { admin, minutes } = await filled();
    expect(await admin.measurements(minutes.bucket)).toEqual(['usage_1m']);
    expect(Object.fromEntries(await admin.fieldTypes(minutes))).toEqual({
      usage: ['float'],
      pulses: ['integer'],
    });
    const ids = [];
    for await (const id of admin.devices([minutes, admin.measurementOf(1)])) ids.push(id);
    expect(ids).toEqual(["a'", 'b']);
    expect(await admin.alsoDeleted(minutes)).toEqual([]);
    expect(['site', '_name', 'device_id'].map((key) => admin.canSelectByTag(key))).toEqual([
      true,
      false,
      false,
    ]);
  });

  it('counts and deletes by device, tag and range, or everything', async () => {
    const { admin, minutes, counted } = await filled();
    const others = [
      ["device_id=a'", 1, 1],
      ['device_id=b,site=north', 1, 1],
    ];
    expect((await counted()).sort()).toEqual([['device_id=b', 4, 7], ...others].sort());
    const span = { from: START + 1, to: START + 60 };
    await admin.delete(minutes, { deviceIds: ['b'], tags: { site: '' }, ...span });
    expect((await counted()).sort()).toEqual([['device_id=b', 2, 4], ...others].sort());
    await admin.delete(minutes);
    expect(await counted()).toEqual([]);
  });

  it('copies to another InfluxDB bucket, and fills only gaps unless told to overwrite', async () => {
    const { admin, minutes, counted } = await filled();
    const measurement = { bucket: admin.measurementOf(1).bucket, name: 'copy' };
    const types = await admin.fieldTypes(minutes);
    const timeNs = BigInt(START) * 60_000_000_000n;
    const newer = { key: 'device_id=b', timeNs, fields: new Map([['usage', 99]]) };
    await admin.writePoints(measurement, types, [newer]);
    const copy = (overwrite: boolean) =>
      copyPoints({
        from: { node: { admin, reader }, measurement: minutes },
        to: { node: { admin, reader }, measurement },
        deviceIds: BOTH.deviceIds,
        overwrite,
        allowance,
        hold: { check() {} },
      });

    expect(await copy(false)).toMatchObject({ points: 6, copied: 6, kept: 1 });
    expect(await counted(measurement)).toEqual(await counted());
    expect(await admin.fieldTypes(measurement)).toEqual(types);
    expect(await copy(true)).toMatchObject({ points: 6, copied: 1, kept: 0 });
    const first = await admin.page(measurement, { ...BOTH, to: START + 1 });
    expect(first.map(({ fields }) => Object.fromEntries(fields))).toEqual([
      { usage: 1, pulses: 0 },
    ]);
  });

  it('sets the retention of one InfluxDB bucket', async () => {
    const { admin } = await NODES[name]();
    const [minutes, rollups] = [0, 1].map((tier) => admin.measurementOf(tier).bucket);
    for (const kept of [400 * 1440, 120, Infinity]) {
      await admin.setKeepMinutes(minutes, kept);
      expect(await admin.keepMinutes(minutes)).toBe(kept);
      expect(await admin.keepMinutes(rollups)).toBe(Infinity);
    }
  });
});

it('waits for a DELETE beyond the timeout that ends any other request', async () => {
  const proxy = await startFaultProxy(influx.url);
  const env = { INFLUXDB_URL: proxy.url, INFLUXDB_BUCKET: await influx.createDatabase() };
  const admin = new InfluxAdmin(storeFor({ ...influx.env, ...env, INFLUXDB_TIMEOUT_SECONDS: '1' }));
  const minutes = admin.measurementOf(0);
  const held = proxy.on(({ statement }) => /^(DELETE|SELECT count)/.test(statement), faults.hold());
  const deleting = admin.delete(minutes, BOTH);
  await until(() => held.hits.length > 0);
  await expect(admin.count(minutes, BOTH)).rejects.toThrow('did not answer within');
  held.release();
  await expect(deleting).resolves.toBeUndefined();
  await proxy.stop();
});
