/** Measured by `npm run bench`, with one field and one tier. docs/design/performance.md has the method. */
export const COSTS = {
  /** A point that comes in a message of its own, with its share of the rollups, in a large fleet. */
  live: { workerMicros: 17, influxMicros: 27 },
  /** A point among 1,440 in a message. */
  backfill: { workerMicros: 1.7, influxMicros: 3.2 },
  /** What each further tier adds to a live point. */
  tier: { workerMicros: 3.3, influxMicros: 5.5 },
  /** How many times as much CPU a point takes with a journal. */
  journal: {
    live: { worker: 1.25, influx: 1.35 },
    backfill: { worker: 1.4, influx: 1.5 },
  },
  /** The memory of an idle worker just after it starts, before V8 returns any to the system. */
  idleMib: 120,
  /** For each computed tier. This is resident memory, so it includes garbage not yet collected. */
  bytesPerMeter: 720,
  /** The part of that which counts against `ROLLUP_CACHE_MB`, with room for long ids. */
  cacheBytesPerMeter: 620,
  bytesPerHeldPoint: 150,
  /** This is the size after compaction. Values that vary less take less. */
  diskBytesPerValue: 6.4,
  /** The journal's times hold versions, so they are uneven and compress badly. */
  diskBytesPerJournalValue: 15,
} as const;
