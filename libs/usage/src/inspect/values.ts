// What the values of a sum show, in the days that were read in full.
import { type JournalPoints, MINUTES_PER_DAY, numberAt, secondOf } from '#readings';
import type { Range } from '#storage';
import { groupedBy, sumOf } from '../read/rows';
import type { History, Reading } from './history';
import type { Inquiry } from './inquiry';

/** A reading that was sent again is a total of others if it is within this share of their sum. */
const TOTAL_TOLERANCE = 0.1;

/** The first and last readings of a sum that only ever rises, as a register does and no use would. */
export function risingReadings(history: History, field: number): [Reading, Reading] | undefined {
  const readings = history.readings.filter(
    ({ row, samples }) => samples > 0 && !Number.isNaN(row[field]),
  );
  const values = readings.map(({ row, samples }) => numberAt(row, field) / samples);
  const steps = values.slice(1).map((value, at) => value - values[at]);
  const [rises, falls] = [1, -1].map(
    (sign) => steps.filter((step) => sign * step > 1e-9 * values[0]).length,
  );
  if (rises < 6 || falls > rises / 100 || !(values[0] > 0)) return undefined;
  const ends: [Reading, Reading] = [readings[0], readings[readings.length - 1]];
  // A solar panel's yield rises all morning, but not for half a day.
  return ends[1].to - ends[0].from >= MINUTES_PER_DAY / 2 ? ends : undefined;
}

/** A span whose readings are counted beside a later one that is their total. */
export interface Resent extends Range {
  readonly total: number;
  readonly doubled: number;
}

/**
 * Finds where a span was sent again as one reading. That replaces only the reading which has its
 * stamp, and the others of the span stay. The span runs up to the next such reading, or to midnight.
 */
export function resentTotals(inquiry: Inquiry, points: JournalPoints, field: number): Resent[] {
  const { journal, fields } = inquiry.layout;
  if (!journal) return [];
  const rows = [...points.minutes.keys()].filter(
    (row) => !Number.isNaN(points.values[row * fields.length + field]),
  );
  const bySlot = groupedBy(
    rows,
    (row) => points.minutes[row] * 60 + secondOf(journal, points.nanoseconds[row]),
  );
  const slots = [...bySlot.values()].map((versions) => {
    const [old, newest] = [versions[0], versions[versions.length - 1]].map((row) =>
      numberAt(points.values, row * fields.length + field),
    );
    return { minute: points.minutes[versions[0]], old, newest, wasResent: versions.length > 1 };
  });
  // Where timestamps mark an interval's end, a total stands at the end of its span.
  if (inquiry.layout.timestampMarks === 'end') slots.reverse();
  const dayOf = (minute: number): number => inquiry.days.findIndex(({ to }) => minute < to);
  return slots.flatMap(({ minute, old, newest }, at) => {
    if (old === newest) return [];
    const day = dayOf(minute);
    let end = at + 1;
    while (end < slots.length && !slots[end].wasResent && dayOf(slots[end].minute) === day) end++;
    const doubled = sumOf(slots.slice(at + 1, end).map((slot) => slot.old));
    const isTotal = Math.abs(newest - old - doubled) <= TOTAL_TOLERANCE * Math.abs(doubled);
    const ends = [minute, slots[end - 1].minute];
    const span = { from: Math.min(...ends), to: Math.max(...ends) + 1 };
    return doubled !== 0 && isTotal ? [{ ...span, total: newest, doubled }] : [];
  });
}
