import { type Rows, type Tier } from '#readings';
import type { RecentMarks, Span } from '#storage';
import { MemoryJournal } from './memory-journal';

/** One row of one series. NaN is a field that the point does not have. */
export interface Point {
  readonly key: string;
  readonly minute: number;
  /** Only a point for a journal whose slots are seconds has one. */
  readonly second?: number;
  readonly values: readonly number[];
  readonly publishedAtMs?: number;
}

/** What InfluxDB holds, shared by all workers. A point that is written again merges by field. */
export class MemoryDatabase {
  journal = new MemoryJournal();
  private tiers = new Map<Tier, Map<string, Map<number, number[]>>>();
  private readonly marks: { writer: string; count: number; atMs: number }[] = [];

  /** A node with marks of its own. Shards share no series, so their points can share a table. */
  anotherShard(): MemoryDatabase {
    const shard = new MemoryDatabase();
    shard.tiers = this.tiers;
    shard.journal = this.journal;
    return shard;
  }

  /** By series key, then by minute. */
  tier(tier: Tier): Map<string, Map<number, number[]>> {
    if (!this.tiers.has(tier)) this.tiers.set(tier, new Map());
    return this.tiers.get(tier)!;
  }

  get(tier: Tier, key: string, minute: number): number[] | undefined {
    return this.tier(tier).get(key)?.get(minute);
  }

  put(tier: Tier, { key, minute, values }: Point): void {
    let rows = this.tier(tier).get(key);
    if (!rows) this.tier(tier).set(key, (rows = new Map<number, number[]>()));
    const old = rows.get(minute);
    rows.set(
      minute,
      values.map((value, column) => (old && Number.isNaN(value) ? old[column] : value)),
    );
  }

  rows(tier: Tier, { series, from, to }: Span): Rows {
    const rows = this.tier(tier).get(series.key);
    const answer: Rows = { minutes: [], values: [] };
    for (const minute of rows?.keys() ?? []) {
      if (minute >= from && minute < to) answer.minutes.push(minute);
    }
    for (const minute of answer.minutes.sort((a, b) => a - b)) {
      answer.values.push(...rows!.get(minute)!);
    }
    return answer;
  }

  mark(writer: string, count: number, atMs: number): void {
    this.marks.push({ writer, count, atMs });
  }

  recentMarks(sinceMs: number, reader: string): RecentMarks {
    const others = new Map<string, number>();
    let oldestOwn: number | undefined;
    for (const { writer, count, atMs } of this.marks) {
      if (atMs <= sinceMs) continue;
      if (writer === reader) oldestOwn ??= count;
      else others.set(writer, Math.max(count, others.get(writer) ?? 0));
    }
    return { others, oldestOwn };
  }

  /** As dropping the database and making it again. */
  clear(): void {
    this.tiers.clear();
    this.journal.series.clear();
    this.marks.length = 0;
  }
}
