import { IDLE_AFTER_MS, type UnfinishedJob } from '../summary';
import type { QueuedJob } from './forecast';

export interface JobLeft extends QueuedJob {
  readonly hasTotal: boolean;
  /** The count of what is to come is that of its spilled points. */
  readonly isSpilled: boolean;
}

interface BackfillLane {
  readonly heldPoints: number;
  /** How long ago the oldest of them was published. */
  readonly oldestAgeMs: number;
  readonly spillwayHasBacklog: boolean;
}

/** Gives this worker's part of each job that has points left, in the order of the queue. */
export function jobsLeft(jobs: readonly UnfinishedJob[], lane: BackfillLane): JobLeft[] {
  const sizes = jobs.flatMap(({ pointsPerMessage }) => pointsPerMessage ?? []);
  const usualSize = sizes.reduce((sum, size) => sum + size / sizes.length, 0) || 1;
  const heldOf = (job: UnfinishedJob): number =>
    job.messagesHeldHere * (job.pointsPerMessage ?? usualSize);
  // The lane's count is exact, so the jobs' counts of messages only share it out.
  const scale = lane.heldPoints / jobs.reduce((sum, job) => sum + heldOf(job), 0);
  const workers = jobs.reduce((most, job) => Math.max(most, job.workers), 1);

  const leftOf = (job: UnfinishedJob): JobLeft => {
    const { id, quietMs, messagesToCome, pointsPerMessage } = job;
    const isQuiet = quietMs >= IDLE_AFTER_MS;
    const isAllBack = job.pointsInSpillway === 0 && job.isReturning;
    const isSpilled = lane.spillwayHasBacklog && (job.pointsInSpillway > 0 || isAllBack);
    const isUnseen = pointsPerMessage === undefined && job.workers === 0 && lane.heldPoints > 0;
    const isBehind = isUnseen || (isSpilled && (isQuiet || !job.isReturning));
    // A job that was last heard of before the head of the queue was published has been given up.
    const isAwaited = !isQuiet || (isBehind && quietMs < lane.oldestAgeMs + IDLE_AFTER_MS);
    const spilled = isSpilled ? job.pointsInSpillway : 0;
    const toCome =
      messagesToCome === undefined ? spilled : messagesToCome * (pointsPerMessage ?? usualSize);
    return {
      id,
      heldPoints: heldOf(job) > 0 ? heldOf(job) * scale : 0,
      pointsToCome: isAwaited ? toCome / workers : 0,
      isBehind,
      hasTotal: messagesToCome !== undefined,
      isSpilled,
    };
  };
  return jobs.map(leftOf).filter((job) => job.heldPoints + job.pointsToCome > 0);
}
