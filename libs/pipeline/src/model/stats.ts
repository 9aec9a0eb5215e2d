import type { Lane } from '#leaky-bucket';
import type { Fault } from '#readings';
import type { RollupWriterStats } from '#rollup';
import type { Failure } from '#storage';

/**
 * How a message ends. An `empty` one had no values, a `skipped` one was passed over by the mapping,
 * a `discarded` one by a development setting, and a `cancelled` one with its job. Only a `returned`
 * one is not acked.
 */
export const OUTCOMES = [
  'stored',
  'empty',
  'skipped',
  'discarded',
  'cancelled',
  'spilled',
  'dead-lettered',
  'returned',
] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** These are counted from the worker's start. */
export interface IntakeCounts {
  /** Points taken in to be written, so not those of spilled or returned messages. */
  readonly pointsIn: Record<Lane, number>;
  gaps: number;
  unsampledReadings: number;
  tooOldReadings: number;
  /** Live messages moved to backfill because a device flooded. */
  floodMessages: number;
}

export type WarningKind = 'unset-clock' | 'unlisted-keys';

/** A sign that usage goes missing although no message has a fault. */
export interface Warning {
  /** The cause, and then the remedy as the last sentence. */
  readonly problem: string;
  readonly count: number;
  /** When it last happened, and to which device if that is known. */
  readonly atMs: number;
  readonly deviceId: string | undefined;
}

export interface LaneStats {
  /** Decoded points of the messages that are not yet settled. */
  readonly heldPoints: number;
  /** Those of them that still wait for allowance. */
  readonly queuedPoints: number;
  /** Messages that wait, undecoded, for room in the lane. */
  readonly waitingMessages: number;
  readonly waitingPoints: number;
  /** How long ago the oldest held message was received and was published, or 0 if none is held. */
  readonly oldestAgeMs: number;
  readonly oldestPublishAgeMs: number;
}

export interface ShardStats extends RollupWriterStats {
  readonly name: string;
  readonly rate: number;
  readonly effectiveRate: number;
  /** The cap on backfill: 0 while it is paused, and Infinity without one. */
  readonly backfillRate: number;
  readonly pointsAwaitingRollups: number;
  readonly queuedPoints: number;
  /** This counts a retried point each time it is sent. */
  readonly pointsSent: number;
  readonly pointsStored: number;
  readonly retries: Readonly<Record<Failure['kind'], number>>;
  /** Why requests are failing; empty when they are not. */
  readonly problems: readonly string[];
}

export interface PipelineStats extends Readonly<IntakeCounts> {
  readonly outcomes: Readonly<Record<Outcome, number>>;
  /** Copies of messages that were already held. */
  readonly redeliveries: number;
  readonly warnings: Readonly<Partial<Record<WarningKind, Warning>>>;
  readonly capacityPoints: number;
  readonly heldMessages: number;
  readonly heldBytes: number;
  readonly lanes: Readonly<Record<Lane, LaneStats>>;
  readonly shards: readonly ShardStats[];
  /** Until the first message, this is the time since the start. */
  readonly sinceLastMessageMs: number;
  readonly deadLetterProblem: string | undefined;
  readonly spillwayProblem: string | undefined;
}

/** Events that a count cannot carry. `stored` comes once per message, so it must be cheap. */
export interface Observer {
  wrote(shard: string, elapsedMs: number): void;
  stored(lane: Lane, sincePublishMs: number): void;
  deadLettered(fault: Fault, messageId: string): void;
}
