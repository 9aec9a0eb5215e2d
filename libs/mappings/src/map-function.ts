/** What a mapping is given. Naming `Data` describes the parsed body, and checks nothing. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- As with `JSON.parse`, only the user knows the shape.
export interface MappingInput<Data = any> {
  /** The body, parsed as JSON. Reading it throws if the body is not JSON. */
  readonly data: Data;
  /** The body, unzipped. */
  readonly bytes: Buffer;
  readonly attributes: Readonly<Partial<Record<string, string>>>;
  /** When the message was first published, in ISO 8601. */
  readonly publishTime: string;
}

/** A time, and a value for each of the fields in `USAGE_FIELDS` that the reading has. */
export interface MappedReading {
  readonly timestamp: string | number | Date;
  readonly [field: string]: unknown;
}

export interface MappedSeries {
  /** By default, the message's attribute `deviceId`. */
  readonly deviceId?: string | number | undefined;
  readonly tags?: Readonly<Record<string, string | number | boolean | null | undefined>>;
}

export type MappedItem = MappedSeries &
  (MappedReading | { readonly readings: readonly MappedReading[] });

/** Sluice's own form of a message. `null` or `undefined` skips the message. */
export type MappingResult = MappedItem | readonly MappedItem[] | null | undefined;

/** Turns a message into readings. A throw dead-letters the message as `mapping-failed`. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- See `MappingInput`.
export type MapFunction<Data = any> = (
  input: MappingInput<Data>,
) => MappingResult | Promise<MappingResult>;
