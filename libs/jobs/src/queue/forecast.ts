// The one model of the queue, from which every time left comes. It plays the queue forward by the
// rules that the worker follows, and knows nothing of clocks, Pub/Sub or InfluxDB.
import { BACKFILL_RATE_SHARE } from '#leaky-bucket';

export interface QueuedJob {
  readonly id: string;
  /** Its unwritten points in the worker. Jobs that have some share the backfill rate equally. */
  readonly heldPoints: number;
  /** Its points that are still in Pub/Sub. */
  readonly pointsToCome: number;
  /** Pub/Sub delivers none of those until the jobs before it have had all of theirs. */
  readonly isBehind: boolean;
}

export interface Queue {
  /** The points a second that can be written, and how many of them may be backfill. */
  readonly rate: number;
  readonly backfillRate: number;
  /** The live points that wait, in the worker or in Pub/Sub. */
  readonly livePoints: number;
  /** The live points that are expected in each of the next 60 seconds, and in every minute after. */
  readonly liveAhead: readonly number[];
  /** With no spillway, live messages wait in Pub/Sub until the backfill before them is pulled. */
  readonly liveIsBehind: boolean;
  /** In the order in which they were published. */
  readonly jobs: readonly QueuedJob[];
}

export interface Forecast {
  /** Until nothing waits. It is Infinity if live traffic alone fills the rate. */
  readonly seconds: number;
  readonly secondsByJob: ReadonlyMap<string, number>;
}

/** Beyond this, the model steps by whole minutes, over which live traffic evens out. */
const BY_THE_SECOND = 120;
/** Each of those steps is this share of the time so far, which bounds their number. */
const STEP_SHARE = 0.05;
const LONGEST_SECONDS = 10 * 365 * 86_400;
const NO_POINTS = 1e-6;

/** The backfill of all jobs, as it is written. */
class Backfill {
  private writing: { id: string; held: number; toCome: number; isBehind: boolean }[];
  private readonly behind: Backfill['writing'];

  constructor(jobs: readonly QueuedJob[]) {
    const all = jobs.map(({ id, heldPoints, pointsToCome, isBehind }) => ({
      id,
      held: heldPoints,
      toCome: pointsToCome,
      isBehind: isBehind && pointsToCome > 0,
    }));
    this.writing = all.filter(({ held, isBehind }) => held > 0 || !isBehind);
    this.behind = all.filter(({ isBehind }) => isBehind).reverse();
  }

  get isDone(): boolean {
    return this.writing.length + this.behind.length === 0;
  }

  get isAllPulled(): boolean {
    return this.behind.length === 0 && !this.isBeingPulled;
  }

  private get isBeingPulled(): boolean {
    return this.writing.some(({ toCome, isBehind }) => !isBehind && toCome > NO_POINTS);
  }

  /** Writes up to `most` points, and tells how many. `onEnd` learns how many were written by then. */
  write(most: number, onEnd: (id: string, written: number) => void): number {
    let written = 0;
    while (most - written > NO_POINTS && !this.isDone) {
      if (!this.isBeingPulled) this.pullNextJob();
      const share = (most - written) / this.writing.length;
      const leftOf = (job: Backfill['writing'][number]): number =>
        job.held + (job.isBehind ? 0 : job.toCome);
      // The smallest go first, so that each ends at the point where it has had its equal share.
      const round = this.writing.sort((a, b) => leftOf(a) - leftOf(b));
      this.writing = [];
      for (const [place, job] of round.entries()) {
        const points = Math.min(share, leftOf(job));
        if (points < leftOf(job)) this.writing.push(job);
        else if (!job.isBehind) onEnd(job.id, written + points * (round.length - place));
        // Room that is freed in the worker is filled from Pub/Sub at once.
        const pulled = job.isBehind ? 0 : Math.min(points, job.toCome);
        job.toCome -= pulled;
        job.held -= points - pulled;
        written += points;
      }
    }
    return written;
  }

  private pullNextJob(): void {
    const next = this.behind.pop();
    if (!next) return;
    next.isBehind = false;
    if (!this.writing.includes(next)) this.writing.push(next);
  }
}

/** Live points go first, but backfill is sure of its share. Paused backfill is left out. */
export function forecast(queue: Queue): Forecast {
  const { rate, backfillRate, liveAhead, liveIsBehind } = queue;
  const backfill = new Backfill(backfillRate > 0 ? queue.jobs : []);
  const liveRate = liveAhead.reduce((sum, points) => sum + points, 0) / liveAhead.length;
  const secondsByJob = new Map<string, number>();
  let live = queue.livePoints;
  if (live === 0 && backfill.isDone) return { seconds: 0, secondsByJob };

  for (let now = 0; now < LONGEST_SECONDS;) {
    const step = now < BY_THE_SECOND ? 1 : 60 * Math.ceil((now * STEP_SHARE) / 60);
    const arriving = step === 1 ? liveAhead[now % liveAhead.length] : liveRate * step;
    const room = rate * step;
    const ready = liveIsBehind && !backfill.isAllPulled ? 0 : live + arriving;
    const granted = Math.min(
      backfillRate * step,
      Math.max(BACKFILL_RATE_SHARE * room, room - ready),
    );
    let backfillEnd = 0;
    const written = backfill.write(granted, (id, writtenByThen) => {
      backfillEnd = Math.max(backfillEnd, writtenByThen / granted);
      secondsByJob.set(id, now + (step * writtenByThen) / granted);
    });
    const left = live + arriving - Math.min(ready, room - written);
    if (backfill.isDone && left < NO_POINTS) {
      const liveEnd = live > 0 ? (live + written) / (room - arriving) : 0;
      return { seconds: now + step * Math.max(backfillEnd, liveEnd), secondsByJob };
    }
    live = left;
    now += step;
  }
  return { seconds: Infinity, secondsByJob };
}
