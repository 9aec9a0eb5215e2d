import type { JobCounts } from '#pipeline';
import type { JobReport } from '#storage';

export const NO_COUNTS = {
  messagesStored: 0,
  pointsStored: 0,
  deadLetters: 0,
  messagesCancelled: 0,
  messagesTotal: 0,
  messagesHeld: 0,
  pointsInSpillway: 0,
} as const;

export const settledOf = (counts: Readonly<JobCounts>): number =>
  counts.messagesStored + counts.deadLetters + counts.messagesCancelled;

export const sumOf = (reports: readonly JobReport[], read: (report: JobReport) => number): number =>
  reports.reduce((total, report) => total + read(report), 0);

/** Keeps the latest of each reporter's reports of a job. Counts only rise, so they tell which that is. */
export function latestOf(reports: readonly JobReport[]): JobReport[] {
  const rankOf = (report: JobReport): number => settledOf(report) + report.pointsStored;
  const latest = new Map<string, JobReport>();
  for (const report of reports) {
    const key = `${report.reporter} ${report.id}`;
    const known = latest.get(key);
    const lead = known && (rankOf(report) - rankOf(known) || report.atMs - known.atMs);
    if (lead === undefined || lead >= 0) latest.set(key, report);
  }
  return [...latest.values()];
}

/** Groups reports by their job's id. */
export function byJob(reports: readonly JobReport[]): Map<string, JobReport[]> {
  const jobs = new Map<string, JobReport[]>();
  for (const report of reports) {
    const same = jobs.get(report.id);
    if (same) same.push(report);
    else jobs.set(report.id, [report]);
  }
  return jobs;
}
