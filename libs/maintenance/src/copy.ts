// A copy takes points as they are stored, not as the settings describe them. Fields that have left
// USAGE_FIELDS, and what other programs added, would otherwise be lost.
import { InputError } from '#common';
import type { Hold } from '#control';
import type { Allowance } from '#leaky-bucket';
import { MS_PER_MINUTE } from '#readings';
import type { FieldTypes, Measurement, RawPoint } from '#storage';
import { countSelected, type PacedNode, pagesOf, totalOf } from './measurements';

/** A page of every series of so many devices is in memory at once. */
export const DEVICES_PER_COPY = 20;
const POINTS_PER_WRITE = 5000;
/** A point this close to the end of its retention could expire between its read and its write. */
const EXPIRY_MARGIN_MINUTES = 2;

/** A measurement on one node. */
interface Location {
  readonly node: PacedNode;
  readonly measurement: Measurement;
}

export interface Copy {
  readonly from: Location;
  readonly to: Location;
  readonly deviceIds: readonly string[];
  /** True if the source's values are the newer ones. Otherwise they only fill gaps. */
  readonly overwrite: boolean;
  /** Paces the writes. */
  readonly allowance: Pick<Allowance, 'acquire'>;
  /** Without a hold, the points are only counted. */
  readonly hold: Hold | undefined;
}

interface Copied {
  /** The devices that have points. A tsi1 index goes on listing a device that was deleted. */
  readonly deviceIds: string[];
  /** Points that the source holds for them. */
  points: number;
  /** Points that were written. */
  copied: number;
  /** Points for which the destination has other values, which stay. */
  kept: number;
}

export const minuteOf = ({ timeNs }: RawPoint): number => Number(timeNs / 60_000_000_000n);

const identityOf = ({ key, timeNs }: RawPoint): string => `${key} ${String(timeNs)}`;

async function typesAt({ node, measurement }: Location): Promise<FieldTypes> {
  const types = await node.reader.paced(0, () => node.admin.fieldTypes(measurement));
  for (const [name, found] of types) {
    // A query casts one type to the other, and does not say which points it did that to.
    if (new Set(found).size === 1) continue;
    throw new InputError(
      `InfluxDB has the field ${JSON.stringify(name)} of ${measurement.name} as ${found.join(' and ')} in different periods, so a copy could not keep its types. Rewrite it as one type first`,
    );
  }
  return types;
}

async function horizonAt({ node: { reader, admin }, measurement }: Location): Promise<number> {
  const kept = await reader.paced(0, () => admin.keepMinutes(measurement.bucket));
  return Math.ceil(admin.nowMs() / MS_PER_MINUTE - (kept ?? Infinity));
}

/** Gives the fields that must be written, and the number of points that differ and are left so. */
async function compare(
  { to, deviceIds, overwrite }: Copy,
  page: readonly RawPoint[],
): Promise<{ due: RawPoint[]; kept: number }> {
  const minutes = page.map(minuteOf).sort((a, b) => a - b);
  const selection = { deviceIds, from: minutes[0] - 1, to: minutes[minutes.length - 1] + 1 };
  const held = new Map<string, RawPoint['fields']>();
  for await (const points of pagesOf(to.node, to.measurement, selection)) {
    for (const point of points) held.set(identityOf(point), point.fields);
  }
  const due: RawPoint[] = [];
  let kept = 0;
  for (const point of page) {
    const there = held.get(identityOf(point));
    const differing = [...point.fields].filter(([name, value]) => there?.get(name) !== value);
    const fields = differing.filter(([name]) => overwrite || !there?.has(name));
    if (fields.length > 0) due.push({ ...point, fields: new Map(fields) });
    if (fields.length < differing.length) kept++;
  }
  return { due, kept };
}

async function writeAndReadBack(copy: Copy, types: FieldTypes, due: RawPoint[]): Promise<void> {
  const { node, measurement } = copy.to;
  for (let at = 0; at < due.length;) {
    copy.hold?.check();
    const backfill = Math.min(POINTS_PER_WRITE, due.length - at);
    const some = due.slice(at, at + (await copy.allowance.acquire({ live: 0, backfill })));
    await node.reader.paced(0, () => node.admin.writePoints(measurement, types, some));
    at += some.length;
  }
  const missing = (await compare(copy, due)).due.at(0);
  if (!missing) return;
  const time = new Date(Number(missing.timeNs / 1_000_000n)).toISOString();
  throw new InputError(
    `InfluxDB took ${measurement.name},${missing.key} at ${time}, but does not give it back`,
  );
}

/** Resolves once the destination holds every value that the source has. It writes only what differs. */
export async function copyPoints(copy: Copy): Promise<Copied> {
  const { from, to, deviceIds, hold } = copy;
  const types = await typesAt(from);
  // The source shows expired points for a while, but the destination could refuse them.
  const horizon = Math.min(await horizonAt(from), await horizonAt(to));
  const selection = { deviceIds, from: horizon + EXPIRY_MARGIN_MINUTES, to: Infinity };
  const result = { points: 0, copied: 0, kept: 0 };
  let valuesRead = 0;
  for await (const page of hold ? pagesOf(from.node, from.measurement, selection) : []) {
    const { due, kept } = await compare(copy, page);
    if (due.length > 0) await writeAndReadBack(copy, types, due);
    result.points += page.length;
    result.copied += due.length;
    result.kept += kept;
    for (const { fields } of page) valuesRead += fields.size;
  }

  const counts = await countSelected(from.node, from.measurement, selection);
  const values = totalOf(counts, 'values');
  if (!hold) result.points = totalOf(counts, 'points');
  else if (values !== valuesRead) {
    throw new InputError(
      `InfluxDB counts ${values} values in ${from.measurement.name} where ${valuesRead} were read. Stop whatever writes to it`,
    );
  }
  return { ...result, deviceIds: [...new Set(counts.map(({ series }) => series.deviceId))] };
}
