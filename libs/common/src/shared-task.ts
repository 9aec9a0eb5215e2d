import { type Clock, sleep, systemClock } from './clock';

/**
 * Runs a slow or rationed task, such as a lookup or a sync, for many callers who share its result.
 * Runs never overlap, and each begins at least `pauseMs` after the one before it has ended.
 */
export class SharedTask<Result> {
  /** The result of the last run that succeeded. */
  lastResult: Result | undefined;
  private latest: Promise<Result> | undefined;
  private queued: Promise<Result> | undefined;
  private running = false;
  private endedAtMs = -Infinity;

  constructor(
    private readonly task: () => Promise<Result>,
    private readonly clock: Clock = systemClock,
    private readonly pauseMs = 0,
  ) {}

  /** How long ago the last run ended. */
  get ageMs(): number {
    return this.clock.monotonicMs() - this.endedAtMs;
  }

  /** Gives the run that is under way or ended less than `maxAgeMs` ago, or else the next. */
  recent(maxAgeMs: number): Promise<Result> {
    return this.latest && (this.running || this.ageMs < maxAgeMs) ? this.latest : this.next();
  }

  /** Gives the first run that begins after this call. */
  next(): Promise<Result> {
    const isFree = !this.queued && !this.running && this.ageMs >= this.pauseMs;
    return isFree ? (this.latest = this.run()) : (this.queued ??= this.runInTurn());
  }

  private async runInTurn(): Promise<Result> {
    await this.latest?.catch(() => undefined);
    if (this.ageMs < this.pauseMs) await sleep(this.clock, this.pauseMs - this.ageMs);
    this.queued = undefined;
    return (this.latest = this.run());
  }

  private async run(): Promise<Result> {
    this.running = true;
    try {
      return (this.lastResult = await this.task());
    } finally {
      this.running = false;
      this.endedAtMs = this.clock.monotonicMs();
    }
  }
}
