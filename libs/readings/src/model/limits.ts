/** What one message may hold. A leap year of minutes (527,040 readings) fits, in either shape. */
export const LIMITS = {
  /** After decompression. */
  bodyBytes: 64 * 1024 * 1024,
  /** What decoding may allocate, by estimate. It is under half of the shipped memory cap. */
  decodingBytes: 352 * 1024 * 1024,
  readings: 600_000,
  series: 200_000,
  nesting: 64,
  jsonContainers: 1_300_000,
  jsonValues: 6_000_000,
  /** The limits on tags keep a series' key within InfluxDB's 65,535 bytes. */
  tags: 32,
  tagKeyLength: 128,
  tagValueLength: 512,
  /** The value of a text field, in UTF-16 code units. */
  textLength: 512,
  /** Tags, or fields, on one line of line protocol, stored or not. */
  linePairs: 1000,
  mappingTime: { baseMs: 5000, msPerMiB: 30_000, maxMs: 60_000 },
  /** Evaluations under way at once: the depth of recursion, plus the keys of an object being built. */
  mappingDepth: 10_000,
  mappingSequence: 2_000_000,
} as const;
