import { MINUTES_PER_DAY, numberAt, Windows } from '#readings';
import type { Evidence } from '../inspect/evidence';
import { DAYS_ESTIMATED_FROM } from '../inspect/inquiry';
import { edgesIn, finderOf, lengthOf, overlap, overlaps } from '../read/range';
import { sumOf } from '../read/rows';

/** What estimating does to one column of one cell. */
export interface Adjustment {
  /** An index of the inquiry's `usages`. */
  readonly usage: number;
  /** What is estimated to have been used in the cell. */
  readonly estimated: number;
  /** What is taken out of the cell, as a register's step is from the one in which it was booked. */
  readonly removed: number;
}

/** The estimates of one series, by the start of the cell that they belong to. */
export function estimatesOf(evidence: Evidence): Map<number, Adjustment[]> {
  const byCell = new Map<number, Adjustment[]>();
  for (const [usage, { fn, field }] of evidence.inquiry.usages.entries()) {
    const found = fn === 'sum' ? fillGaps(evidence, field) : shareSteps(evidence, field);
    for (const { minute, estimated = 0, removed = 0 } of found) {
      const [cell, adjustment] = [
        evidence.history.grid.cellAt(minute),
        { usage, estimated, removed },
      ];
      if (!byCell.get(cell)?.push(adjustment)) byCell.set(cell, [adjustment]);
    }
  }
  return byCell;
}

interface Change {
  readonly minute: number;
  readonly estimated?: number;
  readonly removed?: number;
}

/** Shares each step over a gap among the cells that the gap touches, by the time spent in each. */
function* shareSteps({ inquiry, silences, history }: Evidence, field: number): Generator<Change> {
  const { range, layout } = inquiry;
  const eventsDuring = finderOf(history.events.filter((event) => event.field === field));
  for (const silence of silences.filter((one) => one.field === field && !one.isIdle)) {
    const { from, to, rise } = silence;
    const isUse = rise > 0 || (rise < 0 && layout.fields[field].mode === 'net');
    // A step with an event was not simply booked, so it is not known what there is to share.
    if (!isUse || !overlaps(silence, range) || eventsDuring(silence).length > 0) continue;
    if (to <= range.to) yield { minute: to - 1, removed: rise };
    for (const cell of history.grid.cellsIn(overlap(silence, range)))
      yield {
        minute: cell.from,
        estimated: (rise * lengthOf(overlap(cell, silence))) / (to - from),
      };
  }
}

/** Gives each missing interval the mean of that time of day over the seven days before it. */
function* fillGaps(
  { inquiry, missing, slots, interval }: Evidence,
  field: number,
): Generator<Change> {
  if (missing.length === 0 || interval > MINUTES_PER_DAY) return;
  const { zone } = inquiry.layout;
  const offsetAt = (minute: number): number => zone?.offsetAt(minute) ?? 0;
  const windows = new Windows(interval, zone);
  // A rollup that is longer than the interval does not tell which of its readings are missing.
  const rollupsDuring = finderOf(slots.filter(({ from, to }) => to > windows.end(from)));
  const known = new Map(
    slots
      .filter(({ from, to }) => to === windows.end(from))
      .map(({ from, readings }) => [
        from + offsetAt(from),
        sumOf(readings.map(({ row }) => numberAt(row, field))),
      ]),
  );
  for (const minute of missing.flatMap((gap) => edgesIn(windows, overlap(gap, inquiry.range)))) {
    if (rollupsDuring({ from: minute, to: minute + 1 }).length > 0) continue;
    const earlier = Array.from(
      { length: DAYS_ESTIMATED_FROM },
      (_, back) => known.get(minute + offsetAt(minute) - (back + 1) * MINUTES_PER_DAY) ?? NaN,
    ).filter((value) => !Number.isNaN(value));
    if (earlier.length > 0) yield { minute, estimated: sumOf(earlier) / earlier.length };
  }
}
