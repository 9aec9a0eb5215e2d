import { type Clock, type Log, ThrottledLog, waitAtMost } from '#common';
import { type Job, type Jobs, UNNAMED_JOB } from '#pipeline';
import { JOB_TOTAL_ATTRIBUTE, quote, type RawMessage } from '#readings';
import type { JobReport, JobStore, Outlook } from '#storage';
import { NodeReports } from './node-reports';

import { byJob, latestOf, settledOf, sumOf } from './report';
import {
  activeAtOf,
  IDLE_AFTER_MS,
  isAtWork,
  isOpen,
  type JobSummary,
  listJobs,
  rollupWarnings,
  summaryOf,
  type UnfinishedJob,
} from './summary';
import { TrackedJob } from './tracked-job';

/** While jobs run, they are reported and cancellations are read this often. */
const TICK_MS = 2000;
/** A message waits for a lookup if cancellations have not been asked for within this time. */
const TRUSTED_MS = 5000;
/** No message, listing or shutdown waits longer for InfluxDB. */
const LONGEST_WAIT_MS = { lookup: 3000, report: 2000, list: 1000, close: 1000 };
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
  private readonly throttledLog: ThrottledLog;
  private readonly closer = new AbortController();
  private cancelled: ReadonlySet<string> = new Set();
  private listener: (() => void) | undefined;
  private cancelTick: (() => void) | undefined;
  private polledAtMs = -Infinity;
  private reporting: { readonly writes: Promise<void>[]; readonly done: Promise<void> } | undefined;
  private listing: { readonly atMs: number; readonly read: Promise<void> } | undefined;

  constructor(private readonly options: JobTrackerOptions) {
    const { stores, clock, log } = options;
    this.throttledLog = new ThrottledLog(log, clock);
    this.nodes = stores.map(
      (store) =>
        new NodeReports({
          store,
          clock,
          log: this.throttledLog,
          signal: this.closer.signal,
          jobs: () => [...this.jobs.values()],
          reportOf: (job) => this.reportOf(job),
          onRead: () => this.noteCancellations(),
        }),
    );
  }

  /** Why reports could not be written or read, when that was last tried. */
  get problem(): string | undefined {
    return this.nodes.map(({ problems }) => problems.write ?? problems.read).find(Boolean);
  }

  /** All workers' jobs as they were last read, with this worker's counts up to date. */
  get known(): JobSummary[] {
    return listJobs(this.reports(), this.nowMs());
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
    if (this.options.clock.monotonicMs() - this.polledAtMs > TRUSTED_MS) {
      this.lookup = this.poll().then(() => (this.lookup = undefined));
    }
    // Only a report that shows held messages lets `rollupWarnings` tell that a crash cut them off.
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
    const atMs = this.options.clock.monotonicMs();
    if (!this.listing || atMs - this.listing.atMs >= TICK_MS) {
      this.listing = { atMs, read: this.readAll(LONGEST_WAIT_MS.list) };
    }
    await this.listing.read;
    return this.known;
  }

  /**
   * The jobs that may have messages left, the oldest first. `queueAgeMs` is how long ago the oldest
   * backfill that waits was published. What was spilled well before that has left the spillway.
   */
  unfinished(queueAgeMs: number): UnfinishedJob[] {
    const nowMs = this.nowMs();
    const jobs = [...byJob(this.reports())].flatMap(([id, reports]) => {
      const { state, messagesTotal, messagesStored, pointsStored } = summaryOf(id, reports, nowMs);
      if (!isOpen({ state }) && state !== 'idle') return [];
      const own = this.jobs.get(id);
      const atWork = reports.filter((report) => isAtWork(report, nowMs));
      const seen = sumOf(reports, settledOf) + sumOf(atWork, (report) => report.messagesHeld);
      return {
        id,
        quietMs: nowMs - activeAtOf(reports),
        workers: atWork.length,
        messagesToCome: messagesTotal === null ? undefined : Math.max(0, messagesTotal - seen),
        pointsInSpillway: sumOf(reports, ({ activeAtMs, pointsInSpillway }) =>
          nowMs - activeAtMs < queueAgeMs + IDLE_AFTER_MS ? pointsInSpillway : 0,
        ),
        pointsPerMessage:
          own?.pointsPerMessage ?? (messagesStored > 0 ? pointsStored / messagesStored : undefined),
        messagesHeldHere: own ? Math.max(0, own.heldMessages - own.messagesUnderWay) : 0,
        isReturning: own?.isReturning ?? false,
      };
    });
    // A job that is not being held was last active when it joined the queue.
    return jobs.sort((a, b) => b.quietMs - a.quietMs);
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

  private forgetQuietJobs(): void {
    for (const [id, job] of this.jobs) {
      const isOver = job.quietMs >= FORGOTTEN_AFTER_MS && !job.outlook && job.loggedEnd;
      if (isOver && !this.nodes.some((node) => node.lacks(job))) this.jobs.delete(id);
    }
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
    this.forgetQuietJobs();
    const jobs = [...this.jobs.values()];
    const open = jobs.filter((job) => job.quietMs < IDLE_AFTER_MS || job.outlook || !job.loggedEnd);
    const unreported = this.nodes.filter((node) => jobs.some((job) => node.lacks(job)));
    if (open.length + unreported.length === 0) return;
    this.keepTicking();
    for (const node of unreported) void node.write();
    // The unnamed job cannot be cancelled, so a trickle of late messages causes no reads.
    const needsOthers = ({ id, quietMs, outlook }: TrackedJob): boolean =>
      id !== UNNAMED_JOB ||
      quietMs >= IDLE_AFTER_MS ||
      (outlook?.seconds ?? 0) > LONG_QUEUE_SECONDS;
    if (open.some(needsOthers)) void this.poll().then(() => this.logEnds(open));
  }

  private poll(): Promise<void> {
    this.polledAtMs = this.options.clock.monotonicMs();
    return this.readAll(LONGEST_WAIT_MS.lookup);
  }

  private readAll(timeoutMs: number): Promise<void> {
    return waitAtMost(
      this.options.clock,
      timeoutMs,
      Promise.all(this.nodes.map((node) => node.read())),
    );
  }

  /** The ids follow what is stored, so one that has expired there swallows nothing here. */
  private noteCancellations(): void {
    const before = this.cancelled;
    const reports = this.nodes.flatMap((node) => node.reports.filter(({ cancelled }) => cancelled));
    this.cancelled = new Set(reports.map(({ id }) => id));
    if (reports.some(({ id }) => !before.has(id))) this.listener?.();
  }

  private logEnds(jobs: readonly TrackedJob[]): void {
    const { log } = this.options;
    const [all, nowMs] = [byJob(this.reports()), this.nowMs()];
    for (const job of jobs) {
      const reports = all.get(job.id) ?? [];
      const { id, state, ...counts } = summaryOf(job.id, reports, nowMs);
      // A crash shows only after a while, so this can come later than the job's end.
      const warning = rollupWarnings(reports, nowMs).at(0);
      if (warning && !job.warnedOfRollups) {
        job.warnedOfRollups = true;
        log.warn({ job: id }, warning);
      }
      if (isOpen({ state })) job.loggedEnd = undefined;
      if (isOpen({ state }) || state === job.loggedEnd || job.heldMessages > 0) continue;
      job.loggedEnd = state;
      log.info(
        { job: id, state, ...counts, etaSeconds: undefined },
        state === 'failed' ? 'A job has failed' : `A job is ${state}`,
      );
    }
  }

  private reports(): JobReport[] {
    const own = [...this.jobs.values()].map((job) => this.reportOf(job));
    return latestOf([...this.nodes.flatMap(({ reports }) => reports), ...own]);
  }

  /** Each report repeats a cancellation, which thus lasts for as long as the job's messages come. */
  private reportOf(job: TrackedJob): JobReport {
    return job.reportAt(this.nowMs(), this.isCancelled(job.id));
  }

  private nowMs(): number {
    return this.options.stores[0].nowMs();
  }
}
