// Rollups whose minutes have expired or are closed cannot be built again in another InfluxDB bucket,
// so everything is copied there first. The old points stay, and expire with their InfluxDB bucket.
import type { Hold } from '#control';
import { type Buckets, Copier, type Measurement } from '#storage';
import { holdsDevices, measurementsIn, type Shard } from '../shard';
import { Writer } from '../writer';

/** A page of every series in a batch is in memory at once. */
const DEVICES_PER_BATCH = 20;

/** Where the journal is stored, or was if the settings no longer have one. */
export const journalOf = ({ admin, settings }: Shard): Measurement => ({
  bucket: admin.measurementOf(0).bucket,
  name: `${settings.MEASUREMENT_PREFIX}_journal`,
});

/** Copies a shard's data to where the settings put it, and gives how many points. Without a hold, it only counts. */
export async function moveData(shard: Shard, from: Buckets, hold?: Hold): Promise<number> {
  const { reader, admin, control, meaning } = shard;
  const to = await control.records.buckets();
  const { allowance } = new Writer(shard, { besideWorkers: false });
  const readings = [
    journalOf(shard).name,
    reader.layout.resolutions[0].measurement,
    ...meaning.layouts.map(({ layout }) => layout.tiers[0].measurement),
  ];
  let points = 0;
  for (const part of (['minutes', 'rollups'] as const).filter((one) => from[one] !== to[one])) {
    for (const measurement of await measurementsIn(shard, from[part])) {
      const { name } = measurement;
      if (!holdsDevices(shard, name) || readings.includes(name) !== (part === 'minutes')) continue;
      const copier = new Copier(
        { admin, measurement },
        { admin, measurement: { bucket: to[part], name } },
        {
          // The record says where workers last wrote. With none, they may have written to both.
          overwrite: meaning.layouts.length > 0,
          dryRun: !hold,
          paced: (series, request) => reader.paced(series, request),
          permit: (count) => allowance.acquire({ live: 0, backfill: count }),
        },
      );
      const batch: string[] = [];
      const copyBatch = async (): Promise<void> => {
        hold?.check();
        points += (await copier.copy(batch.splice(0))).points;
      };
      for await (const id of admin.devices([measurement], {
        attempt: (request) => reader.paced(0, request),
      })) {
        if (batch.push(id) === DEVICES_PER_BATCH) await copyBatch();
      }
      if (batch.length > 0) await copyBatch();
    }
  }
  return points;
}
