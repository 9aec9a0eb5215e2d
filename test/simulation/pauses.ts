import { type Clock, sleep } from '#common';
import type { Store } from '#storage';

/** A pause such as a delete asks for. Workers start no write while it lasts. */
export class Pauses {
  /** The write that is being sent had its turn at the leak rate before a pause held it. */
  releasing = false;
  private untilMs = -Infinity;

  constructor(private readonly clock: Clock) {}

  begin(lengthMs: number): void {
    this.untilMs = Math.max(this.untilMs, this.clock.monotonicMs() + lengthMs);
  }

  /** Makes a worker's store hold its writes, as the real one does. */
  guard(store: Store, processClock: Clock): void {
    const write = store.write.bind(store);
    const leftMs = (): number => this.untilMs - this.clock.monotonicMs();
    const whenWritable = async (): Promise<void> => {
      while (leftMs() > 0) await sleep(processClock, leftMs() + 1);
    };
    store.whenWritable = whenWritable;
    store.write = async (tier, slices) => {
      const isHeld = leftMs() > 0;
      if (isHeld) await whenWritable();
      this.releasing = isHeld;
      const verdict = write(tier, slices);
      this.releasing = false;
      return verdict;
    };
  }
}
