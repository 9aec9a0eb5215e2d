// Counts and deletes points by measurement, whether or not the settings still name it.
import { seriesKey } from '#readings';
import { deleteWhere } from './deletes';
import { flavourOf } from '../http/identity';
import { DEVICES_PER_STATEMENT, fromSeries, inGroupsOf, measurementOf } from '../read/influxql';
import type { InfluxNode } from '../node';
import { listPolicies } from './policy';
import type { Target } from '../http/target';

/** The points of some devices that have all of `tags`, from one epoch minute up to another. */
export interface PointSelection {
  readonly deviceIds: readonly string[];
  readonly tags?: Readonly<Record<string, string>>;
  readonly from: number;
  readonly to: number;
}

/** One measurement in one InfluxDB bucket. */
export class Table {
  /** The adapter's functions take a node and a tier. This table is this node's tier 0. */
  private readonly node: InfluxNode;

  constructor(
    { client, layout }: InfluxNode,
    readonly target: Target,
    readonly measurement: string,
  ) {
    const resolutions = [{ ...layout.resolutions[0], measurement }];
    this.node = { client, layout: { ...layout, resolutions }, targetOf: () => target };
  }

  /** By series key, how many points there are. InfluxQL counts values, so the fullest field tells. */
  async count(selection: PointSelection): Promise<Map<string, number>> {
    const statements = this.sourcesOf(selection).map(
      (from) => `SELECT count(*) ${from} GROUP BY *`,
    );
    const results = await this.node.client.query(this.target, statements);
    return new Map(
      results
        .flat()
        .map(({ tags = {}, values = [] }) => [
          seriesKey(tags),
          Math.max(...values[0].slice(1).map(Number)),
        ]),
    );
  }

  async delete(selection: PointSelection): Promise<void> {
    const start = `FROM ${measurementOf(this.node, 0)} WHERE `;
    for (const source of this.sourcesOf(selection)) {
      await deleteWhere(this.node, 0, source.slice(start.length));
    }
  }

  /** Deletes every point of every device. */
  empty(): Promise<void> {
    return deleteWhere(this.node, 0, 'time >= 0s');
  }

  /** This measurement in the database's other retention policies, which a delete on 1.x reaches too. */
  async alsoReached(): Promise<Table[]> {
    const { node, target, measurement } = this;
    if ((await flavourOf(node.client)) === '2.x') return [];
    return (await listPolicies(node.client, target))
      .filter((policy) => (target.rp ? policy.name !== target.rp : !policy.default))
      .map(({ name }) => String(name))
      .map((rp) => new Table(node, { ...target, rp, name: `${target.db}/${rp}` }, measurement));
  }

  private sourcesOf({ deviceIds, tags, from, to }: PointSelection): string[] {
    if (from >= to) return [];
    const { deviceTag } = this.node.layout;
    const tagSets = [...new Set(deviceIds)].map((id) => ({ ...tags, [deviceTag]: id }));
    return inGroupsOf(DEVICES_PER_STATEMENT, tagSets).map((group) =>
      fromSeries(this.node, 0, group, from, to),
    );
  }
}

/** A statement leaves out the test of such a tag, so it would select more than was asked for. */
export function canSelectByTag(node: InfluxNode, key: string): boolean {
  const device = { [node.layout.deviceTag]: '' };
  const sourceOf = (tags: Record<string, string>): string => fromSeries(node, 0, [tags], 0, 1);
  return sourceOf({ ...device, [key]: '' }) !== sourceOf(device);
}
