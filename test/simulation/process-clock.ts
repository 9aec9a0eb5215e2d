import type { Clock } from '#common';

/** One worker's view of the shared clock. Nothing runs while it is stalled, or once it is dead. */
export class ProcessClock implements Clock {
  dead = false;
  private resumeAtMs = 0;

  constructor(private readonly world: Clock) {}

  monotonicMs(): number {
    return this.world.monotonicMs();
  }

  wallMs(): number {
    return this.world.wallMs();
  }

  after(delayMs: number, run: () => void): () => void {
    const fire = (): void => {
      if (this.dead) return;
      const stalledMs = this.resumeAtMs - this.world.monotonicMs();
      if (stalledMs > 0.001) cancel = this.world.after(stalledMs, fire);
      else run();
    };
    let cancel = this.world.after(delayMs, fire);
    return () => cancel();
  }

  stall(ms: number): void {
    this.resumeAtMs = Math.max(this.resumeAtMs, this.world.monotonicMs() + ms);
  }
}
