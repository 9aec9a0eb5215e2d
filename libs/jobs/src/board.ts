import { InputError, UsageError } from '#common';
import type { InfluxSettings, LayoutSettings } from '#config';
import { withNodes } from '#control';
import { UNNAMED_JOB } from '#pipeline';
import { ATTRIBUTE_LIMITS, quote } from '#readings';
import type { JobReport, JobStore } from '#storage';
import { latestOf, NO_COUNTS } from './report';
import {
  type JobSummary,
  listJobs,
  rollupWarnings,
  SETTLED_BY_HAND,
  summaryOf,
  type UnsettledJob,
  unsettledJobs,
} from './summary';

/** Throws unless a message's attribute could name this job. */
export function checkJobId(id: string): void {
  if (id === UNNAMED_JOB) {
    throw new UsageError(
      "A job's id must not be empty. Backfill without an id is the unnamed job, which cannot be started or cancelled",
    );
  }
  const { valueBytes } = ATTRIBUTE_LIMITS;
  if (Buffer.byteLength(id) > valueBytes) {
    throw new UsageError(`The job id ${quote(id)} is too long; give at most ${valueBytes} bytes`);
  }
}

/** The jobs as a command sees them. Every node has them all, so one that fails draws only a warning. */
export class JobBoard {
  constructor(
    private readonly stores: readonly JobStore[],
    private readonly warn: (warning: string) => void,
  ) {}

  async list(): Promise<JobSummary[]> {
    const reports = await this.read();
    for (const warning of rollupWarnings(reports, this.nowMs())) this.warn(warning);
    return listJobs(reports, this.nowMs());
  }

  /** The jobs that cast doubt on totals. Unlike the other calls, it rejects if any node fails. */
  async unsettled(): Promise<UnsettledJob[]> {
    const reports = await Promise.all(this.stores.map((store) => store.read()));
    return unsettledJobs(latestOf(reports.flat()), this.nowMs());
  }

  /**
   * Gives the job as it was, or undefined if none was known. Cancelling cannot be undone, so an id
   * that is unknown or done is taken for a slip, unless `anyState` is set.
   */
  async cancel(id: string, { anyState = false } = {}): Promise<JobSummary | undefined> {
    checkJobId(id);
    const reports = await this.read(id);
    const job = reports.length > 0 ? summaryOf(id, reports, this.nowMs()) : undefined;
    if (!anyState && (!job || job.state === 'done' || job.state === 'failed')) {
      const problem = job ? `The job ${quote(id)} is done` : `No job ${quote(id)} is known`;
      throw new UsageError(
        `${problem}, so nothing was cancelled. Compare the id with \`sluice jobs\`, or add --yes to discard any messages that still come with it`,
      );
    }
    const cancellation = { ...this.reportBy('cancel', id), cancelled: true };
    await this.onEveryNode((store) => store.write([cancellation]));
    for (const warning of rollupWarnings([...reports, cancellation], this.nowMs()))
      this.warn(warning);
    return job;
  }

  /** Ends the warnings about a cancelled job, for when no later job is known to have covered it. */
  async settle(id: string): Promise<void> {
    checkJobId(id);
    const reports = await this.read(id);
    if (!reports.some(({ cancelled }) => cancelled)) {
      throw new UsageError(
        `No cancelled job ${quote(id)} is known, so nothing was settled. Compare the id with \`sluice jobs\`, and cancel a job that will never finish`,
      );
    }
    const settlement = { ...this.reportBy(SETTLED_BY_HAND, id), cancelled: true };
    await this.onEveryNode((store) => store.write([settlement]));
  }

  /** A cancelled id would swallow new data, and any other would mix two jobs' counts. */
  async refuseKnown(id: string): Promise<void> {
    const reports = await this.read(id);
    if (reports.length === 0) return;
    const { state } = summaryOf(id, reports, this.nowMs());
    const effect =
      state === 'cancelled' ? 'these messages would be discarded' : 'the counts would mix';
    throw new InputError(
      `The job ${quote(id)} is known already, and is ${state}, so ${effect}. Give a new id`,
    );
  }

  /** Makes a job known before any worker has seen it. */
  async announce(id: string, messagesTotal: number): Promise<void> {
    const report = { ...this.reportBy('replay', id), messagesTotal };
    await this.onEveryNode((store) => store.write([report]));
  }

  private reportBy(command: string, id: string): JobReport {
    const atMs = this.nowMs();
    return { ...NO_COUNTS, id, reporter: command, atMs, activeAtMs: atMs, cancelled: false };
  }

  private async read(id?: string): Promise<JobReport[]> {
    const reports = latestOf((await this.onEveryNode((store) => store.read())).flat());
    return id === undefined ? reports : reports.filter((report) => report.id === id);
  }

  private async onEveryNode<T>(request: (store: JobStore) => Promise<T>): Promise<T[]> {
    const results = await Promise.allSettled(this.stores.map(request));
    const errors = results.flatMap((result) =>
      'reason' in result ? [result.reason as Error] : [],
    );
    if (errors.length === results.length) throw errors[0];
    for (const { message } of errors) this.warn(`Going on without one shard: ${message}`);
    return results.flatMap((result) => ('value' in result ? [result.value] : []));
  }

  private nowMs(): number {
    return this.stores[0].nowMs();
  }
}

/** Opens the board on the nodes that the settings name, for the time of `use`. */
export function withJobBoard<T>(
  settings: InfluxSettings & LayoutSettings,
  warn: (warning: string) => void,
  use: (board: JobBoard) => Promise<T>,
): Promise<T> {
  return withNodes(settings, (nodes) =>
    use(
      new JobBoard(
        nodes.map(({ jobs }) => jobs),
        warn,
      ),
    ),
  );
}
