/** A message that is older than this on arrival has waited in a backlog. */
const OLD_ON_ARRIVAL_MS = 3000;

/** What a subscriber tells of the messages that it receives. */
export interface Arrivals {
  /** Pub/Sub sends nothing more until a message is settled. */
  readonly full: boolean;
  /** The share of the flow control that is in use. */
  readonly heldShare?: number;
  readonly messagesReceived: number;
  readonly newestSentAtMs: number;
}

/** What waits in one subscription, where the worker cannot count it. */
export interface Backlog {
  /** How long ago the messages that are next to arrive were published. */
  readonly ageMs: number;
}

/** Infers a backlog from the age of what arrives, since Pub/Sub does not tell a subscriber its size. */
export class BacklogWatch {
  private received = 0;
  private wasReceiving = false;

  look(arrivals: Arrivals, wallMs: number): Backlog | undefined {
    const ageMs = Math.max(0, wallMs - arrivals.newestSentAtMs);
    const receiving = arrivals.messagesReceived > this.received;
    // One old message may be a redelivery, but a steady flow of them is a backlog.
    const oldOnesFlow = receiving && this.wasReceiving && ageMs > OLD_ON_ARRIVAL_MS;
    this.received = arrivals.messagesReceived;
    this.wasReceiving = receiving || arrivals.full;
    return arrivals.full || oldOnesFlow ? { ageMs } : undefined;
  }
}
