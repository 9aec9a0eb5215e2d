// What computing a tier finds besides its rollups, and how that is compared with what is stored.
import {
  cellsOfEvent,
  cellsWithoutEvent,
  type EventCells,
  eventColumn,
  type EventPart,
  type Layout,
  lowerBound,
  type MeterEvent,
  placeOfEvent,
  type Rows,
  type Series,
} from '#readings';
import type { OddReading } from '#registers';
import type { Span } from '#storage';

/** What was found in some of one series' readings. The span holds the minutes of all that it names. */
export interface Found extends Span {
  readonly events: readonly MeterEvent[];
  /** Whether a stored event would have been found again. If it was not, it is taken back. */
  readonly isJudged: (stored: MeterEvent) => boolean;
  /** What workers must know of a register's readings. A note is never taken back. */
  readonly notes?: readonly EventCells[];
}

/** A register's oldest reading, which may have had one before it that has expired. */
export interface OldestReading {
  readonly series: Series;
  readonly field: number;
  readonly minute: number;
  /** The start of the window in which its step is booked. */
  readonly start: number;
  readonly followsZero: boolean;
}

export interface Findings {
  readonly found: Found[];
  readonly oldest: OldestReading[];
}

/** What was found by judging some minutes, ascending, for the events that `isOwn` picks. */
export function foundIn(
  series: Series,
  minutes: readonly number[],
  found: readonly MeterEvent[],
  isOwn: (stored: MeterEvent) => boolean,
): Found {
  const judged = new Set(minutes);
  const events = found.filter(({ minute }) => judged.has(minute));
  const isJudged = (stored: MeterEvent): boolean => judged.has(stored.minute) && isOwn(stored);
  return { series, from: minutes[0], to: minutes[minutes.length - 1] + 1, events, isJudged };
}

/** A place whose stored event is not the expected one. At least one of the two is there. */
export interface EventChange {
  readonly place: number;
  readonly field: number;
  readonly minute: number;
  readonly stored: MeterEvent | undefined;
  readonly expected: MeterEvent | undefined;
}

const isSame = (stored: MeterEvent, expected: MeterEvent): boolean =>
  stored.kind === expected.kind &&
  stored.from === expected.from &&
  stored.to === expected.to &&
  stored.readings === expected.readings &&
  (stored.amount === expected.amount || !Number.isFinite(expected.amount));

export function eventChanges(
  allStored: readonly MeterEvent[],
  allExpected: readonly MeterEvent[],
): EventChange[] {
  const unmatched = new Map(allExpected.map((event) => [placeOfEvent(event), event]));
  const changes: EventChange[] = [];
  for (const stored of allStored) {
    const place = placeOfEvent(stored);
    const expected = unmatched.get(place);
    unmatched.delete(place);
    if (expected && isSame(stored, expected)) continue;
    changes.push({ place, field: stored.field, minute: stored.minute, stored, expected });
  }
  for (const [place, expected] of unmatched) {
    const { field, minute } = expected;
    changes.push({ place, field, minute, stored: undefined, expected });
  }
  return changes;
}

export const cellsOfChange = ({ stored, expected }: EventChange): EventCells[] =>
  expected ? [cellsOfEvent(expected)] : stored ? [cellsWithoutEvent(stored)] : [];

export const noteOf = ({ field, minute, fellFrom, restsAt }: OddReading): EventCells => ({
  field,
  minute,
  cells: { odd: 1, fell: fellFrom, rests: restsAt },
});

/** Whether the stored rows of events lack any part of a note. */
export function lacksNote(layout: Layout, stored: Rows, note: EventCells): boolean {
  const row = lowerBound(stored.minutes, note.minute);
  if (stored.minutes[row] !== note.minute) return true;
  const first = row * layout.events.columns.length;
  return (Object.keys(note.cells) as EventPart[]).some((part) => {
    const value = note.cells[part];
    return value !== undefined && value !== stored.values[first + eventColumn(note.field, part)];
  });
}
