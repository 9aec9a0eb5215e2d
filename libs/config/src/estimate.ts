import { type JournalMode, MINUTES_PER_DAY, slotSecondsOf } from '#readings';
import { COSTS } from './costs';

const MIB = 1024 * 1024;
/** Live data gets four fifths of the rate while there is backfill. */
const LIVE_SHARE = 0.8;
/** A worker can use one core, and needs the rest of it to catch up after an outage. */
const MOST_CORES_PER_WORKER = 0.7;
/** Beyond this, a worker and InfluxDB that share two cores have too little left to catch up. */
const MOST_OF_TWO_CORES = 1.2;
const MOST_DEVICES_ON_1X = 100_000;
const MOST_SERIES_ON_1X = 1_000_000;
const NO_FACTORS = { worker: 1, influx: 1 };
/** This must match MemoryMax in deploy/sluice.service. */
const UNIT_MEMORY_MIB = 768;
/** What the two threads of a simple mapping add, by the benchmark's workload `mapping`. */
const MAPPING_THREADS_MIB = 50;

export interface Workload {
  readonly meters: number;
  readonly fields: number;
  readonly intervalMinutes: number;
  readonly tierMinutes: readonly number[];
  readonly journal?: JournalMode;
  readonly recollectMinutes: number;
  readonly recollectMeters: number;
  readonly rate: number;
  readonly capacityPoints: number;
  readonly retentionMinutes: number;
  /** The time that the mapping takes for each point, if there is one. */
  readonly mappingMicros?: number;
}

export interface Estimate {
  readonly livePointsPerSecond: number;
  /** This includes the mapping's threads. */
  readonly workerCores: number;
  readonly influxCores: number;
  readonly mappingMicros?: number;
  readonly workerMemoryMib: number;
  readonly diskMibPerDay: number;
  /** The part of that which goes on growing when the minutes and the journal expire. */
  readonly rollupsMibPerDay: number;
  /** In InfluxDB, with one set of tags to a meter. */
  readonly series: number;
  readonly recollection?: {
    readonly points: number;
    /** Null when live data alone uses up the rate. */
    readonly drainMinutes: number | null;
    readonly retentionMinutes: number;
    readonly workerCores: number;
    readonly influxCores: number;
  };
  readonly warnings: readonly string[];
  readonly suggestedSettings: Readonly<Record<string, number>>;
}

/** Rounds up to two significant digits. */
function roundUp(value: number): number {
  const step = 10 ** Math.max(0, Math.floor(Math.log10(value)) - 1);
  return Math.ceil(value / step) * step;
}

/** Works out what a workload costs on one shard, and which settings suit it. */
export function estimate(workload: Workload): Estimate {
  const { meters, fields, intervalMinutes, tierMinutes, rate, retentionMinutes } = workload;
  const hasJournal = (workload.journal ?? 'off') !== 'off';
  const factors = hasJournal ? COSTS.journal : { live: NO_FACTORS, backfill: NO_FACTORS };
  // With a journal the minutes are computed, cached and read back as a rollup's are.
  const computedTiers = tierMinutes.length + Number(hasJournal);
  const series = meters * (1 + computedTiers);
  const live = meters / (intervalMinutes * 60);
  const points = Math.ceil(
    (workload.recollectMeters * workload.recollectMinutes) / intervalMinutes,
  );
  const { mappingMicros = 0 } = workload;
  // One thread maps all of a worker's backfill.
  const mappingRate = 1e6 / mappingMicros;
  const spare = Math.min(Math.max(0, rate - live), mappingRate);
  const drainMinutes = spare > 0 ? points / spare / 60 : null;

  // Most of a live point's cost to the worker is its message; InfluxDB pays for each value.
  const tiers = Math.max(0, tierMinutes.length - 1);
  const workerMicros =
    COSTS.live.workerMicros * factors.live.worker +
    COSTS.tier.workerMicros * tiers +
    COSTS.backfill.workerMicros * (fields - 1);
  const workerCores = (live * (workerMicros + mappingMicros)) / 1e6;
  const influxCores =
    (live *
      fields *
      (COSTS.live.influxMicros * factors.live.influx + COSTS.tier.influxMicros * tiers)) /
    1e6;

  const rowsPerDay = (minutes: number): number =>
    (meters * MINUTES_PER_DAY) / Math.max(minutes, intervalMinutes);
  const valuesPerDay = tierMinutes.reduce(
    (sum, minutes) => sum + rowsPerDay(minutes) * (fields + 1),
    rowsPerDay(1) * fields,
  );
  const journalValuesPerDay = hasJournal ? rowsPerDay(0) * fields : 0;
  const cacheEntries = meters * computedTiers * (1 + (fields - 1) / 4);
  const meterMib = (cacheEntries * COSTS.bytesPerMeter) / MIB;
  const heldMib = (Math.min(points, workload.capacityPoints) * COSTS.bytesPerHeldPoint) / MIB;
  const workerMemoryMib =
    COSTS.idleMib + meterMib + heldMib + (mappingMicros > 0 ? MAPPING_THREADS_MIB : 0);

  // Half of the retention is left for outages, and for a second request before the first is done.
  const neededRate = Math.max(live / LIVE_SHARE, live + points / (retentionMinutes * 30));
  const warnings = [
    live >= rate &&
      'Live data alone needs more than the leak rate, so the backlog would only grow.',
    live < rate &&
      live > rate * LIVE_SHARE &&
      'Live data needs over four fifths of the leak rate, so it would fall behind during backfill.',
    drainMinutes !== null &&
      drainMinutes > retentionMinutes / 2 &&
      `The re-collection would take ${drainMinutes > retentionMinutes ? 'longer than' : 'over half of'} the retention. Pub/Sub deletes what it has kept that long.`,
    points > 0 &&
      mappingRate < rate - live &&
      `The mapping holds backfill to ${Math.round(mappingRate)} points a second in each worker, below the leak rate. Make it faster, or use more workers.`,
    workerCores > MOST_CORES_PER_WORKER &&
      `This needs ${Math.ceil(workerCores / MOST_CORES_PER_WORKER)} workers, which divide the memory; see docs/reference/scaling.md.`,
    workerCores + influxCores > MOST_OF_TWO_CORES &&
      'The worker and InfluxDB would not keep up on two shared cores. Give InfluxDB more.',
    workerMemoryMib > UNIT_MEMORY_MIB &&
      `One worker would pass the systemd unit's cap of ${UNIT_MEMORY_MIB} MiB. Raise it as docs/guides/install.md shows, or use more workers.`,
    meters >= MOST_DEVICES_ON_1X &&
      'InfluxDB 1.x takes 100,000 devices unless max-values-per-tag is raised.',
    series >= MOST_SERIES_ON_1X &&
      'InfluxDB 1.x takes a million series unless max-series-per-database is raised.',
    intervalMinutes < 1 &&
      slotSecondsOf(workload.journal) === 60 &&
      'Readings of one minute would replace each other. Set JOURNAL=auto to keep them all.',
  ].filter((warning) => warning !== false);

  return {
    livePointsPerSecond: live,
    workerCores,
    influxCores,
    mappingMicros: workload.mappingMicros,
    workerMemoryMib,
    diskMibPerDay:
      (valuesPerDay * COSTS.diskBytesPerValue +
        journalValuesPerDay * COSTS.diskBytesPerJournalValue) /
      MIB,
    rollupsMibPerDay: ((valuesPerDay - rowsPerDay(1) * fields) * COSTS.diskBytesPerValue) / MIB,
    series,
    recollection:
      points > 0
        ? {
            points,
            drainMinutes,
            retentionMinutes,
            workerCores:
              workerCores +
              (spare *
                (fields * COSTS.backfill.workerMicros * factors.backfill.worker + mappingMicros)) /
                1e6,
            influxCores:
              influxCores +
              (spare * fields * COSTS.backfill.influxMicros * factors.backfill.influx) / 1e6,
          }
        : undefined,
    warnings,
    suggestedSettings: {
      INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: neededRate > rate ? roundUp(neededRate) : rate,
      // After a restart each meter is read once for each tier, within the time of one reading.
      INFLUXDB_READ_RATE: Math.max(2500, roundUp(live * computedTiers * 1.5)),
      ROLLUP_CACHE_MB: Math.max(16, roundUp((cacheEntries * COSTS.cacheBytesPerMeter) / MIB)),
    },
  };
}
