import type { JournalPoints, Layout, RowValue, Run, Series, Tier } from '#readings';

/** A span of epoch minutes, in which `from` is included and `to` is not. Either may be infinite. */
export interface Range {
  readonly from: number;
  readonly to: number;
}

/** Every series of some devices, at one tier and over a range. */
export interface Selection<T extends Tier = number> {
  readonly tier: T;
  readonly deviceIds: readonly string[];
  readonly range: Range;
}

export type End = 'first' | 'last';

export interface StoredRun extends Run {
  /** Minutes that hold more than one point, which only another program can have written. */
  readonly crowded: number[];
}

/** Every stored version of a series' readings. */
export interface JournalVersions extends JournalPoints {
  readonly series: Series;
}

/** A function of one column. `column` is an index of the tier's columns. */
export interface Call {
  readonly fn: 'count' | 'sum' | 'mean' | 'min' | 'max' | 'last';
  readonly column: number;
}

/** One row of an answer. A cell with no value is NaN. */
export interface Answer {
  readonly series: Series;
  readonly minute: number;
  readonly cells: RowValue[];
}

/** Periods of equal length, of which one starts at the epoch minute `origin`. That may have a fraction. */
export interface Periods {
  readonly minutes: number;
  readonly origin: number;
}

export interface DeviceListing {
  /** Devices that have points only outside this range may be left out. */
  readonly range?: Range;
  /** Runs each request, and may retry it. */
  readonly attempt?: <T>(request: () => Promise<T>) => Promise<T>;
}

/**
 * The questions that can be asked of one InfluxDB node. Answers are in order of series key, and then
 * of time. No method retries or paces, and each rejects with a `StoreError` rather than give part of
 * an answer.
 */
export interface QueryStore {
  readonly layout: Layout;
  /** The time by the server's clock, which may not be this host's. */
  nowMs(): number;
  /** Whether a question may span all time. InfluxDB 3 fails a query that opens many files. */
  searchesHistory(): Promise<boolean>;
  /** How long a tier is kept: Infinity if for ever, and undefined if the server does not tell. */
  keepMinutes(tier: Tier): Promise<number | undefined>;
  /** Each device that any of the tiers holds, in the order of `compareDeviceIds`. */
  devices(tiers: readonly Tier[], listing?: DeviceListing): AsyncGenerator<string, undefined>;
  /** The keys of a tier's tags, with the device's, sorted. */
  tagKeys(tier: Tier): Promise<string[]>;
  points(selection: Selection<Exclude<Tier, 'journal'>>): Promise<StoredRun[]>;
  versions(deviceIds: readonly string[], range: Range): Promise<JournalVersions[]>;
  /** Each series' first or last points, which the server finds without reading the others. */
  ends(selection: Selection<Tier>, end: End, count: number): Promise<Answer[]>;
  /** Each series' first or last readings of a register, in one cell: see `readsZero`. */
  registerEnds(
    deviceIds: readonly string[],
    range: Range,
    field: number,
    end: End,
    count: number,
  ): Promise<Answer[]>;
  /**
   * Has the server work out a cell for each call, so that no points are sent. A series gets a row for
   * each period that has a value. The server goes through every period, so the range must be finite.
   */
  aggregate(
    selection: Selection<number | 'journal'>,
    calls: readonly Call[],
    periods: Periods,
  ): Promise<Answer[]>;
  /** Like `aggregate`, for the sum of the products of two columns, which a weighted mean needs. */
  sumOfProducts(
    selection: Selection,
    columns: readonly [number, number],
    periods: Periods,
  ): Promise<Answer[]>;
}

/** The server's order: by UTF-8 bytes, which is not JavaScript's. */
export function compareDeviceIds(a: string, b: string): number {
  return a === b ? 0 : Buffer.compare(Buffer.from(a), Buffer.from(b));
}
