import { type Clock, type Log, ThrottledLog, waitAtMost } from '#common';
import { type Job, JOB_TOTAL_ATTRIBUTE, type Jobs, UNNAMED_JOB } from '#pipeline';
import { quote, type RawMessage } from '#readings';
import { NodeReports } from './node-reports';
import { type JobReport, type JobStore, latestOf } from './report';
import { IDLE_AFTER_MS, type JobSummary, listJobs, rollupWarnings, summaryOf } from './summary';
import { TrackedJob } from './tracked-job';

/** While jobs run, they are reported and cancellations are read this often. */
const TICK_MS = 2000;
/** A message waits for a lookup if cancellations have not been asked for within this time. */
const TRUSTED_MS = 5000;
/** No message, listing or shutdown waits longer for InfluxDB. */
const LONGEST_WAIT_MS = { lookup: 3000, report: 2000, list: 1000, close: 1000 };
/** A publisher could give each message an id of its own, and each job is a series in InfluxDB. */
const MOST_JOBS = 100;
const FORGETTABLE_AFTER_MS = 600_000;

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
    const job = this.jobs.get(id) ?? this.track(id);
    if (job.isAtRest) this.restartPaces();
    job.receive();
    this.keepTicking();
    if (id === UNNAMED_JOB) return job;
    job.cancellable = true;
    if (job.id === id) this.noteTotal(job, attributes[JOB_TOTAL_ATTRIBUTE]);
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

  /** Makes the last report. Call this after the pipeline has stopped. */
  async close(timeoutMs: number): Promise<void> {
    this.closer.abort();
    this.cancelTick?.();
    const writes = Promise.all(this.nodes.map((node) => node.write()));
    await waitAtMost(this.options.clock, Math.min(timeoutMs, LONGEST_WAIT_MS.close), writes);
  }

  private track(id: string): TrackedJob {
    if (id !== UNNAMED_JOB && !this.isCancelled(id) && !this.makeRoom()) {
      this.throttledLog.warn(
        'too-many',
        { job: id },
        `${MOST_JOBS} jobs are tracked already, so further ones are counted as the unnamed job. Give ${this.options.attribute} one value for a whole re-collection`,
      );
      return this.jobs.get(UNNAMED_JOB) ?? this.track(UNNAMED_JOB);
    }
    const job = new TrackedJob(id, this.options.clock);
    this.jobs.set(id, job);
    return job;
  }

  private makeRoom(): boolean {
    const hasRoom = (): boolean => this.jobs.size - Number(this.jobs.has(UNNAMED_JOB)) < MOST_JOBS;
    if (hasRoom()) return true;
    for (const [id, job] of this.jobs) {
      if (id !== UNNAMED_JOB && job.quietMs >= FORGETTABLE_AFTER_MS) this.jobs.delete(id);
    }
    return hasRoom();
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

  /** When a job starts or ends, every other's share of the rate changes. */
  private restartPaces(): void {
    for (const job of this.jobs.values()) job.restartPace();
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
    const open = jobs.filter(({ loggedEnd, quietMs }) => quietMs < IDLE_AFTER_MS || !loggedEnd);
    const unreported = this.nodes.filter((node) => jobs.some((job) => node.lacks(job)));
    if (open.length + unreported.length === 0) return;
    this.keepTicking();
    for (const job of open) job.noteProgress();
    for (const node of unreported) void node.write();
    // For a job that cannot be cancelled, the other workers' reports are needed only at its end.
    if (open.some(({ cancellable, quietMs }) => cancellable || quietMs >= IDLE_AFTER_MS)) {
      void this.poll().then(() => this.logEnds(open));
    }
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
    const [all, nowMs] = [this.reports(), this.nowMs()];
    for (const job of jobs) {
      const reports = all.filter(({ id }) => id === job.id);
      const { id, state, ...counts } = summaryOf(job.id, reports, nowMs);
      // A crash shows only after a while, so this can come later than the job's end.
      const warning = rollupWarnings(reports, nowMs).at(0);
      if (warning && !job.warnedOfRollups) {
        job.warnedOfRollups = true;
        log.warn({ job: id }, warning);
      }
      if (state === 'running') job.loggedEnd = undefined;
      if (state === 'running' || state === job.loggedEnd || job.heldMessages > 0) continue;
      job.loggedEnd = state;
      this.restartPaces();
      log.info({ job: id, state, ...counts, etaSeconds: undefined }, `A job is ${state}`);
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
