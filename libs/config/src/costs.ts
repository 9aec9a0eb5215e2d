/** Measured by `npm run bench`, with one field and one tier. docs/performance.md has the method. */
export const COSTS = {
  /** A point that comes in a message of its own, with its share of the rollups. */
  live: { workerMicros: 73, influxMicros: 19 },
  /** A point among 1,440 in a message. */
  backfill: { workerMicros: 2, influxMicros: 3.2 },
  /** What each further tier adds to a live point. */
  tier: { workerMicros: 7.5, influxMicros: 8.3 },
  /** How many times as much CPU a point takes with a journal. */
  journal: {
    live: { worker: 1.5, influx: 1.5 },
    backfill: { worker: 1.8, influx: 1.9 },
  },
  /** The memory of an idle worker just after it starts, before V8 returns any to the system. */
  idleMib: 127,
  /** This is resident memory, so it includes garbage that is not yet collected. */
  bytesPerMeter: 2020,
  bytesPerHeldPoint: 150,
  /** This is the size after compaction. Values that vary less take less. */
  diskBytesPerValue: 6.4,
  /** The journal's times hold versions, so they are uneven and compress badly. */
  diskBytesPerJournalValue: 15,
} as const;
