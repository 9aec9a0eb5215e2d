import type { Run } from '#readings';
import type { Outcome } from './stats';

/** The id of the job that takes all backfill which names none. */
export const UNNAMED_JOB = '';

/** A job remembers its devices only while there are this few. */
const MOST_DEVICES = 20;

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
  /** The points that this worker has spilled, less those that it has taken back. */
  pointsInSpillway = 0;
  /** Its turn in the spillway has come, since some of its points have been taken back. */
  isReturning = false;
  /** The minutes and devices of all that has been decoded. The unnamed job does not keep them. */
  touched: { from: number; to: number; deviceIds: Set<string> | undefined } | undefined;
  private readonly decoded = { messages: 0, points: 0 };

  constructor(readonly id: string) {}

  /** It is undefined until a message has been decoded. */
  get pointsPerMessage(): number | undefined {
    return this.decoded.messages > 0 ? this.decoded.points / this.decoded.messages : undefined;
  }

  /** Notes a message that has been decoded. */
  see(points: number, runs: readonly Run[]): void {
    this.pointsSeen += points;
    this.latestPoints = points;
    this.decoded.messages++;
    this.decoded.points += points;
    if (this.id === UNNAMED_JOB) return;
    for (const { minutes, series } of runs) {
      if (minutes.length === 0) continue;
      const touched = (this.touched ??= { from: Infinity, to: -Infinity, deviceIds: new Set() });
      touched.from = Math.min(touched.from, minutes[0]);
      touched.to = Math.max(touched.to, minutes[minutes.length - 1] + 1);
      touched.deviceIds?.add(series.deviceId);
      if ((touched.deviceIds?.size ?? 0) > MOST_DEVICES) touched.deviceIds = undefined;
    }
  }

  takeBack(points: number): void {
    this.pointsInSpillway -= points;
    this.isReturning = true;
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
