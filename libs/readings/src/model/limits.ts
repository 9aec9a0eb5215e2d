/** What one message may hold. A leap year of minutes (527,040 readings) fits, in either shape. */
export const LIMITS = {
  /** After decompression. */
  bodyBytes: 64 * 1024 * 1024,
  readings: 600_000,
  /** Readings times the fields of `USAGE_FIELDS`, since a row has room for every field. */
  cells: 3_200_000,
  series: 200_000,
  /** The ids and tags of all its series together, as line protocol spells them. */
  seriesCharacters: 32_000_000,
  nesting: 64,
  jsonContainers: 1_300_000,
  jsonValues: 4_300_000,
  /** Objects that have the same keys count them once. */
  jsonKeys: 600_000,
  /** The limits on tags keep a series' key within InfluxDB's 65,535 bytes. */
  tags: 32,
  tagKeyLength: 128,
  tagValueLength: 512,
  /** The value of a text field, in UTF-16 code units. */
  textLength: 512,
  /** Tags, or fields, on one line of line protocol, stored or not. */
  linePairs: 1000,
  /** How far a mapping may raise the process's memory. It is under half of the shipped cap. */
  mappingBytes: 352 * 1024 * 1024,
  mappingTime: { baseMs: 5000, msPerMiB: 30_000, maxMs: 60_000 },
  /** Evaluations under way at once: the depth of recursion, plus the keys of an object being built. */
  mappingDepth: 10_000,
  mappingSequence: 2_000_000,
} as const;
