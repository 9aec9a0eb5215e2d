import { getHeapStatistics } from 'node:v8';
import { Counter, Gauge } from 'prom-client';
import type { LaneStats, ShardStats } from '#pipeline';
import { FAULT_REASONS } from '#readings';
import { CONDITIONS } from './conditions';
import type { Diagnosis } from './diagnoser';

/** A metric's value. With labels, it has the values of the rest under each value of the first. */
export type Values = number | { readonly [labelValue: string]: Values };

interface Reader {
  readonly labelNames: readonly string[];
  readonly read: (now: Diagnosis) => Values;
}

interface Definition extends Reader {
  readonly Type: typeof Counter | typeof Gauge;
  readonly name: string;
  readonly help: string;
}

const definer =
  (Type: Definition['Type']) =>
  (name: string, help: string, reader: Reader): Definition => ({ Type, name, help, ...reader });
const counter = definer(Counter);
const gauge = definer(Gauge);

/** The keys of an object under which it has figures. */
type FigureIn<T> = { [Key in keyof T]-?: T[Key] extends Values ? Key : never }[keyof T];

const single = (read: Reader['read']): Reader => ({ labelNames: [], read });
const total = (key: FigureIn<Diagnosis>): Reader => single((now) => now[key]);
const per = (label: string, read: Reader['read']): Reader => ({ labelNames: [label], read });

const perLane = (key: keyof LaneStats, divisor = 1): Reader =>
  per('lane', ({ lanes: { live, backfill } }) => ({
    live: live[key] / divisor,
    backfill: backfill[key] / divisor,
  }));

const perShard = (key: FigureIn<ShardStats>, ...innerLabels: string[]): Reader => ({
  labelNames: ['shard', ...innerLabels],
  read: ({ shards }) => Object.fromEntries(shards.map((shard) => [shard.name, shard[key]])),
});

const perSource = (key: 'failedAcks' | 'streamsOpened'): Reader =>
  per('source', ({ subscribers }) =>
    Object.fromEntries(subscribers.map((each, at) => [at === 0 ? 'main' : 'backfill', each[key]])),
  );

/**
 * The counters and gauges, each served as `sluice_<name>`. The histograms are in pipeline-events.ts.
 * Every label has a closed list of values or comes from the settings, never from a message.
 */
export const DEFINITIONS: readonly Definition[] = [
  counter(
    'messages_total',
    'Messages settled, by outcome.',
    per('outcome', ({ outcomes }) => outcomes),
  ),
  counter(
    'dead_letters_total',
    'Messages dead-lettered, by the reason of their first fault.',
    per('reason', ({ deadLetters }) => ({
      ...Object.fromEntries(FAULT_REASONS.map((reason) => [reason, 0])),
      ...Object.fromEntries(deadLetters.map(({ reason, count }) => [reason, count])),
    })),
  ),
  counter(
    'points_in_total',
    'Points taken in to be written.',
    per('lane', ({ pointsIn }) => pointsIn),
  ),
  counter('gaps_total', 'Values that were null or empty, and so not stored.', total('gaps')),
  counter(
    'discarded_readings_total',
    'Readings discarded by DEVICE_SAMPLE_PERCENT (unsampled) or MAX_READING_AGE (too-old).',
    per('reason', (now) => ({ unsampled: now.unsampledReadings, 'too-old': now.tooOldReadings })),
  ),
  counter(
    'unset_clock_readings_total',
    'Readings dated before 2001, as from a meter whose clock restarted.',
    single(({ warnings }) => warnings['unset-clock']?.count ?? 0),
  ),
  counter(
    'flood_messages_total',
    'Live messages moved to backfill because a device passed LIVE_POINTS_PER_MINUTE.',
    total('floodMessages'),
  ),
  counter(
    'redeliveries_total',
    'Copies of messages that were already held.',
    total('redeliveries'),
  ),
  counter(
    'failed_acks_total',
    'Acks whose first call failed. Their messages come again unless a retry succeeds.',
    perSource('failedAcks'),
  ),
  counter(
    'streams_opened_total',
    'Streams opened to Pub/Sub. An idle one is replaced about once a minute.',
    perSource('streamsOpened'),
  ),
  gauge(
    'last_message_age_seconds',
    'Time since the last message, or since the start if there was none.',
    single((now) => now.sinceLastMessageMs / 1000),
  ),

  gauge('bucket_capacity_points', 'BUCKET_CAPACITY_POINTS.', total('capacityPoints')),
  gauge(
    'bucket_level_points',
    'Decoded points of the messages that are not yet settled.',
    perLane('heldPoints'),
  ),
  gauge(
    'bucket_queued_points',
    'Points that still wait for the leak rate.',
    perLane('queuedPoints'),
  ),
  gauge(
    'bucket_oldest_age_seconds',
    'Time since the oldest held message was received; 0 with none.',
    perLane('oldestAgeMs', 1000),
  ),
  gauge(
    'lag_seconds',
    'Time since the oldest held message was published; for live, also any waiting behind a backlog.',
    per('lane', ({ lanes: { live, backfill }, backlogs }) => ({
      live: Math.max(live.oldestPublishAgeMs, backlogs.main?.ageMs ?? 0) / 1000,
      backfill: backfill.oldestPublishAgeMs / 1000,
    })),
  ),
  gauge(
    'drain_seconds',
    'Time to drain, which may be a lower bound.',
    single(({ drain }) => drain.ms / 1000),
  ),
  gauge(
    'waiting_messages',
    'Messages that wait, undecoded, for room in the bucket.',
    perLane('waitingMessages'),
  ),
  gauge('waiting_points', 'Points of the messages that wait for room.', perLane('waitingPoints')),
  gauge('held_messages', 'Messages received and not yet settled.', total('heldMessages')),
  gauge('held_bytes', 'Size of the bodies of the held messages.', total('heldBytes')),

  gauge('leak_rate_points_per_second', 'The configured leak rate.', perShard('rate')),
  gauge(
    'effective_rate_points_per_second',
    'The leak rate in force, which is lower while InfluxDB is overloaded.',
    perShard('effectiveRate'),
  ),
  gauge(
    'shard_queued_points',
    'Points that wait for the leak rate of one shard.',
    perShard('queuedPoints'),
  ),
  counter(
    'points_sent_total',
    'Points sent to the journal, or to the minutes without one, retries included. The leak rate limits this.',
    perShard('pointsSent'),
  ),
  counter(
    'points_stored_total',
    'Points that InfluxDB confirmed in the journal, or in the minutes without one.',
    perShard('pointsStored'),
  ),
  counter(
    'retries_total',
    'Requests to InfluxDB that failed and are tried again, by kind of failure.',
    perShard('retries', 'kind'),
  ),

  counter(
    'rollups_written_total',
    'Rollup points written, over all tiers. With a journal, this includes the minutes.',
    perShard('rollupsWritten'),
  ),
  gauge(
    'rollups_owed_points',
    'Written points that await their rollups.',
    perShard('pointsAwaitingRollups'),
  ),
  counter(
    'cache_hits_total',
    'Series rolled up from the cache, with no read.',
    perShard('cacheHits'),
  ),
  counter(
    'series_read_total',
    'Series read back from InfluxDB. INFLUXDB_READ_RATE limits this.',
    perShard('seriesRead'),
  ),
  counter(
    'cache_drops_total',
    'Times the cache was dropped because another writer may have written.',
    perShard('cacheDrops'),
  ),
  gauge('cache_bytes', 'Estimated size of the cache.', perShard('cacheBytes')),
  counter(
    'overwritten_points_total',
    'Minutes overwritten with a different value, where the cache knew the old one. Each further reading of a minute may do that.',
    perShard('overwrittenMinutes'),
  ),
  counter(
    'register_events_total',
    'Events of registers that were stored.',
    perShard('registerEvents', 'kind'),
  ),
  gauge(
    'other_writers',
    'Other writers of the group that were active around the last rollup batch.',
    perShard('otherWriters'),
  ),

  gauge('condition_active', '1 while the status page reports a condition.', {
    labelNames: ['condition', 'level'],
    read: ({ conditions }) => {
      const active = conditions.filter(({ past }) => !past).map(({ name }) => name);
      return Object.fromEntries(
        CONDITIONS.map(({ name, severity }) => [
          name,
          { [severity]: active.includes(name) ? 1 : 0 },
        ]),
      );
    },
  }),
  gauge(
    'dependency_up',
    '1 while a dependency works, else 0.',
    per('dependency', ({ dependencies }) =>
      Object.fromEntries(dependencies.map(({ name, problem }) => [name, problem ? 0 : 1])),
    ),
  ),
  gauge(
    'standby',
    '1 while the worker stands by for another, and 0 while it takes messages.',
    single(({ role }) => Number(role === 'standby')),
  ),
  gauge(
    'fleet_workers',
    'Workers that share the leak rate, as last heard from Redis; 1 without it.',
    single(({ fleet }) => fleet?.workers ?? 1),
  ),
  gauge(
    'fleet_share_ratio',
    'The most of the leak rate that this worker may use: under 1 while Redis is away or InfluxDB is overloaded; 1 without Redis.',
    single(({ fleet }) => fleet?.share ?? 1),
  ),

  // prom-client's default metrics would keep an event-loop monitor running in an idle worker.
  counter(
    'process_cpu_seconds_total',
    'User and system CPU time.',
    single(() => {
      const { user, system } = process.cpuUsage();
      return (user + system) / 1e6;
    }),
  ),
  gauge(
    'process_resident_memory_bytes',
    'Resident memory.',
    single(() => process.memoryUsage.rss()),
  ),
  gauge(
    'process_heap_used_bytes',
    'JavaScript heap in use, garbage included.',
    single(() => getHeapStatistics().used_heap_size),
  ),
  gauge(
    'process_heap_limit_bytes',
    'The size at which the heap runs out.',
    single(() => getHeapStatistics().heap_size_limit),
  ),
  gauge(
    'process_start_time_seconds',
    'When the process started, since the epoch.',
    single(() => Math.floor(performance.timeOrigin / 1000)),
  ),
];
