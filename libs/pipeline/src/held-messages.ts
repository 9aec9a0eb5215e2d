import type { Lane } from '#leaky-bucket';
import type { HeldMessage } from './held-message';
import type { Delivery, FlowControl, Source } from './ports';
import type { LaneStats } from './stats';

/** Knows every message that is held, and how much of each subscription's flow control they use. */
export class HeldMessages {
  private readonly byId: Record<Source, Map<string, HeldMessage>> = {
    main: new Map(),
    backfill: new Map(),
  };
  /** By subscription, and for the main subscription's backfill on its own as well. */
  private readonly usage = {
    main: { messages: 0, bytes: 0 },
    backfill: { messages: 0, bytes: 0 },
    backfillOnMain: { messages: 0, bytes: 0 },
  };

  constructor(public flow: FlowControl) {}

  get count(): number {
    return this.byId.main.size + this.byId.backfill.size;
  }

  get bodyBytes(): number {
    return this.usage.main.bytes + this.usage.backfill.bytes;
  }

  /** The share of a subscription's flow control that is in use. At 1, Pub/Sub sends no more. */
  shareUsed(by: Source | 'backfillOnMain'): number {
    const { messages, bytes } = this.usage[by];
    return Math.max(messages / this.flow.maxMessages, bytes / this.flow.maxBytes);
  }

  find({ source, id }: Delivery): HeldMessage | undefined {
    return this.byId[source].get(id);
  }

  all(): HeldMessage[] {
    return [...this.byId.main.values(), ...this.byId.backfill.values()];
  }

  add(message: HeldMessage): void {
    const { source, id } = message.delivery;
    this.byId[source].set(id, message);
    this.account(source, message, 1);
  }

  /** Only a message from the main subscription is ever live, and so only such a one moves. */
  moveToBackfill(message: HeldMessage): void {
    message.lane = 'backfill';
    this.account('backfillOnMain', message, 1);
  }

  /** Returns false if the message was no longer held. */
  remove(message: HeldMessage): boolean {
    const { source, id } = message.delivery;
    if (!this.byId[source].delete(id)) return false;
    this.account(source, message, -1);
    if (source === 'main' && message.lane === 'backfill')
      this.account('backfillOnMain', message, -1);
    return true;
  }

  statsOf(
    lane: Lane,
    monotonicMs: number,
    wallMs: number,
  ): Omit<LaneStats, 'heldPoints' | 'queuedPoints'> {
    const stats = { waitingMessages: 0, waitingPoints: 0, oldestAgeMs: 0, oldestPublishAgeMs: 0 };
    for (const message of this.all()) {
      if (message.lane !== lane) continue;
      stats.oldestAgeMs = Math.max(stats.oldestAgeMs, monotonicMs - message.receivedAtMs);
      stats.oldestPublishAgeMs = Math.max(stats.oldestPublishAgeMs, wallMs - message.queuedAtMs);
      if (message.step !== 'waiting') continue;
      stats.waitingMessages++;
      stats.waitingPoints += message.points;
    }
    return stats;
  }

  private account(by: Source | 'backfillOnMain', { delivery }: HeldMessage, sign: 1 | -1): void {
    this.usage[by].messages += sign;
    this.usage[by].bytes += sign * delivery.data.length;
  }
}
