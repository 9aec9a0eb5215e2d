import { endPoints } from '../scan/ends';
import { batchesOf, finestKept, type Query } from '../scan/query';
import { type Batch, devicesOf, type Selected } from '../scan/select';

/**
 * The last point before the range of each device that has one. Where its minutes have expired,
 * that is a rollup, which is stamped with the start of the reading's window.
 */
export async function lastSeen({ reader, deviceIds, range }: Batch): Promise<Selected[]> {
  const before = { from: (await reader.historyAround(range)).from, to: range.from };
  const latest = new Map<string, Selected>();
  for (const tier of reader.tiers) {
    const unseen = deviceIds.filter((id) => !latest.has(id));
    // The window in which the range begins may hold only later readings.
    const span = { ...before, to: reader.windows[tier].start(before.to) };
    for (const point of await endPoints({ reader, tier, deviceIds: unseen, range: span }, 'last')) {
      const { deviceId } = point.series;
      if (point.minute > (latest.get(deviceId)?.minute ?? -Infinity)) latest.set(deviceId, point);
    }
  }
  return deviceIds.flatMap((id) => latest.get(id) ?? []);
}

/** Gives, a batch at a time, the last point of each device that reported before the range and not in it. */
export async function* silentDevicesOf(query: Query): AsyncGenerator<Selected[]> {
  const { range, readers, warn } = query;
  const tier = finestKept(query);
  if (await readers[0].listsOnlyTheRange()) {
    warn('InfluxDB 3 is not searched outside the range, so no silent device can be found');
  }
  for await (const [reader, deviceIds] of batchesOf(query, Infinity)) {
    const found = await endPoints({ reader, tier, deviceIds, range }, 'first');
    const heard = new Set(devicesOf(found));
    yield await lastSeen({ reader, range, deviceIds: deviceIds.filter((id) => !heard.has(id)) });
  }
}
