// What the control record holds. All of it is a stored format: see docs/design/control-record.md.
import { z } from 'zod';
import type { RecordedLayout } from './changes';

/** What a node says of its place among the shards. */
export interface Placement {
  /** `moving` lasts while a reshard is unfinished, and `none` means that nothing is recorded. */
  readonly state: 'settled' | 'moving' | 'retired' | 'none';
  readonly shard: string;
  /** The sorted list by which its devices were placed. A reshard changes it last of all. */
  readonly shards: readonly string[];
}

export interface GroupLayout {
  readonly group: string;
  readonly layout: RecordedLayout;
}

export interface Contents {
  /** The settings with which each `WRITER_GROUP` has stored its data. */
  readonly layouts: readonly GroupLayout[];
  readonly placement: Placement;
  /** Small facts that workers have found out, and share. */
  readonly notes: Readonly<Partial<Record<string, string>>>;
}

export interface ControlState extends Contents {
  /** The highest revision wins. It is 0 where nothing is recorded. */
  readonly revision: number;
  /** A writer recognises its own revision by this. */
  readonly stamp: string;
  /** It was read from the records of an earlier release, and is yet to be written in this form. */
  readonly inherited: boolean;
}

export const NOT_PLACED: Placement = { state: 'none', shard: '', shards: [] };

export const NO_RECORD: ControlState = {
  layouts: [],
  placement: NOT_PLACED,
  notes: {},
  revision: 0,
  stamp: '',
  inherited: false,
};

const TEXTS = z.array(z.string());
/** JSON writes -Infinity as null. */
const MINUTE = z
  .number()
  .nullable()
  .transform((minute) => minute ?? -Infinity);

/** The part of a layout that format 2 has too. */
export const FORMAT_2_LAYOUT = z.object({
  fields: TEXTS,
  tiers: z.array(z.object({ name: z.string(), measurement: z.string() })).min(1),
  deviceTag: z.string(),
  samplesField: z.string(),
  zone: z.string(),
  journal: z.string(),
  timestampMarks: z.string(),
  registerGap: z.string(),
  state: z.enum(['complete', 'partial', 'migrating', 'mixed']),
  formerFields: TEXTS,
  formerMeasurements: TEXTS,
});

const LAYOUT: z.ZodType<RecordedLayout> = FORMAT_2_LAYOUT.extend({
  buckets: z.object({ minutes: z.string(), rollups: z.string() }),
  oldRegisters: TEXTS,
  formerMeanings: z.array(z.object({ until: z.number(), fields: TEXTS, changes: TEXTS })),
  bookingFrom: MINUTE,
  pendingSeam: MINUTE.optional(),
});

export const PLACEMENT: z.ZodType<Placement> = z.object({
  state: z.enum(['settled', 'moving', 'retired', 'none']),
  shard: z.string(),
  shards: TEXTS,
});

export const FORMAT = 3;

/** The field `control` of a revision. */
export const STORED = z.object({
  format: z.literal(FORMAT),
  /** The InfluxDB bucket that this copy was written to. */
  bucket: z.string(),
  stamp: z.string(),
  layouts: z.array(z.object({ group: z.string(), layout: LAYOUT })),
  placement: PLACEMENT,
  notes: z.record(z.string(), z.string()),
});

/** Gives undefined unless the text is JSON of that shape. */
export function parseJson<T>(shape: z.ZodType<T>, text: unknown): T | undefined {
  try {
    return shape.parse(JSON.parse(String(text)));
  } catch {
    return undefined;
  }
}
