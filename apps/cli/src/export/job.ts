import { counted, UsageError } from '#common';
import { parseDuration } from '#config';
import { type Layout, MINUTES_PER_DAY, printable, type Windows } from '#readings';
import type { Range, RangeOptions } from '../walk/range';
import { DEVICES_PER_BATCH } from '../walk/walker';
import type { Source } from './source';
import type { Cell } from './table';

export interface ExportOptions extends RangeOptions {
  readonly resolution?: string;
  readonly totals?: boolean;
  readonly gaps?: boolean;
  readonly interval?: string;
  readonly format: 'csv' | 'ndjson';
}

/** What was asked for, and where from. */
export interface Job {
  readonly layout: Layout;
  readonly range: Range;
  /** The tier of `--resolution`. */
  readonly tier: number | undefined;
  readonly intervalMinutes: number;
  /** The devices of `--device`. */
  readonly only: readonly string[] | undefined;
  readonly tagKeys: readonly string[];
  /** By tier, the oldest minute that every shard keeps. */
  readonly horizons: readonly number[];
  readonly warn: (warning: string) => void;
}

/** One of the three things that the command prints. */
export interface Listing {
  readonly header: readonly string[];
  /** Devices to a batch. */
  readonly batchSize: number;
  rows(source: Source, deviceIds: readonly string[]): AsyncIterable<Cell[]>;
  /** Called after the last batch. Gives the reason why the listing is not whole, if it is not. */
  end(): string | undefined;
}

const NAMED_DEVICES = 5;

/** Counts devices for a message, and keeps only the first few ids. */
export class DeviceCount {
  count = 0;
  private readonly first: string[] = [];

  add(deviceId: string): void {
    if (this.count++ < NAMED_DEVICES) this.first.push(printable(JSON.stringify(deviceId), 100));
  }

  toString(): string {
    const more = this.count > NAMED_DEVICES ? ', ...' : '';
    return `${counted(this.count, 'device')} (${this.first.join(', ')}${more})`;
  }
}

/** As many devices as keep one request within `minutesPerRequest`, over all of them. */
export function batchSizeFor({ from, to }: Range, minutesPerRequest: number): number {
  return Math.max(1, Math.min(DEVICES_PER_BATCH, Math.floor(minutesPerRequest / (to - from))));
}

/** The first edge that is not before `minute`. */
export function edgeFrom(windows: Windows, minute: number): number {
  return Number.isFinite(minute) ? windows.end(minute - 1) : minute;
}

export function tierOf({ resolution }: ExportOptions, { resolutions }: Layout): number | undefined {
  if (resolution === undefined) return undefined;
  const tier = resolutions.findIndex(({ name }) => name === resolution);
  if (tier >= 0) return tier;
  const stored = resolutions.map(({ name }) => name).join(', ');
  throw new UsageError(
    `--resolution ${JSON.stringify(resolution)} is not stored; give one of ${stored}, or set ROLLUP_INTERVALS as the workers have it`,
  );
}

export function intervalOf({ interval, totals, gaps }: ExportOptions): number {
  if (interval === undefined) return 1;
  if (!totals && !gaps) throw new UsageError('--interval needs --totals or --gaps');
  const given = `--interval ${JSON.stringify(interval)}`;
  let minutes: number;
  try {
    minutes = parseDuration(interval);
  } catch (cause) {
    throw new UsageError(`${given} ${(cause as Error).message}`, { cause });
  }
  if (MINUTES_PER_DAY % minutes === 0) return minutes;
  throw new UsageError(`${given} does not divide a day; give one that does, such as 15m or 1h`);
}
