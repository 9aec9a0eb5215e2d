import type { Subscriber } from '#pubsub';
import { Recent } from './recent';

/** A message that is older than this on arrival has waited in a backlog. */
const OLD_ON_ARRIVAL_MS = 3000;
/** The age of what arrives is a sawtooth, so its slope is taken over this long, or as near as can be. */
const SLOPE_MS = { least: 5000, most: 30_000 };

export type Arrivals = Pick<Subscriber, 'full' | 'messagesReceived' | 'newestSentAtMs'>;

/** What waits in one subscription, where the worker cannot count it. */
export interface Backlog {
  /** How long ago the messages that are next to arrive were published. */
  readonly ageMs: number;
  /** By how many seconds a second that age rises. It is undefined at first. */
  readonly slope: number | undefined;
}

/** Infers a backlog from the age of what arrives, since Pub/Sub does not tell a subscriber its size. */
export class BacklogWatch {
  private ages = new Recent(SLOPE_MS.most);
  private received = 0;
  private wasReceiving = false;

  look(arrivals: Arrivals, monotonicMs: number, wallMs: number): Backlog | undefined {
    const ageMs = Math.max(0, wallMs - arrivals.newestSentAtMs);
    const receiving = arrivals.messagesReceived > this.received;
    // One old message may be a redelivery, but a steady flow of them is a backlog.
    const oldOnesFlow = receiving && this.wasReceiving && ageMs > OLD_ON_ARRIVAL_MS;
    this.received = arrivals.messagesReceived;
    this.wasReceiving = receiving || arrivals.full;
    if (!arrivals.full && !oldOnesFlow) {
      this.ages = new Recent(SLOPE_MS.most);
      return undefined;
    }
    this.ages.add(monotonicMs, ageMs);
    const { atMs, value } = this.ages.oldest;
    const spanMs = monotonicMs - atMs;
    return { ageMs, slope: spanMs >= SLOPE_MS.least ? (ageMs - value) / spanMs : undefined };
  }
}
