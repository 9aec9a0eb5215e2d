import { backoffMs, ThrottledLog } from '#common';
import type { Context } from './context';
import type { HeldMessage } from './held-message';
import type { Spillway } from './ports';

/** If nothing more is spilled, a failure is reported for this long. */
const PROBLEM_LASTS_MS = 30_000;

/** Hands messages to the spillway, and leaves it alone for a while after it has failed. */
export class Spiller {
  inFlight = 0;
  stopped = false;
  private readonly log: ThrottledLog;
  private failure: { problem: string; inARow: number; atMs: number; retryAtMs: number } | undefined;

  constructor(
    private readonly spillway: Spillway,
    private readonly context: Context,
  ) {
    this.log = new ThrottledLog(context.log, context.clock);
  }

  get problem(): string | undefined {
    const sinceMs = this.context.clock.monotonicMs() - (this.failure?.atMs ?? -Infinity);
    return (
      this.spillway.problem ?? (sinceMs < PROBLEM_LASTS_MS ? this.failure?.problem : undefined)
    );
  }

  /** A full lane spills nothing twice, or it would send messages round in a circle. */
  accepts(message: HeldMessage): boolean {
    return message.delivery.source === 'main' && this.acceptsAgain(message);
  }

  /** A copy that has come back on the main subscription shows a circle, and is never spilled. */
  acceptsAgain({ delivery, withdrawn }: HeldMessage): boolean {
    if (this.stopped || withdrawn || (delivery.source === 'main' && delivery.spilled)) return false;
    const resting = this.failure && this.context.clock.monotonicMs() < this.failure.retryAtMs;
    return !resting && this.spillway.problem === undefined;
  }

  /** Sets `message.spilled` once the copy is safe. It never rejects. */
  async spill(message: HeldMessage): Promise<void> {
    const { clock, random } = this.context;
    this.inFlight++;
    message.spillInFlight = true;
    try {
      await this.spillway.spill(message.delivery);
      this.failure = undefined;
      message.spilled = true;
    } catch (error) {
      const problem = (error as Error).message;
      const inARow = (this.failure?.inARow ?? 0) + 1;
      const atMs = clock.monotonicMs();
      this.failure = { problem, inARow, atMs, retryAtMs: atMs + backoffMs(inARow, random) };
      this.log.warn('spill', {}, `Holding a message that could not be spilled: ${problem}`);
    } finally {
      this.inFlight--;
      message.spillInFlight = false;
    }
  }
}
