import {
  cellsOfEvent,
  cellsWithoutEvent,
  decodeEvents,
  encodeEvents,
  type EventCells,
  eventColumn,
  type EventPart,
  type Layout,
  lowerBound,
  type MeterEvent,
  placeOfEvent,
  type Run,
  type Series,
} from '#readings';
import type { OddReading } from '#registers';
import type { Span } from '#storage';

/** What was found in some of one series' readings. */
export interface Found {
  readonly events: readonly MeterEvent[];
  /** Whether a stored event would have been found again. If it was not, it is taken back. */
  readonly isJudged: (stored: MeterEvent) => boolean;
  readonly odd?: readonly OddReading[];
  /** Registers' readings that had none before them when they came. */
  readonly firsts?: readonly { readonly field: number; readonly minute: number }[];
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

/** What computing a tier gives besides its rollups. */
export interface Findings {
  /** The span of each holds the minutes of all that it found and judged. */
  readonly found: (Found & Span)[];
  readonly oldest: OldestReading[];
  /** The minutes in which a sum was revised, which may bring about a `resent-total` or end one. */
  readonly revised: { readonly series: Series; readonly minutes: number[] }[];
}

/** The rows that bring a series' stored events in line with what was found. There may be none. */
export function eventChanges({ fields, events }: Layout, stored: Run, found: Found): Run {
  const width = events.columns.length;
  const differs = ({ field, minute, cells }: EventCells): boolean => {
    const row = lowerBound(stored.minutes, minute);
    if (stored.minutes[row] !== minute) return true;
    return (Object.keys(cells) as EventPart[]).some((part) => {
      const value = cells[part];
      return value !== undefined && value !== stored.values[row * width + eventColumn(field, part)];
    });
  };
  const places = new Set(found.events.map(placeOfEvent));
  const gone = decodeEvents(fields, stored).filter(
    (event) => !places.has(placeOfEvent(event)) && found.isJudged(event),
  );
  const { odd = [], firsts = [] } = found;
  const wanted: EventCells[] = [
    ...gone.map(cellsWithoutEvent),
    ...found.events.map(cellsOfEvent),
    ...firsts.map(({ field, minute }) => ({ field, minute, cells: { first: 1 } })),
    ...odd.map(({ field, minute, fellFrom, restsAt }) => ({
      field,
      minute,
      cells: { odd: 1, fell: fellFrom, rests: restsAt },
    })),
  ];
  return encodeEvents(fields, stored.series, wanted.filter(differs));
}
