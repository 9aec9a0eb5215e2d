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

/** The moments that matter in the backfill, each as the number of its points written by then. */
interface Milestones {
  /** Each job's end, the earliest first. */
  readonly ends: readonly { readonly id: string; readonly points: number }[];
  /** The last of the backfill has left Pub/Sub. */
  readonly allPulled: number;
}

/**
 * The order of the jobs does not depend on the rate. In each round, every job that has points in the
 * worker writes one of them, and the room that this frees is filled from Pub/Sub at once.
 */
function milestonesOf(jobs: readonly QueuedJob[]): Milestones {
  let pulledInRound = jobs.reduce(
    (last, job) => Math.max(last, job.isBehind ? 0 : job.pointsToCome),
    0,
  );
  // A job writes what it holds, drops out until the rest is pulled, and then writes that.
  const changes = jobs.flatMap(({ id, heldPoints, pointsToCome, isBehind }) => {
    const waits = isBehind && pointsToCome > 0;
    const resumes = waits ? Math.max(heldPoints, pulledInRound) : heldPoints;
    if (waits) pulledInRound += pointsToCome;
    return [
      { round: heldPoints, writers: -1 },
      { round: resumes, writers: 1 },
      { round: resumes + pointsToCome, writers: -1, id },
    ];
  });
  changes.push({ round: pulledInRound, writers: 0 });

  const ends: { id: string; points: number }[] = [];
  let [round, writers, points, allPulled] = [0, jobs.length, 0, 0];
  for (const change of changes.sort((a, b) => a.round - b.round)) {
    points += (change.round - round) * writers;
    round = change.round;
    writers += change.writers;
    if (change.id !== undefined) ends.push({ id: change.id, points });
    if (round === pulledInRound) allPulled = points;
  }
  return { ends, allPulled };
}

/** Live points go first, but backfill is sure of its share. Paused backfill is left out. */
export function forecast(queue: Queue): Forecast {
  const { rate, backfillRate, liveAhead, liveIsBehind } = queue;
  const { ends, allPulled } = milestonesOf(backfillRate > 0 ? queue.jobs : []);
  const backfill = ends.at(-1)?.points ?? 0;
  const liveRate = liveAhead.reduce((sum, points) => sum + points, 0) / liveAhead.length;
  const secondsByJob = new Map<string, number>();
  let [live, written] = [queue.livePoints, 0];
  if (live + backfill === 0) return { seconds: 0, secondsByJob };

  for (let now = 0; now < LONGEST_SECONDS;) {
    const step = now < BY_THE_SECOND ? 1 : 60 * Math.ceil((now * STEP_SHARE) / 60);
    const arriving = step === 1 ? liveAhead[now % liveAhead.length] : liveRate * step;
    const room = rate * step;
    const ready = liveIsBehind && allPulled - written > NO_POINTS ? 0 : live + arriving;
    const granted = Math.min(
      backfillRate * step,
      Math.max(BACKFILL_RATE_SHARE * room, room - ready),
    );
    for (let next = secondsByJob.size; next < ends.length; next++) {
      const { id, points } = ends[next];
      if (points - written > granted + NO_POINTS) break;
      secondsByJob.set(id, now + (step * (points - written)) / granted);
    }
    const taken = Math.min(granted, backfill - written);
    const liveLeft = live + arriving - Math.min(ready, room - taken);
    if (secondsByJob.size === ends.length && liveLeft < NO_POINTS) {
      const backfillEnd = taken > 0 ? taken / granted : 0;
      const liveEnd = live > 0 ? (live + taken) / (room - arriving) : 0;
      return { seconds: now + step * Math.max(backfillEnd, liveEnd), secondsByJob };
    }
    live = liveLeft;
    written += taken;
    now += step;
  }
  return { seconds: Infinity, secondsByJob };
}
