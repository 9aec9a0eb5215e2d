import type { FileMessage } from '../files/message';

const MAX_MESSAGES_IN_FLIGHT = 2000;
const MAX_BYTES_IN_FLIGHT = 4 * 1024 * 1024;

/** Keeps a bounded amount in flight, so that reading goes no faster than Pub/Sub confirms. */
export class Outbox {
  confirmed = 0;
  private messagesInFlight = 0;
  private bytesInFlight = 0;
  private wake: (() => void) | undefined;
  private readonly failure = new AbortController();

  constructor(private readonly publish: (message: FileMessage) => Promise<unknown>) {}

  /** Aborts at the first failure, with its error. */
  get failed(): AbortSignal {
    return this.failure.signal;
  }

  /** Resolves when there is room for another. Rejects once any publish has failed. */
  async send(message: FileMessage): Promise<void> {
    this.failed.throwIfAborted();
    this.messagesInFlight++;
    this.bytesInFlight += message.data.length;
    void this.publish(message)
      .then(
        () => this.confirmed++,
        (error: unknown) => this.failure.abort(error),
      )
      .then(() => {
        this.messagesInFlight--;
        this.bytesInFlight -= message.data.length;
        this.wake?.();
      });
    // The first goes alone, so that a wrong topic fails once and at once.
    await this.until(
      () =>
        this.confirmed > 0 &&
        this.messagesInFlight < MAX_MESSAGES_IN_FLIGHT &&
        this.bytesInFlight < MAX_BYTES_IN_FLIGHT,
    );
  }

  /** Resolves when all are confirmed. */
  flush(): Promise<void> {
    return this.until(() => this.messagesInFlight === 0);
  }

  private async until(condition: () => boolean): Promise<void> {
    while (!condition() && !this.failed.aborted) {
      await new Promise<void>((resolve) => (this.wake = resolve));
    }
    this.failed.throwIfAborted();
  }
}
