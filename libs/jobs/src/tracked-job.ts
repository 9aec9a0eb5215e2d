import { randomBytes } from 'node:crypto';
import type { Clock, Log } from '#common';
import { Job, type Outcome } from '#pipeline';
import type { JobReport, Outlook } from '#storage';
import { IDLE_AFTER_MS, isOpen, type JobSummary, type JobTally } from './tally';

/** A job on this worker, with what is needed to report it. */
export class TrackedJob extends Job {
  messagesTotal = 0;
  outlook: Outlook | undefined;
  /** The end that was logged for it, unless it has run again since. */
  private loggedEnd: JobSummary['state'] | undefined;
  private warnedOfRollups = false;
  /** The counts start from zero, so they must not take the place of any that are stored. */
  private readonly reporter = randomBytes(8).toString('hex');
  private received = 0;
  private lastHeldAtMs = -Infinity;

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

  /** How long this worker has held none of its messages. */
  get quietMs(): number {
    return this.heldMessages > 0 ? 0 : this.clock.monotonicMs() - this.lastHeldAtMs;
  }

  /** This worker has nothing more to do with it, unless another of its messages comes. */
  get isOver(): boolean {
    return this.quietMs >= IDLE_AFTER_MS && !this.outlook && this.loggedEnd !== undefined;
  }

  receive(): void {
    if (this.quietMs >= IDLE_AFTER_MS) {
      this.pointsSeen = 0;
      this.isReturning = false;
      // Crashes and estimates leave errors in this count, which must not outlast their backlog.
      if (!this.outlook) this.pointsInSpillway = 0;
    }
    if (this.loggedEnd === 'idle') this.loggedEnd = undefined;
    this.received++;
  }

  override count(outcome: Outcome, shareWritten: number): void {
    super.count(outcome, shareWritten);
    if (this.heldMessages === 0) this.lastHeldAtMs = this.clock.monotonicMs();
  }

  /** Logs the job's end once, when the reports of all workers show it. */
  logEnd({ summary, rollupWarning }: JobTally, log: Log): void {
    const { id, state, ...counts } = summary;
    // A crash shows only after a while, so this can come later than the job's end.
    if (rollupWarning && !this.warnedOfRollups) {
      this.warnedOfRollups = true;
      log.warn({ job: id }, rollupWarning);
    }
    if (isOpen(summary)) {
      this.loggedEnd = undefined;
    } else if (state !== this.loggedEnd && this.heldMessages === 0) {
      this.loggedEnd = state;
      const message = state === 'failed' ? 'A job has failed' : `A job is ${state}`;
      log.info({ job: id, state, ...counts, etaSeconds: undefined }, message);
    }
  }

  reportAt(nowMs: number, cancelled: boolean): JobReport {
    const { id, reporter, counts, messagesTotal, pointsInSpillway, outlook, touched } = this;
    return {
      id,
      reporter,
      atMs: nowMs,
      activeAtMs: Math.max(0, nowMs - this.quietMs),
      ...counts,
      messagesTotal,
      messagesHeld: this.heldMessages,
      pointsInSpillway,
      cancelled,
      outlook,
      touched: touched && { ...touched, deviceIds: touched.deviceIds && [...touched.deviceIds] },
    };
  }
}
