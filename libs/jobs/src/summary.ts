import { quote } from '#readings';
import { type JobReport, settledOf } from './report';

/** A job that no worker has held for this long is idle. */
export const IDLE_AFTER_MS = 30_000;
/** A worker that holds messages and has not reported for this long is not waited for. */
const AT_WORK_MS = 10_000;
const MOST_LISTED = 100;

/** A job, over all workers and their restarts. Its counts may run ahead after a redelivery. */
export interface JobSummary {
  /** The unnamed job's is empty. */
  readonly id: string;
  readonly state: 'running' | 'done' | 'idle' | 'cancelled';
  readonly messagesStored: number;
  readonly messagesTotal: number | null;
  readonly pointsStored: number;
  readonly deadLetters: number;
  readonly etaSeconds: number | null;
  readonly messagesCancelled: number;
}

const isRecent = ({ atMs }: JobReport, nowMs: number): boolean => nowMs - atMs < IDLE_AFTER_MS;

/** Sums one job's reports. */
export function summaryOf(id: string, reports: readonly JobReport[], nowMs: number): JobSummary {
  const sum = (some: readonly JobReport[], valueOf: (report: JobReport) => number): number =>
    some.reduce((total, report) => total + valueOf(report), 0);
  const recent = reports.filter((report) => isRecent(report, nowMs));
  const total = reports.reduce((most, { messagesTotal }) => Math.max(most, messagesTotal), 0);
  const left = total - sum(reports, settledOf);
  const atWork = recent.filter(
    ({ messagesHeld, atMs }) => messagesHeld > 0 && nowMs - atMs < AT_WORK_MS,
  );
  const rate = sum(atWork, ({ messagesPerSecond }) => messagesPerSecond);

  let state: JobSummary['state'] = recent.length > 0 ? 'running' : 'idle';
  if (total > 0 && left <= 0 && atWork.length === 0) state = 'done';
  if (reports.some(({ cancelled }) => cancelled)) state = 'cancelled';
  let etaSeconds = state === 'done' ? 0 : null;
  if (state === 'running' && left > 0 && rate > 0) {
    const underWay = sum(atWork, ({ messagesUnderWay }) => messagesUnderWay);
    etaSeconds = Math.max(1, Math.ceil((left - underWay) / rate));
  }
  return {
    id,
    state,
    messagesStored: sum(reports, ({ messagesStored }) => messagesStored),
    messagesTotal: total > 0 ? total : null,
    pointsStored: sum(reports, ({ pointsStored }) => pointsStored),
    deadLetters: sum(reports, ({ deadLetters }) => deadLetters),
    etaSeconds,
    messagesCancelled: sum(reports, ({ messagesCancelled }) => messagesCancelled),
  };
}

/** The running jobs by id, and then the others, the latest first. */
export function listJobs(reports: readonly JobReport[], nowMs: number): JobSummary[] {
  const byId = new Map<string, JobReport[]>();
  for (const report of reports.toSorted((a, b) => b.atMs - a.atMs)) {
    const same = byId.get(report.id);
    if (same) same.push(report);
    else byId.set(report.id, [report]);
  }
  const jobs = [...byId].map(([id, same]) => summaryOf(id, same, nowMs));
  const running = jobs.filter(({ state }) => state === 'running');
  running.sort((a, b) => (a.id < b.id ? -1 : 1));
  return [...running, ...jobs.filter(({ state }) => state !== 'running')].slice(0, MOST_LISTED);
}

/**
 * A worker that dies can leave minutes without their rollups, which a redelivery mends. A cancelled
 * job's messages are not read again, so there it must be said.
 */
export function rollupWarnings(reports: readonly JobReport[], nowMs: number): string[] {
  const cancelled = new Set(reports.filter((report) => report.cancelled).map(({ id }) => id));
  const cutOff = reports.filter(
    (report) => cancelled.has(report.id) && report.messagesHeld > 0 && !isRecent(report, nowMs),
  );
  return [...new Set(cutOff.map(({ id }) => id))].map(
    (id) =>
      `A worker was cut off while it held messages of the cancelled job ${quote(id)}, so some of its minutes may lack their rollups. Run \`sluice verify --repair\` once over the job's range`,
  );
}
