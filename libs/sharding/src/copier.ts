import { InputError, systemClock } from '#common';
import { acquireAll, LocalAllowance } from '#leaky-bucket';
import type { ShardNode } from './nodes';
import {
  countPoints,
  type Point,
  readPages,
  readSpanOf,
  type Selection,
  type Table,
  writePoints,
} from './points';

const POINTS_PER_WRITE = 5000;

/** Reads come between the writes, so the allowance for that time is saved up and not lost. */
const BURST_SECONDS = 1;

/** A point this close to the end of its retention could expire between its read and its write. */
const EXPIRY_MARGIN_MINUTES = 2;

export interface CopyCounts {
  /** Devices that have points. A tsi1 index goes on listing a device that was deleted. */
  devices: number;
  /** Points that the old node holds for these devices. */
  points: number;
  /** Points that were written to the new node. */
  copied: number;
  /** Points for which the new node has other values, which are the newer ones and stay. */
  kept: number;
}

/** Some devices on their way from one node to another. */
export interface DeviceBatch {
  readonly from: ShardNode;
  readonly to: ShardNode;
  readonly tables: readonly Table[];
  readonly deviceIds: string[];
  /** True if the old node's values are the newer ones. Otherwise they only fill gaps. */
  readonly overwrite: boolean;
}

const keyOf = ({ tags, timeNs }: Point): string => `${tags} ${String(timeNs)}`;

/** Gives the fields that must be written, and the number of points that differ and are left so. */
function compare(page: Point[], held: Point[], overwrite: boolean): { due: Point[]; kept: number } {
  const heldByKey = new Map(held.map((point) => [keyOf(point), point.fields]));
  const due: Point[] = [];
  let kept = 0;
  for (const point of page) {
    const there = heldByKey.get(keyOf(point));
    const differing = [...point.fields].filter(([name, value]) => there?.get(name) !== value);
    const fields = new Map(differing.filter(([name]) => overwrite || !there?.has(name)));
    if (fields.size > 0) due.push({ ...point, fields });
    if (fields.size < differing.length) kept++;
  }
  return { due, kept };
}

/** Copies devices at a set rate. It writes only what differs, and reads every write back. */
export class Copier {
  private readonly writes: LocalAllowance;
  private readonly reads: LocalAllowance;

  constructor(
    pointsPerSecond: number,
    seriesPerSecond: number,
    private readonly dryRun = false,
  ) {
    this.writes = new LocalAllowance(systemClock, pointsPerSecond, BURST_SECONDS);
    this.reads = new LocalAllowance(systemClock, seriesPerSecond, BURST_SECONDS);
  }

  /**
   * Resolves with the number of devices once the new node holds every value of the old node, or a
   * newer one. A dry run only counts.
   */
  async copy(batch: DeviceBatch, counts: CopyCounts): Promise<number> {
    const { deviceIds } = batch;
    const [from, to] = [batch.from.store, batch.to.store];
    const found = new Set<string>();
    for (const table of batch.tables) {
      await acquireAll(this.reads, deviceIds.length);
      // The old node shows expired points for a while, but the new node would refuse them.
      const horizon = Math.min(await from.horizon(table.tier), await to.horizon(table.tier));
      const selection = { table, deviceIds, fromMinute: horizon + EXPIRY_MARGIN_MINUTES };
      let values = 0;
      for await (const page of this.dryRun ? [] : readPages(from, selection)) {
        await this.copyPage(batch, selection, page, counts);
        for (const { fields } of page) values += fields.size;
      }
      const stored = await countPoints(from, selection);
      for (const id of stored.deviceIds) found.add(id);
      if (this.dryRun) counts.points += stored.points;
      else if (stored.values !== values) {
        throw new InputError(
          `InfluxDB at ${from.client.url} counts ${stored.values} values in ${table.measurement} where ${values} were read. Stop whatever writes to it`,
        );
      }
    }
    counts.devices += found.size;
    return found.size;
  }

  private async copyPage(
    { to: { store: to }, overwrite }: DeviceBatch,
    selection: Selection,
    page: Point[],
    counts: CopyCounts,
  ): Promise<void> {
    const compareWithNewNode = async (): Promise<ReturnType<typeof compare>> => {
      await acquireAll(this.reads, selection.deviceIds.length);
      return compare(page, await readSpanOf(page, to, selection), overwrite);
    };
    const { due, kept } = await compareWithNewNode();
    counts.points += page.length;
    counts.kept += kept;
    if (due.length === 0) return;

    while (due.length > 0) {
      const backfill = Math.min(POINTS_PER_WRITE, due.length);
      const granted = await this.writes.acquire({ live: 0, backfill });
      await writePoints(to, selection.table, due.splice(0, granted));
      counts.copied += granted;
    }
    const missing = (await compareWithNewNode()).due.at(0);
    if (!missing) return;
    const time = new Date(Number(missing.timeNs / 1_000_000n)).toISOString();
    const detail = `took ${selection.table.measurement},${missing.tags} at ${time}, but does not give it back`;
    throw to.client.error({ kind: 'unavailable', detail });
  }
}
