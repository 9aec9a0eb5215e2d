// Lets the minutes and the journal expire, while the rollups, the events and the record stay.
import { SluiceError } from '#common';
import { COSTS, formatDuration } from '#config';
import { reviseLayouts } from '#control';
import { MINUTES_PER_DAY, MS_PER_MINUTE, type Tier } from '#readings';
import type { AdminStore } from '#storage';
import { holdsDevices, measurementsIn, totalOf } from './measurements';
import type { Shard } from './shard';

/** The growth of the disk is worked out from this many devices. */
const SAMPLED_DEVICES = 50;
/** What follows the prefix in the measurements that Sluice keeps for itself, or once kept. */
const OWN_RECORDS = /^_(writers|layout|placement|pauses|jobs)$/;

/** Where `sluice setup --keep-minutes` puts the rollups, unless the settings say. */
export const defaultRollupBucket = (minutesBucket: string): string =>
  `${minutesBucket.split('/')[0]}/rollups`;

/** Why a shard would lose more than minutes if those were kept for only so long. */
async function obstacleTo(shard: Shard, keepMinutes: number): Promise<string | undefined> {
  const { admin, control, meaning, settings } = shard;
  const { minutes, rollups } = await control.records.buckets();
  if (settings.ROLLUP_INTERVALS.length === 0) {
    return 'ROLLUP_INTERVALS is none, so no rollups would outlast the minutes';
  }
  if (minutes === rollups) {
    return `${minutes} holds the rollups too, so they would expire with the minutes. Set INFLUXDB_ROLLUP_BUCKET=${defaultRollupBucket(minutes)}`;
  }
  const rollupsKept = (await admin.keepMinutes(rollups)) ?? Infinity;
  if (rollupsKept < keepMinutes) {
    return `${rollups} keeps rollups for only ${formatDuration(rollupsKept)}. Lengthen its retention first`;
  }
  const stored = (await measurementsIn(shard, minutes)).map(({ name }) => name);
  const others = stored.filter((name) => !holdsDevices(settings, meaning.layouts, name));
  const hasData = others.length < stored.length;
  if (meaning.problems.length > 0 || meaning.partial || (hasData && !meaning.recorded)) {
    const unclosed = meaning.partial
      ? '. A migration builds no rollup before CLOSED_BEFORE, so leave that unset for it'
      : '';
    return `${rollups} does not hold all the rollups yet, so history would be lost. Stop every worker, run \`sluice migrate\` with INFLUXDB_ROLLUP_BUCKET=${settings.INFLUXDB_ROLLUP_BUCKET ?? rollups}, and then run this again${unclosed}`;
  }
  const foreign = others.filter(
    (name) => !OWN_RECORDS.test(name.replace(settings.MEASUREMENT_PREFIX, '')),
  );
  if (foreign.length === 0) return undefined;
  return `${minutes} also holds ${foreign.join(', ')}, which would expire too. If that is meant, set its retention with InfluxDB's own tools`;
}

/** Sets how long a shard keeps its minutes, and tells whether that changed. It throws if anything else would expire. */
export async function keepMinutesFor(
  shard: Shard,
  keepMinutes: number,
  dryRun: boolean,
): Promise<boolean> {
  const { admin, control, meaning } = shard;
  const obstacle = await obstacleTo(shard, keepMinutes);
  if (obstacle) throw new SluiceError('bad-settings', `The retention was not changed: ${obstacle}`);
  const { bucket } = admin.measurementOf(0);
  const changes = (await admin.keepMinutes(bucket)) !== keepMinutes;
  if (dryRun) return changes;
  // With a record, a worker that is not told where the rollups go refuses to start.
  if (!meaning.recorded) await reviseLayouts(control, (layout) => layout);
  if (changes) await admin.setKeepMinutes(bucket, keepMinutes);
  return changes;
}

export interface DiskGrowth {
  /** The journal and the minutes. */
  readonly minutesBytesPerDay: number;
  readonly rollupsBytesPerDay: number;
}

/** Estimates how fast a node's disk grows, from what a sample of its devices stored in the last day. */
export async function diskGrowth(admin: AdminStore, tiers: readonly Tier[]): Promise<DiskGrowth> {
  const all: string[] = [];
  for await (const id of admin.devices([admin.measurementOf(0)])) all.push(id);
  const deviceIds = all.filter((_, at) => at % Math.ceil(all.length / SAMPLED_DEVICES) === 0);
  const to = Math.ceil(admin.nowMs() / MS_PER_MINUTE);
  const growth = { minutesBytesPerDay: 0, rollupsBytesPerDay: 0 };
  for (const tier of deviceIds.length > 0 ? tiers : []) {
    const counts = await admin.count(admin.measurementOf(tier), {
      deviceIds,
      from: to - MINUTES_PER_DAY,
      to,
    });
    const values = (totalOf(counts, 'values') * all.length) / deviceIds.length;
    const bytes =
      values * (tier === 'journal' ? COSTS.diskBytesPerJournalValue : COSTS.diskBytesPerValue);
    growth[tier === 'journal' || tier === 0 ? 'minutesBytesPerDay' : 'rollupsBytesPerDay'] += bytes;
  }
  return growth;
}
