import type { HeldMessage } from '../model/held-message';
import type { Job } from '../model/job';

/** One job's messages, in two stacks, since taking from the front of a long array is slow. */
interface Queue {
  /** The first message is at the end. This is never empty. */
  leaving: HeldMessage[];
  joining: HeldMessage[];
}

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
    for (const { leaving } of this.queues.values()) {
      const head = leaving[leaving.length - 1];
      if (!first || goesBefore(head, first)) first = head;
    }
    return first;
  }

  /** Tells whether a message that is not in the line would be first if it joined. */
  wouldBeFirst(message: HeldMessage): boolean {
    const first = this.isEmpty ? undefined : this.first;
    return !first || (!this.queues.has(message.job) && goesBefore(message, first));
  }

  join(message: HeldMessage): void {
    const queue = this.queues.get(message.job);
    if (queue) queue.joining.push(message);
    else this.queues.set(message.job, { leaving: [message], joining: [] });
  }

  /** Takes out the message that is first. */
  leave({ job }: HeldMessage): void {
    const queue = this.queues.get(job);
    queue?.leaving.pop();
    if (!queue || queue.leaving.length > 0) return;
    queue.leaving = queue.joining.splice(0).reverse();
    if (queue.leaving.length === 0) this.queues.delete(job);
  }

  removeWithdrawn(): void {
    const all = [...this.queues.values()].flatMap(({ leaving, joining }) =>
      leaving.reverse().concat(joining),
    );
    this.queues.clear();
    for (const message of all) if (!message.isWithdrawn) this.join(message);
  }
}

function goesBefore(one: HeldMessage, other: HeldMessage): boolean {
  const lead = (other.job?.pointsInBucket ?? 0) - (one.job?.pointsInBucket ?? 0);
  return lead === 0 ? one.receivedAtMs < other.receivedAtMs : lead > 0;
}
