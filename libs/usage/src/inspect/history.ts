import {
  type Aggregate,
  type JournalPoints,
  type MeterEvent,
  numberAt,
  type Series,
  type Windows,
} from '#readings';
import type { Row } from '#rollup';
import type { Range } from '#storage';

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
  /** The journal, where it holds more than the minutes show. */
  versions?: JournalPoints;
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
  /** How often it reports, in minutes, if that is known. */
  interval: number | undefined;
  /** By field, how often it has a value for it, where a layout has several fields. */
  readonly fieldIntervals: (number | undefined)[] = [];
  /** By field, whether any of the days that were counted has a value for it. */
  readonly hasField: (boolean | undefined)[] = [];
  /** The total of each of the inquiry's days. */
  days: readonly (Row | undefined)[] = [];
  events: readonly MeterEvent[] = [];
  readonly excerpts: Excerpt[] = [];
  /** Its first and last points ever, if they had to be looked up. */
  first: Reading | undefined;
  last: Reading | undefined;
  /** The windows whose rollups are not what the tier under them gives. */
  readonly disputed: Range[] = [];
  /** The spans that were totalled from minutes, although a register's readings near them are gone. */
  readonly unsure: Range[] = [];
  /** The minute of one that holds several deltas, if that was looked for. */
  severalDeltasAt: number | undefined;
  /** How many minutes late its first reading in the range was first published, if that was looked up. */
  delay: number | undefined;
  /** Its first few readings at times that a clock tells before it is set. */
  readonly unsetClock: Reading[] = [];
  /** Why no exact total can be given, and what to do. */
  refusal: string | undefined;

  constructor(
    readonly series: Series,
    /** Each under the minute at which it starts. */
    readonly cells = new Map<number, Row>(),
  ) {}

  /** The excerpt of a span, which is added in its place in time if there is none yet. */
  excerptOf({ from, to }: Range): Excerpt {
    const known = this.excerpts.find((excerpt) => excerpt.from === from);
    if (known) return known;
    const excerpt = { from, to, readings: [], before: [], after: [] };
    this.excerpts.push(excerpt);
    this.excerpts.sort((a, b) => a.from - b.from);
    return excerpt;
  }

  /** Those of some functions whose field it sends. The meters of one fleet need not send the same. */
  sentOf(aggregates: readonly Aggregate[]): Aggregate[] {
    return aggregates.filter(({ field }) => this.hasField[field] ?? true);
  }

  /** Whether a day is one of those that were read in full. */
  wasRead(day: Range): boolean {
    return this.excerpts.some(({ from, to }) => day.from >= from && day.from < to);
  }

  get readings(): Reading[] {
    return this.excerpts.flatMap(({ readings }) => readings);
  }
}

/** The histories of some devices. A series gets one when it is first met. */
export class Histories {
  readonly byDevice: ReadonlyMap<string, History[]>;
  private readonly byKey = new Map<string, History>();

  constructor(deviceIds: readonly string[]) {
    this.byDevice = new Map(deviceIds.map((id) => [id, []]));
  }

  of(series: Series, cells?: Map<number, Row>): History {
    const known = this.byKey.get(series.key);
    if (known) return known;
    const history = new History(series, cells);
    this.byKey.set(series.key, history);
    this.byDevice.get(series.deviceId)?.push(history);
    return history;
  }

  ofDevices(deviceIds: readonly string[]): History[] {
    return deviceIds.flatMap((id) => this.byDevice.get(id) ?? []);
  }
}
