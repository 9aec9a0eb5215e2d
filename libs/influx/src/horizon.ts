import type { Clock } from '#common';
import { MS_PER_MINUTE } from '#readings';
import { StoreError } from '#storage';
import type { Policy } from './policy';

const TRUSTED_MS = 60_000;
/** While the server has never answered, it is asked again this soon. */
const UNANSWERED_RETRY_MS = 1000;

/** The oldest minute that one InfluxDB bucket lets in. It sends nothing unless it is asked. */
export class Horizon {
  private keepMinutes = Infinity;
  private answered = false;
  private refreshAtMs = -Infinity;
  private refreshing: Promise<void> | undefined;
  private learnt = { minute: -Infinity, untilMs: -Infinity };

  constructor(
    private readonly clock: Clock,
    private readonly serverNowMs: () => number,
    private readonly readPolicy: () => Promise<Policy | undefined>,
  ) {}

  async minute(): Promise<number> {
    if (this.clock.monotonicMs() >= this.refreshAtMs) this.refreshing ??= this.refresh();
    if (!this.answered) await this.refreshing;
    const byPolicy = Math.ceil(this.serverNowMs() / MS_PER_MINUTE - this.keepMinutes);
    return Math.max(byPolicy, this.learntMinute);
  }

  /** The server refused this minute as too old. That lapses, as retention may be lengthened. */
  refused(minute: number): void {
    if (minute < this.learntMinute) return;
    this.learnt = { minute: minute + 1, untilMs: this.clock.monotonicMs() + TRUSTED_MS };
  }

  private get learntMinute(): number {
    return this.clock.monotonicMs() < this.learnt.untilMs ? this.learnt.minute : -Infinity;
  }

  private async refresh(): Promise<void> {
    try {
      this.keepMinutes = (await this.readPolicy())?.keepMinutes ?? Infinity;
      this.answered = true;
    } catch (error) {
      // A token that may only write will never be told, and that is an answer too.
      this.answered ||= error instanceof StoreError && error.failure.kind === 'misconfigured';
    }
    const waitMs = this.answered ? TRUSTED_MS : UNANSWERED_RETRY_MS;
    this.refreshAtMs = this.clock.monotonicMs() + waitMs;
    this.refreshing = undefined;
  }
}
