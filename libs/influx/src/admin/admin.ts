import { formatMinute, resolutionOf, seriesKey, type Tier } from '#readings';
import type {
  AdminStore,
  DeviceListing,
  FieldTypes,
  Measurement,
  PointSelection,
  Range,
  RawPoint,
  SeriesCount,
} from '#storage';
import { targetOf } from '../http/target';
import { type InfluxMeasurement, type InfluxNode, measurementIn } from '../http/node';
import { listDevices } from '../read/devices';
import {
  canSelectByTag,
  conditionsOf,
  identifier,
  literal,
  qualified,
  selectDevices,
} from '../http/influxql';
import { parseResults } from '../http/results';
import { fieldTypes, listMeasurements } from '../read/schema';
import {
  isNonDefaultMapping,
  listPolicies,
  readKeepMinutes,
  setRetention,
} from '../retention/policy';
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
    return fieldTypes(this.locate(measurement));
  }

  devices(
    measurements: readonly Measurement[],
    listing?: DeviceListing,
  ): AsyncGenerator<string, undefined> {
    return listDevices(
      measurements.map((one) => this.locate(one)),
      listing,
    );
  }

  async count(measurement: Measurement, selection: PointSelection): Promise<SeriesCount[]> {
    const statementOf = (source: string): string => `SELECT count(*) ${source} GROUP BY *`;
    const result = await selectDevices(this.locate(measurement), selection, statementOf);
    return result.map(({ tags = {}, values = [] }) => {
      const counts = values[0].slice(1).map(Number);
      return {
        series: { deviceId: tags[this.node.layout.deviceTag], key: seriesKey(tags) },
        points: Math.max(...counts),
        values: counts.reduce((a, b) => a + b),
      };
    });
  }

  canSelectByTag(key: string): boolean {
    return key !== this.node.layout.deviceTag && canSelectByTag(key);
  }

  async delete(measurement: Measurement, selection?: PointSelection): Promise<void> {
    const { client, target, name, deviceTag } = this.locate(measurement);
    const deleteFrom = await this.deleteFrom(measurement);
    for (const condition of selection ? conditionsOf(deviceTag, selection) : ['time >= 0s']) {
      const statement = `${deleteFrom} WHERE ${condition}`;
      // A DELETE that is abandoned stops part-way on 2.x, and goes on unseen on 1.12.
      const body = await client.postQuery(
        target,
        statement,
        { chunked: 'true' },
        { patient: true },
      );
      // 2.x answers a DELETE with no result at all, so only a look at what is left proves it.
      const results = body.trim() === '' ? [] : parseResults(body, 1, target);
      if (!Array.isArray(results)) throw client.error(results);
      const look = `SELECT * FROM ${qualified(target, name)} WHERE ${condition} LIMIT 1`;
      const [left] = await client.query(target, [look]);
      if (left.length === 0) continue;
      const detail = `still holds points in ${target.name} after a DELETE. Stop whatever writes them there, and try again`;
      throw client.error({ kind: 'misconfigured', detail });
    }
  }

  async alsoDeleted({ bucket, name }: Measurement): Promise<Measurement[]> {
    const { client } = this.node;
    if ((await client.flavour()) === '2.x') return [];
    const target = targetOf(bucket);
    return (await listPolicies(client, target))
      .filter((policy) => (target.rp ? policy.name !== target.rp : !policy.default))
      .map((policy) => ({ bucket: `${target.db}/${String(policy.name)}`, name }));
  }

  async deleteStatement(
    measurement: Measurement,
    { from, to, keepsFirstInstant }: Range & { readonly keepsFirstInstant: boolean },
    deviceIds: readonly string[] | undefined,
  ): Promise<string> {
    const tag = identifier(this.node.layout.deviceTag);
    const devices = deviceIds?.map((id) => `${tag} = ${literal(id)}`).join(' OR ');
    const time = `time ${keepsFirstInstant ? '>' : '>='} '${formatMinute(from)}' AND time < '${formatMinute(to)}'`;
    return `${await this.deleteFrom(measurement)} WHERE ${devices ? `(${devices}) AND ` : ''}${time}`;
  }

  page(measurement: Measurement, selection: PointSelection, afterNs?: bigint): Promise<RawPoint[]> {
    return readPage(this.locate(measurement), selection, afterNs);
  }

  writePoints(
    measurement: Measurement,
    types: FieldTypes,
    points: readonly RawPoint[],
  ): Promise<void> {
    return writeRawPoints(this.locate(measurement), types, points);
  }

  keepMinutes(bucket: string): Promise<number | undefined> {
    return readKeepMinutes(this.node.client, targetOf(bucket));
  }

  setKeepMinutes(bucket: string, minutes: number): Promise<void> {
    return setRetention(this.node.client, targetOf(bucket), minutes);
  }

  nowMs(): number {
    return this.node.client.nowMs();
  }

  /** 1.x allows no retention policy in a `DELETE`, and 2.x needs any that is not the default. */
  private async deleteFrom({ bucket, name }: Measurement): Promise<string> {
    const target = targetOf(bucket);
    const namesPolicy = await isNonDefaultMapping(this.node.client, target);
    return `DELETE FROM ${namesPolicy ? qualified(target, name) : identifier(name)}`;
  }

  private locate({ bucket, name }: Measurement): InfluxMeasurement {
    return measurementIn(this.node, targetOf(bucket), name);
  }
}
