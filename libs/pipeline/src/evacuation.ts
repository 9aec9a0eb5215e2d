import type { Context } from './context';
import type { HeldMessages } from './held-messages';
import type { JobMessages } from './job-messages';
import type { Shard } from './shard';
import type { SpillRules } from './spill-rules';
import type { Spiller } from './spiller';

const CHECK_INTERVAL_MS = 500;

/**
 * Spills messages that are already held: those for a shard that has gone down, backfill that came
 * while the spillway was away, and a large job's that stand in the way of a small one.
 */
export class Evacuation {
  private cancelTimer: (() => void) | undefined;

  constructor(
    private readonly shards: ReadonlyMap<string, Shard>,
    private readonly held: HeldMessages,
    private readonly jobs: JobMessages,
    private readonly rules: SpillRules,
    private readonly spiller: Spiller,
    private readonly context: Context,
  ) {}

  /** Checks at intervals from now on, until no message is held. */
  watch(): void {
    if (this.cancelTimer || this.spiller.stopped) return;
    this.cancelTimer = this.context.clock.after(CHECK_INTERVAL_MS, () => {
      this.check().then(() => {
        this.cancelTimer = undefined;
        if (this.held.count > 0) this.watch();
      }, this.context.onFatal);
    });
  }

  stop(): void {
    this.cancelTimer?.();
  }

  private async check(): Promise<void> {
    const leaving = this.rules.toEvacuate();
    if (leaving.length === 0) return;
    await Promise.all(leaving.map((message) => this.spiller.spill(message)));
    for (const message of leaving) {
      if (message.spilled) this.jobs.giveUp(message);
      message.wake();
    }
    // Any other run that is partly written goes on to its end, or its last window would not be rolled up.
    for (const { bucket } of this.shards.values()) {
      bucket.discard(
        ({ message, taken, cutShort }) => cutShort || (taken === 0 && message.spilled),
      );
    }
  }
}
