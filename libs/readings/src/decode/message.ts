import type { Fault } from '../model/fault';
import type { SecondWatch } from './second-watch';
import type { Run } from '../model/series';
import type { TimestampMarks } from '../time/marks';

/** The values of `MESSAGE_FORMAT`. Each has a reader in `decoder.ts`. */
export const MESSAGE_FORMATS = ['json', 'line-protocol'] as const;
export type MessageFormatName = (typeof MESSAGE_FORMATS)[number];

/** A reading is a flat object, so a field cannot have the name of one of these keys. */
export const MESSAGE_KEYS = ['deviceId', 'timestamp', 'tags', 'readings'];

export interface RawMessage {
  readonly data: Buffer;
  readonly attributes: Readonly<Partial<Record<string, string>>>;
  /** For a message that Sluice republished, when it was first published. */
  readonly publishTimeMs: number;
  /** Set on a mapping's output, which is in Sluice's own form but still has the sender's times. */
  readonly mapped?: true;
}

/**
 * With the value `json`, says that a body is in Sluice's own form whatever the settings expect, and
 * that its times are those to store, whatever `TIMESTAMP_MARKS` says.
 */
export const FORMAT_ATTRIBUTE = 'sluice-format';

export interface Decoded {
  /** The good readings: one run per series, none of them empty, and no row without a value. */
  readonly runs: readonly Run[];
  /** Rows in all the runs. */
  readonly points: number;
  /** An estimate, on the high side, of the memory that the runs hold. */
  readonly heldBytes: number;
  /** Values that were `null` or `""`. */
  readonly gaps: number;
  /** Readings left out by `DEVICE_SAMPLE_PERCENT`. */
  readonly unsampled: number;
  /** Readings left out by `MAX_READING_AGE`. */
  readonly tooOld: number;
  /** Readings dated before 2001, which suggests a clock that was never set. Some may be stored. */
  readonly unsetClock: number;
  /** The device of the first of them. */
  readonly unsetClockDevice?: string;
  /** The first few keys that hold a number in some reading, and that `USAGE_FIELDS` lacks. */
  readonly unlistedKeys?: readonly string[];
  /** The mapping yielded nothing, or every line was of another measurement. */
  readonly skipped: boolean;
  /** The first few faults. Any at all makes the message a dead letter. */
  readonly faults: readonly Fault[];
}

/** Known backfill is mapped apart, so that it cannot keep live messages waiting. */
export type MappingLane = 'live' | 'backfill';

/** What a mapping made of a message: JSON in Sluice's own form, a fault, or nothing to skip it. */
export type Mapped = Buffer | Fault | undefined;

export interface Mapper {
  /** Gives results for the first of the messages: at least one, unless it has lost its mapping. */
  map(messages: readonly RawMessage[], lane: MappingLane): Promise<Mapped[]>;
}

/** No method throws or rejects, whatever the message holds. */
export interface Decoder {
  /**
   * Present only with a mapping, and then called before `decode`. It deals with as many of the first
   * messages as the `Mapper` does. It gives each in Sluice's own form, or the final result of one
   * that is skipped or cannot be mapped.
   */
  readonly reshape?: (
    messages: readonly RawMessage[],
    lane: MappingLane,
  ) => Promise<(RawMessage | Decoded)[]>;
  /**
   * `publishedAtMs` is when Pub/Sub took this copy of the message, by Pub/Sub's clock. Readings are
   * too far ahead or too old relative to it, so a worker's wrong clock refuses none.
   */
  decode(message: RawMessage, publishedAtMs: number): Decoded;
  /**
   * Does the same, but pauses now and then in a large message, so that the caller can let other work
   * run. No other message may be decoded until it has ended.
   */
  decodeInSteps(message: RawMessage, publishedAtMs: number): Decoding;
}

/** One message that is being decoded. */
export interface Decoding {
  /** Does the next step, and gives the result if that was the last. */
  step(): Decoded | undefined;
}

/** Hands the readings of one body to a collector, in one format. */
export interface BodyReader {
  /** Reads up to the end of a step. A body that is `skipped` has nothing that is meant for Sluice. */
  readOn(): 'paused' | 'done' | 'skipped';
}

export interface DecoderOptions {
  readonly format?: MessageFormatName;
  readonly mapper?: Mapper;
  /** The only tags that are stored. */
  readonly tagKeys?: readonly string[];
  /** In line protocol, the tag that holds the device id. By default, the stored device tag. */
  readonly lineDeviceTag?: string;
  /** In line protocol, the only measurement that is taken. */
  readonly lineMeasurement?: string;
  readonly samplePercent?: number;
  readonly maxAgeMinutes?: number;
  readonly closedBeforeMinute?: number;
  readonly timestampMarks?: TimestampMarks;
  /** With it, a delta is refused if an earlier message had another in the same second. */
  readonly secondWatch?: SecondWatch;
}
