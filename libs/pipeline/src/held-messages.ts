import type { Lane } from '#leaky-bucket';
import type { HeldMessage } from './held-message';
import type { Job } from './job';
import type { Delivery, FlowControl, Source } from './ports';
import type { LaneStats } from './stats';

interface Usage {
  messages: number;
  bytes: number;
}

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
  /** The main subscription's backfill, by job. */
  private readonly usageByJob = new Map<Job, Usage>();

  constructor(public flow: FlowControl) {}

  get count(): number {
    return this.byId.main.size + this.byId.backfill.size;
  }

  get bodyBytes(): number {
    return this.usage.main.bytes + this.usage.backfill.bytes;
  }

  /** The share of a subscription's flow control that is in use. At 1, Pub/Sub sends no more. */
  shareUsed(by: Source | 'backfillOnMain'): number {
    return this.shareOf(this.usage[by]);
  }

  /** The share of the main subscription's flow control that some jobs use. */
  shareUsedByJobs(counts: (job: Job) => boolean): number {
    let share = 0;
    for (const [job, usage] of this.usageByJob) if (counts(job)) share += this.shareOf(usage);
    return share;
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
    account(this.usage[source], message, 1);
  }

  moveToBackfill(message: HeldMessage, job: Job): void {
    message.lane = 'backfill';
    message.job = job;
    this.accountBackfill(message, job, 1);
  }

  /** Returns false if the message was no longer held. */
  remove(message: HeldMessage): boolean {
    const { source, id } = message.delivery;
    if (!this.byId[source].delete(id)) return false;
    account(this.usage[source], message, -1);
    if (message.job) this.accountBackfill(message, message.job, -1);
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

  private shareOf({ messages, bytes }: Usage): number {
    return Math.max(messages / this.flow.maxMessages, bytes / this.flow.maxBytes);
  }

  private accountBackfill(message: HeldMessage, job: Job, sign: 1 | -1): void {
    if (message.delivery.source !== 'main') return;
    const usage = this.usageByJob.get(job) ?? { messages: 0, bytes: 0 };
    account(this.usage.backfillOnMain, message, sign);
    account(usage, message, sign);
    if (usage.messages > 0) this.usageByJob.set(job, usage);
    else this.usageByJob.delete(job);
  }
}

function account(usage: Usage, { delivery }: HeldMessage, sign: 1 | -1): void {
  usage.messages += sign;
  usage.bytes += sign * delivery.data.length;
}
