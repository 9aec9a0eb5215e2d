import { backoffMs, type Clock, sleep } from '#common';
import { type Failure, StoreError } from './store';

export interface ConnectionOptions {
  readonly clock: Clock;
  /** Ends every wait, by rejecting it with the signal's reason. */
  readonly signal: AbortSignal;
  readonly random?: () => number;
  /** If this throws, the request is given up. */
  readonly onFailure?: (failure: Failure, purpose: string, failuresInARow: number) => void;
  readonly onSuccess?: (purpose: string, recovered: boolean) => void;
}

interface Backoff {
  readonly failure: Failure;
  readonly failuresInARow: number;
  readonly retryAtMs: number;
}

/**
 * Decides when requests may go to one InfluxDB node. Each purpose, such as reads or one tier's
 * writes, has its own backoff, so successes of one do not hide failures of another. A
 * `Retry-After` header holds back all of them.
 */
export class Connection {
  readonly clock: Clock;
  readonly signal: AbortSignal;
  private readonly backoffs = new Map<string, Backoff>();
  private retryAfterUntilMs = -Infinity;

  constructor(private readonly options: ConnectionOptions) {
    this.clock = options.clock;
    this.signal = options.signal;
  }

  /** The last failure of each purpose that has not succeeded since. */
  get failures(): Failure[] {
    return [...this.backoffs.values()].map(({ failure }) => failure);
  }

  get isFailing(): boolean {
    return this.backoffs.size > 0;
  }

  isOpen(purpose: string): boolean {
    return this.waitMs(purpose) <= 0;
  }

  async whenOpen(purpose: string): Promise<void> {
    this.signal.throwIfAborted();
    while (!this.isOpen(purpose)) await sleep(this.clock, this.waitMs(purpose), this.signal);
  }

  failed(purpose: string, failure: Failure): void {
    const nowMs = this.clock.monotonicMs();
    const earlier = this.backoffs.get(purpose);
    let { failuresInARow = 0, retryAtMs = -Infinity } = earlier ?? {};
    // Requests that were in flight together count as one failure.
    if (nowMs >= retryAtMs) retryAtMs = nowMs + backoffMs(++failuresInARow, this.options.random);
    this.backoffs.set(purpose, { failure, failuresInARow, retryAtMs });
    this.retryAfterUntilMs = Math.max(this.retryAfterUntilMs, nowMs + (failure.retryAfterMs ?? 0));
    this.options.onFailure?.(failure, purpose, failuresInARow);
  }

  succeeded(purpose: string): void {
    const recovered = this.backoffs.delete(purpose);
    this.options.onSuccess?.(purpose, recovered);
  }

  /** Makes a request until it succeeds. `pace` runs before each attempt. */
  async retry<T>(
    purpose: string,
    request: () => Promise<T>,
    pace?: () => Promise<void>,
  ): Promise<T> {
    for (;;) {
      do {
        await this.whenOpen(purpose);
        await pace?.();
      } while (!this.isOpen(purpose));
      try {
        const result = await request();
        this.succeeded(purpose);
        return result;
      } catch (error) {
        this.signal.throwIfAborted();
        if (!(error instanceof StoreError)) throw error;
        this.failed(purpose, error.failure);
      }
    }
  }

  private waitMs(purpose: string): number {
    const retryAtMs = this.backoffs.get(purpose)?.retryAtMs ?? -Infinity;
    const waitMs = Math.max(retryAtMs, this.retryAfterUntilMs) - this.clock.monotonicMs();
    // A shorter wait is a rounding error, and would never pass on a fake clock.
    return waitMs < 0.001 ? 0 : waitMs;
  }
}
