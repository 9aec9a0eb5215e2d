import { SluiceError } from '#common';
import type { Fault, JournalPoints, Rows, Run, Series, Tier } from '#readings';
import type { End } from './query-store';

/** Rows `from` up to `to` of a run. */
export interface Slice {
  readonly run: Run;
  readonly from: number;
  readonly to: number;
}

/** One series from one epoch minute up to another, which may be infinite. */
export interface Span {
  readonly series: Series;
  readonly from: number;
  readonly to: number;
}

/** A request that failed through no fault of its data, and is to be made again. */
export interface Failure {
  /**
   * `overloaded` and `timed-out` slow the leak rate, and a write that timed out may still be stored.
   * `misconfigured` lasts until a person acts, as with wrong credentials.
   */
  readonly kind: 'unavailable' | 'overloaded' | 'timed-out' | 'misconfigured';
  readonly detail: string;
  readonly retryAfterMs?: number;
  /** The InfluxDB bucket does not exist. `detail` is masked, so it cannot be searched for this. */
  readonly missing?: boolean;
}

export class StoreError extends SluiceError {
  constructor(
    readonly failure: Failure,
    options?: ErrorOptions,
  ) {
    super('store-failed', failure.detail, options);
  }
}

/** Whether a request failed for a cause that lasts, such as a missing right or InfluxDB bucket. */
export const isMisconfigured = (error: unknown): error is StoreError =>
  error instanceof StoreError && error.failure.kind === 'misconfigured';

/** Gives undefined if the request fails for such a cause. */
export const unlessMisconfigured = <T>(request: Promise<T>): Promise<T | undefined> =>
  request.catch((error: unknown) => {
    if (isMisconfigured(error)) return undefined;
    throw error;
  });

/** At least one point can never be stored. The others may or may not have been stored. */
export interface RefusedWrite {
  readonly kind: 'refused';
  readonly fault: Fault;
  /** The reply shows that every point was refused, so there is nothing to isolate. */
  readonly all: boolean;
  /**
   * A column whose type conflict no new point can avoid: InfluxDB holds it only with another type,
   * or holds it with another type in the current shard, where all of these points belong.
   */
  readonly blockedColumn?: number;
}

export type WriteVerdict =
  { readonly kind: 'stored' } | { readonly kind: 'too-large' } | RefusedWrite | Failure;

export interface RecentMarks {
  /** The highest count of each other writer. */
  readonly others: ReadonlyMap<string, number>;
  /** The count in this writer's oldest mark, if it has one. */
  readonly oldestOwn: number | undefined;
}

/**
 * One InfluxDB node. `tier` indexes the layout's resolutions, or is the journal's or the events'.
 * No method retries or paces, and those that reject do so with a `StoreError`.
 */
export interface Store {
  /**
   * The epoch minute from which stored windows have the present meaning, where a migration had to
   * leave older ones as they were. It is known by the time of the first write.
   */
  readonly meaningFrom?: number;
  /** Likewise, the minute before which registers' steps were booked in other minutes than now. */
  readonly bookingFrom?: number;
  /** Sends the rows in order, in one request, leaving out NaN values. Never rejects. */
  write(tier: Tier, slices: readonly Slice[]): Promise<WriteVerdict>;
  /** All the rows of each span. It rejects rather than give only some. */
  read(tier: Exclude<Tier, 'journal'>, spans: readonly Span[]): Promise<Rows[]>;
  /** Likewise, every version of every reading in each span. */
  readJournal(spans: readonly Span[]): Promise<JournalPoints[]>;
  /**
   * A field's first or last `count` values in each span, as rows of one column in order of time.
   * Of the minutes, only a register's readings count: see `readsZero`.
   */
  readEnds(
    tier: number,
    field: number,
    end: End,
    count: number,
    spans: readonly Span[],
  ): Promise<Rows[]>;
  /** The oldest minute that retention still keeps, or -Infinity if unknown. Never rejects. */
  horizon(tier: Tier): Promise<number>;
  /** Waits out whatever would hold a write back, such as a hold for a delete. Never rejects. */
  whenWritable?(): Promise<void>;
  /** The time by the server's clock, which may not be this host's. */
  nowMs(): number;
  /** Stores this writer's counter, stamped with the server's time. */
  raiseMark(count: number): Promise<void>;
  /** Reads the marks that were stored in the last `seconds`. */
  readMarks(seconds: number): Promise<RecentMarks>;
}
