import { LAYOUT_SETTINGS, layoutOf, loadSettings } from '#config';
import {
  cellsOfEvent,
  encodeEvents,
  eventsOfJournal,
  journalPointsOf,
  judgeRaised,
  type Layout,
  type MeterEvent,
  minutesOfJournal,
  revisedMinutes,
  type Rows,
  type Series,
  seriesKey,
  tagsOf,
  type Tier,
} from '#readings';
import { bookRegisters } from '#registers';
import { reconcile, rowAt } from '#rollup';
import {
  type DeadLetterPort,
  Reader,
  type StoredState,
  type UnsettledJob,
  Usage,
  type UsageQuery,
  type UsageSource,
} from '#usage';
import { MemoryNode } from './memory-node';
import { FakeClock } from './fake-clock';

export const minuteOf = (iso: string) => Date.parse(iso) / 60_000;
export const isoOf = (minute: number) =>
  new Date(minute * 60_000).toISOString().replace('.000', '');
export const DAY = 1440;
export const T = minuteOf('2024-03-05T00:00Z');
/** A range in minutes after `T`. */
export const span = (from: number, to: number) => ({ from: isoOf(T + from), to: isoOf(T + to) });

/** A reading's epoch minute, which may have a fraction, and its fields. NaN is no value. */
export type Sent = readonly [minute: number, ...values: number[]];

/** Readings at a steady interval, from some minutes after `T` up to others. */
export function steady(
  step: number,
  from: number,
  to: number,
  valueAt: (offset: number) => number | number[] = () => 1,
): Sent[] {
  return Array.from({ length: Math.ceil((to - from) / step) }, (_, at) => {
    const offset = from + at * step;
    return [T + offset, ...[valueAt(offset)].flat()];
  });
}

/** Leaves out the readings from some minutes after `T` up to others. */
export const without = (readings: readonly Sent[], from: number, to: number) =>
  readings.filter(([minute]) => minute < T + from || minute >= T + to);

const UNLIMITED = { acquire: ({ backfill }: { backfill: number }) => Promise.resolve(backfill) };
const EVER = { from: -Infinity, to: Infinity };

/** Meters whose readings are stored in memory as a worker would store them, with the service over them. */
export class MemoryFleet implements UsageSource {
  readonly layout: Layout;
  readonly nodes: MemoryNode[];
  readonly usage = new Usage(this);
  now = T + 400 * DAY;
  stored: Partial<StoredState> = {};
  unsettled: UnsettledJob[] | Error = [];
  deadLetters: DeadLetterPort | undefined;

  constructor(env: Record<string, string> = {}, shards = 1) {
    const given = { ROLLUP_INTERVALS: '5m,1h,1d', ...env };
    this.layout = layoutOf(
      loadSettings(LAYOUT_SETTINGS, { env: given, directory: __dirname }).settings,
    );
    const clock = Object.assign(new FakeClock(), { wallMs: () => this.nowMs() });
    this.nodes = Array.from({ length: shards }, () => new MemoryNode(this.layout, clock));
  }

  /** Stores the readings of a series such as `a,site=north`, as published some minutes after their stamps. */
  send(name: string, readings: readonly Sent[], delayMinutes = 0): this {
    const { layout } = this;
    const { journal } = layout;
    const series = this.seriesOf(name);
    const { database } = this.nodeOf(series.deviceId);
    const events: MeterEvent[] = [];
    for (const [time, ...values] of readings) {
      const [minute, second] = [Math.floor(time + 1e-6), Math.round(time * 60) % 60];
      const point = { key: series.key, minute, values };
      const seconds = [journal?.slotSeconds === 1 ? second : 0];
      const publishedAtMs = Math.round((time + delayMinutes) * 60_000);
      const run = { series, minutes: [minute], values, seconds, publishedAtMs };
      if (journal) database.journal.put(point, journalPointsOf(journal, run).nanoseconds[0]);
      else database.put(0, point);
    }
    if (journal) {
      const points = database.journal.points({ series, ...EVER });
      this.put(series, 0, minutesOfJournal(journal, points));
      events.push(...eventsOfJournal(journal, series, points, -Infinity, Infinity));
      const revised = revisedMinutes(journal, points, [...new Set(points.minutes)]);
      events.push(
        ...judgeRaised(layout, series, points, revised).flatMap(({ event }) => event ?? []),
      );
    }

    const minutes = { series, ...database.rows(0, { series, ...EVER }), crowded: [] };
    const { windows } = this.readers()[0];
    const never = {
      horizons: windows.map(() => -Infinity),
      closedBefore: -Infinity,
      meaningFrom: -Infinity,
    };
    const { best } = reconcile(
      { layout, windows, range: EVER, ...never },
      { series, tiers: [minutes] },
    );
    for (const [tier, rows] of best.entries()) {
      database.tier(tier).delete(series.key);
      this.put(series, tier, rows);
    }
    database.tier('events').delete(series.key);
    return this.addEvents(name, [...events, ...bookRegisters(layout, minutes).events]);
  }

  addEvents(name: string, events: readonly Omit<MeterEvent, 'series'>[]): this {
    const series = this.seriesOf(name);
    const cells = events.map((event) => cellsOfEvent({ ...event, series }));
    this.put(series, 'events', encodeEvents(this.layout.fields, series, cells));
    return this;
  }

  /** Removes what some tiers hold from some minutes after `T` up to others, as a lost file would. */
  lose(tiers: readonly Tier[], from: number, to: number): this {
    for (const { database } of this.nodes) {
      const stored = tiers.map((tier) =>
        tier === 'journal' ? database.journal.series : database.tier(tier),
      );
      for (const rows of stored.flatMap((bySeries) => [...bySeries.values()])) {
        for (const minute of rows.keys())
          if (minute >= T + from && minute < T + to) rows.delete(minute);
      }
    }
    return this;
  }

  /** Lets the journal and the minutes expire up to some minutes after `T`. */
  expireBefore(offset: number): this {
    for (const node of this.nodes)
      node.keep = { minutes: this.now - T - offset, rollups: Infinity };
    return this.lose(['journal', 0], -Infinity, offset);
  }

  async rows(query: UsageQuery) {
    return (await this.usage.totals(query)).rows;
  }

  /** For each row, its first value and then its warnings' kinds. */
  async brief(query: UsageQuery) {
    const rows = await this.rows(query);
    return rows.map(({ values, warnings }) => [
      Object.values(values)[0],
      ...new Set(warnings.map(({ kind }) => kind)),
    ]);
  }

  /** The warnings of all rows, as one text. */
  async says(query: UsageQuery) {
    return (await this.rows(query))
      .flatMap(({ warnings }) => warnings.map(({ text }) => text))
      .join('; ');
  }

  nowMs() {
    return this.now * 60_000;
  }

  readers(signal?: AbortSignal) {
    return this.nodes.map(
      (queries) =>
        new Reader({
          queries,
          allowance: UNLIMITED as never,
          owns: (id) => this.nodeOf(id) === queries,
          signal,
        }),
    );
  }

  async state(): Promise<StoredState> {
    const horizons = (await this.readers()[0].horizons()).map((horizon) => horizon ?? -Infinity);
    return {
      horizons,
      misfits: [],
      notes: [],
      meaningFrom: -Infinity,
      closedBefore: -Infinity,
      ...this.stored,
    };
  }

  jobs() {
    return this.unsettled instanceof Error
      ? Promise.reject(this.unsettled)
      : Promise.resolve(this.unsettled);
  }

  private seriesOf(name: string): Series {
    const tags = tagsOf(`${this.layout.deviceTag}=${name}`);
    return { deviceId: tags[this.layout.deviceTag], key: seriesKey(tags) };
  }

  private nodeOf(deviceId: string) {
    return this.nodes[deviceId.charCodeAt(deviceId.length - 1) % this.nodes.length];
  }

  private put(series: Series, tier: Tier, rows: Rows) {
    const { database } = this.nodeOf(series.deviceId);
    rows.minutes.forEach((minute, row) =>
      database.put(tier, { key: series.key, minute, values: rowAt(rows, row) }),
    );
  }
}
