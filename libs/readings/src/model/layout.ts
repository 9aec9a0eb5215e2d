import type { TimestampMarks } from '../time/marks';
import type { Zone } from '../time/zone';
import { eventColumnsOf } from './event-rows';

export const ROLLUP_FUNCTIONS = ['sum', 'mean', 'min', 'max', 'last', 'register'] as const;
export type RollupFunction = (typeof ROLLUP_FUNCTIONS)[number];

/** A field as it is stored at one resolution. */
export interface Column {
  readonly name: string;
  readonly int: boolean;
  /** It is undefined for a number. */
  readonly type?: 'text' | 'bool';
}

export interface Field extends Column {
  /** The function that makes rollups of its minutes, and a minute of its readings. */
  readonly fn: RollupFunction;
  /** The functions after the first. Each has a column of its own in the rollups. */
  readonly further?: readonly RollupFunction[];
  /** A reading that lacks this field's key is a fault. */
  readonly required?: boolean;
  /** A `sum`'s `max=`: a reading that is further than this from zero is a fault. */
  readonly limit?: number;
  /** A `register`'s highest plausible rise, per minute, hour or day. */
  readonly max?: { readonly rise: number; readonly per: 'm' | 'h' | 'd' };
  /** The value at which a `register`'s dial returns to zero. */
  readonly wraps?: number;
  /** A `register` that restarts from zero at any time, or one that runs both ways. */
  readonly mode?: 'resets' | 'net';
}

/** Whether a field's minutes hold a running total, whose rollups hold how far it rose. */
export const isRegister = ({ fn }: Pick<Field, 'fn'>): boolean => fn === 'register';

/** Whether 0 is a true reading of a register. Meters report it by mistake, unless they restart or run both ways. */
export const readsZero = ({ mode }: Field): boolean => mode !== undefined;

/**
 * A field as an entry of `USAGE_FIELDS`, with its options in a fixed order. A sum's limit is left
 * out, since it changes nothing about what is stored and so is never recorded.
 */
export function formatField(field: Field): string {
  const { name, fn, further = [], int, type, max, wraps, mode, required } = field;
  const options = [
    int && 'int',
    type,
    max && `max=${max.rise}/${max.per}`,
    wraps && `wraps=${wraps}`,
    mode,
    required && 'required',
  ];
  return [name, [fn, ...further].join('+'), ...options.filter(Boolean)].join(':');
}

/** One function of one field, as rollups hold it. */
export interface Aggregate extends Column {
  readonly fn: RollupFunction;
  /** Its field's index in `Layout.fields`, which is its column in the minutes. */
  readonly field: number;
  /** Its index among a rollup's columns. For a field's first function, that equals `field`. */
  readonly column: number;
  /** For a mean, the column that says how many minutes it is the mean of. */
  readonly countColumn: number | undefined;
}

/** The columns of a rollup but for the samples, and the functions that fill them. */
export function rollupShapeOf(fields: readonly Field[]): {
  columns: Column[];
  aggregates: Aggregate[];
} {
  const columns = new Array<Column>(fields.length);
  const aggregates: Aggregate[] = [];
  const add = (field: number, fn: RollupFunction, name: string, column: number): void => {
    const { int, type } = fields[field];
    // The mean of integers is not one.
    columns[column] = { name, int: int && fn !== 'mean', type };
    const countColumn = fn === 'mean' ? columns.length : undefined;
    if (fn === 'mean') columns.push({ name: `${name}_count`, int: true });
    aggregates.push({ ...columns[column], fn, field, column, countColumn });
  };
  fields.forEach(({ name, fn }, field) => {
    add(field, fn, name, field);
  });
  fields.forEach(({ name, further = [] }, field) => {
    for (const fn of further) add(field, fn, `${name}_${fn}`, columns.length);
  });
  return { columns, aggregates };
}

/**
 * What is stored of a series. A number indexes the layout's resolutions: 0 is the minutes, and the
 * rest are rollups. The others are written and read in the same way, but have no windows.
 */
export type Tier = number | 'journal' | 'events';

export interface Interval {
  /** Such as `5m`. */
  readonly name: string;
  /** Its length on a day with no clock change. */
  readonly minutes: number;
}

export interface Resolution extends Interval {
  readonly measurement: string;
  /**
   * The fields, in order. A rollup goes on with each mean's count, then has the further functions,
   * and ends with the samples.
   */
  readonly columns: readonly Column[];
}

/** The values of `JOURNAL`. docs/design/journal.md says how each makes a minute. */
export const JOURNAL_MODES = ['auto', '1m', '1s', 'off'] as const;
export type JournalMode = (typeof JOURNAL_MODES)[number];

/** How finely a mode tells readings apart. A slot is a reading's time, floored to this length. */
export const slotSecondsOf = (mode: JournalMode | undefined): 1 | 60 =>
  mode === 'auto' || mode === '1s' ? 1 : 60;

/** Where every version of a reading is kept. */
export interface Journal extends Resolution {
  readonly mode: Exclude<JournalMode, 'off'>;
  readonly columns: readonly Field[];
  readonly slotSeconds: 1 | 60;
}

/** Every stored name, and the shape of every row. */
export interface Layout {
  readonly deviceTag: string;
  readonly fields: readonly Field[];
  /** Each field's first function, in the order of the fields, and then the further ones. */
  readonly aggregates: readonly Aggregate[];
  /** Indexed by tier: 0 is the minutes, and each later one is built from the one before. */
  readonly resolutions: readonly Resolution[];
  /** With a journal, readings are written to it, and the minutes are built from it. */
  readonly journal: Journal | undefined;
  /** Where events are stored, in the form that `event-rows.ts` describes. */
  readonly events: Resolution;
  /** Where each writer counts its writes, so that it can tell when another has written. */
  readonly marksMeasurement: string;
  /** Undefined when `TIME_ZONE` is unset: edges are UTC, and a time must carry its offset. */
  readonly zone: Zone | undefined;
  /** A register's step over a longer time than this books nothing. */
  readonly registerGapMinutes: number;
  readonly timestampMarks: TimestampMarks;
}

export interface LayoutOptions {
  readonly prefix?: string;
  /** Measurement names by resolution, where they are not `<prefix>_<resolution>`. */
  readonly measurements?: Readonly<Partial<Record<string, string>>>;
  readonly deviceTag?: string;
  readonly samplesField?: string;
  readonly fields?: readonly Field[];
  readonly intervals?: readonly Interval[];
  readonly journal?: JournalMode;
  readonly zone?: Zone;
  readonly registerGapMinutes?: number;
  readonly timestampMarks?: TimestampMarks;
}

export function createLayout({
  prefix = 'usage',
  measurements = {},
  deviceTag = 'device_id',
  samplesField = 'samples',
  fields = [{ name: 'usage', fn: 'sum', int: false }],
  intervals = [{ name: '5m', minutes: 5 }],
  journal: mode = 'off',
  zone,
  registerGapMinutes = 400 * 1440,
  timestampMarks = 'start',
}: LayoutOptions = {}): Layout {
  const { columns, aggregates } = rollupShapeOf(fields);
  const rollupColumns = [...columns, { name: samplesField, int: true }];
  const resolutions = [{ name: '1m', minutes: 1 }, ...intervals].map((interval, tier) => ({
    ...interval,
    measurement: measurements[interval.name] ?? `${prefix}_${interval.name}`,
    columns: tier === 0 ? fields : rollupColumns,
  }));
  const marksMeasurement = `${prefix}_writers`;
  const journal =
    mode === 'off'
      ? undefined
      : {
          name: 'journal',
          minutes: 1,
          measurement: `${prefix}_journal`,
          columns: fields,
          mode,
          slotSeconds: slotSecondsOf(mode),
        };
  const events = {
    name: 'events',
    minutes: 1,
    measurement: `${prefix}_events`,
    columns: eventColumnsOf(fields),
  };
  return {
    deviceTag,
    fields,
    aggregates,
    resolutions,
    journal,
    events,
    marksMeasurement,
    zone,
    registerGapMinutes,
    timestampMarks,
  };
}

/** The tier that readings are written to. Every tier above it is computed. */
export const baseTierOf = ({ journal }: Layout): Tier => (journal ? 'journal' : 0);

/** Every tier that is stored, from the lowest up. */
export function tiersOf(layout: Layout): Tier[] {
  return [...(layout.journal ? ['journal' as const] : []), ...layout.resolutions.keys()];
}

export function resolutionOf({ journal, events, resolutions }: Layout, tier: Tier): Resolution {
  if (tier === 'events') return events;
  return tier === 'journal' ? (journal ?? resolutions[0]) : resolutions[tier];
}

/** Tells whether any tier is computed from another, which takes reads and marks. */
export const hasComputedTiers = (layout: Layout): boolean => tiersOf(layout).length > 1;
