import type { Bucket } from '#leaky-bucket';
import { lowerBound, type Rows } from '#readings';
import type { Slice, SliceOf } from '#storage';
import type { HeldRun } from './held-message';

// Lanes reorder. So a reading that is stored cancels each held reading of the same series, minute
// and field that was received before it. A cancelled value becomes NaN: its row still passes through
// the bucket, so that its message is acked after the rollup, but nothing is sent for it.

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

export function overtakeQueued(bucket: Bucket<HeldRun>, stored: SliceOf<HeldRun>): void {
  const { deviceId, lane, series, message } = stored.run;
  let held = bucket.oldestOf(deviceId, lane === 'live' ? 'backfill' : 'live');
  for (; held; held = held.next) {
    if (held.message.sequence > message.sequence || held.series.key !== series.key) continue;
    const earlier = held;
    forEachValue(stored, held.minutes[held.taken], held.minutes[held.points - 1], (minute, field) =>
      cancel(earlier, minute, field),
    );
  }
}
