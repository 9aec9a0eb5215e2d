import { groupedBy } from '#common';
import { type Aggregate, MINUTES_PER_DAY, numberAt, Windows } from '#readings';
import type { Evidence } from '../inspect/evidence';
import { DAYS_ESTIMATED_FROM } from '../inspect/inquiry';
import { edgesIn, finderOf, lengthOf, overlap, overlaps } from '../read/range';
import { sumOf } from '../read/rows';

/** What estimating does to one column of the cell that holds a minute. */
export interface Adjustment {
  readonly column: number;
  readonly minute: number;
  /** What is estimated to have been used in the cell. */
  readonly estimated: number;
  /** What is taken out of the cell, as a register's step is from the one in which it was booked. */
  readonly removed: number;
}

/** The estimates of one series, by the start of the cell that they belong to. */
export function estimatesOf(evidence: Evidence): Map<number, Adjustment[]> {
  const found = evidence.inquiry.usages.flatMap((usage) => [
    ...(usage.fn === 'sum' ? fillGaps(evidence, usage) : shareSteps(evidence, usage)),
  ]);
  return groupedBy(found, ({ minute }) => evidence.history.grid.cellAt(minute));
}

/** Shares each step over a gap among the cells that the gap touches, by the time spent in each. */
function* shareSteps(
  { inquiry, silences, history }: Evidence,
  { field, column }: Aggregate,
): Generator<Adjustment> {
  const { range, layout } = inquiry;
  const eventsDuring = finderOf(history.events.filter((event) => event.field === field));
  for (const silence of silences.filter((one) => one.field === field && !one.isIdle)) {
    const { from, to, rise } = silence;
    const isUse = rise > 0 || (rise < 0 && layout.fields[field].mode === 'net');
    // A step with an event was not simply booked, so it is not known what there is to share.
    if (!isUse || !overlaps(silence, range) || eventsDuring(silence).length > 0) continue;
    if (to <= range.to) yield { column, minute: to - 1, estimated: 0, removed: rise };
    for (const cell of history.grid.cellsIn(overlap(silence, range))) {
      const estimated = (rise * lengthOf(overlap(cell, silence))) / (to - from);
      yield { column, minute: cell.from, estimated, removed: 0 };
    }
  }
}

/** Gives each missing interval the mean of that time of day over the seven days before it. */
function* fillGaps(
  { inquiry, missing, slots, interval }: Evidence,
  { field, column }: Aggregate,
): Generator<Adjustment> {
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
    if (earlier.length > 0)
      yield { column, minute, estimated: sumOf(earlier) / earlier.length, removed: 0 };
  }
}
