import { type Clock, systemClock } from '#common';
import { type Layout, type Series, tagsOf, type Tier } from '#readings';
import {
  type Answer,
  type Call,
  compareDeviceIds,
  type End,
  type JournalVersions,
  type Periods,
  type QueryStore,
  type Range,
  type Selection,
  type StoredRun,
} from '#storage';
import { MemoryDatabase } from '../simulation/memory-database';
import { MemoryStore } from '../simulation/memory-store';

const added = (values: number[]) => values.reduce((sum, value) => sum + value);
const FUNCTIONS: Record<Call['fn'], (values: number[]) => number> = {
  count: (values) => values.length,
  sum: added,
  mean: (values) => added(values) / values.length,
  min: (values) => values.reduce((a, b) => Math.min(a, b)),
  max: (values) => values.reduce((a, b) => Math.max(a, b)),
  last: (values) => values[values.length - 1],
};

/**
 * An InfluxDB node in memory. It answers queries from the database that its `store` writes to.
 * test/e2e/influxdb/ports.e2e.ts holds it to the same contract as InfluxDB.
 */
export class MemoryNode implements QueryStore {
  readonly store: MemoryStore;
  /** The retention of the journal and the minutes, and that of the rest. It removes no point. */
  keep: { minutes?: number; rollups?: number } = { minutes: Infinity, rollups: Infinity };

  constructor(
    readonly layout: Layout,
    private readonly clock: Clock = systemClock,
    readonly database = new MemoryDatabase(),
  ) {
    this.store = new MemoryStore(clock, database);
    this.store.fields = layout.fields;
    this.store.slotSeconds = layout.journal?.slotSeconds ?? 60;
  }

  nowMs() {
    return this.clock.wallMs();
  }

  searchesHistory() {
    return Promise.resolve(true);
  }

  keepMinutes(tier: Tier) {
    return Promise.resolve(this.keep[tier === 0 || tier === 'journal' ? 'minutes' : 'rollups']);
  }

  async *devices(tiers: readonly Tier[]): AsyncGenerator<string, undefined> {
    const ids = tiers.flatMap((tier) => this.seriesAt(tier).map(({ deviceId }) => deviceId));
    yield* await Promise.resolve([...new Set(ids)].sort(compareDeviceIds));
  }

  tagKeys(tier: Tier) {
    const keys = this.seriesAt(tier).flatMap(({ key }) => Object.keys(tagsOf(key)));
    return Promise.resolve([...new Set(keys)].sort());
  }

  points(selection: Selection<Exclude<Tier, 'journal'>>): Promise<StoredRun[]> {
    return Promise.resolve(
      this.select(selection).map((rows) => ({
        series: rows[0].series,
        minutes: rows.map(({ minute }) => minute),
        values: rows.flatMap(({ cells }) => cells),
        crowded: [],
      })),
    );
  }

  versions(deviceIds: readonly string[], range: Range): Promise<JournalVersions[]> {
    const runs = this.seriesAt('journal', deviceIds).map((series) => ({
      series,
      ...this.database.journal.points({ series, ...range }),
    }));
    return Promise.resolve(runs.filter(({ minutes }) => minutes.length > 0));
  }

  ends(selection: Selection<Tier>, end: End, count: number) {
    return Promise.resolve(
      this.select(selection).flatMap((rows) =>
        end === 'first' ? rows.slice(0, count) : rows.slice(-count),
      ),
    );
  }

  registerEnds(deviceIds: readonly string[], range: Range, field: number, end: End, count: number) {
    const zeroCounts = this.layout.fields[field].mode !== undefined;
    return Promise.resolve(
      this.select({ tier: 0, deviceIds, range }).flatMap((rows) => {
        const readings = rows
          .map((row) => ({ ...row, cells: [row.cells[field]] }))
          .filter(({ cells: [value] }) => value || (zeroCounts && value === 0));
        return end === 'first' ? readings.slice(0, count) : readings.slice(-count);
      }),
    );
  }

  aggregate(selection: Selection<Tier>, calls: readonly Call[], periods: Periods) {
    const answers = this.grouped(selection, periods).flatMap(({ rows, ...group }) => {
      const inputs = calls.map(({ column }) => known(rows.map((cells) => cells[column])));
      const cells = calls.map(({ fn }, at) =>
        inputs[at].length > 0 || fn === 'count' ? FUNCTIONS[fn](inputs[at]) : NaN,
      );
      return inputs.some(({ length }) => length > 0) ? { ...group, cells } : [];
    });
    return Promise.resolve(answers);
  }

  sumOfProducts(selection: Selection, [a, b]: readonly [number, number], periods: Periods) {
    const answers = this.grouped(selection, periods).flatMap(({ rows, ...group }) => {
      const products = known(rows.map((cells) => cells[a] * cells[b]));
      return products.length > 0 ? { ...group, cells: [added(products)] } : [];
    });
    return Promise.resolve(answers);
  }

  /** The rows of each series in each period. */
  private grouped(selection: Selection<Tier>, { minutes, origin }: Periods) {
    const startOf = (minute: number) =>
      Math.floor(origin + Math.floor((minute - origin) / minutes) * minutes);
    return this.select(selection, true).flatMap((points) => {
      const groups = new Map<number, number[][]>();
      for (const { minute, cells } of points) {
        if (!groups.get(startOf(minute))?.push(cells)) groups.set(startOf(minute), [cells]);
      }
      return [...groups].map(([minute, rows]) => ({ series: points[0].series, minute, rows }));
    });
  }

  private seriesAt(tier: Tier, deviceIds?: readonly string[]): Series[] {
    const stored = tier === 'journal' ? this.database.journal.series : this.database.tier(tier);
    const wanted = deviceIds && new Set(deviceIds);
    return [...stored.keys()]
      .sort()
      .map((key) => ({ key, deviceId: tagsOf(key)[this.layout.deviceTag] }))
      .filter(({ deviceId }) => wanted?.has(deviceId) ?? true);
  }

  /** The rows of each series that has any. Those of the journal are dated to the second if `exactly`. */
  private select({ tier, deviceIds, range }: Selection<Tier>, exactly = false): Answer[][] {
    const rowsOf = (series: Series): [number, readonly number[]][] =>
      tier === 'journal'
        ? ascending(this.database.journal.series.get(series.key)!).flatMap(([minute, points]) =>
            ascending(points).map(([ns, cells]): [number, readonly number[]] => [
              minute + ns / 60e9,
              cells,
            ]),
          )
        : ascending(this.database.tier(tier).get(series.key)!);
    return this.seriesAt(tier, deviceIds)
      .map((series) =>
        rowsOf(series)
          .filter(([time]) => time >= range.from && time < range.to)
          .map(([time, cells]) => ({
            series,
            minute: exactly ? time : Math.floor(time),
            cells: [...cells],
          })),
      )
      .filter((rows) => rows.length > 0);
  }
}

const ascending = <T>(map: Map<number, T>) => [...map].sort(([a], [b]) => a - b);
const known = (values: number[]) => values.filter((value) => !Number.isNaN(value));
