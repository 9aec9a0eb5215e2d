import { randomBytes } from 'node:crypto';
import type { Clock } from '#common';
import { Job } from '#pipeline';
import type { JobReport, Outlook } from '#storage';
import { IDLE_AFTER_MS, type JobSummary } from './summary';

/** A job on this worker, with what is needed to report it. */
export class TrackedJob extends Job {
  messagesTotal = 0;
  outlook: Outlook | undefined;
  /** The end that was logged for it, unless it has run again since. */
  loggedEnd: JobSummary['state'] | undefined;
  warnedOfRollups = false;
  /** The counts start from zero, so they must not take the place of any that are stored. */
  private readonly reporter = randomBytes(8).toString('hex');
  private received = 0;
  private lastVersion = 0;
  private activeAtMs = -Infinity;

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

  get isAtRest(): boolean {
    return this.heldMessages === 0 && this.quietMs >= IDLE_AFTER_MS;
  }

  receive(): void {
    if (this.isAtRest) {
      this.pointsSeen = 0;
      this.isReturning = false;
      // Crashes and estimates leave errors in this count, which must not outlast their backlog.
      if (!this.outlook) this.pointsInSpillway = 0;
    }
    if (this.loggedEnd === 'idle') this.loggedEnd = undefined;
    this.received++;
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
