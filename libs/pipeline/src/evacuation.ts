import type { Context } from './context';
import type { HeldMessage } from './held-message';
import type { HeldMessages } from './held-messages';
import type { Shard } from './shard';
import type { Spiller } from './spiller';

const CHECK_INTERVAL_MS = 500;

/**
 * Spills the messages that are held for a shard that is down. Left there, they would fill the main
 * subscription's flow control and stop the other shards.
 */
export class Evacuation {
  private cancelTimer: (() => void) | undefined;

  constructor(
    private readonly shards: ReadonlyMap<string, Shard>,
    private readonly held: HeldMessages,
    private readonly spiller: Spiller,
    private readonly context: Context,
  ) {
    this.checkLater();
  }

  isStranded({ shards }: HeldMessage): boolean {
    for (const name of shards ?? []) if (this.shards.get(name)?.down) return true;
    return false;
  }

  stop(): void {
    this.cancelTimer?.();
  }

  private checkLater(): void {
    if (this.spiller.stopped) return;
    this.cancelTimer = this.context.clock.after(CHECK_INTERVAL_MS, () => {
      this.check().then(() => this.checkLater(), this.context.onFatal);
    });
  }

  private async check(): Promise<void> {
    if (![...this.shards.values()].some(({ down }) => down)) return;
    const stranded = this.held
      .all()
      .filter(({ step }) => step === 'waiting' || step === 'writing')
      .filter((message) => this.spiller.accepts(message) && this.isStranded(message));
    if (stranded.length === 0) return;
    await Promise.all(stranded.map((message) => this.spiller.spill(message)));
    for (const message of stranded) message.wake();
    // A run that is partly written goes on to its end, or its last window would not be rolled up.
    for (const { bucket } of this.shards.values()) {
      bucket.discard(({ message, taken }) => taken === 0 && message.spilled);
    }
  }
}
