import { InputError } from '#common';
import { isObject, MESSAGE_KEYS, quote, type Value } from '#readings';
import type { ImportOptions, Pair } from '../files/options';

/** One reading that a mapping yields, before its time and values are read. */
export interface MappedReading {
  readonly deviceId: string;
  readonly timestamp: string;
  readonly tags: readonly Pair[];
  readonly fields: readonly (readonly [name: string, value: Value | null])[];
  /** The keys that are neither a message's own nor in `USAGE_FIELDS`. */
  readonly otherKeys: readonly string[];
}

type Item = Record<string, unknown>;

const problem = (found: string, remedy: string): Error =>
  new InputError(`the mapping gives ${found}; ${remedy}`);

function itemOf(value: unknown): Item {
  if (isObject(value)) return value;
  throw problem(
    `${quote(value)} where a reading belongs`,
    'return an object with a timestamp and fields',
  );
}

function valueOf(key: string, value: unknown): Value | null {
  if (value === null || typeof value !== 'object') return (value ?? null) as Value | null;
  throw problem(`${quote(value)} for ${key}`, 'return a single value there');
}

function labelOf(key: string, given: unknown): string {
  const value = valueOf(key, given);
  if (typeof value !== 'number' || Number.isSafeInteger(value)) return String(value ?? '');
  throw problem(`the number ${value} for ${key}`, 'return the cell as text');
}

function readingOf(item: Item, group: Item, { usageFields }: ImportOptions): MappedReading {
  const names = usageFields.map(({ name }) => name);
  const given = names.filter((name) => Object.hasOwn(item, name) && item[name] !== undefined);
  if (given.length === 0) {
    throw problem(
      `a reading with none of USAGE_FIELDS (${names.join(', ')})`,
      "check the fields' and the columns' names",
    );
  }
  const lacking = usageFields.find(({ name, required }) => required && !given.includes(name));
  if (lacking) {
    throw problem(
      `no ${lacking.name}, which USAGE_FIELDS marks as required`,
      "check the column's name, or return null for a gap",
    );
  }
  const tags = group.tags ?? {};
  if (!isObject(tags)) throw problem(`${quote(tags)} for tags`, 'return an object there');
  return {
    deviceId: labelOf('deviceId', group.deviceId),
    timestamp: String(valueOf('timestamp', item.timestamp) ?? ''),
    tags: Object.entries(tags).map(([key, value]) => [key, labelOf(`the tag ${key}`, value)]),
    fields: given.map((name) => [name, valueOf(name, item[name])]),
    otherKeys: Object.keys(item).filter(
      (key) => !MESSAGE_KEYS.includes(key) && !names.includes(key),
    ),
  };
}

/** Takes apart a result in Sluice's form: a reading, a group, or an array of either. */
export function readingsIn(result: unknown, options: ImportOptions): MappedReading[] {
  const items: unknown[] = Array.isArray(result) ? result : [result];
  return items.map(itemOf).flatMap((group) => {
    const { readings } = group;
    if (readings === undefined) return [readingOf(group, group, options)];
    if (!Array.isArray(readings)) {
      throw problem(`${quote(readings)} for readings`, 'return an array there');
    }
    const beside = options.usageFields.find(({ name }) => Object.hasOwn(group, name));
    if (beside) throw problem(`${beside.name} beside readings`, 'move it into them');
    return readings.map(itemOf).map((item) => readingOf(item, { ...group, ...item }, options));
  });
}
