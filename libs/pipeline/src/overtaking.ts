// Lanes and jobs reorder messages, so an older reading could be written after its own correction. To prevent
// that, a reading that is stored cancels every held reading of the same series, minute and field
// that was received before it. A cancelled value becomes NaN. Nothing is sent for it, but its row
// still passes through the bucket, so that its message is acked only after the rollup.
import type { Bucket } from '#leaky-bucket';
import { lowerBound, type Rows, type Run } from '#readings';
import type { Slice, SliceOf } from '#storage';
import type { HeldMessage, HeldRun } from './held-message';
import type { Source } from './ports';

/** The memory of a `WaitingRun` with its entries in two maps, apart from its series' key. */
const WAITING_RUN_BYTES = 320;

/** Where a message that waits undecoded has readings of one series, and which were overtaken. */
interface WaitingRun {
  readonly sequence: number;
  readonly first: number;
  readonly last: number;
  /** Each is written as `minute × fields + field`. */
  overtaken?: Set<number>;
}

/** The memory that `Overtaking.watch` would take for these runs. */
export function bytesToWatch(runs: readonly Run[]): number {
  return runs.reduce((sum, { series }) => sum + WAITING_RUN_BYTES + 2 * series.key.length, 0);
}

/** Cancels the held readings that a stored one has overtaken, in the bucket and outside it. */
export class Overtaking {
  private readonly byMessage = new Map<HeldMessage, Map<string, WaitingRun>>();
  /** Each subscription's runs of a series are in the order of their receipt. */
  private readonly bySeries: Record<Source, Map<string, Set<WaitingRun>>> = {
    main: new Map(),
    backfill: new Map(),
  };

  constructor(private readonly fieldCount: number) {}

  /** Starts to note what overtakes a message that is not in the bucket. */
  watch(message: HeldMessage, runs: readonly Run[]): void {
    const bySeries = this.bySeries[message.delivery.source];
    const waiting = new Map<string, WaitingRun>();
    for (const { series, minutes } of runs) {
      const run = {
        sequence: message.sequence,
        first: minutes[0],
        last: minutes[minutes.length - 1],
      };
      waiting.set(series.key, run);
      bySeries.set(series.key, (bySeries.get(series.key) ?? new Set<WaitingRun>()).add(run));
    }
    this.byMessage.set(message, waiting);
  }

  /** Stops watching a message, and cancels in its freshly decoded runs what was overtaken. */
  unwatch(message: HeldMessage, runs: readonly Run[]): void {
    const waiting = this.byMessage.get(message);
    if (!waiting) return;
    const bySeries = this.bySeries[message.delivery.source];
    for (const run of runs) {
      for (const value of waiting.get(run.series.key)?.overtaken ?? []) {
        cancel(run, Math.floor(value / this.fieldCount), value % this.fieldCount);
      }
    }
    for (const [key, run] of waiting) {
      const others = bySeries.get(key);
      others?.delete(run);
      if (others?.size === 0) bySeries.delete(key);
    }
    this.byMessage.delete(message);
  }

  stored(slice: SliceOf<HeldRun>, bucket: Bucket<HeldRun>): void {
    const { series, message } = slice.run;
    bucket.forEachRival(slice.run, (held) => {
      if (held.message.sequence > message.sequence || held.series.key !== series.key) return;
      forEachValue(
        slice,
        held.minutes[held.taken],
        held.minutes[held.points - 1],
        (minute, field) => cancel(held, minute, field),
      );
    });
    if (this.byMessage.size === 0) return;
    this.note(slice, this.bySeries.main.get(series.key));
    this.note(slice, this.bySeries.backfill.get(series.key));
  }

  private note(slice: SliceOf<HeldRun>, runs: Iterable<WaitingRun> = []): void {
    for (const waiting of runs) {
      if (waiting.sequence > slice.run.message.sequence) return;
      forEachValue(slice, waiting.first, waiting.last, (minute, field) => {
        (waiting.overtaken ??= new Set()).add(minute * this.fieldCount + field);
      });
    }
  }
}

/** Calls `visit` for each value that a slice has from minute `first` to minute `last`. */
export function forEachValue(
  { run, from, to }: Slice,
  first: number,
  last: number,
  visit: (minute: number, field: number) => void,
): void {
  const width = run.values.length / run.minutes.length;
  for (let row = Math.max(from, lowerBound(run.minutes, first)); row < to; row++) {
    if (run.minutes[row] > last) return;
    for (let field = 0; field < width; field++) {
      if (!Number.isNaN(run.values[row * width + field])) visit(run.minutes[row], field);
    }
  }
}

export function cancel({ minutes, values }: Rows, minute: number, field: number): void {
  const row = lowerBound(minutes, minute);
  if (minutes[row] === minute) values[(row * values.length) / minutes.length + field] = NaN;
}
