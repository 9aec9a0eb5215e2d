import type { Zone } from './time/zone';

export const ROLLUP_FUNCTIONS = ['sum', 'mean', 'min', 'max', 'last', 'counter'] as const;
export type RollupFunction = (typeof ROLLUP_FUNCTIONS)[number];

/** A field as it is stored at one resolution. */
export interface Column {
  readonly name: string;
  readonly int: boolean;
}

export interface Field extends Column {
  readonly fn: RollupFunction;
}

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

/** Every stored name, and the shape of every row. */
export interface Layout {
  readonly deviceTag: string;
  readonly fields: readonly Field[];
  /** Indexed by tier: 0 is the minutes, and each later one is built from the one before. */
  readonly resolutions: readonly Resolution[];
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
  return { deviceTag, fields, resolutions, marksMeasurement, zone, registerGapMinutes };
}
