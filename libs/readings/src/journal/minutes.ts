// The rule that makes a minute of its journal points. The worker, `verify` and a dead-letter retry
// all use it. Its spans are part of what stored data means, so they are not settings.
import { foldMinute } from '../model/fold';
import type { Journal } from '../model/layout';
import { lowerBound, type Rows, type RowValue } from '../model/series';
import { delayMsOf, type JournalPoints, secondOf } from './points';

/**
 * A sending is those readings of a minute that were published with about the same delay after their
 * timestamps, such as the live ones, or those of a re-collection. A longer step in delay starts another.
 */
export const SENDING_STEP_MS = 60_000;
/** A lone reading that is stamped on the minute, and comes later than this, is the minute's total. */
export const TOTAL_DELAY_MS = 600_000;

/** What became of one field's points in one minute. Each list holds rows, in order of time. */
export interface Resolved {
  /** The readings that make the minute: at most one for each slot. */
  readonly counted: number[];
  /** Whether a lone reading replaced what the minute held. */
  readonly replaced: boolean;
  /** The sendings, the promptest first. Each has the newest of its versions for each slot. */
  readonly sendings: readonly number[][];
}

/** Of rows in order of time, keeps the last of each slot, which is its newest version. */
export function newestBySlot(
  journal: Journal,
  { nanoseconds }: JournalPoints,
  rows: readonly number[],
): number[] {
  const slotOf = (row: number): number => secondOf(journal, nanoseconds[row]);
  return rows.filter((row, at) => at === rows.length - 1 || slotOf(row) !== slotOf(rows[at + 1]));
}

export const ascending = (a: number, b: number): number => a - b;

/** Groups rows by how long after their stamps they were published, the promptest first. */
function sendingsOf(journal: Journal, points: JournalPoints, rows: number[]): number[][] {
  const delayOf = (row: number): number => delayMsOf(journal, points.nanoseconds[row]);
  const sendings: number[][] = [];
  let lastDelayMs = -Infinity;
  for (const row of rows.sort((a, b) => delayOf(a) - delayOf(b))) {
    if (delayOf(row) - lastDelayMs > SENDING_STEP_MS) sendings.push([]);
    sendings[sendings.length - 1].push(row);
    lastDelayMs = delayOf(row);
  }
  return sendings.map((sending) => newestBySlot(journal, points, sending.sort(ascending)));
}

/**
 * Decides which of one field's points count in a minute, whose rows are `from` up to `to`. Each slot
 * keeps its newest version. With `auto`, a sending of one reading also replaces the whole minute if
 * that held one reading, or if it is the minute's total.
 */
export function resolveMinute(
  journal: Journal,
  points: JournalPoints,
  field: number,
  from: number,
  to: number,
): Resolved {
  const { nanoseconds, values } = points;
  const rows: number[] = [];
  for (let row = from; row < to; row++) {
    if (!Number.isNaN(values[row * journal.columns.length + field])) rows.push(row);
  }
  const sendings =
    journal.mode === 'auto'
      ? sendingsOf(journal, points, rows)
      : [newestBySlot(journal, points, rows)];
  let counted = sendings.at(0) ?? [];
  let replaced = false;
  for (const sending of sendings.slice(1)) {
    const time = nanoseconds[sending[0]];
    const isTotal = secondOf(journal, time) === 0 && delayMsOf(journal, time) > TOTAL_DELAY_MS;
    if (sending.length === 1 && (isTotal || counted.length === 1)) {
      counted = sending;
      replaced = true;
    } else {
      counted = newestBySlot(journal, points, [...counted, ...sending].sort(ascending));
    }
  }
  return { counted, replaced, sendings };
}

/** One field's value in a minute: its function over the readings that count. NaN if it has none. */
function valueOfMinute(
  journal: Journal,
  points: JournalPoints,
  field: number,
  from: number,
  to: number,
): RowValue {
  const { nanoseconds, values } = points;
  const width = journal.columns.length;
  // Most minutes have a single slot, however often it was sent, and its newest version then wins.
  if (secondOf(journal, nanoseconds[from]) === secondOf(journal, nanoseconds[to - 1])) {
    let row = to - 1;
    while (row > from && Number.isNaN(values[row * width + field])) row--;
    return values[row * width + field];
  }
  const { counted } = resolveMinute(journal, points, field, from, to);
  const readings = counted.map((row) => values[row * width + field]);
  return foldMinute(journal.columns[field], readings);
}

/**
 * The minutes that a series' journal gives: all of them, or those that are `wanted`, in ascending
 * order. `points` must hold each of those minutes whole. A minute with no point is left out.
 */
export function minutesOfJournal(
  journal: Journal,
  points: JournalPoints,
  wanted: number[] = [...new Set(points.minutes)],
): Rows {
  const { minutes } = points;
  const width = journal.columns.length;
  // This copy is overwritten. It has the right size, where `push` would make room for seventeen.
  const values = points.values.slice(0, wanted.length * width);
  let count = 0;
  let to = 0;
  for (let at = 0; at < wanted.length; at++) {
    const minute = wanted[at];
    const from = minutes[to] === minute ? to : lowerBound(minutes, minute);
    for (to = from; to < minutes.length && minutes[to] === minute;) to++;
    if (from === to) continue;
    for (let field = 0; field < width; field++) {
      values[count * width + field] = valueOfMinute(journal, points, field, from, to);
    }
    count++;
  }
  if (count === wanted.length) return { minutes: wanted, values };
  return { minutes: among(wanted, minutes), values: values.slice(0, count * width) };
}

const among = (wanted: number[], sorted: number[]): number[] =>
  wanted.filter((minute) => sorted[lowerBound(sorted, minute)] === minute);
