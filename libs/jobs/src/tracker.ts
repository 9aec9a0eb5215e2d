import { type Clock, type Log, SharedTask, ThrottledLog, waitAtMost } from '#common';
import { type Job, type Jobs, UNNAMED_JOB } from '#pipeline';
import { JOB_TOTAL_ATTRIBUTE, quote, type RawMessage } from '#readings';
import type { JobReport, JobStore, Outlook } from '#storage';
import { NodeReports } from './node-reports';
import { IDLE_AFTER_MS, type JobSummary, type JobTally, listJobs, tallyJobs } from './tally';
import { TrackedJob } from './tracked-job';

/** While jobs run, they are reported and cancellations are read this often. */
const TICK_MS = 2000;
/** A message waits for a lookup if cancellations have not been read within this time. */
const TRUSTED_MS = 5000;
/** No message, listing or shutdown waits longer for InfluxDB. */
const LONGEST_WAIT_MS = { read: 3000, report: 2000, list: 1000, close: 1000 };
/** More jobs than this at once suggest that a publisher gives each message an id of its own. */
const MANY_JOBS = 1000;
/** A job that has been quiet for this long lives on only in its stored reports. */
const FORGOTTEN_AFTER_MS = 600_000;
/** While backfill has this long to go, the reports are read for jobs that are announced behind it. */
const LONG_QUEUE_SECONDS = 10;

export interface JobTrackerOptions {
  /** The attribute that names a message's job. */
  readonly attribute: string;
  /** Every node gets every report, so that the jobs outlive any one of them. */
  readonly stores: readonly JobStore[];
  readonly clock: Clock;
  readonly log: Log;
}

/** A worker's jobs. It has no timer and makes no request while none of them runs. */
export class JobTracker implements Jobs {
  lookup: Promise<void> | undefined;
  private readonly jobs = new Map<string, TrackedJob>();
  private readonly nodes: readonly NodeReports[];
  private readonly reads: SharedTask<void>;
  private readonly throttledLog: ThrottledLog;
  private readonly closer = new AbortController();
  private cancelled: ReadonlySet<string> = new Set();
  private listener: (() => void) | undefined;
  private cancelTick: (() => void) | undefined;
  private reporting: { readonly writes: Promise<void>[]; readonly done: Promise<void> } | undefined;

  constructor(private readonly options: JobTrackerOptions) {
    const { stores, clock, log } = options;
    this.throttledLog = new ThrottledLog(log, clock);
    const shared = {
      clock,
      log: this.throttledLog,
      signal: this.closer.signal,
      jobs: () => [...this.jobs.values()],
      reportOf: (job: TrackedJob) => this.reportOf(job),
    };
    this.nodes = stores.map((store) => new NodeReports(store, shared));
    this.reads = new SharedTask(() => this.readNodes(), clock);
  }

  /** Why reports could not be written or read, when that was last tried. */
  get problem(): string | undefined {
    return this.nodes.map(({ problems }) => problems.write ?? problems.read).find(Boolean);
  }

  /** All workers' jobs as they were last read, with this worker's counts up to date. */
  tallies(): Map<string, JobTally> {
    const own = [...this.jobs.values()].map((job) => this.reportOf(job));
    return tallyJobs([...this.nodes.flatMap(({ reports }) => reports), ...own], this.nowMs());
  }

  get known(): JobSummary[] {
    return listJobs(this.tallies());
  }

  /** Gives this worker's part in a job, if it has one. */
  partIn(id: string): Job | undefined {
    return this.jobs.get(id);
  }

  idOf({ attributes }: RawMessage): string | undefined {
    const id = attributes[this.options.attribute];
    return typeof id === 'string' && id !== UNNAMED_JOB ? id : undefined;
  }

  receive(id: string, { attributes }: RawMessage): Job {
    const job = this.track(id);
    job.receive();
    this.keepTicking();
    if (id === UNNAMED_JOB) return job;
    this.noteTotal(job, attributes[JOB_TOTAL_ATTRIBUTE]);
    if (this.reads.ageMs > TRUSTED_MS) {
      this.lookup ??= this.reads.recent(0).then(() => (this.lookup = undefined));
    }
    // Only a report that shows held messages can later tell that a crash cut them off.
    if (job.heldMessages === 0) void this.report();
    return job;
  }

  isCancelled(id: string): boolean {
    return this.cancelled.has(id);
  }

  onCancellation(listener: () => void): void {
    this.listener = listener;
  }

  /** One node is enough to keep the counts. If all are failing, no ack is held back for them. */
  report(): Promise<void> {
    const writes = this.nodes.filter(({ problems }) => !problems.write).map((node) => node.write());
    if (writes.length === 0) return Promise.resolve();
    // Thousands of messages may wait for the same writes, so they share one timer.
    if (!this.reporting || writes.some((write, index) => write !== this.reporting?.writes[index])) {
      this.reporting = {
        writes,
        done: waitAtMost(this.options.clock, LONGEST_WAIT_MS.report, Promise.race(writes)),
      };
    }
    return this.reporting.done;
  }

  /** Gives all workers' jobs. If InfluxDB does not answer, the others' counts are the last known. */
  async list(): Promise<JobSummary[]> {
    await waitAtMost(this.options.clock, LONGEST_WAIT_MS.list, this.reads.recent(TICK_MS));
    return this.known;
  }

  /** Sets what is expected of the jobs that have points left, and clears it for all others. */
  setOutlooks(outlooks: ReadonlyMap<string, Outlook>): void {
    for (const id of outlooks.keys()) this.track(id);
    for (const job of this.jobs.values()) job.outlook = outlooks.get(job.id);
    if (outlooks.size > 0) this.keepTicking();
  }

  /** Makes the last report. Call this after the pipeline has stopped. */
  async close(timeoutMs: number): Promise<void> {
    this.closer.abort();
    this.cancelTick?.();
    const writes = Promise.all(this.nodes.map((node) => node.write()));
    await waitAtMost(this.options.clock, Math.min(timeoutMs, LONGEST_WAIT_MS.close), writes);
  }

  private track(id: string): TrackedJob {
    const known = this.jobs.get(id);
    if (known) return known;
    const job = new TrackedJob(id, this.options.clock);
    this.jobs.set(id, job);
    if (this.jobs.size > MANY_JOBS) {
      const problem = `Over ${MANY_JOBS} jobs have run within ten minutes, and each costs memory for 35 days. Give ${this.options.attribute} one value for a whole re-collection`;
      this.throttledLog.warn('many', { job: id }, problem);
    }
    return job;
  }

  private noteTotal(job: TrackedJob, total: string | undefined): void {
    if (total === undefined) return;
    if (/^\d{1,15}$/.test(total)) {
      job.messagesTotal = Math.max(job.messagesTotal, Number(total));
      return;
    }
    const problem = `The attribute ${JOB_TOTAL_ATTRIBUTE} is ${quote(total)}, and is ignored. Give the job's number of messages, in digits`;
    this.throttledLog.warn('total', { job: job.id }, problem);
  }

  private keepTicking(): void {
    if (this.cancelTick || this.closer.signal.aborted) return;
    this.cancelTick = this.options.clock.after(TICK_MS, () => {
      this.cancelTick = undefined;
      this.tick();
    });
  }

  private tick(): void {
    const jobs = [...this.jobs.values()];
    const unreported = this.nodes.filter((node) => jobs.some((job) => node.lacks(job)));
    for (const job of jobs) {
      const isOld = job.isOver && job.quietMs >= FORGOTTEN_AFTER_MS;
      if (isOld && !unreported.some((node) => node.lacks(job))) this.jobs.delete(job.id);
    }
    const open = jobs.filter((job) => !job.isOver);
    if (open.length + unreported.length === 0) return;
    this.keepTicking();
    for (const node of unreported) void node.write();
    // The unnamed job cannot be cancelled, so a trickle of late messages causes no reads.
    const needsOthers = ({ id, quietMs, outlook }: TrackedJob): boolean =>
      id !== UNNAMED_JOB ||
      quietMs >= IDLE_AFTER_MS ||
      (outlook?.seconds ?? 0) > LONG_QUEUE_SECONDS;
    if (open.some(needsOthers)) void this.reads.recent(0).then(() => this.logEnds(open));
  }

  private logEnds(jobs: readonly TrackedJob[]): void {
    const tallies = this.tallies();
    for (const job of jobs) {
      const tally = tallies.get(job.id);
      if (tally) job.logEnd(tally, this.options.log);
    }
  }

  /** A node that hangs is not waited for, and holds back no other node's cancellations. */
  private readNodes(): Promise<void> {
    const reads = this.nodes.map((node) =>
      node.reads.recent(0).then(() => this.noteCancellations()),
    );
    return waitAtMost(this.options.clock, LONGEST_WAIT_MS.read, Promise.all(reads));
  }

  /** The ids follow what is stored, so one that has expired there swallows nothing here. */
  private noteCancellations(): void {
    const before = this.cancelled;
    const reports = this.nodes.flatMap((node) => node.reports.filter(({ cancelled }) => cancelled));
    this.cancelled = new Set(reports.map(({ id }) => id));
    if (reports.some(({ id }) => !before.has(id))) this.listener?.();
  }

  /** Each report repeats a cancellation, which thus lasts for as long as the job's messages come. */
  private reportOf(job: TrackedJob): JobReport {
    return job.reportAt(this.nowMs(), this.isCancelled(job.id));
  }

  private nowMs(): number {
    return this.options.stores[0].nowMs();
  }
}
