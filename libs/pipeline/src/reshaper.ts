import { sleep } from '#common';
import type { HeldMessage } from './held-message';
import type { Source } from './ports';
import type { Surroundings } from './shard';

/** A mapping's promises never leave the microtask queue, so timers and sockets need a turn. */
const LONGEST_STRETCH_MS = 10;

/** Runs the mapping over each subscription's messages in the order of receipt. */
export class Reshaper {
  private readonly turns: Record<Source, Promise<void>> = {
    main: Promise.resolve(),
    backfill: Promise.resolve(),
  };
  private busyMs = 0;

  constructor(private readonly around: Surroundings) {}

  inTurn({ delivery: { source } }: HeldMessage, reshape: () => Promise<void>): void {
    const { clock, onFatal } = this.around;
    this.turns[source] = this.turns[source]
      .then(async () => {
        const startMs = clock.monotonicMs();
        await reshape();
        this.busyMs += clock.monotonicMs() - startMs;
        if (this.busyMs < LONGEST_STRETCH_MS) return;
        await sleep(clock, 0);
        this.busyMs = 0;
      })
      .catch(onFatal);
  }
}
