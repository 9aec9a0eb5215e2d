import { closedBeforeOf, layoutOf, loadSettings } from '#config';
import { claimLayout, ControlRecord, describeStored, reviseLayouts } from '#control';
import { LocalAllowance } from '#leaky-bucket';
import {
  deletePoints,
  MAINTENANCE_SETTINGS,
  type MaintenanceSettings,
  migrate,
  type OpenShards,
  type Shard,
  verify,
  VerifySummary,
} from '#maintenance';
import { decodeEvents, type Run } from '#readings';
import { Cache, type Finding, RollupWriter, Touched } from '#rollup';
import { BatchWriter, Connection, type PointSelection, type Range } from '#storage';
import { type Doubt, Reader } from '#usage';
import { MemoryDatabase } from '../simulation/memory-database';
import { MemoryAdmin, type OtherMeasurements } from './memory-admin';
import { MemoryNode } from './memory-node';
import { MemoryRecords, MemoryRecordServer } from './memory-records';
import { FakeClock } from './fake-clock';

export const DAY = 1440;
/** Midnight before the noon at which a `FakeClock` starts. */
export const TODAY = Date.UTC(2026, 6, 1) / 60_000;

const seriesOf = (deviceId: string) => ({ deviceId, key: `device_id=${deviceId}` });

/**
 * An installation in memory, on a fake clock: one node, its record, a worker's rollups, and the
 * commands that change stored data. Rows are kept by position, so its settings may change only in
 * ways that keep the tiers and their columns.
 */
export class MemorySite {
  readonly clock = new FakeClock();
  readonly database = new MemoryDatabase();
  readonly records = new MemoryRecordServer(this.clock);
  /** How long the minutes and the rollups are kept. */
  readonly keep = { minutes: Infinity, rollups: Infinity };
  /** Is given each shard as it is opened, so that a test can make its ports fail. */
  onOpen: ((shard: Shard) => void) | undefined;
  private readonly others: OtherMeasurements = new Map();
  private writers = 0;

  constructor(public env: Record<string, string> = {}) {}

  get settings(): MaintenanceSettings {
    const env = {
      INFLUXDB_URL: 'http://127.0.0.1:1',
      INFLUXDB_BUCKET: 'minutes',
      INFLUXDB_ROLLUP_BUCKET: 'rollups',
      INFLUXDB_READ_RATE: '1000000',
      ROLLUP_INTERVALS: '5m,1d',
      JOURNAL: 'off',
      ...this.env,
    };
    return loadSettings(MAINTENANCE_SETTINGS, { env, directory: __dirname }).settings;
  }

  get horizon() {
    return Math.ceil(this.clock.wallMs() / 60_000 - this.keep.minutes);
  }

  readonly open: OpenShards = async (settings, use) => {
    const node = new MemoryNode(layoutOf(settings), this.clock, this.database);
    node.keep = this.keep;
    const records = new MemoryRecords(this.records, { minutes: 'minutes', rollups: 'rollups' });
    const control = new ControlRecord(records, settings, this.clock);
    const meaning = await describeStored(control);
    const { meaningFrom, bookingFrom } = meaning;
    const writer = `writer ${this.writers++}`;
    const store = Object.assign(node.store, { meaningFrom, bookingFrom, writer });
    store.horizons = [this.horizon];
    const allowance = new LocalAllowance(this.clock, settings.INFLUXDB_READ_RATE, 1);
    const reader = new Reader({ queries: node, allowance });
    const admin = new MemoryAdmin(node, this.others);
    const unstoredFields = () => Promise.resolve([]);
    const shard = {
      name: 'memory',
      settings,
      reader,
      store,
      admin,
      control,
      meaning,
      unstoredFields,
    };
    this.onOpen?.(shard);
    return use([shard]);
  };

  /** Moves the clock until some work has ended. */
  async through<T>(work: Promise<T>): Promise<T> {
    let done = false;
    const ended = work.finally(() => (done = true));
    ended.catch(() => undefined);
    // Work that has set no timer may only be waiting for its turn in the event loop.
    const isIdle = () => done || this.clock.pendingTimers === 0;
    for (
      let turn = 0;
      turn < 10_000 && (await this.clock.advanceUntil(isIdle, 3_600_000));
      turn++
    ) {
      if (done as boolean) return ended;
    }
    throw new Error('It never ended');
  }

  withShard<T>(use: (shard: Shard) => Promise<T>): Promise<T> {
    return this.through(this.open(this.settings, ([shard]) => use(shard)));
  }

  /** Stores readings as a worker that has just started does. It throws if one would refuse to start. */
  write(deviceId: string, readings: Record<number, number | number[]>): Promise<void> {
    return this.withShard(async ({ reader, store, control, settings }) => {
      const { problems } = await claimLayout(control);
      if (problems.length > 0) throw new Error(problems.join('\n'));
      const { layout, readAllowance } = reader;
      const connection = new Connection({
        clock: this.clock,
        signal: new AbortController().signal,
      });
      const shared = { layout, store, connection, cache: new Cache(layout, 1e6), settleMs: 0 };
      const rollupWriter = new RollupWriter({ ...shared, readAllowance });
      rollupWriter.closedBefore = closedBeforeOf(settings) ?? -Infinity;
      await rollupWriter.start();
      const minutes = Object.keys(readings).map(Number);
      const run: Run = {
        series: seriesOf(deviceId),
        minutes,
        values: Object.values(readings).flat(),
      };
      const touched = new Touched();
      await new BatchWriter(0, shared).deliver({
        slices: [{ run, from: 0, to: minutes.length }],
        onWritten(slices, fault) {
          for (const slice of fault ? [] : slices)
            touched.addRows(slice, rollupWriter.firstWindows);
        },
      });
      await rollupWriter.roll(touched);
    });
  }

  /** Keeps the minutes for so long, and removes those that are older. */
  expire(keepMinutes: number) {
    this.keep.minutes = keepMinutes;
    this.removeMinutes({ from: -Infinity, to: this.horizon });
  }

  /** Gives a function that puts them back, as when a storage shard opens again. */
  removeMinutes({ from, to }: Range): () => void {
    const removed = [...this.database.tier(0)].flatMap(([key, rows]) =>
      [...rows]
        .filter(([minute]) => minute >= from && minute < to)
        .map(([minute, values]) => ({ key, minute, values })),
    );
    for (const { key, minute } of removed) this.database.tier(0).get(key)!.delete(minute);
    return () => removed.forEach((point) => this.database.put(0, point));
  }

  put(tier: number, deviceId: string, minute: number, values: number[]) {
    this.database.put(tier, { key: seriesOf(deviceId).key, minute, values });
  }

  /** One column of a device's rows, by minute. */
  column(tier: number, deviceId: string, column = 0): [number, number][] {
    const rows = [...(this.database.tier(tier).get(seriesOf(deviceId).key) ?? [])];
    return rows.sort(([a], [b]) => a - b).map(([minute, values]) => [minute, values[column]]);
  }

  days(deviceId: string, column = 0): number[] {
    return this.column(2, deviceId, column).map(([, value]) => value);
  }

  events(deviceId: string) {
    const series = seriesOf(deviceId);
    const rows = this.database.rows('events', { series, from: -Infinity, to: Infinity });
    return decodeEvents(this.settings.USAGE_FIELDS, { series, ...rows });
  }

  async verify({ repair = false, range = { from: TODAY - 60 * DAY, to: TODAY + DAY } } = {}) {
    const summary = new VerifySummary();
    const findings: (Finding | Doubt)[] = [];
    const onFindings = (found: readonly (Finding | Doubt)[]) =>
      Promise.resolve(void findings.push(...found));
    await this.withShard((shard) =>
      verify([shard], { range, only: undefined, repair, summary, onFindings }),
    );
    return { summary, differences: findings.filter((one) => 'tier' in one) };
  }

  migrate() {
    return this.through(
      migrate({ settings: this.settings, approve: () => Promise.resolve(true) }, this.open),
    );
  }

  delete(selection: Partial<PointSelection>) {
    const job = {
      settings: this.settings,
      selection: { deviceIds: ['a'], from: -Infinity, to: Infinity, ...selection },
      approve: () => Promise.resolve(true),
      warn: () => undefined,
    };
    return this.through(deletePoints(job, this.open));
  }

  /** Stores a register, the layout's last field, as the releases before 0.2.0 booked it: at its readings. */
  async writeAsEarlierRelease(deviceId: string, readings: Record<number, number[]>) {
    let previous: number | undefined;
    for (const [at, values] of Object.entries(readings)) {
      const minute = Number(at);
      const level = values.at(-1)!;
      const row = [...values.slice(0, -1), level - (previous ?? level), 1];
      previous = level;
      this.put(0, deviceId, minute, values);
      for (const [tier, length] of [
        [1, 5],
        [2, DAY],
      ]) {
        const start = minute - (minute % length);
        const old = this.database.get(tier, seriesOf(deviceId).key, start);
        this.put(
          tier,
          deviceId,
          start,
          row.map((value, column) => value + (old?.[column] ?? 0)),
        );
      }
    }
    const oldRegisters = [this.settings.USAGE_FIELDS.at(-1)!.name];
    await this.withShard(({ control }) =>
      reviseLayouts(control, (layout) => ({ ...layout, oldRegisters, registerGap: '7d' })),
    );
  }
}
