import { z } from 'zod';
import { UsageError } from '#common';
import { parseDuration } from '#config';
import { type Layout, MINUTES_PER_DAY, parseEdge, quote } from '#readings';
import type { Range } from '#storage';
import type { Scope } from '../read/reader';
import { Accounts, ACCOUNTS } from './accounts';
import { Bands, BANDS } from './bands';

const oneOrSeveral = z.union([z.string(), z.array(z.string())], 'must be a text, or several');

/** A query as a caller writes it. A URL's parameters are all text, so `estimate` may be too. */
export const USAGE_QUERY = z.strictObject({
  from: z.string('must be given, such as 2026-07-01 or last-month'),
  to: z.string('must be given, such as 2026-08-01 or this-month'),
  device: oneOrSeveral.optional(),
  groupBy: oneOrSeveral.optional(),
  every: z.string().optional(),
  peak: z.string().optional(),
  estimate: z.union([z.boolean(), z.stringbool()], 'must be true or false').optional(),
  interval: z.string().optional(),
  resolution: z.string().optional(),
  bands: BANDS.optional(),
  accounts: ACCOUNTS.optional(),
});
export type UsageQuery = z.input<typeof USAGE_QUERY>;

/** Gives the name by which the caller knows a key of the query, such as its flag. */
export type NameOf = (key: keyof UsageQuery) => string;

/** A query that has been checked, with its times and durations in minutes. */
export interface Question extends Scope {
  /** Tag keys, and `device` for the device. */
  readonly groupBy?: readonly string[];
  readonly every?: number | 'month';
  readonly peak?: number;
  readonly estimate?: boolean;
  /** How often the devices report, or undefined to judge each series by its own readings. */
  readonly interval?: number;
  /** The tier to read, or undefined for whichever suits. */
  readonly tier?: number;
  readonly bands?: Bands;
  readonly accounts?: Accounts;
  /** Whether each missing reading must be found, even of a meter that lacks some on most days. */
  readonly findsEveryGap?: boolean;
  readonly nameOf: NameOf;
}

/** Throws a `UsageError` that names the first thing that is wrong with the query. */
export function parseQuery(
  given: unknown,
  layout: Layout,
  nowMs: number,
  nameOf: NameOf = (key) => key,
): Question {
  const query = checkShape(given, nameOf);
  function read<Key extends keyof UsageQuery, T>(
    key: Key,
    parse: (value: NonNullable<(typeof query)[Key]>) => T,
  ): T | undefined {
    const value = query[key];
    try {
      return value === undefined ? undefined : parse(value);
    } catch (cause) {
      throw new UsageError(`${nameOf(key)}: ${(cause as Error).message}`, { cause });
    }
  }
  const edge = (text: string): number => parseEdge(text, layout.zone, nowMs);
  const range: Range = { from: read('from', edge) ?? NaN, to: read('to', edge) ?? NaN };
  if (range.from >= range.to) {
    throw new UsageError(
      `${nameOf('to')} (${query.to}) must be later than ${nameOf('from')} (${query.from}), since the end is not included`,
    );
  }
  const only = read('device', (ids) => [ids].flat());
  if (only?.includes('')) throw new UsageError(`${nameOf('device')} is empty; give a device id`);
  return {
    range,
    only,
    groupBy: read('groupBy', (keys) => groupKeysOf([keys].flat(), layout)),
    every: read('every', (text) => (text === '1mo' ? 'month' : partOfDay(text, ', or 1mo'))),
    peak: read('peak', partOfDay),
    estimate: query.estimate,
    findsEveryGap: query.estimate,
    interval: read('interval', (text) => (text === 'auto' ? undefined : partOfDay(text))),
    tier: read('resolution', (name) => tierNamed(name, layout)),
    bands: read('bands', (bands) => new Bands(bands, layout.zone)),
    accounts: read('accounts', (accounts) => new Accounts(accounts, layout.zone)),
    nameOf,
  };
}

function checkShape(given: unknown, nameOf: NameOf): z.output<typeof USAGE_QUERY> {
  const { data, error } = USAGE_QUERY.safeParse(given);
  if (data) return data;
  const [{ path, message }] = error.issues;
  if (path.length === 0) throw new UsageError(`The query is wrong. ${message.slice(0, 300)}`);
  const within = path.length > 1 ? `, at ${z.core.toDotPath(path.slice(1))}` : '';
  throw new UsageError(`${nameOf(path[0] as keyof UsageQuery)}${within}: ${message.slice(0, 300)}`);
}

function partOfDay(text: string, orElse = ''): number {
  let minutes: number;
  try {
    minutes = parseDuration(text);
  } catch (cause) {
    throw new UsageError(`${quote(text)} ${(cause as Error).message}${orElse}`, { cause });
  }
  if (MINUTES_PER_DAY % minutes === 0) return minutes;
  throw new UsageError(
    `${quote(text)} does not divide a day; give one that does, such as 15m or 1h${orElse}`,
  );
}

function tierNamed(name: string, { resolutions }: Layout): number {
  const tier = resolutions.findIndex((resolution) => resolution.name === name);
  if (tier >= 0) return tier;
  const stored = resolutions.map((resolution) => resolution.name).join(', ');
  throw new UsageError(
    `${quote(name)} is not stored; give one of ${stored}, or set ROLLUP_INTERVALS as the workers have it`,
  );
}

/** The device tag's own name stands for `device`. */
function groupKeysOf(lists: readonly string[], { deviceTag }: Layout): string[] {
  const keys = lists.flatMap((list) => list.split(',')).map((key) => key.trim());
  return [...new Set(keys.map((key) => (key === deviceTag ? 'device' : key)))];
}
