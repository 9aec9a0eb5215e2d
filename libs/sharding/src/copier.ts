import { systemClock } from '#common';
import type { InfluxStore } from '#influx';
import { acquireAll, LocalAllowance } from '#leaky-bucket';
import {
  count,
  type Point,
  readAlongside,
  readPages,
  type Selection,
  type Table,
  writePoints,
} from './points';

const POINTS_PER_WRITE = 5000;

/** Reads come between the writes, and the allowance of that time would otherwise be lost. */
const BURST_SECONDS = 1;

/** A point this close to the end of its retention could expire between its read and its write. */
const EXPIRY_MARGIN_MINUTES = 2;

export interface Tally {
  /** Only those with points: a tsi1 index goes on listing a device that was deleted. */
  devices: number;
  /** Points that the old node holds for these devices. */
  points: number;
  /** Points that were written to the new node. */
  copied: number;
  /** Points for which the new node has other values, which are the newer ones and stay. */
  kept: number;
  /** Devices that were deleted from the old node. */
  deleted: number;
}

/** Some devices on their way from one node to another. */
export interface Batch {
  readonly from: InfluxStore;
  readonly to: InfluxStore;
  readonly tables: readonly Table[];
  readonly deviceIds: readonly string[];
  /** The old node's values are the newer ones. Otherwise they only fill gaps. */
  readonly overwrite: boolean;
}

const keyOf = ({ tags, timeNs }: Point): string => `${tags} ${String(timeNs)}`;

/** The fields that are yet to be written, and how many points differ and are left so. */
function compare(page: Point[], held: Point[], overwrite: boolean): { due: Point[]; kept: number } {
  const heldByKey = new Map(held.map((point) => [keyOf(point), point.fields]));
  const due: Point[] = [];
  let kept = 0;
  for (const point of page) {
    const there = heldByKey.get(keyOf(point));
    if (!there) {
      due.push(point);
      continue;
    }
    const differing = [...point.fields].filter(([name, value]) => there.get(name) !== value);
    const fields = new Map(differing.filter(([name]) => overwrite || !there.has(name)));
    if (fields.size > 0) due.push({ ...point, fields });
    if (fields.size < differing.length) kept++;
  }
  return { due, kept };
}

/** Copies devices at a pace, and proves each copy by reading it back. It writes only what differs. */
export class Copier {
  private readonly writes: LocalAllowance;
  private readonly reads: LocalAllowance;

  constructor(pointsPerSecond: number, seriesPerSecond: number) {
    this.writes = new LocalAllowance(systemClock, pointsPerSecond, BURST_SECONDS);
    this.reads = new LocalAllowance(systemClock, seriesPerSecond, BURST_SECONDS);
  }

  async measure(batch: Batch, tally: Tally): Promise<void> {
    const found: string[] = [];
    for (const table of batch.tables) {
      const { deviceIds, points } = await count(batch.from, await this.select(batch, table));
      found.push(...deviceIds);
      tally.points += points;
    }
    tally.devices += new Set(found).size;
  }

  /** Resolves only when the new node holds every value of the old one, or a newer one. */
  async copy(batch: Batch, tally: Tally): Promise<void> {
    const found: string[] = [];
    for (const table of batch.tables) {
      const selection = await this.select(batch, table);
      let values = 0;
      for await (const page of readPages(batch.from, selection)) {
        await this.copyPage(batch, selection, page, tally);
        for (const { fields } of page) values += fields.size;
      }
      const { deviceIds, values: counted } = await count(batch.from, selection);
      found.push(...deviceIds);
      if (counted !== values) {
        throw new Error(
          `InfluxDB at ${batch.from.client.url} counts ${counted} values in ${table.measurement} where ${values} were read. Stop whatever writes to it`,
        );
      }
    }
    tally.devices += new Set(found).size;
  }

  /** A node goes on showing expired points for a while, but none would take them. */
  private async select({ from, to, deviceIds }: Batch, table: Table): Promise<Selection> {
    await acquireAll(this.reads, deviceIds.length);
    const horizons = await Promise.all([from.horizon(table.tier), to.horizon(table.tier)]);
    return { table, deviceIds, fromMinute: Math.min(...horizons) + EXPIRY_MARGIN_MINUTES };
  }

  private async copyPage(
    { to, overwrite }: Batch,
    selection: Selection,
    page: Point[],
    tally: Tally,
  ): Promise<void> {
    const look = async (): Promise<ReturnType<typeof compare>> => {
      await acquireAll(this.reads, selection.deviceIds.length);
      return compare(page, await readAlongside(to, selection, page), overwrite);
    };
    const { due, kept } = await look();
    tally.points += page.length;
    tally.kept += kept;
    if (due.length === 0) return;

    for (let at = 0; at < due.length;) {
      const backfill = Math.min(POINTS_PER_WRITE, due.length - at);
      const granted = await this.writes.acquire({ live: 0, backfill });
      await writePoints(to, selection.table, due.slice(at, at + granted));
      at += granted;
      tally.copied += granted;
    }
    const missing = (await look()).due.at(0);
    if (missing) {
      const time = new Date(Number(missing.timeNs / 1_000_000n)).toISOString();
      const point = to.client.show(`${selection.table.measurement},${missing.tags} at ${time}`);
      throw new Error(`InfluxDB at ${to.client.url} took ${point}, but does not give it back`);
    }
  }
}
