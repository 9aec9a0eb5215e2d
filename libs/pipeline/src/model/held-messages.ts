import type { Lane } from '#leaky-bucket';
import type { HeldMessage } from './held-message';
import { Job, UNNAMED_JOB } from './job';
import type { Delivery, FlowControl, Jobs, Source } from './ports';
import type { LaneStats } from './stats';

/** A stream may have been opened for less than all of the flow control, and be full this early. */
const NEARLY_FULL = 0.5;

interface Usage {
  messages: number;
  bytes: number;
}

/** Knows every message that is held, and how much of each subscription's flow control they use. */
export class HeldMessages {
  /** The memory of mappings' results that are not yet in the bucket. */
  readonly mappedBytes: Record<Source, number> = { main: 0, backfill: 0 };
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
  /** This stands for all backfill where no jobs are tracked. */
  private readonly untracked = new Job(UNNAMED_JOB);

  constructor(
    public flow: FlowControl,
    private readonly jobs: Jobs | undefined,
  ) {}

  get count(): number {
    return this.byId.main.size + this.byId.backfill.size;
  }

  get bytes(): number {
    const { usage, mappedBytes } = this;
    return usage.main.bytes + usage.backfill.bytes + mappedBytes.main + mappedBytes.backfill;
  }

  get mayFillAStream(): boolean {
    return Math.max(this.shareUsed('main'), this.shareUsed('backfill')) >= NEARLY_FULL;
  }

  get jobsOnMain(): Job[] {
    return [...this.usageByJob.keys()];
  }

  /** The share of a subscription's flow control that is in use. At 1, Pub/Sub sends no more. */
  shareUsed(by: Source | 'backfillOnMain'): number {
    return this.shareOf(this.usage[by]);
  }

  /** The share of the main subscription's flow control that a job uses. */
  shareUsedByJob(job: Job): number {
    const usage = this.usageByJob.get(job);
    return usage ? this.shareOf(usage) : 0;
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

  setMapped(message: HeldMessage, mapped: HeldMessage['mapped']): void {
    if (mapped === message.mapped) return;
    this.mappedBytes[message.delivery.source] -= mappedBytesOf(message);
    message.mapped = mapped;
    this.mappedBytes[message.delivery.source] += mappedBytesOf(message);
  }

  /** Counts a message in the job that it names, or else in the unnamed one. */
  moveToBackfill(message: HeldMessage): void {
    const job =
      this.jobs?.receive(message.jobId ?? UNNAMED_JOB, message.delivery) ?? this.untracked;
    job.heldMessages++;
    message.lane = 'backfill';
    message.job = job;
    this.accountBackfill(message, job, 1);
  }

  /** Returns false if the message was no longer held. */
  remove(message: HeldMessage): boolean {
    const { source, id } = message.delivery;
    if (!this.byId[source].delete(id)) return false;
    account(this.usage[source], message, -1);
    this.setMapped(message, undefined);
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

  shareOf({ messages, bytes }: Usage): number {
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

const mappedBytesOf = ({ mapped, delivery }: HeldMessage): number =>
  mapped && mapped !== delivery && 'data' in mapped ? mapped.data.length : 0;

function account(usage: Usage, { delivery }: HeldMessage, sign: 1 | -1): void {
  usage.messages += sign;
  usage.bytes += sign * delivery.data.length;
}
