import { ATTRIBUTE_LIMITS, isObject, isOversizeAttribute } from '#readings';
import { memoized } from './memoized';

/** Pub/Sub's limit on a message. */
export const MAX_MESSAGE_BYTES = 10_000_000;

export type Attributes = Readonly<Record<string, string>>;

/** A message as a file holds it. */
export interface FileMessage {
  readonly data: Buffer;
  readonly attributes: Attributes;
  /** Only a whole Pub/Sub message has a publish time. */
  readonly publishTimeMs?: number;
}

/** A message on its way from a file to the topic. */
export interface Recorded extends FileMessage {
  /** Its line in its file, or words such as `message 7`. */
  readonly where: number | string;
  /** The time of its latest reading, if that is known. */
  latestMs?: number;
  /** A message that is made from rows says how many, of which series, and from what time. */
  readonly rows?: { readonly count: number; readonly series: string; readonly earliestMs: number };
}

/** Gives undefined if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * Unwraps a whole Pub/Sub message: bare, as gcloud pulls it, or as a push subscription posts it.
 * It gives undefined for anything else. Unless `expected`, `data` alone is not enough to tell, since
 * devices use that key too.
 */
export function wholeMessage(value: unknown, expected = false): FileMessage | undefined {
  if (!isObject(value) || 'deviceId' in value || 'readings' in value) return undefined;
  const message = isObject(value.message) ? value.message : value;
  const { data = '', attributes = {}, publishTime = message.publish_time } = message;
  const marks = ['attributes', 'messageId', 'message_id', 'publishTime', 'publish_time'];
  const markCount = marks.filter((key) => key in message).length;
  if ('data' in message ? markCount === 0 && !expected : markCount < 2) return undefined;
  if (typeof data !== 'string' || !/^[\w+/-]*={0,2}$/.test(data)) return undefined;
  if (!isObject(attributes) || Object.values(attributes).some((v) => typeof v !== 'string')) {
    return undefined;
  }
  const publishTimeMs = typeof publishTime === 'string' ? Date.parse(publishTime) : NaN;
  return {
    data: Buffer.from(data, 'base64'),
    attributes: attributes as Attributes,
    publishTimeMs: Number.isNaN(publishTimeMs) ? undefined : publishTimeMs,
  };
}

/** Says why Pub/Sub would refuse the message, if it would. */
export function publishProblemOf({ data, attributes }: FileMessage): string | undefined {
  const entries = Object.entries(attributes);
  if (data.length > MAX_MESSAGE_BYTES) return "the message is over Pub/Sub's limit of 10 MB";
  if (data.length === 0 && entries.length === 0) return 'Pub/Sub refuses an empty message';
  if (entries.length > ATTRIBUTE_LIMITS.count) {
    return `the message has ${entries.length} attributes, and Pub/Sub takes ${ATTRIBUTE_LIMITS.count}`;
  }
  if (!entries.some(isOversizeAttribute)) return undefined;
  return `an attribute is over Pub/Sub's limits of ${ATTRIBUTE_LIMITS.keyBytes} bytes a key and ${ATTRIBUTE_LIMITS.valueBytes} a value`;
}

export const DAY_MS = 86_400_000;
const dateOf = memoized((day: number) => new Date(day * DAY_MS).toISOString().slice(0, -13));
const clockOf = memoized((ms: number) => new Date(ms).toISOString().slice(11).replace('.000', ''));

/** Writes a time in UTC. `toISOString` alone would cost as much as parsing the row did. */
export function isoOf(ms: number): string {
  const day = Math.floor(ms / DAY_MS);
  return dateOf(day) + clockOf(ms - day * DAY_MS);
}
