import { resolutionOf, seriesKey, type Tier } from '#readings';
import {
  type AdminStore,
  type DeviceListing,
  type FieldTypes,
  type Measurement,
  type PointSelection,
  type Range,
  type RawPoint,
  type SeriesCount,
  StoreError,
} from '#storage';
import { flavourOf } from '../http/identity';
import { targetOf } from '../http/target';
import type { InfluxNode } from '../node';
import { listDevices } from '../read/devices';
import { conditionsOf, measurementOf } from '../read/influxql';
import { fieldTypes, listMeasurements } from '../read/schema';
import { deleteStatement, deleteWhere } from './deletes';
import { listPolicies, readPolicy, setRetention } from './policy';
import { readPage, writeRawPoints } from './raw-points';

/** The `AdminStore` of one InfluxDB server. */
export class InfluxAdmin implements AdminStore {
  constructor(private readonly node: InfluxNode) {}

  measurementOf(tier: Tier): Measurement {
    const { node } = this;
    return { bucket: node.targetOf(tier).name, name: resolutionOf(node.layout, tier).measurement };
  }

  measurements(bucket: string): Promise<string[]> {
    return listMeasurements(this.node.client, targetOf(bucket));
  }

  fieldTypes(measurement: Measurement): Promise<FieldTypes> {
    return fieldTypes(this.viewOf(measurement), 0);
  }

  devices(
    measurements: readonly Measurement[],
    listing?: DeviceListing,
  ): AsyncGenerator<string, undefined> {
    return listDevices(this.viewOf(...measurements), [...measurements.keys()], listing);
  }

  async count(measurement: Measurement, selection: PointSelection): Promise<SeriesCount[]> {
    const view = this.viewOf(measurement);
    const statements = conditionsOf(view, selection).map(
      (condition) => `SELECT count(*) FROM ${measurementOf(view, 0)} WHERE ${condition} GROUP BY *`,
    );
    const results = await view.client.query(view.targetOf(0), statements);
    return results.flat().map(({ tags = {}, values = [] }) => {
      const counts = values[0].slice(1).map(Number);
      return {
        series: { deviceId: tags[view.layout.deviceTag], key: seriesKey(tags) },
        points: Math.max(...counts),
        values: counts.reduce((a, b) => a + b),
      };
    });
  }

  async canDelete(): Promise<boolean> {
    return !['3', 'cloud'].includes(await flavourOf(this.node.client));
  }

  canSelectByTag(key: string): boolean {
    const device = { deviceIds: [''], from: 0, to: 1 };
    const [without] = conditionsOf(this.node, device);
    return conditionsOf(this.node, { ...device, tags: { [key]: '' } })[0] !== without;
  }

  async delete(measurement: Measurement, selection?: PointSelection): Promise<void> {
    const view = this.viewOf(measurement);
    for (const condition of selection ? conditionsOf(view, selection) : ['time >= 0s']) {
      await deleteWhere(view, 0, condition);
    }
  }

  async alsoDeleted({ bucket, name }: Measurement): Promise<Measurement[]> {
    const { client } = this.node;
    if ((await flavourOf(client)) === '2.x') return [];
    const target = targetOf(bucket);
    return (await listPolicies(client, target))
      .filter((policy) => (target.rp ? policy.name !== target.rp : !policy.default))
      .map((policy) => ({ bucket: `${target.db}/${String(policy.name)}`, name }));
  }

  deleteStatement(
    measurement: Measurement,
    range: Range & { readonly keepsFirstInstant: boolean },
    deviceIds: readonly string[] | undefined,
  ): Promise<string> {
    return deleteStatement(this.viewOf(measurement), range, deviceIds);
  }

  page(measurement: Measurement, selection: PointSelection, afterNs?: bigint): Promise<RawPoint[]> {
    return readPage(this.viewOf(measurement), selection, afterNs);
  }

  writePoints(
    measurement: Measurement,
    types: FieldTypes,
    points: readonly RawPoint[],
  ): Promise<void> {
    return writeRawPoints(this.node.client, measurement, types, points);
  }

  async keepMinutes(bucket: string): Promise<number | undefined> {
    try {
      return (await readPolicy(this.node.client, targetOf(bucket)))?.keepMinutes;
    } catch (error) {
      // An account may be allowed to read points, and not the retention.
      if (error instanceof StoreError && error.failure.kind === 'misconfigured') return undefined;
      throw error;
    }
  }

  setKeepMinutes(bucket: string, minutes: number): Promise<void> {
    return setRetention(this.node.client, targetOf(bucket), minutes);
  }

  nowMs(): number {
    return this.node.client.nowMs();
  }

  /** The adapter's functions take a node and a tier. This node's tiers are the given measurements. */
  private viewOf(...measurements: Measurement[]): InfluxNode {
    const { client, layout } = this.node;
    const resolutions = measurements.map(({ name }) => ({
      ...layout.resolutions[0],
      measurement: name,
    }));
    return {
      client,
      layout: { ...layout, resolutions },
      targetOf: (tier) => targetOf(measurements[Number(tier)].bucket),
    };
  }
}
