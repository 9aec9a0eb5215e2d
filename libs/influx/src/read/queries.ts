import {
  type Column,
  type Layout,
  readsZero,
  resolutionOf,
  seriesKey,
  type Tier,
  toRowValue,
} from '#readings';
import {
  type Answer,
  type Call,
  type DeviceListing,
  type End,
  type JournalVersions,
  type Periods,
  type QueryStore,
  type Range,
  type Selection,
  type StoredRun,
  StoreError,
} from '#storage';
import { readPolicy } from '../admin/policy';
import { flavourOf } from '../http/identity';
import type { InfluxNode } from '../node';
import { listDevices } from './devices';
import { DEVICES_PER_STATEMENT, field, fromDevices, inGroupsOf } from './influxql';
import { readJournal } from './journal';
import { columnsOf, readDevices } from './reads';
import { tagKeys } from './schema';

type CellType = Pick<Column, 'type'>;

const groupsOf = (periods: Periods | undefined): string =>
  periods ? `time(${periods.minutes}m,${periods.origin % periods.minutes}m),* fill(none)` : '*';

/** The `QueryStore` of one InfluxDB server. A new query is added here. */
export class InfluxQueries implements QueryStore {
  readonly layout: Layout;

  constructor(private readonly node: InfluxNode) {
    this.layout = node.layout;
  }

  nowMs(): number {
    return this.node.client.nowMs();
  }

  async searchesHistory(): Promise<boolean> {
    return (await flavourOf(this.node.client)) !== '3';
  }

  async keepMinutes(tier: Tier): Promise<number | undefined> {
    try {
      return (await readPolicy(this.node.client, this.node.targetOf(tier)))?.keepMinutes;
    } catch (error) {
      // An account may be allowed to read points, and not the retention.
      if (error instanceof StoreError && error.failure.kind === 'misconfigured') return undefined;
      throw error;
    }
  }

  devices(tiers: readonly Tier[], listing?: DeviceListing): AsyncGenerator<string, undefined> {
    return listDevices(this.node, tiers, listing);
  }

  tagKeys(tier: Tier): Promise<string[]> {
    return tagKeys(this.node, tier);
  }

  points({ tier, deviceIds, range }: Selection<Exclude<Tier, 'journal'>>): Promise<StoredRun[]> {
    return readDevices(this.node, tier, deviceIds, range.from, range.to);
  }

  versions(deviceIds: readonly string[], { from, to }: Range): Promise<JournalVersions[]> {
    return readJournal(this.node, deviceIds, from, to);
  }

  ends(selection: Selection<Tier>, end: End, count: number): Promise<Answer[]> {
    const names = columnsOf(this.node, selection.tier);
    const order = end === 'last' ? ' ORDER BY time DESC' : '';
    return this.select(
      selection,
      (source) => `SELECT ${names} ${source} GROUP BY *${order} LIMIT ${count}`,
      resolutionOf(this.layout, selection.tier).columns,
    );
  }

  registerEnds(
    deviceIds: readonly string[],
    range: Range,
    index: number,
    end: End,
    count: number,
  ): Promise<Answer[]> {
    const register = this.layout.fields[index];
    const name = field(register.name);
    const condition = readsZero(register) ? '' : ` AND ${name}!=0`;
    const order = end === 'last' ? ' ORDER BY time DESC' : '';
    return this.select(
      { tier: 0, deviceIds, range },
      (source) => `SELECT ${name} ${source}${condition} GROUP BY *${order} LIMIT ${count}`,
    );
  }

  async aggregate(
    selection: Selection,
    calls: readonly Call[],
    periods?: Periods,
  ): Promise<Answer[]> {
    const { columns } = this.layout.resolutions[selection.tier];
    const list = calls.map(({ fn, column }) => `${fn}(${field(columns[column].name)})`).join(',');
    const types = calls.map(({ fn, column }) => (fn === 'last' ? columns[column] : {}));
    const answers = await this.select(
      selection,
      (source) => `SELECT ${list} ${source} GROUP BY ${groupsOf(periods)}`,
      types,
    );
    return answers.map(({ series, minute, cells }) => ({
      series,
      // InfluxDB dates a lone `min`, `max` or `last` by its point, and gives a count of none as null.
      minute: periods ? minute : selection.range.from,
      cells: cells.map((cell, at) => (calls[at].fn === 'count' ? cell || 0 : cell)),
    }));
  }

  async sumOfProducts(
    selection: Selection,
    pair: readonly [number, number],
    periods?: Periods,
  ): Promise<Answer[]> {
    const { columns } = this.layout.resolutions[selection.tier];
    const product = pair.map((column) => field(columns[column].name)).join('*');
    const { from, to } = selection.range;
    // InfluxDB refuses to group by time unless the outer query has its own bounds.
    const bounds = periods ? ` WHERE time>=${from * 60}s AND time<${to * 60}s` : '';
    const answers = await this.select(
      selection,
      (source) =>
        `SELECT sum("product") FROM (SELECT ${product} AS "product" ${source} GROUP BY *)${bounds} GROUP BY ${groupsOf(periods)}`,
    );
    return periods ? answers : answers.map((answer) => ({ ...answer, minute: from }));
  }

  async countVersions(deviceIds: readonly string[], { from, to }: Range): Promise<Answer[]> {
    const counts = this.layout.fields.map(({ name }) => `count(${field(name)})`).join(',');
    const answers = await this.select(
      { tier: 'journal', deviceIds, range: { from: from - 0.5, to: to - 0.5 } },
      (source) => `SELECT ${counts} ${source} GROUP BY *`,
    );
    return answers.map(({ series, cells }) => ({
      series,
      minute: from,
      cells: cells.map((cell) => cell || 0),
    }));
  }

  /** Makes one request. Each statement is built around a `FROM ... WHERE ...` for some of the devices. */
  private async select(
    { tier, deviceIds, range: { from, to } }: Selection<Tier>,
    statementOf: (source: string) => string,
    types: readonly CellType[] = [],
  ): Promise<Answer[]> {
    if (from >= to) return [];
    const { node } = this;
    const statements = inGroupsOf(DEVICES_PER_STATEMENT, [...new Set(deviceIds)]).map((ids) =>
      statementOf(fromDevices(node, tier, ids, from, to)),
    );
    const results = await node.client.query(node.targetOf(tier), statements);
    const answers = results.flat().flatMap(({ tags = {}, values = [] }) => {
      const series = { deviceId: tags[this.layout.deviceTag], key: seriesKey(tags) };
      return values.map(([seconds, ...cells]) => ({
        series,
        minute: Math.floor(Number(seconds) / 60),
        cells: cells.map((cell, at) => toRowValue(types.at(at) ?? {}, cell)),
      }));
    });
    return answers.sort((a, b) =>
      a.series.key === b.series.key ? a.minute - b.minute : a.series.key < b.series.key ? -1 : 1,
    );
  }
}
