import { InputError, UsageError } from '#common';
import type { InfluxSettings, LayoutSettings } from '#config';
import { withNodes } from '#control';
import { UNNAMED_JOB } from '#pipeline';
import { ATTRIBUTE_LIMITS, quote } from '#readings';
import type { JobReport, JobStore } from '#storage';
import { type JobSummary, type JobTally, listJobs, rollupWarningOf, tallyJobs } from './tally';
import { SETTLED_BY_HAND, type UnsettledJob, unsettledJobs } from './unsettled';

const NO_COUNTS = {
  messagesStored: 0,
  pointsStored: 0,
  deadLetters: 0,
  messagesCancelled: 0,
  messagesTotal: 0,
  messagesHeld: 0,
  pointsInSpillway: 0,
};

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
    const jobs = await this.read();
    for (const { rollupWarning } of jobs.values()) if (rollupWarning) this.warn(rollupWarning);
    return listJobs(jobs);
  }

  /** The jobs that cast doubt on totals. Unlike the other calls, it rejects if any node fails. */
  async unsettled(): Promise<UnsettledJob[]> {
    const reports = await Promise.all(this.stores.map((store) => store.read()));
    return unsettledJobs([...tallyJobs(reports.flat(), this.nowMs()).values()]);
  }

  /**
   * Gives the job as it was, or undefined if none was known. Cancelling cannot be undone, so an id
   * that is unknown or has ended is taken for a slip, unless `anyState` is set.
   */
  async cancel(id: string, { anyState = false } = {}): Promise<JobSummary | undefined> {
    checkJobId(id);
    const job = (await this.read()).get(id);
    const state = job?.summary.state;
    if (!anyState && (!state || state === 'done' || state === 'failed')) {
      const ended = state === 'done' ? 'is done' : 'has failed';
      const problem = job ? `The job ${quote(id)} ${ended}` : `No job ${quote(id)} is known`;
      throw new UsageError(
        `${problem}, so nothing was cancelled. Compare the id with \`sluice jobs\`, or add --yes to discard any messages that still come with it`,
      );
    }
    await this.write({ id, reporter: 'cancel', cancelled: true });
    if (job?.wasCutOff) this.warn(rollupWarningOf(id));
    return job?.summary;
  }

  /** Ends the warnings about a cancelled job, for when no later job is known to have covered it. */
  async settle(id: string): Promise<void> {
    checkJobId(id);
    if ((await this.read()).get(id)?.summary.state !== 'cancelled') {
      throw new UsageError(
        `No cancelled job ${quote(id)} is known, so nothing was settled. Compare the id with \`sluice jobs\`, and cancel a job that will never finish`,
      );
    }
    await this.write({ id, reporter: SETTLED_BY_HAND, cancelled: true });
  }

  /** A cancelled id would swallow new data, and any other would mix two jobs' counts. */
  async refuseKnown(id: string): Promise<void> {
    const state = (await this.read()).get(id)?.summary.state;
    if (!state) return;
    const effect =
      state === 'cancelled' ? 'these messages would be discarded' : 'the counts would mix';
    throw new InputError(
      `The job ${quote(id)} is known already, and is ${state}, so ${effect}. Give a new id`,
    );
  }

  /** Makes a job known before any worker has seen it. */
  async announce(id: string, messagesTotal: number): Promise<void> {
    await this.write({ id, reporter: 'replay', cancelled: false, messagesTotal });
  }

  /** A command's report has the command's name as its reporter. */
  private async write(
    facts: Pick<JobReport, 'id' | 'reporter' | 'cancelled'> & Partial<JobReport>,
  ): Promise<void> {
    const atMs = this.nowMs();
    const report = { ...NO_COUNTS, atMs, activeAtMs: atMs, ...facts };
    await this.onEveryNode((store) => store.write([report]));
  }

  private async read(): Promise<Map<string, JobTally>> {
    const reports = await this.onEveryNode((store) => store.read());
    return tallyJobs(reports.flat(), this.nowMs());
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
  return withNodes(settings, (nodes) => {
    const stores = nodes.map(({ jobs }) => jobs);
    return use(new JobBoard(stores, warn));
  });
}
