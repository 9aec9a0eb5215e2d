import type { SliceOf } from '#storage';
import type { HeldMessage, HeldRun } from './held-message';
import type { HeldMessages } from './held-messages';
import { Job, UNNAMED_JOB } from './job';
import type { Jobs } from './ports';
import type { Shard } from './shard';
import type { Outcome } from './stats';

/** Gives each backfill message its job, counts it there, and withdraws it if the job is cancelled. */
export class JobMessages {
  /** Messages that are done with, and whose acks wait for a report. */
  awaitingReport = 0;
  private stopped = false;
  /** This stands for all backfill where no jobs are tracked. */
  private readonly untracked = new Job(UNNAMED_JOB);

  constructor(
    private readonly jobs: Jobs | undefined,
    private readonly held: HeldMessages,
    private readonly shardOf: (deviceId: string) => Shard,
  ) {
    jobs?.onCancellation(() => this.withdrawCancelled());
  }

  /**
   * Goes by the attributes alone, so a cancelled message is never read. It returns a promise only
   * if the cancellations must be looked up first.
   */
  receive(message: HeldMessage): Promise<void> | undefined {
    const { jobs } = this;
    const id = (message.jobId = jobs?.idOf(message.delivery));
    if (id !== undefined || message.lane === 'backfill') this.moveToBackfill(message);
    if (!jobs || id === undefined) return undefined;
    const check = (): void => {
      message.cancelled = jobs.isCancelled(id);
    };
    if (jobs.lookup) return jobs.lookup.then(check);
    check();
    return undefined;
  }

  moveToBackfill(message: HeldMessage): void {
    const job =
      this.jobs?.receive(message.jobId ?? UNNAMED_JOB, message.delivery) ?? this.untracked;
    job.heldMessages++;
    this.held.moveToBackfill(message, job);
  }

  /** Call this when a slice's write has ended, and it has been handed on to be rolled up. */
  written({ run, from, to }: SliceOf<HeldRun>, stored: boolean): void {
    if (!run.job) return;
    if (stored) run.job.counts.pointsStored += to - from;
    const share = (to - from) / run.message.points;
    if (!run.message.spilled) {
      run.message.shareWritten += share;
      run.job.messagesUnderWay += share;
    }
    run.written = to;
    if (run.cutShort) this.rollUpLastWindow(run);
  }

  /**
   * A named job's message is reported before it is acked. So a crash can make the counts run ahead
   * but not fall behind, which would keep the job from ever being done.
   */
  count({ job, jobId, shareWritten }: HeldMessage, outcome: Outcome): Promise<void> | undefined {
    job?.count(outcome, shareWritten);
    const isProgress = outcome !== 'spilled' && outcome !== 'returned' && outcome !== 'cancelled';
    if (!this.jobs || jobId === undefined || !isProgress) return undefined;
    this.awaitingReport++;
    return this.jobs.report().then(() => {
      this.awaitingReport--;
    });
  }

  /** Call this once no more writes will start. */
  stop(): void {
    this.stopped = true;
    for (const message of this.held.all()) this.giveUp(message);
  }

  /**
   * Writes no more of a named job's message that will come again. If the job is cancelled before
   * that, the message is never read, so what it has written must be rolled up now.
   */
  giveUp({ jobId, runs = [] }: HeldMessage): void {
    if (jobId !== undefined) for (const run of runs) this.cutShort(run);
  }

  /** Call this at the end of a shutdown, unless it leaves minutes without their rollups. */
  countReturned(): void {
    for (const { job, step, shareWritten } of this.held.all()) {
      if (step !== 'settling') job?.count('returned', shareWritten);
    }
  }

  private withdrawCancelled(): void {
    if (this.stopped) return;
    const shards = new Set<Shard>();
    for (const message of this.held.all()) {
      const { jobId, step, runs = [] } = message;
      if (jobId === undefined || message.cancelled || !this.jobs?.isCancelled(jobId)) continue;
      const unfinished = runs.filter(({ taken, points }) => taken < points);
      if (step === 'settling' || (step === 'writing' && unfinished.length === 0)) continue;
      message.cancelled = true;
      if (!message.started) message.faults = undefined;
      for (const run of unfinished) {
        this.cutShort(run);
        message.pointsLeft -= run.points - run.taken;
        shards.add(this.shardOf(run.deviceId));
      }
      message.wake();
    }
    for (const { bucket } of shards) bucket.discard(({ cutShort }) => cutShort);
  }

  /** Ends a run where it has got to. Its ack then waits for one more row, that of `rollUpLastWindow`. */
  private cutShort(run: HeldRun): void {
    if (run.cutShort || run.taken === run.points) return;
    run.cutShort = true;
    if (run.taken === 0) return;
    run.message.pointsLeft++;
    this.rollUpLastWindow(run);
  }

  /**
   * The rollups hold back a run's last window until its next row comes. So once the open write has
   * ended, they are given that row, unwritten, as the run's last.
   */
  private rollUpLastWindow(run: HeldRun): void {
    const { taken, written, deviceId } = run;
    if (written < taken) return;
    this.shardOf(deviceId).rollUp([{ run: run.firstRows(taken + 1), from: taken, to: taken + 1 }]);
  }
}
