import { type Fault, FaultError } from '../model/fault';
import type { Field, Layout } from '../model/layout';
import { LIMITS } from '../model/limits';
import type { Decoded, DecoderOptions } from './message';
import { formatMinute } from '../time/boundary';
import { quote, quoteKeys } from '../model/quote';
import { type FaultSink, ONE_A_SECOND, RunBuilder } from './run-builder';
import { isSampled } from './sample';
import type { SecondWatch } from './second-watch';
import type { RowValue, Run, Series } from '../model/series';
import { SeriesNamer, type Tags } from './series-namer';
import type { TimestampMarks } from '../time/marks';
import { EARLIEST_MS, isLikelyUnset, isPlausible, parseTimestamp, shiftMsOf } from './timestamp';
import { MS_PER_MINUTE } from '../time/zone';
import { hasText, isNumeric, parseValue, textBytes, valueAdvice } from '../model/value';

/** Past this many faults, only the first of each further reason is kept. */
const LISTED_FAULTS = 5;
const MOST_UNLISTED_KEYS = 10;
/** So many take some tens of milliseconds, even if each is of a series of its own. */
const READINGS_PER_STEP = 20_000;

export const NOTHING: Decoded = Object.freeze({
  runs: [],
  points: 0,
  heldBytes: 0,
  gaps: 0,
  unsampled: 0,
  tooOld: 0,
  unsetClock: 0,
  skipped: false,
  faults: [],
});

/** Where a series' readings go: its run, or nowhere. */
export type Destination = RunBuilder | 'unsampled' | 'refused';

/** What a decoder keeps from one message to the next. */
export class Rules {
  readonly namer: SeriesNamer;
  readonly hasText: boolean;
  /** The keys of a reading that have a use. */
  readonly knownKeys: ReadonlySet<string>;
  /** Scratch space for one reading. It starts as NaN so that it, and its copies, hold doubles. */
  readonly row: RowValue[] = [];

  constructor(
    readonly layout: Layout,
    readonly options: DecoderOptions,
  ) {
    this.namer = new SeriesNamer(layout, options.tagKeys);
    this.hasText = hasText(layout.fields);
    this.knownKeys = new Set(['deviceId', 'timestamp', ...layout.fields.map(({ name }) => name)]);
    this.row.push(...layout.fields.map(() => NaN));
  }
}

/** Takes one message's readings, from any format, and applies the rules that all formats share. */
export class Collector implements FaultSink {
  /** The number of the reading or line at hand, which a fault names. It counts from 1, and 0 names none. */
  position = 0;
  private readonly faults: Fault[] = [];
  private first: RunBuilder | undefined;
  /** Every series by key, once there are two. */
  private builders: Map<string, RunBuilder> | undefined;
  private readings = 0;
  private readingsBeforeStep = 0;
  private cells = 0;
  private seriesCharacters = 0;
  private gaps = 0;
  private unsampled = 0;
  private tooOld = 0;
  private unsetClock = 0;
  private unsetClockDevice: string | undefined;
  private unlistedKeys: string[] | undefined;

  constructor(
    readonly rules: Rules,
    private readonly publishedAtMs: number,
    private readonly positionName: string,
    private readonly marks: TimestampMarks | undefined,
  ) {}

  /** Announces readings before they are added, so that too many are refused without the work. */
  expect(readings: number): void {
    this.readings += readings;
    if (this.readings > LIMITS.readings) throw tooMany(LIMITS.readings, 'readings');
  }

  /** Tells whether enough readings were added for one step of decoding, and if so starts the next. */
  endsStep(): boolean {
    if (this.readings - this.readingsBeforeStep < READINGS_PER_STEP) return false;
    this.readingsBeforeStep = this.readings;
    return true;
  }

  fault({ reason, detail }: Fault, deviceId?: string): void {
    if (this.faults.length >= LISTED_FAULTS && this.faults.some((f) => f.reason === reason)) return;
    const place = this.position === 0 ? '' : `${this.positionName} ${this.position}: `;
    this.faults.push({ reason, detail: place + detail, deviceId });
  }

  destinationOf(deviceId: unknown, tags: Tags | undefined): Destination {
    const series = this.rules.namer.name(deviceId, tags);
    if ('reason' in series) {
      this.fault(series, this.deviceOf(deviceId));
      return 'refused';
    }
    const percent = this.rules.options.samplePercent;
    if (percent !== undefined && !isSampled(series.deviceId, percent)) return 'unsampled';
    return this.builderOf(series);
  }

  /** The id as it would be stored, for naming in a fault. Undefined if it cannot be stored. */
  deviceOf(deviceId: unknown): string | undefined {
    const series = this.rules.namer.name(deviceId, undefined);
    return 'reason' in series ? undefined : series.deviceId;
  }

  add(destination: Destination, timestamp: unknown, reading: Record<string, unknown>): void {
    if (destination === 'unsampled') this.unsampled++;
    if (typeof destination === 'string') return;
    const { layout, options, row } = this.rules;
    const { deviceId } = destination.series;
    const stampedMs = parseTimestamp(timestamp, layout.zone, this.marks);
    if (typeof stampedMs !== 'number') {
      this.fault(stampedMs, deviceId);
      return;
    }
    const ms = stampedMs - shiftMsOf(this.marks, layout.journal?.mode);
    if (isLikelyUnset(ms)) {
      this.unsetClock++;
      this.unsetClockDevice ??= deviceId;
    }
    if (!isPlausible(ms, this.publishedAtMs)) {
      this.fault(implausible(timestamp, ms), deviceId);
    } else if (ms < this.publishedAtMs - (options.maxAgeMinutes ?? Infinity) * MS_PER_MINUTE) {
      this.tooOld++;
    } else if (this.fillRow(reading, deviceId)) {
      const closedBefore = options.closedBeforeMinute ?? 0;
      if (ms < closedBefore * MS_PER_MINUTE) {
        this.fault(closed(ms, closedBefore, layout), deviceId);
        return;
      }
      if (options.secondWatch && !this.keepsSecond(options.secondWatch, destination.series, ms))
        return;
      this.cells += row.length;
      if (this.cells > LIMITS.cells) {
        throw tooMany(LIMITS.cells, 'values, counting its readings times USAGE_FIELDS');
      }
      destination.add(ms, row);
    }
  }

  finish(): Decoded {
    this.position = 0;
    const { fields } = this.rules.layout;
    const runs = this.builders
      ? this.buildAll(this.builders)
      : listOf(this.first?.build(fields, this));
    let points = 0;
    let heldBytes = 0;
    for (const { series, minutes, values } of runs) {
      points += minutes.length;
      heldBytes += seriesBytes(series) + minutes.length * rowBytes(fields.length);
      if (this.rules.hasText) heldBytes += textBytes(values);
    }
    const { gaps, unsampled, tooOld, unsetClock, unsetClockDevice, faults } = this;
    return {
      runs,
      points,
      heldBytes,
      gaps,
      unsampled,
      tooOld,
      unsetClock,
      unsetClockDevice,
      unlistedKeys: this.unlistedKeys,
      skipped: false,
      faults,
    };
  }

  private buildAll(builders: Map<string, RunBuilder>): Run[] {
    const { fields } = this.rules.layout;
    return [...builders.values()].flatMap((builder) => builder.build(fields, this) ?? []);
  }

  /** Takes out of the row each delta that would replace another in its second, and tells if a value is left. */
  private keepsSecond(watch: SecondWatch, { key, deviceId }: Series, ms: number): boolean {
    const { layout, row } = this.rules;
    let isLeft = false;
    for (let column = 0; column < row.length; column++) {
      if (Number.isNaN(row[column])) continue;
      const field = layout.fields[column];
      const earlierMs = field.fn === 'sum' ? watch.earlierDeltaOf(key, column, ms) : undefined;
      isLeft ||= earlierMs === undefined;
      if (earlierMs === undefined) continue;
      this.fault(sharesSecond(field, ms, earlierMs), deviceId);
      row[column] = NaN;
    }
    return isLeft;
  }

  private builderOf(series: Series): RunBuilder {
    const bySecond = this.rules.layout.journal?.slotSeconds === 1;
    if (!this.first) return (this.first = new RunBuilder(series, bySecond));
    this.builders ??= new Map([[this.first.series.key, this.first]]);
    let builder = this.builders.get(series.key);
    if (!builder) {
      if (this.builders.size >= LIMITS.series) throw tooMany(LIMITS.series, 'series');
      this.seriesCharacters += series.key.length;
      if (this.seriesCharacters > LIMITS.seriesCharacters) {
        throw tooMany(LIMITS.seriesCharacters, "characters in its series' ids and tags");
      }
      builder = new RunBuilder(series, bySecond);
      this.builders.set(series.key, builder);
    }
    return builder;
  }

  /** Puts a reading's values in the scratch row, and tells whether it has any to store. */
  private fillRow(reading: Record<string, unknown>, deviceId: string): boolean {
    const { layout, row } = this.rules;
    const { fields } = layout;
    let present = false;
    let filled = false;
    let lacking: Field | undefined;
    for (let column = 0; column < fields.length; column++) {
      const field = fields[column];
      const given = reading[field.name];
      row[column] = NaN;
      // A field with a name such as `valueOf` finds the function that every object inherits.
      if (given === undefined || typeof given === 'function') {
        if (field.required) lacking ??= field;
        continue;
      }
      present = true;
      if (given === null || given === '') {
        this.gaps++;
        continue;
      }
      const value = parseValue(field, given);
      if (Number.isNaN(value)) {
        this.fault(badValue(field, given), deviceId);
      } else if (field.limit !== undefined && Math.abs(Number(value)) > field.limit) {
        this.fault(beyondLimit(field, given), deviceId);
      } else {
        row[column] = value;
        filled = true;
      }
    }
    if (!present) this.fault(noFields(fields, reading), deviceId);
    else if (lacking) this.fault(lacksRequired(lacking, reading), deviceId);
    if (present) this.noteUnlistedKeys(reading);
    return filled;
  }

  private noteUnlistedKeys(reading: Record<string, unknown>): void {
    const { knownKeys } = this.rules;
    for (const key in reading) {
      if (knownKeys.has(key) || this.unlistedKeys?.includes(key) || !isNumeric(reading[key]))
        continue;
      this.unlistedKeys ??= [];
      if (this.unlistedKeys.length === MOST_UNLISTED_KEYS) return;
      this.unlistedKeys.push(key);
    }
  }
}

const listOf = (run: Run | undefined): Run[] => (run ? [run] : []);

/** The memory that a run holds apart from its rows. A character may take two bytes. */
const seriesBytes = ({ key, deviceId }: Series): number => 240 + 2 * (key.length + deviceId.length);

/** The memory that one row of a run holds: its minute and second, and a value or NaN for every field. */
const rowBytes = (fields: number): number => 16 + 8 * fields;

function tooMany(limit: number, what: string): FaultError {
  return new FaultError('over-limit', `the message has over ${limit} ${what}; send it in parts`);
}

function implausible(timestamp: unknown, ms: number): Fault {
  const why = ms < EARLIEST_MS ? 'before 2000' : "over an hour ahead of the message's publish time";
  return {
    reason: 'bad-timestamp',
    detail: `timestamp ${quote(timestamp)} is ${why}; check the device's clock and time zone`,
  };
}

function closed(ms: number, closedBefore: number, { zone }: Layout): Fault {
  const minute = formatMinute(Math.floor(ms / MS_PER_MINUTE), zone);
  return {
    reason: 'closed-period',
    detail: `${minute} is before CLOSED_BEFORE (${formatMinute(closedBefore, zone)}); to store it, move that setting back and retry`,
  };
}

function sharesSecond({ name }: Field, ms: number, earlierMs: number): Fault {
  return {
    reason: 'duplicate-minute',
    detail: `the reading of ${name} at ${new Date(ms).toISOString()} is not stored, since it would replace that of ${new Date(earlierMs).toISOString()}; ${ONE_A_SECOND}`,
  };
}

function badValue(field: Field, given: unknown): Fault {
  const detail = `${field.name} is ${quote(given)}; ${valueAdvice(field, given)}`;
  return { reason: 'bad-value', detail };
}

function beyondLimit({ name, limit }: Field, given: unknown): Fault {
  return {
    reason: 'bad-value',
    detail: `${name} is ${quote(given)}, which is beyond max=${String(limit)} in USAGE_FIELDS; if the reading is true, raise that and retry`,
  };
}

function lacksRequired({ name }: Field, reading: object): Fault {
  return {
    reason: 'no-fields',
    detail: `${name} is required by USAGE_FIELDS, but is not among the reading's keys (${quoteKeys(Object.keys(reading))}); correct the setting or the sender, which may send null for a gap`,
  };
}

function noFields(fields: readonly Field[], reading: object): Fault {
  return {
    reason: 'no-fields',
    detail: `none of USAGE_FIELDS (${quoteKeys(fields.map(({ name }) => name))}) is among the reading's keys (${quoteKeys(Object.keys(reading))}); correct the setting or the sender`,
  };
}
