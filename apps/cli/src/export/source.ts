import { field, fromDevices, measurementIn } from '#influx';
import { acquireAll } from '#leaky-bucket';
import { type Layout, MINUTES_PER_DAY, type Series, seriesKey, type Windows } from '#readings';
import { windowsOf } from '../walk/layout';
import type { Range } from '../walk/range';
import type { Walker } from '../walk/walker';

/** Values that InfluxDB adds up for about the cost of reading one series. */
const VALUES_PER_READ = 2000;
/** Few enough for a small server to add up well within the timeout: a month of 50 devices. */
export const MINUTES_PER_SUM = 2_250_000;

/** One series of one tier over a range, as InfluxDB adds it up. */
export interface Summary {
  readonly series: Series;
  /** In the columns of a rollup. A register has no value at the tier of the minutes. */
  readonly row: number[];
  /** InfluxQL counts fields and not points, so the samples of minutes are only a lower bound. */
  readonly mostSamples: number;
  /** Every rollup under it has its samples and its means' counts. */
  readonly counted: boolean;
}

interface Found {
  readonly series: Series;
  /** Each begins with its epoch minute. NaN is "none". */
  readonly rows: number[][];
}

export const samplesOf = (row: readonly number[] | undefined): number => row?.at(-1) || 0;

/** The questions that one shard answers without sending its points, a batch of devices at once. */
export class Source {
  readonly layout: Layout;
  readonly windows: readonly Windows[];

  constructor(readonly walker: Walker) {
    this.layout = walker.store.layout;
    this.windows = windowsOf(this.layout);
  }

  async tagKeys(): Promise<string[]> {
    const keys: string[] = [];
    for (const tier of this.windows.keys()) {
      const { store } = this.walker;
      const [result] = await this.walker.retry(() =>
        store.client.query(store.targetOf(tier), [`SHOW TAG KEYS FROM ${this.measurement(tier)}`]),
      );
      keys.push(...result.flatMap(({ values = [] }) => values.map(([key]) => String(key))));
    }
    return keys.filter((key) => key !== this.layout.deviceTag);
  }

  /** The first point of each series that has any. */
  async firstPoints(
    tier: number,
    deviceIds: readonly string[],
    range: Range,
  ): Promise<{ series: Series; minute: number }[]> {
    const columns = this.layout.fields.map(({ name }) => field(name)).join(',');
    const select = (from: string): string => `SELECT ${columns} ${from} GROUP BY * LIMIT 1`;
    const found = await this.ask(tier, deviceIds, range, select);
    return [...found.values()].map(({ series, rows }) => ({ series, minute: rows[0][0] }));
  }

  /** For each series and UTC day with points, the count of its fullest field. */
  async dailyCounts(
    tier: number,
    deviceIds: readonly string[],
    range: Range,
  ): Promise<{ series: Series; day: number; count: number }[]> {
    const counts = this.layout.fields.map(({ name }) => `count(${field(name)})`).join(',');
    const select = (from: string): string =>
      `SELECT ${counts} ${from} GROUP BY time(${MINUTES_PER_DAY}m),* fill(none)`;
    const found = await this.ask(tier, deviceIds, range, select);
    const days = [...found.values()].flatMap(({ series, rows }) =>
      rows.map(([day, ...cells]) => ({ series, day, count: Math.max(...cells.map(orZero)) })),
    );
    await this.payFor(days.reduce((sum, { count }) => sum + count, 0) * this.layout.fields.length);
    return days;
  }

  /** By series key. */
  async summaries(
    tier: number,
    deviceIds: readonly string[],
    range: Range,
  ): Promise<Map<string, Summary>> {
    const { fields, resolutions } = this.layout;
    const { columns } = resolutions[tier];
    const calls = columns.flatMap(({ name }, column) => {
      const fn = fields.at(column)?.fn ?? 'sum';
      return [`${fn === 'counter' ? 'sum' : fn}(${field(name)})`, `count(${field(name)})`];
    });
    const select = (from: string): string => `SELECT ${calls.join(',')} ${from} GROUP BY *`;
    const found = await this.ask(tier, deviceIds, range, select);
    const means = fields.flatMap(({ fn }, index) => (fn === 'mean' ? [index] : []));
    const summaries = new Map<string, Summary>();
    let values = 0;
    for (const [key, { series, rows }] of found) {
      const row = columns.map((_, column) => rows[0][1 + 2 * column]);
      const counts = columns.map((_, column) => orZero(rows[0][2 + 2 * column]));
      const [most, all] = [Math.max(...counts), counts.reduce((sum, count) => sum + count)];
      values += all;
      if (most === 0) continue;
      if (tier === 0) {
        const totals = row.map((value, index) => (fields[index].fn === 'counter' ? NaN : value));
        const whole = [...totals, ...means.map((index) => counts[index] || NaN), most];
        summaries.set(key, { series, row: whole, mostSamples: all, counted: true });
      } else {
        const counted =
          counts.at(-1) === most &&
          means.every((index, nth) => counts[index] === counts[fields.length + nth]);
        summaries.set(key, { series, row, mostSamples: samplesOf(row), counted });
      }
    }
    await this.payFor(values);
    if (tier > 0) await this.weigh(summaries, means, tier, deviceIds, range);
    return summaries;
  }

  /** A mean of rollups is weighted by their counts, and only a subquery can add up products. */
  private async weigh(
    summaries: ReadonlyMap<string, Summary>,
    means: readonly number[],
    tier: number,
    deviceIds: readonly string[],
    range: Range,
  ): Promise<void> {
    const { columns, minutes } = this.layout.resolutions[tier];
    for (const [nth, index] of summaries.size > 0 ? means.entries() : []) {
      const countColumn = this.layout.fields.length + nth;
      const product = `${field(columns[index].name)}*${field(columns[countColumn].name)}`;
      const select = (from: string): string =>
        `SELECT sum("product") FROM (SELECT ${product} AS "product" ${from} GROUP BY *) GROUP BY *`;
      const found = await this.ask(tier, deviceIds, range, select);
      let values = 0;
      for (const [key, { row }] of summaries) {
        row[index] = (found.get(key)?.rows[0][1] ?? NaN) / row[countColumn];
        values += (2 * samplesOf(row)) / minutes;
      }
      await this.payFor(values);
    }
  }

  private payFor(values: number): Promise<void> {
    return acquireAll(this.walker.readAllowance, Math.floor(values / VALUES_PER_READ));
  }

  private measurement(tier: number): string {
    const { store } = this.walker;
    return measurementIn(store.targetOf(tier), this.layout.resolutions[tier].measurement);
  }

  private async ask(
    tier: number,
    deviceIds: readonly string[],
    { from, to }: Range,
    select: (from: string) => string,
  ): Promise<Map<string, Found>> {
    const found = new Map<string, Found>();
    if (deviceIds.length === 0 || from >= to) return found;
    const { store } = this.walker;
    const statement = select(fromDevices(store, tier, deviceIds, from, to));
    const [result] = await this.walker.paced(deviceIds.length, () =>
      store.client.query(store.targetOf(tier), [statement]),
    );
    for (const { tags = {}, values = [] } of result) {
      const key = seriesKey(tags);
      for (const [seconds, ...cells] of values) {
        const series = { deviceId: tags[this.layout.deviceTag], key };
        const entry = found.get(key) ?? { series, rows: [] };
        found.set(key, entry);
        const numbers = cells.map((cell) => (typeof cell === 'number' ? cell : NaN));
        entry.rows.push([Math.floor(Number(seconds) / 60), ...numbers]);
      }
    }
    return found;
  }
}

const orZero = (count: number): number => count || 0;
