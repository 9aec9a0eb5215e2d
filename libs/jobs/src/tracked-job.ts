import { randomBytes } from 'node:crypto';
import type { Clock } from '#common';
import { Job } from '#pipeline';
import { type JobReport, settledOf } from './report';
import { IDLE_AFTER_MS, type JobSummary } from './summary';

/** The pace, and so the time left, is taken over this long. */
const PACE_WINDOW_MS = 30_000;

/** A job on this worker, with what is needed to report it. */
export class TrackedJob extends Job {
  messagesTotal = 0;
  /** Some of its messages can be cancelled. The unnamed job has such only if there are too many jobs. */
  cancellable = false;
  /** The end that was logged for it, unless it has run again since. */
  loggedEnd: JobSummary['state'] | undefined;
  warnedOfRollups = false;
  /** The counts start from zero, so they must not take the place of any that are stored. */
  private readonly reporter = randomBytes(8).toString('hex');
  private received = 0;
  private lastVersion = 0;
  private activeAtMs = -Infinity;
  private progress: { readonly atMs: number; readonly messages: number }[] = [];

  constructor(
    id: string,
    private readonly clock: Clock,
  ) {
    super(id);
  }

  /** Rises whenever a message comes or ends, or points are stored, and so shows that a report is due. */
  get version(): number {
    const ended = this.received - this.heldMessages;
    return this.received + ended + this.counts.pointsStored;
  }

  /** How long this worker has had nothing to do with it. */
  get quietMs(): number {
    const nowMs = this.clock.monotonicMs();
    if (this.heldMessages > 0 || this.version !== this.lastVersion) this.activeAtMs = nowMs;
    this.lastVersion = this.version;
    return nowMs - this.activeAtMs;
  }

  private get messagesDone(): number {
    return settledOf(this.counts) + this.messagesUnderWay;
  }

  get isAtRest(): boolean {
    return this.heldMessages === 0 && this.quietMs >= IDLE_AFTER_MS;
  }

  receive(): void {
    if (this.isAtRest) {
      this.pointsSeen = 0;
      this.cancellable = false;
    }
    if (this.loggedEnd === 'idle') this.loggedEnd = undefined;
    this.received++;
  }

  noteProgress(): void {
    const atMs = this.clock.monotonicMs();
    this.progress = this.progress.filter((point) => atMs - point.atMs <= PACE_WINDOW_MS);
    // A job that has stood still throughout was paused or in an outage, which is not its pace.
    if (this.progress.at(0)?.messages === this.messagesDone) this.progress = [];
    this.progress.push({ atMs, messages: this.messagesDone });
  }

  restartPace(): void {
    this.progress = [];
    this.noteProgress();
  }

  reportAt(nowMs: number, cancelled: boolean): JobReport {
    const { id, reporter, counts, messagesTotal } = this;
    const [since] = this.progress;
    const seconds = Math.max(1, (this.clock.monotonicMs() - since.atMs) / 1000);
    return {
      id,
      reporter,
      atMs: nowMs - this.quietMs,
      ...counts,
      messagesTotal,
      messagesHeld: this.heldMessages,
      messagesUnderWay: this.messagesUnderWay,
      messagesPerSecond: Math.max(0, this.messagesDone - since.messages) / seconds,
      cancelled,
    };
  }
}
