import { sleep } from '#common';
import {
  type Fault,
  formatMinute,
  type Layout,
  lowerBound,
  resolutionOf,
  type Run,
  Windows,
  type Tier,
} from '#readings';
import type { Connection } from './connection';
import { CommonColumns } from './common-columns';
import {
  bisect,
  hasValues,
  partition,
  pointsIn,
  type SliceOf,
  splitAfter,
  splitBy,
} from './slices';
import type { Slice, Store, WriteVerdict } from './store';

/** Larger requests do not lower InfluxDB's cost per point. */
const LARGEST_REQUEST_POINTS = 5000;

/** How long requests stay smaller after InfluxDB has answered 413. */
const TOO_LARGE_MS = 120_000;

/** The rollup cache, as far as a writer needs it: it is told the outcome of every write. */
export interface WriteObserver {
  /** How often the cache was dropped. It must not learn from a write sent before a drop. */
  readonly drops: number;
  recordWrite(
    tier: Tier,
    slices: readonly Slice[],
    confirmed: boolean,
    dropsWhenSent: number,
  ): void;
}

export interface BatchWriterOptions {
  readonly layout: Layout;
  readonly store: Store;
  readonly connection: Connection;
  readonly cache: WriteObserver;
  /** How long to wait after a timeout, in case InfluxDB still applies the write. */
  readonly settleMs: number;
}

export interface Batch<R extends Run> {
  readonly slices: readonly SliceOf<R>[];
  /** Called before each request. It resolves with how many of the points may be sent now. */
  readonly permit?: (points: number) => Promise<number>;
  /** Called once for every row, in each run's order. With no fault, the rows are stored. */
  readonly onWritten: (slices: readonly SliceOf<R>[], fault?: Fault) => void;
  /** Called after every request, whether or not it succeeded. */
  readonly onReply?: (points: number, verdict: WriteVerdict, elapsedMs: number) => void;
  /** Called when the batch starts and stops a wait that need not hold up other series. */
  readonly onPause?: (paused: boolean) => void;
}

export function expiredFault(measurement: string, horizon: number): Fault {
  return {
    reason: 'beyond-retention',
    detail: `${measurement} keeps no whole window from before ${formatMinute(horizon)}; lengthen its retention to store older readings`,
  };
}

/**
 * Writes one tier's points, in order, and retries until each is stored or refused for good. A
 * refused request is halved until the points at fault are found.
 */
export class BatchWriter {
  /** The name under which the connection tracks these writes. */
  readonly purpose: string;
  private readonly width: number;
  private readonly windowsAbove: Windows | undefined;
  private readonly commonColumns: CommonColumns;
  private tooLarge = { points: Infinity, atMs: -Infinity };

  constructor(
    private readonly tier: Tier,
    private readonly options: BatchWriterOptions,
  ) {
    const { layout } = options;
    const { measurement, columns } = resolutionOf(layout, tier);
    const above = layout.resolutions.at(1);
    this.purpose = measurement;
    this.width = columns.length;
    const holdsReadings = tier === 0 || tier === 'journal';
    this.windowsAbove =
      holdsReadings && above ? new Windows(above.minutes, layout.zone) : undefined;
    this.commonColumns = new CommonColumns(this.width);
  }

  get largestRequest(): number {
    const remembered = this.nowMs() - this.tooLarge.atMs < TOO_LARGE_MS;
    return remembered ? Math.ceil(this.tooLarge.points / 2) : LARGEST_REQUEST_POINTS;
  }

  /** Rejects only when the connection gives up. */
  async deliver<R extends Run>(batch: Batch<R>): Promise<void> {
    const { connection, settleMs } = this.options;
    const typesPurpose = `${this.purpose} types`;
    // This is a stack, so what is put back is sent before anything that came after it.
    const pending = [batch.slices];
    let blocked = false;
    this.commonColumns.count(batch.slices, this.nowMs());
    for (let next = pending.pop(); next; next = pending.pop()) {
      const slices = await this.nextRequest(next, pending, batch);
      if (slices.length === 0) continue;
      const verdict = await this.send(slices, batch);
      switch (verdict.kind) {
        case 'stored':
          connection.succeeded(this.purpose);
          batch.onWritten(slices);
          break;
        case 'refused':
          connection.succeeded(this.purpose);
          // A conflict on a field that most points have means wrong settings, so they are held.
          if (
            verdict.blockedColumn !== undefined &&
            this.commonColumns.isCommon(verdict.blockedColumn)
          ) {
            blocked = true;
            pending.push(slices);
            connection.failed(typesPurpose, {
              kind: 'misconfigured',
              detail: verdict.fault.detail,
            });
            await this.pause(batch, connection.whenOpen(typesPurpose));
          } else if (verdict.all || pointsIn(slices) === 1) {
            this.refuse(slices, verdict.fault, batch);
            if (verdict.fault.reason === 'series-limit') {
              this.refuseSeries(slices[0].run.series.key, pending, verdict.fault, batch);
            }
          } else {
            pending.push(...bisect(slices).reverse());
          }
          break;
        case 'too-large':
          pending.push(slices);
          this.shrinkRequests(pointsIn(slices));
          break;
        case 'timed-out':
        case 'unavailable':
        case 'overloaded':
        case 'misconfigured':
          pending.push(slices);
          connection.failed(this.purpose, verdict);
          if (verdict.kind !== 'timed-out') break;
          // InfluxDB may still apply the write, which would overwrite any later correction.
          await this.pause(batch, sleep(connection.clock, settleMs, connection.signal));
      }
    }
    if (blocked) connection.succeeded(typesPurpose);
  }

  /** Waits until some of the candidates may be sent, and puts the rest back on `pending`. */
  private async nextRequest<R extends Run>(
    candidates: readonly SliceOf<R>[],
    pending: (readonly SliceOf<R>[])[],
    batch: Batch<R>,
  ): Promise<readonly SliceOf<R>[]> {
    const { connection } = this.options;
    await connection.whenOpen(this.purpose);
    const slices = await this.withoutExpired(candidates, batch);
    const points = pointsIn(slices);
    if (points === 0) return [];
    const limit = Math.min(points, this.largestRequest);
    const permitted = (await batch.permit?.(limit)) ?? limit;
    const sendable = connection.isOpen(this.purpose) ? permitted : 0;
    if (sendable === points) return slices;
    const [now, later] = splitAfter(slices, sendable);
    pending.push(later);
    return now;
  }

  /** Refuses expired rows, and minutes in a partly expired window, which cannot be rolled up. */
  private async withoutExpired<R extends Run>(
    slices: readonly SliceOf<R>[],
    batch: Batch<R>,
  ): Promise<readonly SliceOf<R>[]> {
    const horizon = await this.options.store.horizon(this.tier);
    if (horizon === -Infinity) return slices;
    const oldest = this.windowsAbove?.end(Math.ceil(horizon) - 1) ?? horizon;
    const [expired, rest] = partition(slices, ({ run }) => lowerBound(run.minutes, oldest));
    if (expired.length > 0) batch.onWritten(expired, expiredFault(this.purpose, oldest));
    return rest;
  }

  private async send<R extends Run>(
    slices: readonly Slice[],
    batch: Batch<R>,
  ): Promise<WriteVerdict> {
    const { cache, store, connection } = this.options;
    connection.signal.throwIfAborted();
    const { drops } = cache;
    const startMs = this.nowMs();
    const verdict = await store.write(this.tier, slices);
    connection.signal.throwIfAborted();
    cache.recordWrite(this.tier, slices, verdict.kind === 'stored', drops);
    batch.onReply?.(pointsIn(slices), verdict, this.nowMs() - startMs);
    return verdict;
  }

  /** A row with no values was never sent, so it does not get the fault. */
  private refuse<R extends Run>(
    slices: readonly SliceOf<R>[],
    fault: Fault,
    batch: Batch<R>,
  ): void {
    for (const slice of slices) {
      const parts = splitBy(slice, (row) => hasValues(slice.run, row, this.width));
      for (const { part, passed } of parts) batch.onWritten([part], passed ? fault : undefined);
    }
  }

  /** Refuses the rest of a series that InfluxDB has no room for, to save a request for each row. */
  private refuseSeries<R extends Run>(
    key: string,
    pending: (readonly SliceOf<R>[])[],
    fault: Fault,
    batch: Batch<R>,
  ): void {
    for (let index = pending.length - 1; index >= 0; index--) {
      const [refused, rest] = partition(pending[index], ({ run, from, to }) =>
        run.series.key === key ? to : from,
      );
      this.refuse(refused, fault, batch);
      pending[index] = rest;
    }
  }

  private shrinkRequests(points: number): void {
    this.tooLarge = { points, atMs: this.nowMs() };
    if (points > 1) return;
    this.options.connection.failed(this.purpose, {
      kind: 'misconfigured',
      detail: 'even one point is answered with 413; raise the body limit of InfluxDB or its proxy',
    });
  }

  private async pause<R extends Run>({ onPause }: Batch<R>, wait: Promise<void>): Promise<void> {
    onPause?.(true);
    await wait;
    onPause?.(false);
  }

  private nowMs(): number {
    return this.options.connection.clock.monotonicMs();
  }
}
