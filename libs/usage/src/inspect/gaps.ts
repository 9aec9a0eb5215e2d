import { MINUTES_PER_DAY, Windows } from '#readings';
import type { Range } from '#storage';
import { edgeFrom, lengthOf, overlap, windowAt } from '../read/range';
import type { Excerpt, Gap, Reading } from './history';
import type { Inquiry } from './inquiry';
import { readingsDue } from './intervals';

/** A clock is taken to be out by at most this much, and by a quarter of the meter's interval. */
export const MOST_WOBBLE_MINUTES = 15;
/** The shortest day. An interval that a clock change cuts shorter than this may hold no reading. */
const SHORT_DAY = MINUTES_PER_DAY - 60;

/** One interval of the local clock, or one longer rollup, with what was read in it. */
export interface Slot extends Range {
  samples: number;
  readonly readings: Reading[];
}

/**
 * Sorts a series' readings into the intervals in which they were due. One may come at any time of its
 * interval. If they crowd on both sides of the intervals' edges, the clock wobbles around those edges,
 * and a reading that is a little early belongs to the next interval.
 */
export function slotsOf(inquiry: Inquiry, readings: readonly Reading[], interval: number): Slot[] {
  const length = Math.min(interval, MINUTES_PER_DAY);
  const windows = new Windows(length, inquiry.layout.zone);
  const tolerance = Math.min(length / 4, MOST_WOBBLE_MINUTES);
  const timeOf = ({ from, to }: Reading): number => (from + to) / 2;
  const isEarly = (one: Reading): boolean => windows.end(timeOf(one)) - timeOf(one) <= tolerance;
  const isLate = (one: Reading): boolean => timeOf(one) - windows.start(timeOf(one)) < tolerance;
  const [early, late] = [isEarly, isLate].map((test) => readings.filter(test).length);
  const wobbles = early > 0 && late > 0 && early + late > 0.75 * readings.length;

  const slots: Slot[] = [];
  for (const reading of readings.filter(({ samples }) => samples > 0)) {
    const time = timeOf(reading) + (wobbles ? tolerance : 0);
    const due = windowAt(windows, time);
    const { from, to } = lengthOf(reading) > lengthOf(due) ? reading : due;
    if (slots.at(-1)?.from !== from) slots.push({ from, to, samples: 0, readings: [] });
    slots[slots.length - 1].samples += reading.samples;
    slots[slots.length - 1].readings.push(reading);
  }
  return slots;
}

/** The readings of an excerpt, to the second where that is known. */
export function timedReadings({ readings, stamps, ...span }: Excerpt): readonly Reading[] {
  // A minute that was sent again under another stamp has several seconds, and is still one reading.
  if (stamps.size === 0 || stamps.size > 1.1 * lengthOf(span)) return readings;
  const journalled = new Set([...stamps].map(Math.floor));
  return [
    ...readings.filter(({ from }) => !journalled.has(from)),
    ...[...stamps].map((time) => ({ from: time, to: time, isRollup: false, samples: 1, row: [] })),
  ];
}

/** Compares some readings, in order of time, with what was due in the part of an excerpt that is asked about. */
export function compareWithDue(
  inquiry: Inquiry,
  readings: readonly Reading[],
  interval: number,
  excerpt: Range,
): { missing: Gap[]; surplus: Gap[] } {
  const { zone } = inquiry.layout;
  const windows = new Windows(Math.min(interval, MINUTES_PER_DAY), zone);
  const asked = overlap(excerpt, inquiry.range);
  // A reading is not missing until its interval has ended.
  const from = edgeFrom(windows, asked.from);
  const to = Math.min(edgeFrom(windows, asked.to), windows.start(inquiry.settled));
  const [missing, surplus]: Gap[][] = [[], []];
  const addHole = (hole: Range): void => {
    // A meter that reports less often than daily keeps to no grid, so it is given some slack.
    const least = interval > MINUTES_PER_DAY ? 1.5 * interval : Math.min(interval, SHORT_DAY);
    if (hole.to - hole.from >= least) append(missing, hole, readingsDue(zone, interval, hole));
  };
  let reached = from;
  for (const slot of slotsOf(inquiry, readings, interval)) {
    if (slot.to <= asked.from || slot.from >= asked.to) continue;
    addHole({ from: reached, to: Math.min(slot.from, to) });
    reached = Math.max(reached, slot.to);
    const due = Math.max(1, readingsDue(zone, interval, slot));
    // An interval that a clock change has made longer may hold one reading more.
    const most = Math.max(due, Math.ceil((slot.to - slot.from) / interval));
    if (slot.samples < due && slot.to <= to) append(missing, slot, due - slot.samples);
    if (slot.samples > most && interval > 1) append(surplus, slot, slot.samples - due);
  }
  addHole({ from: reached, to });
  return { missing, surplus };
}

/** A gap that begins where the last one ends is joined to it. */
function append(gaps: Gap[], { from, to }: Range, count: number): void {
  const last = gaps.at(-1);
  if (last?.to === from) gaps[gaps.length - 1] = { from: last.from, to, count: last.count + count };
  else gaps.push({ from, to, count });
}
