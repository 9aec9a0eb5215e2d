import { UNNAMED_JOB } from '#pipeline';
import type { Touched } from '#storage';
import { isUnfinished, type JobSummary, type JobTally } from './tally';

/** The reporter by which an operator says that a cancelled job's readings have been put right. */
export const SETTLED_BY_HAND = 'settle';

/** A job that may have left old and new readings side by side. */
export interface UnsettledJob extends JobSummary {
  /**
   * Where it may have written so far, if that is known. An unfinished job can still reach beyond
   * this, so the readings elsewhere may be about to change.
   */
  readonly touched: Touched | undefined;
}

/** Joins what the reporters have touched. It is undefined if any of them may have touched more. */
function touchedBy({ reports, wasCutOff }: JobTally): Touched | undefined {
  const parts = reports.flatMap(({ touched }) => touched ?? []);
  const isUntold = reports.some(({ pointsStored, touched }) => pointsStored > 0 && !touched);
  if (parts.length === 0 || isUntold || wasCutOff) return undefined;
  const namesDevices = parts.every(({ deviceIds }) => deviceIds);
  return {
    from: Math.min(...parts.map(({ from }) => from)),
    to: Math.max(...parts.map(({ to }) => to)),
    deviceIds: namesDevices ? [...new Set(parts.flatMap((p) => p.deviceIds ?? []))] : undefined,
  };
}

const storedUntilMs = ({ reports }: JobTally): number =>
  reports.find(({ pointsStored }) => pointsStored > 0)?.activeAtMs ?? -Infinity;

/** Whether a later job is done in full, and is known to span a cancelled one's range and devices. */
function replaces(later: JobTally, cancelled: JobTally): boolean {
  const { state, deadLetters } = later.summary;
  if (state !== 'done' || deadLetters > 0) return false;
  if (storedUntilMs(later) <= storedUntilMs(cancelled)) return false;
  const [wide, part] = [touchedBy(later), touchedBy(cancelled)];
  if (!wide || !part?.deviceIds || wide.from > part.from || wide.to < part.to) return false;
  return part.deviceIds.every((id) => wide.deviceIds?.includes(id));
}

/** Gives the named jobs that are unfinished, or were cancelled after storing points and not put right. */
export function unsettledJobs(jobs: readonly JobTally[]): UnsettledJob[] {
  const isUnsettled = (job: JobTally): boolean => {
    const { summary, reports } = job;
    if (summary.state !== 'cancelled') return summary.id !== UNNAMED_JOB && isUnfinished(summary);
    if (reports.some(({ reporter }) => reporter === SETTLED_BY_HAND)) return false;
    return summary.pointsStored > 0 && !jobs.some((later) => replaces(later, job));
  };
  return jobs.filter(isUnsettled).map((job) => ({ ...job.summary, touched: touchedBy(job) }));
}
