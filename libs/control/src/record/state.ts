// What the control record holds. All of it is a stored format: see docs/design/control-record.md.
import { z } from 'zod/v3';

const TEXTS = z.array(z.string()).readonly();
/** An epoch minute, or -Infinity for none, which JSON writes as null. */
const MINUTE = z
  .number()
  .nullish()
  .transform((minute) => minute ?? -Infinity);

/** The settings that give the data of one `WRITER_GROUP` its meaning. */
const SETTINGS = z.object({
  group: z.string(),
  /** The entries of `USAGE_FIELDS`. */
  fields: TEXTS,
  /** The minutes, and then each tier of rollups. */
  tiers: z.array(z.object({ name: z.string(), measurement: z.string() })).min(1),
  deviceTag: z.string(),
  samplesField: z.string(),
  zone: z.string(),
  journal: z.string(),
  timestampMarks: z.string(),
  registerGap: z.string(),
  buckets: z.object({ minutes: z.string(), rollups: z.string() }),
});
export type RecordedSettings = Readonly<z.infer<typeof SETTINGS>>;

/** A group's settings, and what earlier settings have left behind. */
export const LAYOUT = SETTINGS.extend({
  /**
   * `partial`: a tier may lack some of its history, so no other can be built on it.
   * `migrating`: a migration has begun, and the settings are still those from before it.
   * `mixed`: the same, and the migration is changing a function, so no rollup can be trusted.
   */
  state: z.enum(['complete', 'partial', 'migrating', 'mixed']),
  /** Fields and measurements that have left the settings. Their points are still stored. */
  formerFields: TEXTS,
  formerMeasurements: TEXTS,
  /** Registers whose rollups are from format 1 or 2, which booked a step at its reading and not before it. */
  oldRegisters: TEXTS,
  /** The seam. A migration had to leave the windows before it, so they keep an earlier meaning. */
  meaningFrom: MINUTE,
  /** The windows before this minute book steps as format 2 did. It is never later than the seam. */
  bookingFrom: MINUTE,
  /** The seam that an unfinished migration chose, which it keeps when it is run again. */
  pendingSeam: MINUTE,
});
export type RecordedLayout = Readonly<z.infer<typeof LAYOUT>>;

/** What a node says of its place among the shards. */
export const PLACEMENT = z.object({
  /** `moving` lasts while a reshard is unfinished, and `none` means that nothing is recorded. */
  state: z.enum(['settled', 'moving', 'retired', 'none']),
  shard: z.string(),
  /** The sorted list by which its devices were placed. A reshard changes it last of all. */
  shards: TEXTS,
});
export type Placement = Readonly<z.infer<typeof PLACEMENT>>;

const CONTENTS = z.object({
  /** There is one for each `WRITER_GROUP` that has stored data. */
  layouts: z.array(LAYOUT).readonly(),
  placement: PLACEMENT,
  /** Small facts that workers have found out, and share. */
  notes: z.record(z.string(), z.string().optional()),
});
export type Contents = Readonly<z.infer<typeof CONTENTS>>;

export const FORMAT = 3;

/** The field `control` of a revision. */
export const STORED = CONTENTS.extend({
  format: z.literal(FORMAT),
  /** The InfluxDB bucket that this copy was written to. */
  bucket: z.string(),
  stamp: z.string(),
});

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

export const layoutOfGroup = ({ layouts }: Contents, name: string): RecordedLayout | undefined =>
  layouts.find(({ group }) => group === name);

/** Puts layouts in place of those of the same groups. Of several for one group, the last counts. */
export function withLayouts(
  { layouts }: Contents,
  replacements: readonly RecordedLayout[],
): Pick<Contents, 'layouts'> {
  const byGroup = new Map([...layouts, ...replacements].map((layout) => [layout.group, layout]));
  return { layouts: [...byGroup.values()] };
}

/** Gives undefined unless the text is JSON of that shape. */
export function parseJson<T>(shape: { parse(value: unknown): T }, text: unknown): T | undefined {
  try {
    return shape.parse(JSON.parse(String(text)));
  } catch {
    return undefined;
  }
}
