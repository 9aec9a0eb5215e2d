import type { Clock } from '#common';
import { MS_PER_MINUTE } from '#readings';
import { isMisconfigured } from '#storage';
import type { Policy } from './policy';

const REFRESH_MS = 60_000;
/** While the server has never answered, it is asked again this soon. */
const UNANSWERED_RETRY_MS = 1000;

/** The oldest minute that one InfluxDB bucket still keeps, by its policy or a recent refusal. */
export class Horizon {
  private keepMinutes = Infinity;
  private answered = false;
  private refreshAtMs = -Infinity;
  private refreshing: Promise<void> | undefined;
  private refusedBefore = { minute: -Infinity, untilMs: -Infinity };

  constructor(
    private readonly clock: Clock,
    private readonly serverNowMs: () => number,
    private readonly readPolicy: () => Promise<Policy | undefined>,
  ) {}

  async minute(): Promise<number> {
    if (this.clock.monotonicMs() >= this.refreshAtMs) this.refreshing ??= this.refresh();
    if (!this.answered) await this.refreshing;
    const byPolicy = Math.ceil(this.serverNowMs() / MS_PER_MINUTE - this.keepMinutes);
    return Math.max(byPolicy, this.refusedMinute);
  }

  /** Notes a minute refused as too old. It is soon forgotten, as retention may be lengthened. */
  refused(minute: number): void {
    if (minute < this.refusedMinute) return;
    this.refusedBefore = { minute: minute + 1, untilMs: this.clock.monotonicMs() + REFRESH_MS };
  }

  private get refusedMinute(): number {
    return this.clock.monotonicMs() < this.refusedBefore.untilMs
      ? this.refusedBefore.minute
      : -Infinity;
  }

  private async refresh(): Promise<void> {
    try {
      this.keepMinutes = (await this.readPolicy())?.keepMinutes ?? Infinity;
      this.answered = true;
    } catch (error) {
      // A token that may only write can never read the policy, so callers must not wait for it.
      this.answered ||= isMisconfigured(error);
    }
    const waitMs = this.answered ? REFRESH_MS : UNANSWERED_RETRY_MS;
    this.refreshAtMs = this.clock.monotonicMs() + waitMs;
    this.refreshing = undefined;
  }
}
