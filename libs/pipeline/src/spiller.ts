import { backoffMs, ThrottledLog } from '#common';
import type { HeldMessage } from './held-message';
import type { Spillway } from './ports';
import type { Surroundings } from './shard';

/** With nothing more to spill, a failure is no longer news after this long. */
const PROBLEM_LASTS_MS = 30_000;

/** Hands messages to the spillway, and leaves it alone for a while after it has failed. */
export class Spiller {
  inFlight = 0;
  private readonly throttledLog: ThrottledLog;
  private failure: { detail: string; inARow: number; atMs: number; retryAtMs: number } | undefined;

  constructor(
    private readonly spillway: Spillway,
    private readonly around: Surroundings,
  ) {
    this.throttledLog = new ThrottledLog(around.log, around.clock);
  }

  get problem(): string | undefined {
    const sinceMs = this.around.clock.monotonicMs() - (this.failure?.atMs ?? -Infinity);
    return sinceMs < PROBLEM_LASTS_MS ? this.failure?.detail : undefined;
  }

  /** Nothing spills twice, or a full lane would send messages round in a circle. */
  accepts({ delivery }: HeldMessage): boolean {
    const resting = this.failure && this.around.clock.monotonicMs() < this.failure.retryAtMs;
    return delivery.source === 'main' && !delivery.spilled && !resting;
  }

  /** Tells whether Pub/Sub confirmed the copy. */
  async spill({ delivery }: HeldMessage): Promise<boolean> {
    this.inFlight++;
    try {
      await this.spillway.spill(delivery);
      this.failure = undefined;
      return true;
    } catch (error) {
      const detail = (error as Error).message;
      const inARow = (this.failure?.inARow ?? 0) + 1;
      const atMs = this.around.clock.monotonicMs();
      this.failure = {
        detail,
        inARow,
        atMs,
        retryAtMs: atMs + backoffMs(inARow, this.around.random),
      };
      this.throttledLog.warn('spill', {}, `Holding a message that could not be spilled: ${detail}`);
      return false;
    } finally {
      this.inFlight--;
    }
  }
}
