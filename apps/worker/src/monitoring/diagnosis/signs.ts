import type { QueueView } from '#jobs';
import type { DeadLetterSummary, WorkerState } from './state';

/** A count, and when it last rose by the wall clock. */
export interface Count {
  readonly count: number;
  readonly atMs: number;
}

/** The worker's state, with what else a diagnosis needs to know at that moment. */
export interface Observation {
  readonly state: WorkerState;
  readonly latestDeadLetter: DeadLetterSummary | undefined;
  /** Whether dead letters wait to be retried. It is undefined if the worker may not look. */
  readonly deadLettersWait: boolean | undefined;
  readonly settings: {
    readonly flushIntervalMs: number;
    readonly hasLatencyTarget: boolean;
    readonly discardNotices: readonly string[];
  };
}

/** An observation, with what only a series of them can show. Conditions are found in these. */
export interface Signs extends Observation, QueueView {
  readonly wallMs: number;
  /** InfluxDB or Pub/Sub is down, which explains any lag. */
  readonly halted: boolean;
  readonly stalledMs: number;
  /** What has happened since a message was last stored. */
  readonly sinceStored: {
    readonly ms: number;
    readonly deadLetters: number;
    readonly skipped: number;
  };
  readonly failedAcks: Count;
  readonly registerEvents: Count;
  readonly closedWindows: Count;
}
