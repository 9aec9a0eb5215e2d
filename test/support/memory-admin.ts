import { fromRowValue, resolutionOf, tagsOf, type Tier, toRowValue, type Value } from '#readings';
import {
  type AdminStore,
  compareDeviceIds,
  type FieldTypes,
  type Measurement,
  type PointSelection,
  type Range,
  type RawPoint,
} from '#storage';
import type { MemoryNode } from './memory-node';

const NS_PER_SECOND = 1_000_000_000n;
/** A page is short, so that a test of a few points takes several. */
const PAGE_INSTANTS = 3;

const nanosecondsOf = (minute: number) => BigInt(Math.round(minute * 60)) * NS_PER_SECOND;
const minuteOf = (timeNs: bigint) => Number(timeNs / NS_PER_SECOND) / 60;

/** The points of the measurements that are no tier of a node's layout. */
export type OtherMeasurements = Map<string, { types: FieldTypes; points: RawPoint[] }>;

/**
 * The `AdminStore` of a node in memory, whose InfluxDB buckets are `minutes` and `rollups`.
 * test/e2e/influxdb/admin-port.e2e.ts holds it to the same contract as InfluxDB.
 */
export class MemoryAdmin implements AdminStore {
  constructor(
    private readonly node: MemoryNode,
    private readonly others: OtherMeasurements = new Map(),
  ) {}

  measurementOf(tier: Tier): Measurement {
    const bucket = tier === 0 || tier === 'journal' ? 'minutes' : 'rollups';
    return { bucket, name: resolutionOf(this.node.layout, tier).measurement };
  }

  measurements(bucket: string) {
    const others = [...this.others.keys()].map((key) => JSON.parse(key) as Measurement);
    const all = [...this.tiers().map((tier) => this.measurementOf(tier)), ...others];
    const held = all.filter((one) => one.bucket === bucket && this.select(one).length > 0);
    return Promise.resolve(held.map(({ name }) => name).sort());
  }

  fieldTypes(measurement: Measurement): Promise<FieldTypes> {
    const tier = this.tierOf(measurement);
    if (tier === undefined) return Promise.resolve(this.otherAt(measurement).types);
    const held = new Set(this.select(measurement).flatMap(({ fields }) => [...fields.keys()]));
    const names = { text: 'string', bool: 'boolean' };
    const types = resolutionOf(this.node.layout, tier)
      .columns.filter(({ name }) => held.has(name))
      .map(({ name, int, type }) => [name, [type ? names[type] : int ? 'integer' : 'float']]);
    return Promise.resolve(new Map(types as [string, string[]][]));
  }

  async *devices(measurements: readonly Measurement[]): AsyncGenerator<string, undefined> {
    const ids = measurements.flatMap((one) =>
      this.select(one).map(({ key }) => this.deviceOf(key)),
    );
    yield* await Promise.resolve([...new Set(ids)].sort(compareDeviceIds));
  }

  count(measurement: Measurement, selection: PointSelection) {
    const points = this.select(measurement, selection);
    const counts = [...new Set(points.map(({ key }) => key))].sort().map((key) => {
      const names = points.flatMap((point) => (point.key === key ? [...point.fields.keys()] : []));
      const byField = [...new Set(names)].map((name) => names.filter((one) => one === name).length);
      const series = { key, deviceId: this.deviceOf(key) };
      return { series, points: Math.max(...byField), values: names.length };
    });
    return Promise.resolve(counts);
  }

  canSelectByTag(key: string) {
    return !/^_|^time$/i.test(key) && key !== this.node.layout.deviceTag;
  }

  delete(measurement: Measurement, selection?: PointSelection) {
    const tier = this.tierOf(measurement);
    const gone = this.select(measurement, selection);
    if (tier === undefined) {
      const other = this.otherAt(measurement);
      other.points = other.points.filter((point) => !gone.includes(point));
      return Promise.resolve();
    }
    const { database } = this.node;
    const bySeries = tier === 'journal' ? database.journal.series : database.tier(tier);
    for (const { key, timeNs } of gone) {
      bySeries.get(key)?.delete(this.slotOf(tier, timeNs));
      if (bySeries.get(key)?.size === 0) bySeries.delete(key);
    }
    return Promise.resolve();
  }

  alsoDeleted() {
    return Promise.resolve([]);
  }

  deleteStatement({ name }: Measurement, { from, to }: Range) {
    return Promise.resolve(`DELETE ${name} ${from} ${to}`);
  }

  page(measurement: Measurement, selection: PointSelection, afterNs = -(2n ** 63n)) {
    const points = this.select(measurement, selection).filter(({ timeNs }) => timeNs > afterNs);
    const times = [...new Set(points.map(({ timeNs }) => timeNs))].sort((a, b) => Number(a - b));
    const paged = new Set(times.slice(0, PAGE_INSTANTS));
    return Promise.resolve(points.filter(({ timeNs }) => paged.has(timeNs)));
  }

  writePoints(measurement: Measurement, types: FieldTypes, points: readonly RawPoint[]) {
    const tier = this.tierOf(measurement);
    const { layout, database } = this.node;
    for (const { key, timeNs, fields } of points) {
      if (tier === undefined) {
        const other = this.otherAt(measurement);
        const old = other.points.find((point) => point.key === key && point.timeNs === timeNs);
        const merged = { key, timeNs, fields: new Map([...(old?.fields ?? []), ...fields]) };
        other.points = [...other.points.filter((point) => point !== old), merged];
        other.types = new Map([...other.types, ...types]);
        continue;
      }
      const { columns } = resolutionOf(layout, tier);
      const minute = this.slotOf(tier, timeNs);
      const values = columns.map((column) => toRowValue(column, fields.get(column.name)));
      if (tier !== 'journal') database.put(tier, { key, minute, values });
      else database.journal.put({ key, minute, values }, Number(timeNs - nanosecondsOf(minute)));
    }
    return Promise.resolve();
  }

  keepMinutes(bucket: string) {
    return Promise.resolve(this.node.keep[bucket as 'minutes' | 'rollups']);
  }

  setKeepMinutes(bucket: string, minutes: number) {
    this.node.keep[bucket as 'minutes' | 'rollups'] = minutes;
    return Promise.resolve();
  }

  nowMs() {
    return this.node.nowMs();
  }

  private tiers(): Tier[] {
    const { layout } = this.node;
    return [
      ...(layout.journal ? ['journal' as const] : []),
      ...layout.resolutions.keys(),
      'events',
    ];
  }

  private tierOf({ bucket, name }: Measurement) {
    return this.tiers().find((tier) => {
      const own = this.measurementOf(tier);
      return own.bucket === bucket && own.name === name;
    });
  }

  private otherAt({ bucket, name }: Measurement) {
    const key = JSON.stringify({ bucket, name });
    if (!this.others.has(key)) this.others.set(key, { types: new Map(), points: [] });
    return this.others.get(key)!;
  }

  private deviceOf(key: string) {
    return tagsOf(key)[this.node.layout.deviceTag];
  }

  private slotOf(tier: Tier, timeNs: bigint) {
    const bySecond = tier === 'journal' && this.node.layout.journal?.slotSeconds === 1;
    return bySecond ? minuteOf(timeNs) : Math.floor(minuteOf(timeNs));
  }

  private select(measurement: Measurement, selection?: PointSelection): RawPoint[] {
    const tier = this.tierOf(measurement);
    const points = tier === undefined ? this.otherAt(measurement).points : this.pointsAt(tier);
    if (!selection) return points;
    const { deviceIds, tags = {}, from, to } = selection;
    return points.filter(
      ({ key, timeNs }) =>
        minuteOf(timeNs) >= from &&
        minuteOf(timeNs) < to &&
        deviceIds.includes(this.deviceOf(key)) &&
        Object.entries(tags).every(([name, value]) => (tagsOf(key)[name] ?? '') === value),
    );
  }

  private pointsAt(tier: Tier): RawPoint[] {
    const { layout, database } = this.node;
    const { columns } = resolutionOf(layout, tier);
    const pointOf = (key: string, timeNs: bigint, values: readonly number[]) => {
      const cells = columns.map((column, at) => [column.name, fromRowValue(column, values[at])]);
      const fields = new Map(cells.filter(([, value]) => value !== null) as [string, Value][]);
      return { key, timeNs, fields };
    };
    if (tier !== 'journal') {
      return [...database.tier(tier)].flatMap(([key, rows]) =>
        [...rows].map(([minute, values]) => pointOf(key, nanosecondsOf(minute), values)),
      );
    }
    return [...database.journal.series].flatMap(([key, slots]) =>
      [...slots].flatMap(([slot, versions]) =>
        [...versions].map(([ns, values]) => pointOf(key, nanosecondsOf(slot) + BigInt(ns), values)),
      ),
    );
  }
}
