import type { Field, JournalMode, TimestampMarks, Zone } from '#readings';

export const INPUT_FORMATS = ['ndjson', 'json', 'pubsub', 'csv', 'line-protocol', 'raw'] as const;
export type InputFormat = (typeof INPUT_FORMATS)[number];
export const REPEATED_HOUR_CHOICES = ['first', 'second', 'in-order'] as const;
export type DecimalMark = '.' | ',';
export type Pair = readonly [name: string, value: string];

/** What the user chooses about an import. docs/reference/replay.md describes each. */
export interface ImportChoices {
  readonly inputFormat?: InputFormat;
  readonly encoding?: string;
  readonly rate?: number;
  readonly speed?: number;
  readonly shiftToNow?: boolean;
  readonly device?: string;
  readonly deviceColumn?: string;
  readonly time?: string;
  readonly timeFormat?: string;
  readonly field?: readonly Pair[];
  readonly tag?: readonly Pair[];
  readonly attribute?: readonly Pair[];
  readonly decimal?: DecimalMark;
  readonly repeatedHour?: (typeof REPEATED_HOUR_CHOICES)[number];
  readonly gap?: readonly string[];
  readonly skipBadRows?: boolean;
  readonly timestampMarks?: TimestampMarks;
  readonly measurement?: string;
  /** The publish time, in ISO 8601, of messages that have none of their own. */
  readonly defaultPublishTime?: string;
  readonly job?: string;
  readonly headerLine?: number;
}

/** The user's code, which turns a row's cells into readings, or rejects with an `InputError`. */
export type RowMapping = (
  cells: Readonly<Record<string, string>>,
  isLastRow: boolean,
) => Promise<unknown>;

/** The choices, with the settings that bear on reading a file. */
export interface ImportOptions extends ImportChoices {
  readonly zone: Zone | undefined;
  readonly usageFields: readonly (Pick<Field, 'name' | 'fn'> & Partial<Field>)[];
  readonly deviceTag: string;
  /** This is `LINE_PROTOCOL_DEVICE_TAG`. */
  readonly lineDeviceTag?: string;
  /** This is `TIMESTAMP_MARKS`, which holds where no flag says otherwise. */
  readonly usualMarks?: TimestampMarks;
  readonly journal?: JournalMode;
  readonly jobAttribute: string;
  readonly rowMapping?: RowMapping;
  readonly nowMs: number;
  /** Is told of each row that `skipBadRows` leaves out. */
  readonly onBadRow?: (problem: string) => void;
}

export const marksOf = ({ timestampMarks, usualMarks }: ImportOptions): TimestampMarks =>
  timestampMarks ?? usualMarks ?? 'start';
