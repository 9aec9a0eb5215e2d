import { type Clock, sleep } from '#common';
import type { Allowance, Demand } from './allowance';

/** Absorbs rounding, so that a wait computed for N points yields N. */
const EPSILON = 1e-6;

/** A wait is cut into steps, so that a new rate takes effect during it. */
const LONGEST_WAIT_MS = 500;

/**
 * Allowance accrues with time and is kept as a fraction, so none is made or lost by rounding. No
 * more than `rate × burstSeconds + 1` is ever saved up, which is what bounds every interval.
 */
export class LocalAllowance implements Allowance {
  private saved = 0;
  private share = 1;
  private accruedAtMs: number;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly clock: Clock,
    private rate: number,
    private readonly burstSeconds: number,
  ) {
    this.accruedAtMs = clock.monotonicMs();
  }

  get largestGrant(): number {
    return Math.floor(this.savingsLimit);
  }

  /** The whole points that were saved when `waitMs` was last asked. */
  get available(): number {
    return Math.floor(this.saved + EPSILON);
  }

  /** How long to wait before asking again, or 0 if enough is saved for a worthwhile grant. */
  waitMs(wanted: number): number {
    this.accrue();
    // The wait ends when half the limit is saved, so no allowance is lost if the timer is late.
    const enough = Math.min(wanted, Math.max(1, Math.floor(this.savingsLimit / 2)));
    if (this.available >= enough) return 0;
    return Math.min(((enough - this.saved) / (this.rate * this.share)) * 1000, LONGEST_WAIT_MS);
  }

  spend(points: number): void {
    this.saved -= points;
  }

  acquire(demand: Demand, signal?: AbortSignal): Promise<number> {
    const grant = this.turn.then(() => this.grant(demand.live + demand.backfill, signal));
    this.turn = grant.catch(() => undefined);
    return grant;
  }

  setRate(rate: number): void {
    this.accrue();
    this.rate = rate;
  }

  setShare(share: number): void {
    this.accrue();
    this.share = share;
  }

  private get savingsLimit(): number {
    return this.rate * this.share * this.burstSeconds + 1;
  }

  private async grant(wanted: number, signal?: AbortSignal): Promise<number> {
    for (;;) {
      signal?.throwIfAborted();
      const waitMs = this.waitMs(wanted);
      if (waitMs === 0) break;
      await sleep(this.clock, waitMs, signal);
    }
    const granted = Math.min(wanted, this.available);
    this.spend(granted);
    return granted;
  }

  private accrue(): void {
    const nowMs = this.clock.monotonicMs();
    const earned = ((nowMs - this.accruedAtMs) / 1000) * this.rate * this.share;
    this.saved = Math.min(this.savingsLimit, this.saved + earned);
    this.accruedAtMs = nowMs;
  }
}

/** Waits until `count` have been granted, for work that cannot be cut to fit a grant. */
export async function acquireAll(
  allowance: Allowance,
  count: number,
  signal?: AbortSignal,
): Promise<void> {
  for (let left = count; left > 0;) {
    left -= await allowance.acquire({ live: 0, backfill: left }, signal);
  }
}
