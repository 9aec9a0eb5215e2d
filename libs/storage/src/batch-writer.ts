import { sleep } from '#common';
import { type Fault, formatMinute, type Layout, lowerBound, type Run, Windows } from '#readings';
import type { Connection } from './connection';
import { FieldCensus } from './field-census';
import { bisect, hasValues, partition, pointsIn, type SliceOf, splitAfter } from './slices';
import type { Slice, Store, WriteVerdict } from './store';

/** InfluxDB's cost per point has stopped falling by this size. */
const LARGEST_REQUEST_POINTS = 5000;

/** How long a 413 is taken as evidence. */
const MEMORY_MS = 120_000;

/** Learns the outcome of every write. The rollup cache is one. */
export interface WriteObserver {
  /** Changes when the observer forgets all it knew, which makes the writes in flight old news. */
  readonly epoch: number;
  wrote(tier: number, slices: readonly Slice[], confirmed: boolean, sentInEpoch: number): void;
}

export interface BatchWriterOptions {
  readonly layout: Layout;
  readonly store: Store;
  readonly connection: Connection;
  readonly cache: WriteObserver;
  readonly settleMs: number;
}

export interface Batch<R extends Run> {
  readonly slices: readonly SliceOf<R>[];
  /** Called before each request. It resolves with how many of the points may be sent now. */
  readonly permit?: (points: number) => Promise<number>;
  /** Called once for every row, in each run's order. With no fault, the rows are stored. */
  readonly onWritten?: (slices: readonly SliceOf<R>[], fault?: Fault) => void;
  /** Called after every request, whether or not it succeeded. */
  readonly onReply?: (points: number, verdict: WriteVerdict, elapsedMs: number) => void;
  /** Called when the batch starts and stops a wait that need not hold up other series. */
  readonly onPause?: (paused: boolean) => void;
  /** Replaced by `onWritten`. */
  readonly finished?: Batch<R>['onWritten'];
  /** Replaced by `onReply`. */
  readonly sent?: Batch<R>['onReply'];
  /** Replaced by `onPause`. */
  readonly setAside?: Batch<R>['onPause'];
}

export function expiredFault(measurement: string, horizon: number): Fault {
  return {
    reason: 'beyond-retention',
    detail: `${measurement} keeps no whole window from before ${formatMinute(horizon)}; lengthen its retention to store older readings`,
  };
}

/**
 * Gets one tier's points into InfluxDB, one request at a time and in order, until each is confirmed
 * by a 204 or is known to be refused for good.
 */
export class BatchWriter {
  /** The name under which the connection tracks these writes. */
  readonly purpose: string;
  private readonly width: number;
  private readonly windowsAbove: Windows | undefined;
  private readonly census: FieldCensus;
  private tooLarge = { points: Infinity, atMs: -Infinity };

  constructor(
    private readonly tier: number,
    private readonly options: BatchWriterOptions,
  ) {
    const { resolutions, zone } = options.layout;
    const above = resolutions.at(tier + 1);
    this.purpose = resolutions[tier].measurement;
    this.width = resolutions[tier].columns.length;
    this.windowsAbove = tier === 0 && above ? new Windows(above.minutes, zone) : undefined;
    this.census = new FieldCensus(this.width);
  }

  get largestRequest(): number {
    const remembered = this.nowMs() - this.tooLarge.atMs < MEMORY_MS;
    return remembered ? Math.ceil(this.tooLarge.points / 2) : LARGEST_REQUEST_POINTS;
  }

  /** Rejects only when the connection gives up. */
  async deliver<R extends Run>(given: Batch<R>): Promise<void> {
    const batch = {
      onWritten: given.finished,
      onReply: given.sent,
      onPause: given.setAside,
      ...given,
    };
    const { connection, settleMs } = this.options;
    const typesPurpose = `${this.purpose} types`;
    const pending = [batch.slices];
    let blocked = false;
    this.census.count(batch.slices, this.nowMs());
    for (let next = pending.pop(); next; next = pending.pop()) {
      const piece = await this.nextRequest(next, pending, batch);
      if (piece.length === 0) continue;
      const verdict = await this.send(piece, batch);
      switch (verdict.kind) {
        case 'stored':
          connection.succeeded(this.purpose);
          batch.onWritten?.(piece);
          break;
        case 'refused':
          connection.succeeded(this.purpose);
          // A conflict on a field that most points have is a fault of the set-up, not of theirs.
          if (verdict.blockedColumn !== undefined && this.census.isUsual(verdict.blockedColumn)) {
            blocked = true;
            pending.push(piece);
            connection.failed(typesPurpose, {
              kind: 'misconfigured',
              detail: verdict.fault.detail,
            });
            await this.pause(batch, connection.whenOpen(typesPurpose));
          } else if (verdict.all || pointsIn(piece) === 1) {
            this.refuse(piece, verdict.fault, batch);
            if (verdict.fault.reason === 'series-limit') {
              this.refuseSeries(piece[0].run.series.key, pending, verdict.fault, batch);
            }
          } else {
            pending.push(...bisect(piece).reverse());
          }
          break;
        case 'too-large':
          pending.push(piece);
          this.shrinkRequests(pointsIn(piece));
          break;
        case 'timed-out':
          pending.push(piece);
          connection.failed(this.purpose, verdict);
          // It may still land, and would then overwrite whatever was written after it.
          await this.pause(batch, sleep(connection.clock, settleMs, connection.signal));
          break;
        case 'unavailable':
        case 'overloaded':
        case 'misconfigured':
          pending.push(piece);
          connection.failed(this.purpose, verdict);
      }
    }
    if (blocked) connection.succeeded(typesPurpose);
  }

  /** The part of a piece that may be sent this instant. The rest goes back on `pending`. */
  private async nextRequest<R extends Run>(
    whole: readonly SliceOf<R>[],
    pending: (readonly SliceOf<R>[])[],
    batch: Batch<R>,
  ): Promise<readonly SliceOf<R>[]> {
    const { connection } = this.options;
    await connection.whenOpen(this.purpose);
    const piece = await this.withoutExpired(whole, batch);
    const points = pointsIn(piece);
    if (points === 0) return [];
    const wanted = Math.min(points, this.largestRequest);
    const permitted = (await batch.permit?.(wanted)) ?? wanted;
    const sendable = connection.isOpen(this.purpose) ? permitted : 0;
    if (sendable === points) return piece;
    const [now, later] = splitAfter(piece, sendable);
    pending.push(later);
    return now;
  }

  /** A minute is also refused if its window has begun to expire: it could not be rolled up. */
  private async withoutExpired<R extends Run>(
    piece: readonly SliceOf<R>[],
    batch: Batch<R>,
  ): Promise<readonly SliceOf<R>[]> {
    const horizon = await this.options.store.horizon(this.tier);
    if (horizon === -Infinity) return piece;
    const oldest = this.windowsAbove?.end(Math.ceil(horizon) - 1) ?? horizon;
    const [expired, rest] = partition(piece, ({ run }) => lowerBound(run.minutes, oldest));
    if (expired.length > 0) batch.onWritten?.(expired, expiredFault(this.purpose, oldest));
    return rest;
  }

  private async send<R extends Run>(
    piece: readonly Slice[],
    batch: Batch<R>,
  ): Promise<WriteVerdict> {
    const { cache, store, connection } = this.options;
    connection.signal.throwIfAborted();
    const { epoch } = cache;
    const startMs = this.nowMs();
    const verdict = await store.write(this.tier, piece);
    connection.signal.throwIfAborted();
    cache.wrote(this.tier, piece, verdict.kind === 'stored', epoch);
    batch.onReply?.(pointsIn(piece), verdict, this.nowMs() - startMs);
    return verdict;
  }

  /** Nothing was sent for a row with no values, so the refusal is not its fault. */
  private refuse<R extends Run>(
    piece: readonly SliceOf<R>[],
    fault: Fault,
    { onWritten }: Batch<R>,
  ): void {
    for (const { run, from, to } of piece) {
      for (let start = from, row = from + 1; row <= to; row++) {
        const sent = hasValues(run, start, this.width);
        if (row < to && hasValues(run, row, this.width) === sent) continue;
        onWritten?.([{ run, from: start, to: row }], sent ? fault : undefined);
        start = row;
      }
    }
  }

  /** A series that InfluxDB has no room for would otherwise be refused one row at a time. */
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
