import type { Fault, RawMessage } from '#readings';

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
  /** Frees the body of a delivery that is kept only to be acked or nacked. */
  dropBody(): void;
}

export interface DeadLetters {
  /** Resolves once the message is safe. `partlyStored`: some of its readings may be in InfluxDB. */
  send(message: Delivery, faults: readonly Fault[], partlyStored: boolean): Promise<void>;
}

export interface Spillway {
  /** Why nothing may be spilled now, such as that no subscription is known to keep the copy. */
  readonly problem?: string | undefined;
  /** Resolves once Pub/Sub has confirmed the copy. */
  spill(message: Delivery): Promise<void>;
}

/** What one subscription is asked to have outstanding at most, and for how long. */
export interface FlowControl {
  readonly maxMessages: number;
  readonly maxBytes: number;
  readonly maxLeaseSeconds: number;
}
