import type { End, PointSelection } from '#storage';
import type { InfluxMeasurement } from './node';
import type { Target } from './target';
import type { ResultSeries } from './results';

/** The server's cost per series rises with the length of the OR chain: fivefold at 1,000. */
export const DEVICES_PER_STATEMENT = 50;

/** The last epoch minute that InfluxDB's 64-bit nanoseconds can hold. */
const FARTHEST_MINUTE = 153_722_867;

const escape = (text: string, special: RegExp): string =>
  text.replace(special, '\\$&').replaceAll('\n', '\\n');

export const identifier = (name: string): string => `"${escape(name, /["\\]/g)}"`;

export const literal = (text: string): string => `'${escape(text, /['\\]/g)}'`;

/** The statement names the policy itself, so it does not depend on the request's `rp` parameter. */
export function qualified({ rp }: Target, name: string): string {
  return rp ? `${identifier(rp)}.${identifier(name)}` : identifier(name);
}

/** A tag and a field may share a name, so each says which it is. */
export const field = (name: string): string => `${identifier(name)}::field`;

const tag = (name: string): string => `${identifier(name)}::tag`;

function instant(minute: number): string {
  return `${Math.max(-FARTHEST_MINUTE, Math.min(FARTHEST_MINUTE, minute)) * 60}s`;
}

function tagIs(name: string, value: string): string {
  // Another program can store a carriage return, which no string literal can hold.
  if (!/[\r\0]/.test(value)) return `${tag(name)}=${literal(value)}`;
  const coded = value.replace(/\W/gu, (char) => `\\x{${(char.codePointAt(0) ?? 0).toString(16)}}`);
  return `${tag(name)}=~/^${coded}$/`;
}

/** InfluxQL gives `time` and names such as `_name` its own meaning, even where they are tags. */
export const canSelectByTag = (name: string): boolean => !/^_|^time$|\p{Cc}/iu.test(name);

const tagIsAnyOf = (name: string, values: Iterable<string>): string =>
  `(${[...values].map((value) => tagIs(name, value)).join(' OR ')})`;

/**
 * What follows `WHERE` for some series, which must all have the same tag keys. Each tag is tested
 * by itself, so other combinations of the same values match too. Testing series by series would
 * be exact, but costs InfluxDB 2.x three times as much.
 */
export function conditionOf(
  deviceTag: string,
  tagSets: readonly Readonly<Record<string, string>>[],
  from: number,
  to: number,
): string {
  const conditions = Object.keys(tagSets[0])
    .filter((name) => name === deviceTag || canSelectByTag(name))
    .map((name) => tagIsAnyOf(name, new Set(tagSets.map((tags) => tags[name]))));
  return `${conditions.join(' AND ')} AND time>=${instant(from)} AND time<${instant(to)}`;
}

/** What follows `WHERE` in each of the statements that a selection takes. */
export function conditionsOf(
  deviceTag: string,
  { deviceIds, tags, from, to }: PointSelection,
): string[] {
  if (from >= to) return [];
  const tagSets = [...new Set(deviceIds)].map((id) => ({ ...tags, [deviceTag]: id }));
  return inGroupsOf(DEVICES_PER_STATEMENT, tagSets).map((some) =>
    conditionOf(deviceTag, some, from, to),
  );
}

/** Makes one request. Each statement is built around a `FROM ... WHERE ...` for some of the devices. */
export async function selectDevices(
  { client, target, name, deviceTag }: InfluxMeasurement,
  selection: PointSelection,
  statementOf: (source: string) => string,
  exactTimes = false,
): Promise<ResultSeries[]> {
  const statements = conditionsOf(deviceTag, selection).map((condition) =>
    statementOf(`FROM ${qualified(target, name)} WHERE ${condition}`),
  );
  return (await client.query(target, statements, { exactTimes })).flat();
}

/** Ends a statement so that it gives each series' first or last points. */
export const limitTo = (end: End, count: number): string =>
  `${end === 'last' ? ' ORDER BY time DESC' : ''} LIMIT ${count}`;

function inGroupsOf<T>(size: number, items: readonly T[]): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}
