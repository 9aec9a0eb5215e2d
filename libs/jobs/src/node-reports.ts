import { type Clock, SharedTask, sleep, type ThrottledLog } from '#common';
import type { JobReport, JobStore } from '#storage';
import { latestOf } from './tally';
import type { TrackedJob } from './tracked-job';

const BETWEEN_WRITES_MS = 200;
/** A job that is held or awaited is reported this often even if nothing moves, or its worker would seem dead. */
const HEARTBEAT_MS = 3500;
/** Reads that follow closely on one another ask only for the last minute. */
const CLOSELY_MS = 30_000;
/** Only a whole read shows what has expired. */
const WHOLE_READ_MS = 600_000;

interface NodeReportsOptions {
  readonly clock: Clock;
  readonly log: ThrottledLog;
  readonly signal: AbortSignal;
  readonly jobs: () => TrackedJob[];
  readonly reportOf: (job: TrackedJob) => JobReport;
}

/** Exchanges reports with one node, so that a node that hangs holds up no other. It never rejects. */
export class NodeReports {
  /** What the node held when it was last read. */
  reports: JobReport[] = [];
  readonly problems: { read?: string; write?: string } = {};
  readonly reads = new SharedTask(() => this.attempt('read', () => this.readNow()));
  private readonly written = new WeakMap<TrackedJob, { version: number; atMs: number }>();
  private readAtMs = -Infinity;
  private wholeReadAtMs = -Infinity;
  private lastWrite: Promise<unknown> = Promise.resolve();
  private nextWrite: Promise<void> | undefined;

  constructor(
    private readonly store: JobStore,
    private readonly options: NodeReportsOptions,
  ) {}

  lacks(job: TrackedJob): boolean {
    const { version = 0, atMs = 0 } = this.written.get(job) ?? {};
    const beatIsDue = this.options.clock.monotonicMs() - atMs >= HEARTBEAT_MS;
    return version !== job.version || (beatIsDue && (job.heldMessages > 0 || !!job.outlook));
  }

  /** One write serves every call that was made before it began. */
  write(): Promise<void> {
    if (this.nextWrite) return this.nextWrite;
    const { clock, signal } = this.options;
    this.nextWrite = this.lastWrite.then(() => {
      this.nextWrite = undefined;
      return this.attempt('write', () => this.writeNow());
    });
    this.lastWrite = this.nextWrite
      .then(() => sleep(clock, BETWEEN_WRITES_MS, signal))
      .catch(() => undefined);
    return this.nextWrite;
  }

  private async readNow(): Promise<void> {
    const nowMs = this.options.clock.monotonicMs();
    if (nowMs - this.readAtMs < CLOSELY_MS && nowMs - this.wholeReadAtMs < WHOLE_READ_MS) {
      this.reports = latestOf([...this.reports, ...(await this.store.read(1))]);
    } else {
      this.reports = await this.store.read();
      this.wholeReadAtMs = nowMs;
    }
    this.readAtMs = nowMs;
  }

  private async writeNow(): Promise<void> {
    const { clock, jobs, reportOf } = this.options;
    const atMs = clock.monotonicMs();
    const due = jobs().filter((job) => this.lacks(job));
    if (due.length === 0) return;
    const versions = due.map(({ version }) => version);
    await this.store.write(due.map(reportOf));
    due.forEach((job, index) => this.written.set(job, { version: versions[index], atMs }));
  }

  private async attempt(kind: 'read' | 'write', request: () => Promise<void>): Promise<void> {
    try {
      await request();
      this.problems[kind] = undefined;
    } catch (error) {
      const effect =
        kind === 'read'
          ? 'Jobs cannot be read, so a cancellation would go unnoticed'
          : 'Jobs cannot be reported, so their counts lag';
      const problem = (this.problems[kind] = `${effect}: ${(error as Error).message}`);
      if (!this.options.signal.aborted) this.options.log.warn(kind, {}, problem);
    }
  }
}
