/** The attributes that Sluice adds when it republishes a message. Part of stored format version 1. */
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { InputError } from '#common';
import {
  ATTRIBUTE_LIMITS,
  FORMAT_ATTRIBUTE,
  isOversizeAttribute,
  isReservedKey,
  parsePublishTime,
  PUBLISH_TIME_ATTRIBUTE,
  type RawMessage,
} from '#readings';

type Attributes = RawMessage['attributes'];

export const Added = {
  publishTime: PUBLISH_TIME_ATTRIBUTE,
  spilled: 'sluice-spilled',
  messageId: 'sluice-message-id',
  reason: 'sluice-reason',
  reasons: 'sluice-reasons',
  detail: 'sluice-detail',
  partlyStored: 'sluice-partly-stored',
} as const;

const PACKED = 'sluice-packed-';
const ADDED_KEYS: ReadonlySet<string> = new Set(Object.values(Added));
/** Filters and other readers of the topic depend on these. */
const NEVER_PACKED: ReadonlySet<string> = new Set([
  'deviceId',
  'content-encoding',
  FORMAT_ATTRIBUTE,
]);

const { count: MAX_ATTRIBUTES, valueBytes: MAX_VALUE_BYTES } = ATTRIBUTE_LIMITS;
const MAX_UNPACKED_BYTES = 1024 * 1024;

type Entry = [key: string, value: string];

const isOurs = (key: string): boolean => ADDED_KEYS.has(key) || key.startsWith(PACKED);
const sizeOf = ([key, value]: Entry): number => key.length + value.length;

function mustPack(entry: Entry): boolean {
  return isOurs(entry[0]) || isReservedKey(entry[0]) || isOversizeAttribute(entry);
}

function pack(entries: readonly Entry[]): Entry[] {
  if (entries.length === 0) return [];
  const text = deflateRawSync(JSON.stringify(Object.fromEntries(entries))).toString('base64');
  return Array.from({ length: Math.ceil(text.length / MAX_VALUE_BYTES) }, (_, part) => [
    `${PACKED}${part}`,
    text.slice(part * MAX_VALUE_BYTES, (part + 1) * MAX_VALUE_BYTES),
  ]);
}

/** Undefined if what is there was not made by `pack`. */
function unpack(attributes: Attributes): Entry[] | undefined {
  let text = '';
  for (let part = 0; `${PACKED}${part}` in attributes; part++) {
    text += attributes[`${PACKED}${part}`] ?? '';
  }
  if (text === '') return [];
  try {
    const json = inflateRawSync(Buffer.from(text, 'base64'), {
      maxOutputLength: MAX_UNPACKED_BYTES,
    });
    const entries = Object.entries(JSON.parse(json.toString()) as object);
    return entries.every(([, value]) => typeof value === 'string') ? entries : undefined;
  } catch {
    return undefined;
  }
}

/** Cuts text to what an attribute can hold, between characters. */
export function fitValue(text: string): string {
  if (Buffer.byteLength(text) <= MAX_VALUE_BYTES) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(MAX_VALUE_BYTES - 3));
  return `${text.slice(0, read)}...`;
}

/**
 * The original attributes and the added ones, within Pub/Sub's limits: the smallest originals are
 * packed together until all fit. Throws rather than leave one out, since a mapping may read any.
 */
export function wrap(
  original: Attributes,
  added: Readonly<Record<string, string>>,
): Record<string, string> {
  const entries = Object.entries(original) as Entry[];
  const packed = entries.filter(mustPack);
  const plain = entries.filter((entry) => !mustPack(entry));
  const fixed = [...plain.filter(([key]) => NEVER_PACKED.has(key)), ...Object.entries(added)];
  const loose = plain.filter(([key]) => !NEVER_PACKED.has(key));
  loose.sort((a, b) => sizeOf(b) - sizeOf(a));
  for (;;) {
    const all = [...loose, ...fixed, ...pack(packed)];
    if (all.length <= MAX_ATTRIBUTES) return Object.fromEntries(all);
    const smallest = loose.pop();
    if (!smallest) {
      throw new InputError(
        `Its ${entries.length} attributes are too large to leave room for Sluice's`,
      );
    }
    packed.push(smallest);
  }
}

export interface Unwrapped {
  readonly attributes: Attributes;
  readonly publishTimeMs: number;
  readonly spilled: boolean;
}

/** Undoes `wrap`. It is undefined for a message that does not say when it was first published. */
export function unwrap(attributes: Attributes): Unwrapped | undefined {
  const published = attributes[Added.publishTime];
  if (published === undefined) return undefined;
  const publishTimeMs = parsePublishTime(published);
  const packed = unpack(attributes);
  if (!packed || publishTimeMs === undefined) return undefined;
  const plain = Object.entries(attributes).filter(([key]) => !isOurs(key));
  return {
    attributes: Object.fromEntries([...plain, ...packed]),
    publishTimeMs,
    spilled: attributes[Added.spilled] === 'true',
  };
}
