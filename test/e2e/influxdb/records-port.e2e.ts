// The control record is tested on records in memory, so those must behave as InfluxDB's do.
import { systemClock } from '#common';
import { InfluxRecords } from '#influx';
import type { RecordStore } from '#storage';
import { type Influxd, influxHas, startInfluxd } from '../../support';
import { MemoryRecords } from '../../support/memory-records';
import { closeAll, storeFor } from './influx-rig';

let influx: Influxd;
beforeAll(async () => {
  const config = { data: { 'max-series-per-database': 8 } };
  influx = await startInfluxd(influxHas('buckets') ? {} : { config });
});
afterAll(() => influx.stop());
afterEach(closeAll);

interface Subject {
  readonly records: RecordStore;
  /** Stores two rollups of one series and a placement, and leaves room for no more series. */
  readonly fill: () => Promise<void>;
}

const PLACEMENT = { group: '', atMs: 7_258_118_400_000, fields: { state: 'settled' } };

const SUBJECTS: Record<string, () => Promise<Subject>> = {
  async InfluxDB() {
    const database = await influx.createDatabase();
    const records = new InfluxRecords(storeFor({ ...influx.env, INFLUXDB_BUCKET: database }));
    const fill = async () => {
      await influx.write(database, [
        ...[300, 600].map((time) => `usage_5m,device_id=m usage=1 ${time}`),
        'usage_placement state="settled" 7258118400',
      ]);
      for (let n = 0; n < 8; n++)
        await influx.write(database, `other,n=${n} v=1 0`).catch(() => {});
    };
    return { records, fill };
  },
  memory() {
    const records = new MemoryRecords(systemClock);
    const fill = () => {
      const [columns, minutes] = [
        [[], ['usage']],
        [[], [[5, 10]]],
      ];
      Object.assign(records.server, {
        columns,
        minutes,
        formerPlacements: [PLACEMENT],
        full: true,
      });
      return Promise.resolve();
    };
    return Promise.resolve({ records, fill });
  },
};

describe.each(Object.keys(SUBJECTS))('the records port of %s', (name) => {
  it('gives the entries that have a named field, in order and dated, with their text intact', async () => {
    const { records } = await SUBJECTS[name]();
    const { rollups, minutes } = await records.buckets();
    expect([rollups, minutes]).toEqual([expect.stringMatching(/\/autogen$/), rollups]);
    const text = JSON.stringify({ odd: 'a "b", \\ c=d\n' });
    expect(await records.append(rollups, 'b', { revision: 2, control: text })).toBe(true);
    await records.append(records.home, 'b', { heartbeat: 'unasked' });
    await new Promise((resolve) => setTimeout(resolve, 2));
    await records.append(records.home, 'a', { hold: 'on' });

    for (const seconds of [undefined, 600]) {
      const entries = await records.read(rollups, ['control', 'hold'], seconds);
      expect(entries.map(({ group, fields }) => [group, fields])).toEqual([
        ['b', { control: text }],
        ['a', { hold: 'on' }],
      ]);
      expect(Math.abs(entries[0].atMs - records.nowMs())).toBeLessThan(60_000);
    }
    expect(await records.read(rollups, ['revision'])).toMatchObject([{ fields: { revision: 2 } }]);
    expect(await records.read(rollups, ['hold'], 0)).toEqual([]);
    expect([await records.keepMinutes(rollups), await records.canDelete()]).toEqual([
      Infinity,
      true,
    ]);
    expect(await records.formerDefaults()).toEqual([]);
  });

  it('samples a tier, and reads the former placements', async () => {
    const { records, fill } = await SUBJECTS[name]();
    await fill();
    const asked = [
      records.hasPoints(0),
      records.hasPoints(1),
      records.hasPoints(1, 'usage'),
      records.hasPoints(1, 'kwh'),
      records.hasPoints(1, 'usage', (await records.buckets()).rollups),
    ];
    expect(await Promise.all(asked)).toEqual([false, true, true, false, true]);
    expect(await records.sampleMinutes(1, 'usage')).toEqual([[10, 5]]);
    expect(await records.sampleMinutes(1, 'samples')).toEqual([]);
    expect(await records.readFormerPlacements()).toEqual([PLACEMENT]);
  });

  it('takes entries in a series that it has, when it takes no more series', async () => {
    const { records, fill } = await SUBJECTS[name]();
    await records.append(records.home, 'old', { revision: 1 });
    await fill();
    expect(await records.append(records.home, 'old', { hold: 'on' })).toBe(true);
    // InfluxDB 2.x has no limit on series.
    const unlimited = name === 'InfluxDB' && influxHas('buckets');
    expect(await records.append(records.home, 'new', { hold: 'on' })).toBe(unlimited);
  });
});

it('finds the policy that was the default, once another has been made so', async () => {
  const database = await influx.createDatabase();
  const month = await influx.createPolicy(database, 'month');
  const open = (bucket: string) =>
    new InfluxRecords(storeFor({ ...influx.env, INFLUXDB_BUCKET: bucket }));
  expect(await open(database).formerDefaults()).toEqual([month]);
  expect(await open(month).formerDefaults()).toEqual([]);
});
