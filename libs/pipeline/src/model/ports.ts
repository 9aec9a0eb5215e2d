import type { Fault, RawMessage } from '#readings';
import type { Job } from './job';

/** The subscription a message came from. */
export type Source = 'main' | 'backfill';

/** One delivery of a message. No method throws. */
export interface Delivery extends RawMessage {
  /** The same for every delivery of a message from one source. */
  readonly id: string;
  readonly source: Source;
  /** When Pub/Sub took this copy, by Pub/Sub's clock. No attribute changes it. */
  readonly sentAtMs: number;
  /** It has been through the spillway. */
  readonly spilled: boolean;
  ack(): void;
  nack(): void;
  /** Stops extending the lease, with no ack and no nack: a later copy has taken its place. */
  abandon(): void;
  /** Gives the message back, to be delivered again in ten minutes. */
  postpone(): void;
  /** Frees the body. Nothing may read it after that, even through an earlier reference. */
  dropBody(): void;
}

export interface DeadLetters {
  /** Resolves once the message is safe. `partlyStored`: some of its readings may be in InfluxDB. */
  send(message: Delivery, faults: readonly Fault[], partlyStored: boolean): Promise<void>;
}

export interface Spillway {
  /** There is no spillway for now. One may appear, or vanish, while the worker runs. */
  readonly absent?: boolean;
  /** Why nothing may be spilled now, such as that no subscription is known to keep the copy. */
  readonly problem?: string | undefined;
  /** Resolves once Pub/Sub has confirmed the copy. */
  spill(message: Delivery): Promise<void>;
}

/** Keeps the jobs, and shares their counts and cancellations with other workers. */
export interface Jobs {
  /** The job that a message names. This is asked of every message, so it must be cheap. */
  idOf(message: RawMessage): string | undefined;
  /** Notes that a message of a job has come, and gives the job to count it in. */
  receive(id: string, message: RawMessage): Job;
  /** Defined for a moment after a `receive`, if `isCancelled` may be out of date. It never rejects. */
  readonly lookup: Promise<void> | undefined;
  isCancelled(id: string): boolean;
  onCancellation(listener: () => void): void;
  /** Resolves once the present counts are stored, or that has taken too long. It never rejects. */
  report(): Promise<void>;
}

/** What one subscription is asked to have outstanding at most, and for how long. */
export interface FlowControl {
  readonly maxMessages: number;
  readonly maxBytes: number;
  readonly maxLeaseSeconds: number;
}
