import { type Clock, inWords, type Log, sleep } from '#common';
import { type Client, readSubscription } from './client';

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const DAY_MS = 24 * HOUR_MS;
const SHORTEST_RETENTION_MS = 10 * MINUTE_MS;
const DEFAULT_RETENTION_MS = 7 * DAY_MS;
/** The warning comes when this share of the retention is used, which leaves time to drain. */
const WARNING_SHARE = 0.5;
const LOOK_MS = 5000;
/** How often the retention is read, and the warning logged, while old messages are held. */
const REPEAT_MS = 10 * MINUTE_MS;

export interface RetentionWatchOptions {
  readonly subscription: string;
  readonly oldestSentAtMs: () => number;
  /** Gives undefined if the account may not ask, or Pub/Sub does not answer. */
  readonly readRetentionMs: () => Promise<number | undefined>;
  readonly clock: Clock;
  readonly log: Log;
}

export const readRetentionMs = (
  client: Client,
  subscription: string,
): Promise<number | undefined> =>
  readSubscription(client, subscription, LOOK_MS).then(
    (found) => Number(found.messageRetentionDuration?.seconds) * 1000 || undefined,
    () => undefined,
  );

/** Pub/Sub deletes a message at the end of its retention, acked or not. This warns well before. */
export class RetentionWatch {
  warning: string | undefined;
  private retentionMs: number | undefined;
  private readAtMs = -Infinity;

  constructor(private readonly options: RetentionWatchOptions) {}

  async watch(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.look();
      await sleep(this.options.clock, LOOK_MS, signal).catch(() => undefined);
    }
  }

  private async look(): Promise<void> {
    const { subscription, oldestSentAtMs, clock, log } = this.options;
    const ageMs = clock.wallMs() - oldestSentAtMs();
    const mustRead =
      ageMs >= SHORTEST_RETENTION_MS * WARNING_SHARE &&
      clock.monotonicMs() - this.readAtMs >= REPEAT_MS;
    if (mustRead) {
      this.readAtMs = clock.monotonicMs();
      this.retentionMs = (await this.options.readRetentionMs()) ?? this.retentionMs;
    }
    const warning = this.warningAt(ageMs);
    if (warning && (mustRead || !this.warning)) log.warn({ subscription }, warning);
    this.warning = warning;
  }

  private warningAt(ageMs: number): string | undefined {
    const keptMs = this.retentionMs ?? DEFAULT_RETENTION_MS;
    if (ageMs < keptMs * WARNING_SHARE) return undefined;
    const caveat = this.retentionMs ? '' : ' by default (its own setting could not be read)';
    return `Messages on ${this.options.subscription} have waited ${inWords(ageMs)}, and Pub/Sub deletes them after ${inWords(keptMs)}${caveat}. Resume or speed up backfill (BACKFILL_LEAK_RATE), or lengthen the subscription's retention`;
  }
}
