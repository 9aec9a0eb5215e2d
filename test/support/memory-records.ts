import { type Clock, sleep } from '#common';
import {
  type Buckets,
  type Entry,
  type EntryFields,
  type Failure,
  type RecordStore,
  StoreError,
} from '#storage';

/** What one InfluxDB server holds. Several `MemoryRecords` share it, as several processes would. */
export class MemoryRecordServer {
  /** By InfluxDB bucket, oldest first. */
  readonly entries = new Map<string, Entry[]>();
  readonly keepMinutes = new Map<string, number>();
  formerPlacements: Entry[] = [];
  /** By tier, the columns in which it has values. */
  readonly columns: string[][] = [];
  /** By tier, each series' minutes. */
  readonly minutes: number[][][] = [];
  /** It takes no more series. */
  full = false;

  constructor(
    readonly clock: Clock,
    readonly url = 'memory',
  ) {}

  kept(bucket: string): Entry[] {
    const sinceMs = this.clock.wallMs() - 60_000 * (this.keepMinutes.get(bucket) ?? Infinity);
    return (this.entries.get(bucket) ?? []).filter(({ atMs }) => atMs >= sinceMs);
  }

  add(bucket: string, group: string, fields: EntryFields): boolean {
    const kept = this.kept(bucket);
    if (this.full && kept.every((entry) => entry.group !== group)) return false;
    // A real server's times have nanoseconds, so no two entries share one.
    const atMs = Math.max(this.clock.wallMs(), (kept.at(-1)?.atMs ?? 0) + 0.001);
    this.entries.set(bucket, [...kept, { group, atMs, fields }]);
    return true;
  }
}

/** One process's `RecordStore`. test/e2e/influxdb/records-port.e2e.ts holds it to InfluxDB's behaviour. */
export class MemoryRecords implements RecordStore {
  readonly measurement = 'usage_layout';
  readonly server: MemoryRecordServer;
  /** While they are set, reads or writes fail in this way. */
  readonly failing: { reads?: Failure['kind']; writes?: Failure['kind'] } = {};
  /** How long the answer to a read is on its way. */
  latencyMs = 0;
  reads = 0;
  /** The other policies of a database whose default policy the settings go by. */
  otherPolicies: string[] = [];

  constructor(
    server: MemoryRecordServer | Clock,
    private readonly named: Buckets = { minutes: 'db/autogen', rollups: 'db/autogen' },
    readonly url = server instanceof MemoryRecordServer ? server.url : 'memory',
  ) {
    this.server = server instanceof MemoryRecordServer ? server : new MemoryRecordServer(server);
  }

  get home() {
    return this.named.rollups;
  }

  nowMs = () => this.server.clock.wallMs();
  buckets = () => Promise.resolve(this.named);
  formerDefaults = () => Promise.resolve(this.otherPolicies);
  keepMinutes = (bucket: string) => this.answer(this.server.keepMinutes.get(bucket) ?? Infinity);
  canDelete = () => Promise.resolve(true);

  append(bucket: string, group: string, fields: EntryFields) {
    const kind = this.failing.writes;
    if (kind) return Promise.reject(new StoreError({ kind, detail: 'The write failed' }));
    return Promise.resolve(this.server.add(bucket, group, fields));
  }

  read(bucket: string, names: readonly string[], seconds = Infinity) {
    const entries = this.server.kept(bucket).flatMap((entry) => {
      const fields = Object.entries(entry.fields).filter(([name]) => names.includes(name));
      const isRecent = entry.atMs > this.nowMs() - 1000 * Math.ceil(seconds);
      return isRecent && fields.length > 0 ? { ...entry, fields: Object.fromEntries(fields) } : [];
    });
    return this.answer(entries);
  }

  readFormerPlacements = () => this.answer(this.server.formerPlacements);

  hasPoints(tier: number, column?: string, bucket?: string) {
    const own = tier > 0 ? this.named.rollups : this.named.minutes;
    const columns = ((bucket ?? own) === own && this.server.columns.at(tier)) || [];
    return this.answer(column ? columns.includes(column) : columns.length > 0);
  }

  sampleMinutes(tier: number, column: string) {
    const hasColumn = this.server.columns.at(tier)?.includes(column);
    const minutes = (hasColumn && this.server.minutes.at(tier)) || [];
    return this.answer(minutes.map((times) => times.toReversed()));
  }

  private async answer<T>(value: T): Promise<T> {
    this.reads++;
    const kind = this.failing.reads;
    if (kind) throw new StoreError({ kind, detail: 'The read failed' });
    if (this.latencyMs > 0) await sleep(this.server.clock, this.latencyMs);
    return value;
  }
}
