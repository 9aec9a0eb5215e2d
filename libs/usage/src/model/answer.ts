// What the service answers with. These are the shapes of HTTP's JSON, and of `SluiceUsage`.
// The package publishes these types, so this file imports nothing.

type Value = number | string | boolean;

/** A reason why a total may be wrong. docs/reference/wrong-bills.md lists the kinds. */
export interface Warning {
  readonly kind: string;
  readonly text: string;
}

/** One total. It has only the keys that apply to its query. Times are ISO 8601 with an offset. */
export interface UsageRow {
  readonly device?: string;
  /** The series' tags or, in a group, those that it is grouped by. */
  readonly tags?: Readonly<Record<string, string>>;
  readonly from?: string;
  readonly to?: string;
  readonly band?: string;
  /** It is empty for usage that no account holds. */
  readonly account?: string;
  readonly values: Readonly<Record<string, Value | null>>;
  readonly samples: number;
  readonly expectedSamples: number;
  readonly warnings: readonly Warning[];
}

export interface UsageAnswer {
  readonly rows: UsageRow[];
  /** What concerns the whole answer, and no row in particular. */
  readonly warnings: Warning[];
}

/** One series of a device. */
export interface SeriesName {
  readonly device: string;
  readonly tags: Readonly<Record<string, string>>;
}

/** A span in which readings are missing. */
export interface UsageGap extends SeriesName {
  readonly from: string;
  readonly to: string;
  readonly missingSamples: number;
}

/** Something in the readings that puts the use from `from` to `to` in doubt. */
export interface UsageEvent extends SeriesName, Warning {
  readonly from: string;
  readonly to: string;
  readonly amount: number | null;
}

/** One version of a reading, as the journal keeps it. */
export interface ReadingVersion extends SeriesName {
  readonly timestamp: string;
  readonly published: string;
  readonly values: Readonly<Record<string, Value | null>>;
}

/** A message that waits as a dead letter. */
export interface MeterDeadLetter {
  readonly messageId: string;
  readonly published: string;
  readonly reasons: readonly string[];
  readonly detail: string;
}

export interface MeterSeries {
  readonly tags: Readonly<Record<string, string>>;
  /** Once the minutes have expired, this is the start of the last rollup, and has no values. */
  readonly lastReading: {
    readonly time: string;
    readonly values: Readonly<Record<string, Value | null>>;
  };
  /** The usual time between its readings, or null if they are too few to tell. */
  readonly intervalMinutes: number | null;
  /** Whether its last reading is within three intervals, or five minutes if that is longer. */
  readonly reporting: boolean;
}

/** What is known of one device. Its gaps and events are those of the last seven days. */
export interface Meter {
  readonly device: string;
  readonly timeZone: string;
  /** Whether any of its series is reporting. */
  readonly reporting: boolean;
  readonly series: MeterSeries[];
  /** A row for each series. */
  readonly today: UsageRow[];
  readonly yesterday: UsageRow[];
  readonly gaps: UsageGap[];
  readonly events: UsageEvent[];
  readonly deadLetters: MeterDeadLetter[];
  readonly warnings: Warning[];
}
