import type { Clock } from '#common';
import type { Allowance } from './allowance';

const SMALLEST_SHARE = 1 / 16;
const CLIMB_MS = 15_000;
/** Requests that were in flight together count as one sign of overload. */
const SAME_OVERLOAD_MS = 100;

/** Halves the rate while InfluxDB is overloaded, and climbs back over 15 s of good replies. */
export class Slowdown {
  share = 1;
  private slowedAtMs = -Infinity;
  private climbedAtMs: number | undefined;

  constructor(
    private readonly allowance: Allowance,
    private readonly clock: Clock,
  ) {}

  overloaded(rate: number): void {
    const nowMs = this.clock.monotonicMs();
    this.climbedAtMs = undefined;
    if (nowMs - this.slowedAtMs < SAME_OVERLOAD_MS) return;
    this.slowedAtMs = nowMs;
    // The rate stays at a point a second or more, since only good replies raise it again.
    this.setShare(Math.max(this.share / 2, SMALLEST_SHARE, 1 / rate));
  }

  /** Call this after a good reply, and while there is nothing to write and nothing is failing. */
  succeeded(): void {
    if (this.share === 1) return;
    const nowMs = this.clock.monotonicMs();
    this.setShare(this.share + (nowMs - (this.climbedAtMs ?? nowMs)) / CLIMB_MS);
    this.climbedAtMs = nowMs;
  }

  private setShare(share: number): void {
    this.share = Math.min(1, share);
    this.allowance.setShare(this.share);
  }
}
