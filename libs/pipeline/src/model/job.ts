import type { Outcome } from './stats';

/** The id of the job that takes all backfill which names none. */
export const UNNAMED_JOB = '';

/** The attribute that may give a job's number of messages. */
export const JOB_TOTAL_ATTRIBUTE = 'sluice-job-total';

export interface JobCounts {
  /** This includes the messages that held nothing to store, so that the counts reach the total. */
  messagesStored: number;
  pointsStored: number;
  deadLetters: number;
  messagesCancelled: number;
}

/** One worker's part in a re-collection. */
export class Job {
  readonly counts: JobCounts = {
    messagesStored: 0,
    pointsStored: 0,
    deadLetters: 0,
    messagesCancelled: 0,
  };
  heldMessages = 0;
  /** The written parts of the held messages, as a number of messages. Large ones end only now and then. */
  messagesUnderWay = 0;
  /** Its part of the backfill lane's capacity. */
  pointsInBucket = 0;
  /** The points decoded since it was last at rest, which tell a small job from a large one. */
  pointsSeen = 0;
  /** The size of its latest message, which is the best guess at one that is not decoded. */
  latestPoints = 0;

  constructor(readonly id: string) {}

  see(points: number): void {
    this.pointsSeen += points;
    this.latestPoints = points;
  }

  /** Counts the end of a held message. One that is spilled or returned will come again. */
  count(outcome: Outcome, shareWritten: number): void {
    this.heldMessages--;
    this.messagesUnderWay = this.heldMessages > 0 ? this.messagesUnderWay - shareWritten : 0;
    if (outcome === 'dead-lettered') this.counts.deadLetters++;
    else if (outcome === 'cancelled') this.counts.messagesCancelled++;
    else if (outcome !== 'spilled' && outcome !== 'returned') this.counts.messagesStored++;
  }
}
