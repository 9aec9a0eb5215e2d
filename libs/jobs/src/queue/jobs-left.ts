import type { LaneStats } from '#pipeline';
import { IDLE_AFTER_MS, isOpen, type JobTally, sumOf } from '../tally';
import type { JobTracker } from '../tracker';
import type { QueuedJob } from './forecast';

export interface JobLeft extends QueuedJob {
  readonly hasTotal: boolean;
  /** The count of what is to come is that of its spilled points. */
  readonly isSpilled: boolean;
}

/** The points of a lane that the worker holds and has yet to write. */
export const unwrittenIn = (lane: LaneStats): number => lane.queuedPoints + lane.waitingPoints;

/** Gives this worker's part of each job that has points left, in the order of the queue. */
export function jobsLeft(
  tracker: JobTracker,
  lane: LaneStats,
  spillwayHasBacklog: boolean,
): JobLeft[] {
  // A job that is not being held was last active when it joined the queue.
  const jobs = [...tracker.tallies().values()]
    .filter(({ summary }) => isOpen(summary) || summary.state === 'idle')
    .sort((a, b) => b.quietMs - a.quietMs);
  const workers = jobs.reduce((most, { atWork }) => Math.max(most, atWork.length), 1);
  // What was last heard of well before the head of the queue was published is no longer in the queue.
  const queuedWithinMs = lane.oldestPublishAgeMs + IDLE_AFTER_MS;

  const pointsPerMessage = ({
    summary: { id, pointsStored, messagesStored },
  }: JobTally): number | undefined =>
    tracker.partIn(id)?.pointsPerMessage ??
    (messagesStored > 0 ? pointsStored / messagesStored : undefined);
  const sizes = jobs.flatMap((job) => pointsPerMessage(job) ?? []);
  const usualSize = sumOf(sizes, (size) => size / sizes.length) || 1;
  const heldOf = (job: JobTally): number => {
    const { heldMessages = 0, messagesUnderWay = 0 } = tracker.partIn(job.summary.id) ?? {};
    return Math.max(0, heldMessages - messagesUnderWay) * (pointsPerMessage(job) ?? usualSize);
  };
  // The lane's count is exact, so the jobs' counts of messages only share it out.
  const scale = unwrittenIn(lane) / (sumOf(jobs, heldOf) || 1);

  const leftOf = (job: JobTally): JobLeft => {
    const { id, messagesTotal } = job.summary;
    const size = pointsPerMessage(job);
    const isQuiet = job.quietMs >= IDLE_AFTER_MS;
    const isReturning = tracker.partIn(id)?.isReturning ?? false;
    const spilled = sumOf(job.reports, ({ activeAtMs, pointsInSpillway }) =>
      job.nowMs - activeAtMs < queuedWithinMs ? pointsInSpillway : 0,
    );
    const isSpilled = spillwayHasBacklog && (spilled > 0 || (spilled === 0 && isReturning));
    const isUnseen = size === undefined && job.atWork.length === 0 && unwrittenIn(lane) > 0;
    const isBehind = isUnseen || (isSpilled && (isQuiet || !isReturning));
    const isAwaited = !isQuiet || (isBehind && job.quietMs < queuedWithinMs);
    let toCome = isSpilled ? spilled : 0;
    if (messagesTotal !== null) {
      toCome = Math.max(0, messagesTotal - job.messagesSeen) * (size ?? usualSize);
    }
    return {
      id,
      heldPoints: heldOf(job) * scale,
      pointsToCome: isAwaited ? toCome / workers : 0,
      isBehind,
      hasTotal: messagesTotal !== null,
      isSpilled,
    };
  };
  return jobs.map(leftOf).filter((job) => job.heldPoints + job.pointsToCome > 0);
}
