// What a support desk asks of one meter, and how it finds that meter's id.
import { z } from 'zod';
import { UsageError } from '#common';
import { formatMinute, fromRowValue, MINUTES_PER_DAY, MS_PER_MINUTE } from '#readings';
import { compareDeviceIds } from '#storage';
import type { Reading } from './inspect/history';
import { intervalOfReadings, latestReadings } from './inspect/intervals';
import type { MeterSeries } from './model/answer';
import { seriesNameOf } from './model/series-name';
import type { Reader } from './read/reader';

/** A series is reporting until it has been silent for this many intervals, and this many minutes. */
const SILENT_INTERVALS = 3;
const SILENT_MINUTES = 5;

export const METERS_QUERY = z.strictObject({
  q: z.string().default(''),
  limit: z.coerce.number<number | string>().int().min(1).max(1000).default(20),
});
export type MetersQuery = z.input<typeof METERS_QUERY>;

/** The first ids that contain `q`, in any case. An id that is just `q` is always among them. */
export async function findMeters(
  readers: readonly Reader[],
  query: MetersQuery,
): Promise<string[]> {
  const { data, error } = METERS_QUERY.safeParse(query);
  if (!data) {
    const [{ path, message }] = error.issues;
    throw new UsageError(`${path.join('.') || 'The query'}: ${message}`);
  }
  const { q, limit } = data;
  const found: string[] = [];
  for (const reader of readers) {
    const own: string[] = [];
    // The coarsest tier has every device that the others have, once its rollups are written.
    const tiers = [...new Set([0, reader.tiers.length - 1])];
    const ids = reader.queries.devices(tiers, { attempt: (request) => reader.paced(1, request) });
    for await (const id of ids) {
      const isWanted =
        id === q || (own.length < limit && id.toLowerCase().includes(q.toLowerCase()));
      if (isWanted && reader.owns(id)) own.push(id);
      if (own.length >= limit && compareDeviceIds(id, q) >= 0) break;
    }
    found.push(...own);
  }
  found.sort((a, b) => Number(b === q) - Number(a === q) || compareDeviceIds(a, b));
  return found.slice(0, limit);
}

/** Each series of a device, with its last reading and its interval. */
export async function seriesOfMeter(reader: Reader, deviceId: string): Promise<MeterSeries[]> {
  const { layout } = reader;
  const now = reader.queries.nowMs() / MS_PER_MINUTE;
  const lately = { from: Math.floor(now) - 2 * MINUTES_PER_DAY, to: Math.ceil(now) + 1 };
  const range = await reader.historyAround(lately);
  const bySeries = new Map<string, Reading[]>();
  for (const tier of reader.tiers.toReversed()) {
    for (const [key, readings] of await latestReadings(reader, tier, [deviceId], range))
      bySeries.set(key, readings);
  }
  return [...bySeries]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, readings]) => {
      const { from, to, isRollup, row } = readings[readings.length - 1];
      const interval = intervalOfReadings(readings);
      const values = layout.fields.map(
        (field, at) => [field.name, isRollup ? null : fromRowValue(field, row[at])] as const,
      );
      return {
        tags: seriesNameOf(layout, { deviceId, key }).tags,
        lastReading: { time: formatMinute(from, layout.zone), values: Object.fromEntries(values) },
        intervalMinutes: interval ?? null,
        reporting: now - to <= Math.max(SILENT_MINUTES, SILENT_INTERVALS * (interval ?? 0)),
      };
    });
}
