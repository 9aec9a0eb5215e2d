import type { Context } from './context';
import type { HeldMessage } from './held-message';
import type { HeldMessages } from './held-messages';
import type { Shard } from './shard';
import type { Spiller } from './spiller';

const CHECK_INTERVAL_MS = 500;

/**
 * Spills messages that are already held, and would otherwise fill the main subscription's flow
 * control: those for a shard that has gone down, and backfill that came while the spillway was away.
 */
export class Evacuation {
  private cancelTimer: (() => void) | undefined;

  constructor(
    private readonly shards: ReadonlyMap<string, Shard>,
    private readonly held: HeldMessages,
    private readonly spiller: Spiller,
    private readonly context: Context,
  ) {}

  isStranded({ shards }: HeldMessage): boolean {
    for (const name of shards ?? []) if (this.shards.get(name)?.down) return true;
    return false;
  }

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
    const leaving = this.held.all().filter((message) => this.shouldLeave(message));
    if (leaving.length === 0) return;
    await Promise.all(leaving.map((message) => this.spiller.spill(message)));
    for (const message of leaving) message.wake();
    // A run that is partly written goes on to its end, or its last window would not be rolled up.
    for (const { bucket } of this.shards.values()) {
      bucket.discard(({ message, taken }) => taken === 0 && message.spilled);
    }
  }

  private shouldLeave(message: HeldMessage): boolean {
    const { step, lane } = message;
    if ((step !== 'waiting' && step !== 'writing') || !this.spiller.accepts(message)) return false;
    // A message that is being spilled blocks its lane, so this is done only while the spillway works.
    const blocksLive = step === 'waiting' && lane === 'backfill' && !this.spiller.problem;
    return blocksLive || this.isStranded(message);
  }
}
