import type { Clock } from '#common';

interface Timer {
  readonly atMs: number;
  readonly run: () => void;
}

/** Lets every promise that is already resolved run its callbacks. */
const drainPromises = (): Promise<void> => new Promise((resolve) => setImmediate(resolve));

/** A clock that moves only when told to. Timers due at one instant fire in the order set. */
export class FakeClock implements Clock {
  private nowMs = 0;
  private readonly timers: Timer[] = [];

  constructor(
    private readonly startWallMs: number = Date.UTC(2026, 6, 1, 12),
    private readonly drain: () => Promise<void> = drainPromises,
  ) {}

  monotonicMs(): number {
    return this.nowMs;
  }

  wallMs(): number {
    return this.startWallMs + this.nowMs;
  }

  after(delayMs: number, run: () => void): () => void {
    const timer = { atMs: this.nowMs + Math.max(0, delayMs), run };
    this.timers.splice(this.timers.findLastIndex(({ atMs }) => atMs <= timer.atMs) + 1, 0, timer);
    return () => {
      const index = this.timers.indexOf(timer);
      if (index >= 0) this.timers.splice(index, 1);
    };
  }

  get pendingTimers(): number {
    return this.timers.length;
  }

  async advance(ms: number): Promise<void> {
    await this.advanceUntil(() => false, ms);
  }

  /** Fires timers until `done` holds or `limitMs` has passed, and tells which. */
  async advanceUntil(done: () => boolean, limitMs: number): Promise<boolean> {
    const endMs = this.nowMs + limitMs;
    for (;;) {
      await this.drain();
      if (done()) return true;
      const timer = this.timers.at(0);
      if (!timer || timer.atMs > endMs) break;
      this.timers.shift();
      this.nowMs = timer.atMs;
      timer.run();
    }
    this.nowMs = endMs;
    return done();
  }
}
