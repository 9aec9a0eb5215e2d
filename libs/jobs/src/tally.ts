import { groupedBy } from '#common';
import { type JobCounts, UNNAMED_JOB } from '#pipeline';
import { quote } from '#readings';
import type { JobReport, Outlook } from '#storage';

/** A job that no worker has held or expects for this long is idle. */
export const IDLE_AFTER_MS = 30_000;
/** A worker that has not reported for this long is not waited for. */
const FRESH_MS = 10_000;
/** If workers see a job differently, the first of these holds. */
const OPEN_STATES: readonly Outlook['state'][] = ['running', 'paused', 'queued'];

/** A job, over all workers and their restarts. Its counts may run ahead after a redelivery. */
export interface JobSummary extends Readonly<JobCounts> {
  /** The unnamed job's is empty. */
  readonly id: string;
  /** A `failed` job is done, and has stored nothing. */
  readonly state: Outlook['state'] | 'done' | 'failed' | 'idle' | 'cancelled';
  readonly messagesTotal: number | null;
  readonly etaSeconds: number | null;
}

export const isOpen = ({ state }: JobSummary): boolean =>
  OPEN_STATES.some((each) => each === state);

/** An idle job counts if its total says that messages are missing. */
export const isUnfinished = (job: JobSummary): boolean =>
  isOpen(job) || (job.state === 'idle' && job.messagesTotal !== null);

export const sumOf = <T>(items: readonly T[], read: (item: T) => number): number =>
  items.reduce((sum, item) => sum + read(item), 0);

const settledIn = (counts: Readonly<JobCounts>): number =>
  counts.messagesStored + counts.deadLetters + counts.messagesCancelled;

/**
 * A worker that dies can leave minutes without their rollups, which a redelivery mends. A cancelled
 * job's messages are not read again, so there it must be said.
 */
export const rollupWarningOf = (id: string): string =>
  `A worker was cut off while it held messages of the cancelled job ${quote(id)}, so some of its minutes may lack their rollups. Run \`sluice verify --repair\` once over the job's range`;

/** What the reports of all workers and commands say of one job, at one moment. */
export class JobTally {
  readonly summary: JobSummary;
  /** How long ago any worker last held one of its messages, or it was announced. */
  readonly quietMs: number;
  /** The reports of the workers that hold its messages now. */
  readonly atWork: readonly JobReport[];

  /** `reports` has one from each reporter, and begins with the one that was active last. */
  constructor(
    readonly reports: readonly JobReport[],
    readonly nowMs: number,
  ) {
    const fresh = reports.filter(({ atMs }) => nowMs - atMs < FRESH_MS);
    this.quietMs = nowMs - reports[0].activeAtMs;
    this.atWork = fresh.filter(({ messagesHeld }) => messagesHeld > 0);
    const total = reports.reduce((most, { messagesTotal }) => Math.max(most, messagesTotal), 0);
    const state = this.stateOf(total, fresh);
    this.summary = {
      id: reports[0].id,
      state,
      messagesStored: this.sum('messagesStored'),
      messagesTotal: total > 0 ? total : null,
      pointsStored: this.sum('pointsStored'),
      deadLetters: this.sum('deadLetters'),
      etaSeconds: this.secondsLeft(state, fresh),
      messagesCancelled: this.sum('messagesCancelled'),
    };
  }

  /** The messages that have ended, and those that workers hold. */
  get messagesSeen(): number {
    return settledIn(this.summary) + sumOf(this.atWork, ({ messagesHeld }) => messagesHeld);
  }

  /** A worker died while it held messages, so it may have written more than it reported. */
  get wasCutOff(): boolean {
    return this.reports.some(
      ({ messagesHeld, atMs }) => messagesHeld > 0 && this.nowMs - atMs >= IDLE_AFTER_MS,
    );
  }

  get rollupWarning(): string | undefined {
    const { id, state } = this.summary;
    return state === 'cancelled' && this.wasCutOff ? rollupWarningOf(id) : undefined;
  }

  private sum(key: keyof JobCounts): number {
    return sumOf(this.reports, (report) => report[key]);
  }

  private stateOf(total: number, fresh: readonly JobReport[]): JobSummary['state'] {
    const { reports } = this;
    const hasStored = this.sum('pointsStored') > 0;
    if (reports.some(({ cancelled }) => cancelled)) return 'cancelled';
    if (total > 0 && sumOf(reports, settledIn) >= total && this.atWork.length === 0) {
      return hasStored ? 'done' : 'failed';
    }
    const expected = OPEN_STATES.find((each) => fresh.some((r) => r.outlook?.state === each));
    if (expected) return expected;
    if (this.quietMs < IDLE_AFTER_MS) return 'running';
    const wasRefused = total === 0 && !hasStored && this.sum('deadLetters') > 0;
    return wasRefused && reports[0].id !== UNNAMED_JOB ? 'failed' : 'idle';
  }

  /** A job lasts as long as its slowest worker's part. */
  private secondsLeft(state: JobSummary['state'], fresh: readonly JobReport[]): number | null {
    if (state === 'done' || state === 'failed') return 0;
    const times = fresh.flatMap(({ outlook, atMs }) =>
      typeof outlook?.seconds === 'number' ? outlook.seconds - (this.nowMs - atMs) / 1000 : [],
    );
    const isMoving = state === 'running' || state === 'queued';
    return isMoving && times.length > 0 ? Math.ceil(Math.max(1, ...times)) : null;
  }
}

/** Keeps the latest of each reporter's reports of a job. Counts only rise, so they tell which that is. */
export function latestOf(reports: readonly JobReport[]): JobReport[] {
  const rankOf = (report: JobReport): number => settledIn(report) + report.pointsStored;
  const latest = new Map<string, JobReport>();
  for (const report of reports) {
    const key = `${report.reporter} ${report.id}`;
    const known = latest.get(key);
    const lead = known && (rankOf(report) - rankOf(known) || report.atMs - known.atMs);
    if (lead === undefined || lead >= 0) latest.set(key, report);
  }
  return [...latest.values()];
}

/** Gives every job by its id, beginning with the one that was active last. */
export function tallyJobs(reports: readonly JobReport[], nowMs: number): Map<string, JobTally> {
  const newestFirst = latestOf(reports).sort((a, b) => b.activeAtMs - a.activeAtMs);
  const byJob = groupedBy(newestFirst, ({ id }) => id);
  return new Map([...byJob].map(([id, same]) => [id, new JobTally(same, nowMs)]));
}

/** Lists the open jobs by id, then the other unfinished ones, and then the rest. */
export function listJobs(tallies: ReadonlyMap<string, JobTally>): JobSummary[] {
  const jobs = [...tallies.values()].map(({ summary }) => summary);
  return [
    ...jobs.filter(isOpen).sort((a, b) => (a.id < b.id ? -1 : 1)),
    ...jobs.filter((job) => isUnfinished(job) && !isOpen(job)),
    ...jobs.filter((job) => !isUnfinished(job)),
  ];
}
