import { UNNAMED_JOB } from '#pipeline';
import { quote } from '#readings';
import type { JobReport, Outlook, Touched } from '#storage';
import { byJob, settledOf, sumOf } from './report';

/** A job that no worker has held or expects for this long is idle. */
export const IDLE_AFTER_MS = 30_000;
/** A worker that has not reported for this long is not waited for. */
const AT_WORK_MS = 10_000;
/** If workers see a job differently, the first of these holds. */
const OPEN_STATES: readonly Outlook['state'][] = ['running', 'paused', 'queued'];

/** A job, over all workers and their restarts. Its counts may run ahead after a redelivery. */
export interface JobSummary {
  /** The unnamed job's is empty. */
  readonly id: string;
  /** A `failed` job is done, and has stored nothing. */
  readonly state: Outlook['state'] | 'done' | 'failed' | 'idle' | 'cancelled';
  readonly messagesStored: number;
  readonly messagesTotal: number | null;
  readonly pointsStored: number;
  readonly deadLetters: number;
  readonly etaSeconds: number | null;
  readonly messagesCancelled: number;
}

/** A job that may have left old and new readings side by side. */
export interface UnsettledJob extends JobSummary {
  /**
   * Where it may have written so far, if that is known. An unfinished job can still reach beyond
   * this, so the readings elsewhere may be about to change.
   */
  readonly touched: Touched | undefined;
}

/** What the reports of all workers say of a job that is neither done nor cancelled. */
export interface UnfinishedJob {
  readonly id: string;
  /** How long ago any worker last held one of its messages, or it was announced. */
  readonly quietMs: number;
  /** The number of workers that hold its messages. */
  readonly workers: number;
  /** The messages that no worker has or has had. It is undefined without a total. */
  readonly messagesToCome: number | undefined;
  readonly pointsInSpillway: number;
  /** It is undefined until one has been read. */
  readonly pointsPerMessage: number | undefined;
  /** The unwritten part of what this worker holds. */
  readonly messagesHeldHere: number;
  /** Its messages come back from the spillway to this worker. */
  readonly isReturning: boolean;
}

export const isOpen = ({ state }: Pick<JobSummary, 'state'>): boolean =>
  OPEN_STATES.some((each) => each === state);

/** An idle job counts if its total says that messages are missing. */
export const isUnfinished = (job: JobSummary): boolean =>
  isOpen(job) || (job.state === 'idle' && job.messagesTotal !== null);

export const isAtWork = (report: JobReport, nowMs: number): boolean =>
  report.messagesHeld > 0 && nowMs - report.atMs < AT_WORK_MS;

/** A worker died while it held messages, so it may have written more than it reported. */
const isCutOff = (report: JobReport, nowMs: number): boolean =>
  report.messagesHeld > 0 && nowMs - report.atMs >= IDLE_AFTER_MS;

export const activeAtOf = (reports: readonly JobReport[]): number =>
  reports.reduce((latest, { activeAtMs }) => Math.max(latest, activeAtMs), -Infinity);

/** Sums one job's reports. */
export function summaryOf(id: string, reports: readonly JobReport[], nowMs: number): JobSummary {
  const total = reports.reduce((most, { messagesTotal }) => Math.max(most, messagesTotal), 0);
  const pointsStored = sumOf(reports, (report) => report.pointsStored);
  const deadLetters = sumOf(reports, (report) => report.deadLetters);
  const fresh = reports.filter(({ atMs }) => nowMs - atMs < AT_WORK_MS);
  const secondsLeft = fresh.flatMap(({ outlook, atMs }) =>
    typeof outlook?.seconds === 'number' ? outlook.seconds - (nowMs - atMs) / 1000 : [],
  );

  const stateOf = (): JobSummary['state'] => {
    if (reports.some(({ cancelled }) => cancelled)) return 'cancelled';
    const isComplete = total > 0 && sumOf(reports, settledOf) >= total;
    if (isComplete && !reports.some((report) => isAtWork(report, nowMs))) {
      return pointsStored > 0 ? 'done' : 'failed';
    }
    const expected = OPEN_STATES.find((each) => fresh.some((r) => r.outlook?.state === each));
    if (expected) return expected;
    if (nowMs - activeAtOf(reports) < IDLE_AFTER_MS) return 'running';
    const wasRefused = id !== UNNAMED_JOB && total === 0 && deadLetters > 0 && pointsStored === 0;
    return wasRefused ? 'failed' : 'idle';
  };
  const state = stateOf();
  let etaSeconds = state === 'done' || state === 'failed' ? 0 : null;
  if ((state === 'running' || state === 'queued') && secondsLeft.length > 0) {
    etaSeconds = Math.max(1, Math.ceil(Math.max(...secondsLeft)));
  }
  return {
    id,
    state,
    messagesStored: sumOf(reports, (report) => report.messagesStored),
    messagesTotal: total > 0 ? total : null,
    pointsStored,
    deadLetters,
    etaSeconds,
    messagesCancelled: sumOf(reports, (report) => report.messagesCancelled),
  };
}

/** Every job: the open ones by id, then the other unfinished ones, then the rest, the latest first. */
export function listJobs(reports: readonly JobReport[], nowMs: number): JobSummary[] {
  const latestFirst = reports.toSorted((a, b) => b.activeAtMs - a.activeAtMs);
  const jobs = [...byJob(latestFirst)].map(([id, same]) => summaryOf(id, same, nowMs));
  return [
    ...jobs.filter(isOpen).sort((a, b) => (a.id < b.id ? -1 : 1)),
    ...jobs.filter((job) => isUnfinished(job) && !isOpen(job)),
    ...jobs.filter((job) => !isUnfinished(job)),
  ];
}

/** Joins what the reporters have touched. It is undefined if any of them may have touched more. */
function touchedBy(reports: readonly JobReport[], nowMs: number): Touched | undefined {
  const isUnknown = (report: JobReport): boolean =>
    isCutOff(report, nowMs) || (report.pointsStored > 0 && !report.touched);
  const parts = reports.flatMap(({ touched }) => touched ?? []);
  if (parts.length === 0 || reports.some(isUnknown)) return undefined;
  const namesDevices = parts.every(({ deviceIds }) => deviceIds);
  return {
    from: Math.min(...parts.map(({ from }) => from)),
    to: Math.max(...parts.map(({ to }) => to)),
    deviceIds: namesDevices ? [...new Set(parts.flatMap((p) => p.deviceIds ?? []))] : undefined,
  };
}

/** The reporter by which an operator says that a cancelled job's readings have been put right. */
export const SETTLED_BY_HAND = 'settle';

/**
 * The named jobs that are unfinished, or were cancelled after storing points. A cancelled one is
 * left out once a later job is done that is known to span its range and its devices, or once an
 * operator has settled it.
 */
export function unsettledJobs(reports: readonly JobReport[], nowMs: number): UnsettledJob[] {
  const jobs = [...byJob(reports)]
    .filter(([id]) => id !== UNNAMED_JOB)
    .filter(([, same]) => !same.some(({ reporter }) => reporter === SETTLED_BY_HAND))
    .map(([id, same]) => ({
      job: { ...summaryOf(id, same, nowMs), touched: touchedBy(same, nowMs) },
      storedUntilMs: activeAtOf(same.filter(({ pointsStored }) => pointsStored > 0)),
    }));
  const done = jobs.filter(({ job }) => job.state === 'done' && job.deadLetters === 0);
  const covers = (wide: Touched | undefined, part: Touched | undefined): boolean =>
    !!wide &&
    !!part?.deviceIds &&
    wide.from <= part.from &&
    wide.to >= part.to &&
    part.deviceIds.every((id) => wide.deviceIds?.includes(id));
  const isUnsettled = ({ job, storedUntilMs }: (typeof jobs)[number]): boolean => {
    if (job.state !== 'cancelled') return isUnfinished(job);
    const isSentAgain = done.some(
      (later) => later.storedUntilMs > storedUntilMs && covers(later.job.touched, job.touched),
    );
    return job.pointsStored > 0 && !isSentAgain;
  };
  return jobs.filter(isUnsettled).map(({ job }) => job);
}

/**
 * A worker that dies can leave minutes without their rollups, which a redelivery mends. A cancelled
 * job's messages are not read again, so there it must be said.
 */
export function rollupWarnings(reports: readonly JobReport[], nowMs: number): string[] {
  const cancelled = new Set(reports.filter((report) => report.cancelled).map(({ id }) => id));
  const cutOff = reports.filter((report) => cancelled.has(report.id) && isCutOff(report, nowMs));
  return [...new Set(cutOff.map(({ id }) => id))].map(
    (id) =>
      `A worker was cut off while it held messages of the cancelled job ${quote(id)}, so some of its minutes may lack their rollups. Run \`sluice verify --repair\` once over the job's range`,
  );
}
