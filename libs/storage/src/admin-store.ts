import type { Series, Tier, Value } from '#readings';
import type { DeviceListing, Range } from './query-store';

/** A measurement in one InfluxDB bucket, whether or not the settings still name it. */
export interface Measurement {
  /** As a setting gives it: `database` or `database/policy`. */
  readonly bucket: string;
  readonly name: string;
}

/** The points of some devices in a range, in the series that have all of `tags`. */
export interface PointSelection extends Range {
  readonly deviceIds: readonly string[];
  /** An empty value selects the series that lack the tag. */
  readonly tags?: Readonly<Record<string, string>>;
}

export interface SeriesCount {
  readonly series: Series;
  /** InfluxDB counts values and not points, so this is the count of the series' fullest field. */
  readonly points: number;
  /** The values of all its fields. */
  readonly values: number;
}

/** A point as it is stored, with fields that have left the settings and those of other programs. */
export interface RawPoint {
  /** The key of its series. */
  readonly key: string;
  readonly timeNs: bigint;
  readonly fields: ReadonlyMap<string, Value>;
}

/** By field, its types. Each period of an InfluxDB bucket has its own, so there can be several. */
export type FieldTypes = ReadonlyMap<string, readonly string[]>;

/**
 * What the commands that change stored data need of one InfluxDB node. No method retries or paces,
 * and each rejects with a `StoreError`.
 */
export interface AdminStore {
  /** Where the settings put a tier. */
  measurementOf(tier: Tier): Measurement;
  /** The names of an InfluxDB bucket's measurements. On 1.x they include those of its database. */
  measurements(bucket: string): Promise<string[]>;
  fieldTypes(measurement: Measurement): Promise<FieldTypes>;
  /** Each device that any of the measurements holds, in the order of `compareDeviceIds`. */
  devices(
    measurements: readonly Measurement[],
    listing?: DeviceListing,
  ): AsyncGenerator<string, undefined>;
  /** Each selected series that has a point. */
  count(measurement: Measurement, selection: PointSelection): Promise<SeriesCount[]>;

  /** InfluxQL gives some names a meaning of its own, so a selection cannot use them. */
  canSelectByTag(key: string): boolean;
  /** Resolves once the points are gone, however long that takes. With no selection, all of them go. */
  delete(measurement: Measurement, selection?: PointSelection): Promise<void>;
  /** The measurement in the other policies of its database, from which InfluxDB 1.x deletes too. */
  alsoDeleted(measurement: Measurement): Promise<Measurement[]>;
  /** A statement with which an operator can delete what lies in a range. It runs nothing. */
  deleteStatement(
    measurement: Measurement,
    range: Range & { readonly keepsFirstInstant: boolean },
    deviceIds: readonly string[] | undefined,
  ): Promise<string>;

  /** The next of the selected points, all up to some time. It is empty when none is left. */
  page(measurement: Measurement, selection: PointSelection, afterNs?: bigint): Promise<RawPoint[]>;
  /** Stores points as they are. `types` says which of their numbers are integers. */
  writePoints(
    measurement: Measurement,
    types: FieldTypes,
    points: readonly RawPoint[],
  ): Promise<void>;

  /** How long an InfluxDB bucket keeps points: Infinity if for ever, undefined if it is not told. */
  keepMinutes(bucket: string): Promise<number | undefined>;
  /** InfluxDB soon removes whatever is older. */
  setKeepMinutes(bucket: string, minutes: number): Promise<void>;
  /** The time by the server's clock. */
  nowMs(): number;
}
