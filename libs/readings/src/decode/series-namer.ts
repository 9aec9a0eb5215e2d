import type { Fault } from '../model/fault';
import type { Layout } from '../model/layout';
import { LIMITS } from '../model/limits';
import { quote } from '../model/quote';
import { escapeTag, type Series } from '../model/series';

export type Tags = Readonly<Record<string, unknown>>;

/**
 * Line protocol has no escape for these that every InfluxDB reads back the same. All other text is
 * stored as it is written: changing its Unicode form would move a stored series to a new one.
 */
export const UNSTORABLE = /[\\\p{Cc}\p{Cs}]/u;
const NEEDS_CARE = /[,= \\\p{Cc}\p{Cs}]/u;

/** The part of a series' key that one tag takes. */
interface KeyPart {
  /** Undefined for the device tag. */
  readonly key: string | undefined;
  /** Such as `,site=`. */
  readonly prefix: string;
  /** Why the key cannot be stored, which matters only if the tag has a value. */
  readonly problem: string | undefined;
}

const NO_KEYS: readonly string[] = [];
const NO_DEVICE: Fault = {
  reason: 'bad-device',
  detail:
    'there is no deviceId in the body or the attributes; send one, or set MESSAGE_MAPPING_FILE if the id has another name',
};

/** Checks a device id and its tags, and gives the same key as `seriesKey` at a fraction of the cost. */
export class SeriesNamer {
  private readonly devicePrefix: string;
  private readonly columnNames: ReadonlySet<string>;
  /** A fleet sends the same tag keys over and over, so the last set is kept checked and sorted. */
  private keys = NO_KEYS;
  private keyParts: readonly KeyPart[];

  constructor(
    private readonly layout: Layout,
    private readonly storedKeys: readonly string[] | undefined,
  ) {
    this.devicePrefix = `${escapeTag(layout.deviceTag)}=`;
    this.columnNames = new Set(
      layout.resolutions.flatMap(({ columns }) => columns.map(({ name }) => name)),
    );
    this.keyParts = this.keyPartsFor(NO_KEYS);
  }

  name(id: unknown, tags: Tags | undefined): Series | Fault {
    if (id === undefined) return NO_DEVICE;
    const deviceId = textOf(id);
    const escapedId = deviceId && escaped(deviceId);
    if (!deviceId || !escapedId) return badValue('bad-device', 'the device id', id);

    if (!tags) return { deviceId, key: this.devicePrefix + escapedId };
    return this.withTags(deviceId, escapedId, tags);
  }

  private withTags(deviceId: string, escapedId: string, tags: Tags): Series | Fault {
    const keys = this.keptKeys(tags);
    if (keys.length > LIMITS.tags) {
      return {
        reason: 'over-limit',
        detail: `there are ${keys.length} tags, and the limit is ${LIMITS.tags}; name the ones to store in TAG_KEYS`,
      };
    }
    if (keys.length !== this.keys.length || keys.some((key, at) => key !== this.keys[at])) {
      this.keys = keys;
      this.keyParts = this.keyPartsFor(keys);
    }

    const parts: string[] = [];
    for (const { key, prefix, problem } of this.keyParts) {
      let value: string | undefined = escapedId;
      if (key !== undefined) {
        const given = tags[key];
        if (given === null || given === '') continue;
        if (problem) return badTagKey(key, problem);
        const text = typeof given === 'boolean' ? String(given) : textOf(given);
        value = text && escaped(text);
        if (value === undefined) return badValue('bad-tag', `tag ${quote(key)}`, given);
      }
      parts.push(parts.length === 0 ? prefix.slice(1) : prefix, value);
    }
    // Unlike `+`, `join` gives a flat string, which is smaller to keep and quicker to hash.
    return { deviceId, key: parts.join('') };
  }

  private keptKeys(tags: Tags): readonly string[] {
    return this.storedKeys?.filter((key) => Object.hasOwn(tags, key)) ?? Object.keys(tags);
  }

  private keyPartsFor(keys: readonly string[]): KeyPart[] {
    const { deviceTag } = this.layout;
    const keyParts: KeyPart[] = [...new Set(keys)].sort().map((key) => {
      const problem = this.problemWith(key);
      return { key, prefix: problem ? '' : `,${escapeTag(key)}=`, problem };
    });
    const device = { key: undefined, prefix: `,${escapeTag(deviceTag)}=`, problem: undefined };
    return keyParts.toSpliced(keyParts.filter(({ key = '' }) => key < deviceTag).length, 0, device);
  }

  private problemWith(key: string): string | undefined {
    if (key === '') return 'is empty';
    if (key.length > LIMITS.tagKeyLength) return `is over ${LIMITS.tagKeyLength} characters long`;
    if (key === 'time' || key.startsWith('_')) return 'is reserved by InfluxDB';
    if (key === this.layout.deviceTag) return 'is where the device id is stored (DEVICE_TAG)';
    if (this.columnNames.has(key)) return 'is the name of a stored field';
    return UNSTORABLE.test(key) ? HOLDS_UNSTORABLE : undefined;
  }
}

const HOLDS_UNSTORABLE =
  'holds a backslash, a control character or half a surrogate pair, which InfluxDB cannot store';

/** A larger number has lost digits in parsing, and could be taken for another. */
function textOf(value: unknown): string | undefined {
  if (typeof value === 'string') return value;
  return Number.isSafeInteger(value) ? String(value) : undefined;
}

function escaped(text: string): string | undefined {
  if (text.length > LIMITS.tagValueLength) return undefined;
  if (!NEEDS_CARE.test(text)) return text;
  return UNSTORABLE.test(text) ? undefined : escapeTag(text);
}

function badValue(reason: 'bad-device' | 'bad-tag', subject: string, value: unknown): Fault {
  const given = `${subject} is ${quote(value)}`;
  if (typeof value === 'number') {
    return { reason, detail: `${given}, which is not a safe integer; send it as text, in quotes` };
  }
  if (typeof value !== 'string' || value === '') {
    return { reason, detail: `${given}; send text or an integer` };
  }
  if (value.length > LIMITS.tagValueLength) {
    return {
      reason: 'over-limit',
      detail: `${given}, of ${value.length} characters, and the limit is ${LIMITS.tagValueLength}; shorten it`,
    };
  }
  return { reason, detail: `${given} and ${HOLDS_UNSTORABLE}; change it at the sender` };
}

function badTagKey(key: string, problem: string): Fault {
  return {
    reason: key.length > LIMITS.tagKeyLength ? 'over-limit' : 'bad-tag',
    detail: `the tag key ${quote(key)} ${problem}; rename it, or set TAG_KEYS to leave it out`,
  };
}
