import {
  type Column,
  type Layout,
  resolutionOf,
  seriesKey,
  type Tier,
  toRowValue,
} from '#readings';
import type {
  Answer,
  Call,
  DeviceListing,
  End,
  JournalVersions,
  Periods,
  QueryStore,
  Range,
  Selection,
  StoredRun,
} from '#storage';
import { readKeepMinutes } from '../retention/policy';
import { type InfluxNode, measurementOf } from '../http/node';
import { listDevices } from './devices';
import { field, limitTo, selectDevices } from '../http/influxql';
import { versionsOf } from './journal';
import { columnsOf, onlyReadingsOf, runsOf } from './reads';
import { tagKeys } from './schema';
import type { ResultSeries } from '../http/results';

type CellType = Pick<Column, 'type'>;

const byKey = (
  { series: a }: Pick<Answer, 'series'>,
  { series: b }: Pick<Answer, 'series'>,
): number => (a.key === b.key ? 0 : a.key < b.key ? -1 : 1);

const groupsOf = ({ minutes, origin }: Periods): string =>
  `time(${minutes}m,${(origin % minutes) * 60}s),* fill(none)`;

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
    return (await this.node.client.flavour()) !== '3';
  }

  keepMinutes(tier: Tier): Promise<number | undefined> {
    return readKeepMinutes(this.node.client, this.node.targetOf(tier));
  }

  devices(tiers: readonly Tier[], listing?: DeviceListing): AsyncGenerator<string, undefined> {
    return listDevices(
      tiers.map((tier) => measurementOf(this.node, tier)),
      listing,
    );
  }

  tagKeys(tier: Tier): Promise<string[]> {
    return tagKeys(measurementOf(this.node, tier));
  }

  async points(selection: Selection<Exclude<Tier, 'journal'>>): Promise<StoredRun[]> {
    const { columns } = resolutionOf(this.layout, selection.tier);
    const runs = runsOf(await this.selectAll(selection), this.layout.deviceTag, columns);
    return [...runs.values()].sort(byKey);
  }

  async versions(deviceIds: readonly string[], range: Range): Promise<JournalVersions[]> {
    const result = await this.selectAll({ tier: 'journal', deviceIds, range });
    return [...versionsOf(result, this.layout).values()].sort(byKey);
  }

  ends(selection: Selection<Tier>, end: End, count: number): Promise<Answer[]> {
    const names = columnsOf(this.node, selection.tier);

    return this.select(
      selection,
      (source) => `SELECT ${names} ${source} GROUP BY *${limitTo(end, count)}`,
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

    return this.select(
      { tier: 0, deviceIds, range },
      (source) =>
        `SELECT ${name} ${source}${onlyReadingsOf(register)} GROUP BY *${limitTo(end, count)}`,
    );
  }

  async aggregate(
    selection: Selection<number | 'journal'>,
    calls: readonly Call[],
    periods: Periods,
  ): Promise<Answer[]> {
    const { columns } = resolutionOf(this.layout, selection.tier);
    const list = calls.map(({ fn, column }) => `${fn}(${field(columns[column].name)})`).join(',');
    const answers = await this.select(
      selection,
      (source) => `SELECT ${list} ${source} GROUP BY ${groupsOf(periods)}`,
      calls.map(({ fn, column }) => (fn === 'last' ? columns[column] : {})),
    );
    // InfluxDB gives a count of none as null.
    for (const [at, { fn }] of calls.entries())
      if (fn === 'count') for (const { cells } of answers) cells[at] ||= 0;
    return answers;
  }

  sumOfProducts(
    selection: Selection,
    pair: readonly [number, number],
    periods: Periods,
  ): Promise<Answer[]> {
    const { columns } = this.layout.resolutions[selection.tier];
    const product = pair.map((column) => field(columns[column].name)).join('*');
    const { from, to } = selection.range;
    // InfluxDB refuses to group by time unless the outer query has its own bounds.
    const bounds = `time>=${from * 60}s AND time<${to * 60}s`;
    return this.select(
      selection,
      (source) =>
        `SELECT sum("product") FROM (SELECT ${product} AS "product" ${source} GROUP BY *) WHERE ${bounds} GROUP BY ${groupsOf(periods)}`,
    );
  }

  private selectAll({ tier, deviceIds, range }: Selection<Tier>): Promise<ResultSeries[]> {
    return selectDevices(
      measurementOf(this.node, tier),
      { deviceIds, from: range.from, to: range.to },
      (source) => `SELECT ${columnsOf(this.node, tier)} ${source} GROUP BY *`,
      tier === 'journal',
    );
  }

  /** Gives an answer for each row of the statements. A cell with no entry in `types` is a number. */
  private async select(
    { tier, deviceIds, range }: Selection<Tier>,
    statementOf: (source: string) => string,
    types: readonly CellType[] = [],
  ): Promise<Answer[]> {
    const measurement = measurementOf(this.node, tier);
    const result = await selectDevices(
      measurement,
      { deviceIds, from: range.from, to: range.to },
      statementOf,
    );
    const answers = result.flatMap(({ tags = {}, values = [] }) => {
      const series = { deviceId: tags[this.layout.deviceTag], key: seriesKey(tags) };
      return values.map(([seconds, ...cells]) => ({
        series,
        minute: Math.floor(Number(seconds) / 60),
        cells: cells.map((cell, at) => toRowValue(types.at(at) ?? {}, cell)),
      }));
    });
    return answers.sort((a, b) => byKey(a, b) || a.minute - b.minute);
  }
}
