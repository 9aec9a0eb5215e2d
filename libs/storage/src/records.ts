/** The InfluxDB buckets that hold a node's tiers. The journal lies with the minutes, and events with the rollups. */
export interface Buckets {
  readonly minutes: string;
  readonly rollups: string;
}

/** A number is an integer. */
export type EntryFields = Readonly<Partial<Record<string, string | number>>>;

export interface Entry {
  /** The `WRITER_GROUP` in whose series it lies. */
  readonly group: string;
  /** By the server's clock. */
  readonly atMs: number;
  readonly fields: EntryFields;
}

/**
 * The small log in which workers and commands leave word for each other on one InfluxDB node. It has
 * one series for each `WRITER_GROUP`, so it goes on working when InfluxDB takes no more series. No
 * method retries, and each rejects with a `StoreError`.
 */
export interface RecordStore {
  readonly url: string;
  readonly measurement: string;
  /** The InfluxDB bucket of the rollups, or of the minutes if there are none, as the settings name it. */
  readonly home: string;
  /** The time by the server's clock. */
  nowMs(): number;
  /** The settings' InfluxDB buckets, each with its policy spelt out where the server has policies. */
  buckets(): Promise<Buckets>;
  /** Where the settings go by a database's default policy, its other policies, any of which may have been the default. */
  formerDefaults(): Promise<string[]>;
  /** Infinity if an InfluxDB bucket keeps points for ever, and undefined if the server does not tell. */
  keepMinutes(bucket: string): Promise<number | undefined>;
  /** InfluxDB 3 and Cloud cannot delete points. */
  canDelete(): Promise<boolean>;

  /** Adds an entry, which the server dates. It gives false if that takes a series and InfluxDB allows no more. */
  append(bucket: string, group: string, fields: EntryFields): Promise<boolean>;
  /** The entries of the last `seconds`, or of all time, that have any of the named fields, oldest first. */
  read(bucket: string, names: readonly string[], seconds?: number): Promise<Entry[]>;

  /** The points of `<prefix>_placement`, in which earlier releases kept the list of shards, oldest first. */
  readFormerPlacements(): Promise<Entry[]>;

  /** Whether a tier has any point, or any with a value in one column, in its own InfluxDB bucket or another. */
  hasPoints(tier: number, column?: string, bucket?: string): Promise<boolean>;
  /** For a few series of a tier, the epoch minutes of the latest points that have a value in a column. */
  sampleMinutes(tier: number, column: string): Promise<number[][]>;
}
