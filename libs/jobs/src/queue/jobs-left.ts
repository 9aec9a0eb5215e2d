import { IDLE_AFTER_MS } from '../summary';
import type { QueuedJob } from './forecast';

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
