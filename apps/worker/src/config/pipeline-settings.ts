import { closedBeforeOf, formatDuration, type Settings, shardsOf } from '#config';
import { type FlowControl, flowControlFor, type PipelineSettings } from '#pipeline';
import type { Layout } from '#readings';

export function flowControlOf(settings: Settings): FlowControl {
  return flowControlFor({
    capacityPoints: settings.BUCKET_CAPACITY_POINTS,
    rate: settings.INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE * shardsOf(settings).length,
    maxMessages: settings.PUBSUB_MAX_MESSAGES,
    backfillIsLimited:
      (settings.BACKFILL_LEAK_RATE ?? settings.INFLUXDB_TARGET_LATENCY_MS) !== undefined,
  });
}

export function pipelineSettingsOf(settings: Settings, layout: Layout): PipelineSettings {
  return {
    layout,
    rate: settings.INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE,
    backfillRate: settings.BACKFILL_LEAK_RATE,
    targetLatencyMs: settings.INFLUXDB_TARGET_LATENCY_MS,
    capacityPoints: settings.BUCKET_CAPACITY_POINTS,
    flowControl: flowControlOf(settings),
    liveWindowMs: settings.LIVE_WINDOW_SECONDS * 1000,
    livePointsPerMinute: settings.LIVE_POINTS_PER_MINUTE,
    samplePercent: settings.DEVICE_SAMPLE_PERCENT,
    batchPoints: settings.INFLUXDB_SUCCESS_MESSAGE_BATCH_SIZE,
    closedBeforeMinute: closedBeforeOf(settings),
    flushIntervalMs: settings.ROLLUP_FLUSH_INTERVAL_MS,
    readRate: settings.INFLUXDB_READ_RATE,
    settleMs: settings.WRITE_SETTLE_SECONDS * 1000,
    cacheBytes: settings.ROLLUP_CACHE_MB * 1024 * 1024,
  };
}

/** A sentence for each setting in force that throws readings away. */
export function discardNotices(settings: Settings): string[] {
  const { DEVICE_SAMPLE_PERCENT: percent, MAX_READING_AGE: minutes } = settings;
  return [
    percent !== undefined &&
      percent < 100 &&
      `DEVICE_SAMPLE_PERCENT keeps ${percent}% of the devices and discards the rest`,
    minutes !== undefined &&
      `MAX_READING_AGE discards readings older than ${formatDuration(minutes)}`,
  ].filter((notice) => notice !== false);
}
