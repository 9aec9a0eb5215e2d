import { getHeapStatistics } from 'node:v8';
import { FAULT_REASONS } from '#readings';
import {
  by,
  counter,
  type Family,
  gauge,
  histogram,
  LANES,
  perLane,
  perShard,
  perSource,
} from './family';

const INTAKE = [
  counter('messages_total', 'Messages settled, by outcome.', ({ stats }) =>
    by('outcome', stats.outcomes),
  ),
  counter(
    'dead_letters_total',
    'Messages dead-lettered, by the reason of their first fault.',
    ({ tally }) =>
      FAULT_REASONS.map((reason) => ({
        labels: { reason },
        value: tally.deadLetters.get(reason)?.count ?? 0,
      })),
  ),
  counter('points_in_total', 'Points taken in to be written.', ({ stats }) =>
    by('lane', stats.pointsIn),
  ),
  counter(
    'gaps_total',
    'Values that were null or empty, and so not stored.',
    ({ stats }) => stats.gaps,
  ),
  counter(
    'discarded_readings_total',
    'Readings discarded by DEVICE_SAMPLE_PERCENT (unsampled) or MAX_READING_AGE (too-old).',
    ({ stats }) =>
      by('reason', { unsampled: stats.unsampledReadings, 'too-old': stats.tooOldReadings }),
  ),
  counter(
    'flood_messages_total',
    'Live messages moved to backfill because a device passed LIVE_POINTS_PER_MINUTE.',
    ({ stats }) => stats.floodMessages,
  ),
  counter(
    'redeliveries_total',
    'Copies of messages that were already held.',
    ({ stats }) => stats.redeliveries,
  ),
  counter(
    'failed_acks_total',
    'Acks that Pub/Sub did not take. Their messages come again.',
    perSource((s) => s.failedAcks),
  ),
  counter(
    'streams_opened_total',
    'Streams opened to Pub/Sub. An idle one is replaced about once a minute.',
    perSource((s) => s.streamsOpened),
  ),
  gauge(
    'last_message_age_seconds',
    'Time since the last message, or since the start if there was none.',
    ({ stats }) => stats.sinceLastMessageMs / 1000,
  ),
];

const BUCKET = [
  gauge('bucket_capacity_points', 'BUCKET_CAPACITY_POINTS.', ({ stats }) => stats.capacityPoints),
  gauge(
    'bucket_level_points',
    'Decoded points of the messages that are not yet settled.',
    perLane((l) => l.heldPoints),
  ),
  gauge(
    'bucket_queued_points',
    'Points that still wait for the leak rate.',
    perLane((l) => l.queuedPoints),
  ),
  gauge(
    'bucket_oldest_age_seconds',
    'Time since the oldest held message was received; 0 with none.',
    perLane((l) => l.oldestAgeMs / 1000),
  ),
  gauge(
    'lag_seconds',
    'How far behind Pub/Sub the worker is: time since the oldest held message was published; 0 with none.',
    perLane((l) => l.oldestPublishAgeMs / 1000),
  ),
  gauge(
    'waiting_messages',
    'Messages that wait, undecoded, for room in the bucket.',
    perLane((l) => l.waitingMessages),
  ),
  gauge(
    'waiting_points',
    'Points of the messages that wait for room.',
    perLane((l) => l.waitingPoints),
  ),
  gauge(
    'held_messages',
    'Messages received and not yet settled.',
    ({ stats }) => stats.heldMessages,
  ),
  gauge('held_bytes', 'Size of the bodies of the held messages.', ({ stats }) => stats.heldBytes),
  histogram(
    'publish_to_stored_seconds',
    'Time from the publishing of a message until its minutes and rollups are stored.',
    ({ tally }) => LANES.flatMap((lane) => tally.publishToStored[lane].samples({ lane })),
  ),
];

const WRITES = [
  gauge(
    'leak_rate_points_per_second',
    'The configured leak rate.',
    perShard((s) => s.rate),
  ),
  gauge(
    'effective_rate_points_per_second',
    'The leak rate in force, which is lower while InfluxDB is overloaded.',
    perShard((s) => s.effectiveRate),
  ),
  gauge(
    'shard_queued_points',
    'Points that wait for the leak rate of one shard.',
    perShard((s) => s.queuedPoints),
  ),
  counter(
    'points_sent_total',
    '1m points sent, retries included. The leak rate limits this.',
    perShard((s) => s.pointsSent),
  ),
  counter(
    'points_stored_total',
    '1m points that InfluxDB confirmed.',
    perShard((s) => s.pointsStored),
  ),
  counter(
    'retries_total',
    'Requests to InfluxDB that failed and are tried again, by kind of failure.',
    ({ stats }) =>
      stats.shards.flatMap(({ name, retries }) => by('kind', retries, { shard: name })),
  ),
  histogram('write_duration_seconds', 'Time that a write of 1m points took.', ({ stats, tally }) =>
    stats.shards.flatMap(({ name }) => tally.writesOf(name).samples({ shard: name })),
  ),
];

const ROLLUPS = [
  counter(
    'rollups_written_total',
    'Rollup points written, over all tiers.',
    perShard((s) => s.rollupsWritten),
  ),
  counter(
    'cache_hits_total',
    'Series rolled up from the cache, with no read.',
    perShard((s) => s.cacheHits),
  ),
  counter(
    'series_read_total',
    'Series read back from InfluxDB. INFLUXDB_READ_RATE limits this.',
    perShard((s) => s.seriesRead),
  ),
  counter(
    'cache_drops_total',
    'Times the cache was dropped because another writer may have written.',
    perShard((s) => s.cacheDrops),
  ),
  gauge(
    'cache_bytes',
    'Estimated size of the cache.',
    perShard((s) => s.cacheBytes),
  ),
  counter(
    'overwritten_points_total',
    'Minutes overwritten with a different value, where the cache knew the old one.',
    perShard((s) => s.overwrittenMinutes),
  ),
  counter(
    'register_resets_total',
    'Resets seen in counter fields while rolling up.',
    perShard((s) => s.registerResets),
  ),
  gauge(
    'other_writers',
    'Other writers of the group that were active around the last rollup batch.',
    perShard((s) => s.otherWriters),
  ),
];

const DEPENDENCIES = [
  gauge('dependency_up', '1 while a dependency works, else 0.', ({ dependencies }) =>
    dependencies.map(({ name, problem }) => ({
      labels: { dependency: name },
      value: problem ? 0 : 1,
    })),
  ),
  gauge(
    'fleet_workers',
    'Workers that share the leak rate, as last heard from Redis; 1 without it.',
    ({ fleet }) => fleet?.workers ?? 1,
  ),
  gauge(
    'fleet_share_ratio',
    'The most of the leak rate that this worker may use: under 1 while Redis is away or InfluxDB is overloaded; 1 without Redis.',
    ({ fleet }) => fleet?.share ?? 1,
  ),
];

// prom-client's default metrics would keep an event-loop monitor running in an idle worker.
const PROCESS = [
  counter('process_cpu_seconds_total', 'User and system CPU time.', () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  }),
  gauge('process_resident_memory_bytes', 'Resident memory.', () => process.memoryUsage.rss()),
  gauge(
    'process_heap_used_bytes',
    'JavaScript heap in use, garbage included.',
    () => getHeapStatistics().used_heap_size,
  ),
  gauge(
    'process_heap_limit_bytes',
    'The size at which the heap runs out.',
    () => getHeapStatistics().heap_size_limit,
  ),
  gauge('process_start_time_seconds', 'When the process started, since the epoch.', () =>
    Math.floor(performance.timeOrigin / 1000),
  ),
];

/** Every label has a closed list of values or comes from the settings, never from a message. */
export const FAMILIES: readonly Family[] = [
  ...INTAKE,
  ...BUCKET,
  ...WRITES,
  ...ROLLUPS,
  ...DEPENDENCIES,
  ...PROCESS,
];
