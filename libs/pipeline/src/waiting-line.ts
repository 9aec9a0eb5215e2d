import type { HeldMessage } from './held-message';
import type { Job } from './job';
import { type Place, Queue } from './queue';

/**
 * The messages that wait for room in one lane. Each job's keep their order, and the job that has
 * the least of the lane goes first, so that every job has points there to take its share of the rate.
 */
export class WaitingLine {
  private readonly queues = new Map<Job | undefined, Queue>();

  get isEmpty(): boolean {
    return this.queues.size === 0;
  }

  get first(): HeldMessage | undefined {
    let first: HeldMessage | undefined;
    if (this.isEmpty) return first;
    for (const { head } of this.queues.values()) {
      if (head && (!first || goesBefore(head, first))) first = head;
    }
    return first;
  }

  /** Tells whether a message that is not in the line would be first if it joined. */
  wouldBeFirst(message: HeldMessage): boolean {
    const { first } = this;
    return !first || (!this.queues.has(message.job) && goesBefore(message, first));
  }

  join(message: HeldMessage): Place {
    const queue = this.queues.get(message.job) ?? new Queue();
    this.queues.set(message.job, queue);
    return queue.join(message);
  }

  leave(place: Place): void {
    const { job } = place.message;
    const queue = this.queues.get(job);
    queue?.leave(place);
    if (queue?.isEmpty) this.queues.delete(job);
  }
}

/** Room that was made for a small job must not be taken by another. */
function goesBefore(one: HeldMessage, other: HeldMessage): boolean {
  const order =
    Number(other.overdraws) - Number(one.overdraws) ||
    Number(other.claimsRoom) - Number(one.claimsRoom) ||
    (one.job?.pointsInBucket ?? 0) - (other.job?.pointsInBucket ?? 0) ||
    one.sequence - other.sequence;
  return order < 0;
}
