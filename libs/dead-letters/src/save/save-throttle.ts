import type { Clock } from '#common';

const PAUSE_MS = 1000;

interface FailedSave {
  readonly bytes: number;
  readonly error: unknown;
  readonly atMs: number;
  /** The one save that finds out whether the cause is gone. */
  trial?: Promise<void>;
}

/**
 * Makes repeated failures cheap. After a save has failed, only one a second is tried, and the
 * others get its error. A smaller letter is always tried, since it may fit where the larger did not.
 */
export class SaveThrottle {
  private failed: FailedSave | undefined;

  constructor(private readonly clock: Clock) {}

  async run(bytes: number, save: () => Promise<void>): Promise<void> {
    const { failed } = this;
    if (failed && bytes >= failed.bytes) {
      if (this.clock.monotonicMs() - failed.atMs < PAUSE_MS) throw failed.error;
      if (!failed.trial) return (failed.trial = this.attempt(bytes, save));
      await failed.trial;
    }
    await this.attempt(bytes, save);
  }

  private async attempt(bytes: number, save: () => Promise<void>): Promise<void> {
    try {
      await save();
    } catch (error) {
      this.failed = { bytes, error, atMs: this.clock.monotonicMs() };
      throw error;
    }
    if (this.failed && bytes >= this.failed.bytes) this.failed = undefined;
  }
}
