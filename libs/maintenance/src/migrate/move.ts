// Rollups whose minutes have expired or are closed cannot be built again in another InfluxDB bucket,
// so everything is copied there first. The old points stay, and expire with their InfluxDB bucket.
import type { Hold } from '#control';
import type { Buckets } from '#storage';
import { copyPoints, DEVICES_PER_COPY } from '../copy';
import { devicesIn, holdsDevices, measurementsIn } from '../measurements';
import { leakAllowance, type Shard } from '../shard';

/** Copies a shard's data to where the settings put it, and gives how many points. Without a hold, it only counts. */
export async function moveData(shard: Shard, from: Buckets, hold?: Hold): Promise<number> {
  const { settings, control, meaning } = shard;
  const wanted = await control.wanted();
  const allowance = leakAllowance(shard);
  // The record says where workers last wrote. With none, they may have written to both.
  const overwrite = meaning.layouts.length > 0;
  const readings = [wanted, ...meaning.layouts].map(({ tiers }) => tiers[0].measurement);
  readings.push(`${settings.MEASUREMENT_PREFIX}_journal`);
  let points = 0;
  for (const part of ['minutes', 'rollups'] as const) {
    const bucket = wanted.buckets[part];
    for (const measurement of from[part] === bucket
      ? []
      : await measurementsIn(shard, from[part])) {
      const { name } = measurement;
      const belongsIn = readings.includes(name) ? 'minutes' : 'rollups';
      if (belongsIn !== part || !holdsDevices(settings, meaning.layouts, name)) continue;
      const ids: string[] = [];
      for await (const id of devicesIn(shard, [measurement])) ids.push(id);
      for (let at = 0; at < ids.length; at += DEVICES_PER_COPY) {
        const copied = await copyPoints({
          from: { node: shard, measurement },
          to: { node: shard, measurement: { bucket, name } },
          deviceIds: ids.slice(at, at + DEVICES_PER_COPY),
          overwrite,
          allowance,
          hold,
        });
        points += copied.points;
      }
    }
  }
  return points;
}
