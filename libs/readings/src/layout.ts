import { JOURNAL_TIER } from './journal';
import type { Zone } from './time/zone';

export const ROLLUP_FUNCTIONS = [
  'sum',
  'mean',
  'min',
  'max',
  'last',
  'counter',
  'register',
] as const;
export type RollupFunction = (typeof ROLLUP_FUNCTIONS)[number];

/** A field as it is stored at one resolution. */
export interface Column {
  readonly name: string;
  readonly int: boolean;
}

export interface Field extends Column {
  readonly fn: RollupFunction;
  /** A `register`'s highest plausible rise, per minute, hour or day. */
  readonly max?: { readonly rise: number; readonly per: 'm' | 'h' | 'd' };
  /** The value at which a `register`'s dial returns to zero. */
  readonly wraps?: number;
  /** A `register` that restarts from zero at any time, or one that runs both ways. */
  readonly mode?: 'resets' | 'net';
}

/** Whether a field's minutes hold a running total, whose rollups hold how far it rose. */
export const isRegister = ({ fn }: Field): boolean => fn === 'counter' || fn === 'register';

/** Meters report 0 by mistake, so it is no reading unless the register really passes through it. */
export const readsZero = ({ mode }: Field): boolean => mode !== undefined;

/** A field as an entry of `USAGE_FIELDS`, with its options in a fixed order. */
export function formatField({ name, fn, int, max, wraps, mode }: Field): string {
  const options = [
    int && 'int',
    max && `max=${max.rise}/${max.per}`,
    wraps && `wraps=${wraps}`,
    mode,
  ];
  return [name, fn, ...options.filter(Boolean)].join(':');
}

/** Hints are no tier of rollups, but they are written and read like one. */
export const HINT_TIER = -2;

export interface Interval {
  /** Such as `5m`. */
  readonly name: string;
  /** Its length on a day with no clock change. */
  readonly minutes: number;
}

export interface Resolution extends Interval {
  readonly measurement: string;
  /** The fields, in order. A rollup goes on with each mean's count, and ends with the samples. */
  readonly columns: readonly Column[];
}

/** Where every version of a reading is kept. A slot is a reading's time, floored to its length. */
export interface Journal extends Resolution {
  readonly slotSeconds: 1 | 60;
}

/** Every stored name, and the shape of every row. */
export interface Layout {
  readonly deviceTag: string;
  readonly fields: readonly Field[];
  /** Indexed by tier: 0 is the minutes, and each later one is built from the one before. */
  readonly resolutions: readonly Resolution[];
  /** With a journal, readings are written to it, and the minutes are built from it. */
  readonly journal: Journal | undefined;
  /**
   * A hint is a point at each reading of a register that does not simply book its rise, so that
   * such readings can be looked up. Its value is the level that the register fell from, or else 0.
   * It stays when the reading is corrected, so it says where to look and not what will be found.
   */
  readonly hints: Resolution;
  readonly marksMeasurement: string;
  /** Undefined when `TIME_ZONE` is unset: edges are UTC, and a time must carry its offset. */
  readonly zone: Zone | undefined;
  /** How far back a register's previous reading is looked for. */
  readonly registerGapMinutes: number;
}

export interface LayoutOptions {
  readonly prefix?: string;
  /** Measurement names by resolution, where they are not `<prefix>_<resolution>`. */
  readonly measurements?: Readonly<Partial<Record<string, string>>>;
  readonly deviceTag?: string;
  readonly samplesField?: string;
  readonly fields?: readonly Field[];
  readonly intervals?: readonly Interval[];
  readonly journal?: 'off' | '1m' | '1s';
  readonly zone?: Zone;
  readonly registerGapMinutes?: number;
}

export function createLayout({
  prefix = 'usage',
  measurements = {},
  deviceTag = 'device_id',
  samplesField = 'samples',
  fields = [{ name: 'usage', fn: 'sum', int: false }],
  intervals = [{ name: '5m', minutes: 5 }],
  journal: slot = 'off',
  zone,
  registerGapMinutes = 7 * 1440,
}: LayoutOptions = {}): Layout {
  const rollupColumns: Column[] = [
    // The mean of integers is not one.
    ...fields.map(({ name, fn, int }) => ({ name, int: int && fn !== 'mean' })),
    ...fields
      .filter(({ fn }) => fn === 'mean')
      .map(({ name }) => ({ name: `${name}_count`, int: true })),
    { name: samplesField, int: true },
  ];
  const resolutions = [{ name: '1m', minutes: 1 }, ...intervals].map((interval, tier) => ({
    ...interval,
    measurement: measurements[interval.name] ?? `${prefix}_${interval.name}`,
    columns: tier === 0 ? fields : rollupColumns,
  }));
  const marksMeasurement = `${prefix}_writers`;
  const slotSeconds: 1 | 60 = slot === '1s' ? 1 : 60;
  const journal =
    slot === 'off'
      ? undefined
      : {
          name: 'journal',
          minutes: slotSeconds / 60,
          measurement: `${prefix}_journal`,
          columns: fields,
          slotSeconds,
        };
  const hints = {
    name: 'hints',
    minutes: 1,
    measurement: `${prefix}_hints`,
    columns: fields.map(({ name }) => ({ name, int: false })),
  };
  return {
    deviceTag,
    fields,
    resolutions,
    journal,
    hints,
    marksMeasurement,
    zone,
    registerGapMinutes,
  };
}

/** The tier that readings are written to. Every tier above it is computed. */
export const baseTierOf = ({ journal }: Layout): number => (journal ? JOURNAL_TIER : 0);

/** Every tier that is stored, from the lowest up. */
export function tiersOf(layout: Layout): number[] {
  return [...(layout.journal ? [JOURNAL_TIER] : []), ...layout.resolutions.keys()];
}

export function resolutionOf({ journal, hints, resolutions }: Layout, tier: number): Resolution {
  if (tier === HINT_TIER) return hints;
  return journal && tier === JOURNAL_TIER ? journal : resolutions[tier];
}

/** Tells whether any tier is computed from another, which takes reads and marks. */
export const hasComputedTiers = (layout: Layout): boolean => tiersOf(layout).length > 1;
