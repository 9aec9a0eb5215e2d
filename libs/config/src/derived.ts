import { readFileSync } from 'node:fs';
import { createLayout, type DecoderOptions, type Layout, parseBoundary } from '#readings';
import type { InfluxSettings, LayoutSettings, MessageSettings, Settings } from './schema';
import type { Shard } from './values';

export function layoutOf(settings: LayoutSettings): Layout {
  return createLayout({
    prefix: settings.MEASUREMENT_PREFIX,
    measurements: settings.MEASUREMENT_NAMES,
    deviceTag: settings.DEVICE_TAG,
    samplesField: settings.SAMPLES_FIELD,
    fields: settings.USAGE_FIELDS,
    intervals: settings.ROLLUP_INTERVALS,
    journal: settings.JOURNAL,
    zone: settings.TIME_ZONE,
    registerGapMinutes: settings.REGISTER_MAX_GAP,
    timestampMarks: settings.TIMESTAMP_MARKS,
  });
}

/** Without `INFLUXDB_SHARDS` there is one, named `default`. */
export function shardsOf(
  settings: Pick<InfluxSettings, 'INFLUXDB_URL' | 'INFLUXDB_SHARDS'>,
): Shard[] {
  const url = settings.INFLUXDB_URL;
  return settings.INFLUXDB_SHARDS ?? (url === undefined ? [] : [{ name: 'default', url }]);
}

export interface SpillwayNames {
  /** It is undefined if only a backfill subscription is named. */
  readonly topic: string | undefined;
  readonly subscription: string;
  /** Neither is named by a setting, so they are used only if they exist. */
  readonly isDefault: boolean;
}

/** Unless others are named, the topic and its subscription are both `<subscription>-spillway`. */
export function spillwayOf(
  settings: Pick<
    Settings,
    'PUBSUB_SUBSCRIPTION' | 'PUBSUB_SPILLWAY_TOPIC' | 'PUBSUB_BACKFILL_SUBSCRIPTION'
  >,
): SpillwayNames {
  const { PUBSUB_SPILLWAY_TOPIC: topic, PUBSUB_BACKFILL_SUBSCRIPTION: named } = settings;
  if (named !== undefined) return { topic, subscription: named, isDefault: false };
  const subscription = `${settings.PUBSUB_SUBSCRIPTION}-spillway`;
  const defaultTopic = subscription.replace('/subscriptions/', '/topics/');
  return { topic: defaultTopic, subscription, isDefault: true };
}

export function closedBeforeOf({
  CLOSED_BEFORE,
  TIME_ZONE,
}: Pick<Settings, 'CLOSED_BEFORE' | 'TIME_ZONE'>): number | undefined {
  return CLOSED_BEFORE === undefined ? undefined : parseBoundary(CLOSED_BEFORE, TIME_ZONE);
}

export function readText(path: string): string {
  return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
}

export function decoderOptionsOf(settings: MessageSettings & LayoutSettings): DecoderOptions {
  return {
    format: settings.MESSAGE_FORMAT,
    tagKeys: settings.TAG_KEYS,
    lineDeviceTag: settings.LINE_PROTOCOL_DEVICE_TAG,
    lineMeasurement: settings.LINE_PROTOCOL_MEASUREMENT,
    samplePercent: settings.DEVICE_SAMPLE_PERCENT,
    maxAgeMinutes: settings.MAX_READING_AGE,
    closedBeforeMinute: closedBeforeOf(settings),
    timestampMarks: settings.TIMESTAMP_MARKS,
  };
}
