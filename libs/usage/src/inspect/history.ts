import { type Aggregate, type MeterEvent, numberAt, type Series, type Windows } from '#readings';
import { type Row, samplesOf } from '#rollup';
import type { Range } from '#storage';
import type { Grid } from '../read/grid';
import { contains } from '../read/range';
import { addUp } from '../read/rows';
import type { Inquiry } from './inquiry';

/** One local day of a series, as its cells give it. */
export interface Day extends Range {
  readonly row: Row | undefined;
  readonly samples: number;
  /** Its cells do not show that all is well, so its readings must be looked at. */
  isSuspect: boolean;
}

/** A span in which `count` readings are missing, or are more than were due. */
export interface Gap extends Range {
  readonly count: number;
}

/** A stored minute or, where the minutes are gone, the finest rollup that is left of them. */
export interface Reading extends Range {
  readonly isRollup: boolean;
  readonly samples: number;
  /** It begins with the fields. A minute has a register's reading there, and a rollup has its rise. */
  readonly row: Row;
}

/** A register's reading, as far as it is still known. */
export interface RegisterReading {
  /** The use up to this minute has been booked once the reading is. */
  readonly closes: number;
  /** What the register read, or NaN if only a rollup is left. */
  readonly level: number;
  /** What that rollup booked, or NaN for a minute. */
  readonly booked: number;
}

/** Neighbouring days of a series that were read in full. */
export interface Excerpt extends Range {
  /** They reach a few minutes beyond each end, since a clock may be that far out. */
  readonly readings: Reading[];
  /** By field, each register's nearest readings outside those days. */
  readonly before: (RegisterReading | undefined)[];
  readonly after: (RegisterReading | undefined)[];
  /** The readings' times to the second, as epoch minutes, if some minute may hold two of them. */
  readonly stamps: Set<number>;
}

/** A stored point of some tier as a reading. Another program's rollup counts as one sample. */
export function readingOf(
  windows: readonly Windows[],
  tier: number,
  minute: number,
  row: Row,
): Reading {
  const counted = tier > 0 ? numberAt(row, row.length - 1) : 1;
  const samples = Number.isNaN(counted) ? 1 : counted;
  return { from: minute, to: windows[tier].end(minute), isRollup: tier > 0, samples, row };
}

/** All that has been read of one series. A regular meter has only cells. */
export class History {
  /** What it used in each cell of the grid, by the cell's start. An empty cell is left out. */
  readonly cells = new Map<number, Row>();
  /** One for each of the inquiry's days. */
  days: readonly Day[];
  events: readonly MeterEvent[] = [];
  /** How often it reports, in minutes, if that is known. */
  interval: number | undefined;
  /** By field, how often it has a value for it, where a layout has several fields. */
  readonly fieldIntervals: (number | undefined)[] = [];
  /** By field, whether any of the days that were counted has a value for it. */
  readonly hasField: (boolean | undefined)[] = [];
  /** How many minutes late its first reading in the range was first published, if that was looked up. */
  delay: number | undefined;
  /** A minute that holds several deltas, if that was looked for. */
  severalDeltasAt: number | undefined;
  /** The cells that lack readings, if it lacks some on too many days to read them all. */
  shortCells: readonly Gap[] = [];

  // The rest is known only of a series whose device has days that were read in full.
  readonly excerpts: Excerpt[] = [];
  /** Its first and last points ever, if they had to be looked up. */
  first: Reading | undefined;
  last: Reading | undefined;
  /** Its first few readings at times that a clock tells before it is set. */
  readonly unsetClock: Reading[] = [];
  /** The windows whose rollups are not what the tier under them gives. */
  readonly disputed: Range[] = [];
  /** The spans that were totalled from minutes, although a register's readings near them are gone. */
  readonly unsure: Range[] = [];
  /** Why no exact total can be given, and what to do. */
  refusal: string | undefined;

  constructor(
    readonly inquiry: Inquiry,
    readonly grid: Grid,
    readonly series: Series,
  ) {
    this.interval = inquiry.question.interval;
    this.days = this.addUpDays();
  }

  addUpDays(): Day[] {
    return this.inquiry.days.map(({ from, to }) => {
      const row = this.totalOf([{ from, to }]);
      return { from, to, row, samples: samplesOf(row), isSuspect: false };
    });
  }

  /** Adds some use to the cell that holds a minute. */
  addToCell(minute: number, row: Row): void {
    const start = this.grid.cellAt(minute);
    const known = this.cells.get(start);
    this.cells.set(start, (known && addUp(this.inquiry.layout, [known, row])) ?? row);
  }

  /** The total of its cells in some spans, or undefined if they are all empty. */
  totalOf(spans: readonly Range[]): Row | undefined {
    return addUp(this.inquiry.layout, this.grid.valuesIn(this.cells, spans));
  }

  /** The excerpt of a span, which is added in its place in time if there is none yet. */
  excerptOf({ from, to }: Range): Excerpt {
    const known = this.excerpts.find((excerpt) => excerpt.from === from);
    if (known) return known;
    const excerpt = { from, to, readings: [], before: [], after: [], stamps: new Set<number>() };
    this.excerpts.push(excerpt);
    this.excerpts.sort((a, b) => a.from - b.from);
    return excerpt;
  }

  /** Whether it sends the field of any of some functions. The meters of one fleet need not send the same. */
  sends(aggregates: readonly Aggregate[]): boolean {
    return aggregates.some(({ field }) => this.hasField[field] ?? true);
  }

  /** Whether a day, or a part of one, was read in full. */
  wasRead({ from }: Range): boolean {
    return this.excerpts.some((excerpt) => contains(excerpt, from));
  }

  get readings(): Reading[] {
    return ([] as Reading[]).concat(...this.excerpts.map(({ readings }) => readings));
  }

  /** The time from its first point to its last. An end that was not looked up is open. */
  get lifetime(): Range {
    return { from: this.first?.from ?? -Infinity, to: this.last?.to ?? Infinity };
  }
}
