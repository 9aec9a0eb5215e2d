import { LaneQueue, type QueuedRun, type TakenSlice, TURN_POINTS } from './lane-queue';

/** A job that was passed over while its devices had writes open may make up this many points. */
const MOST_POINTS_BEHIND = 4 * TURN_POINTS;

interface Share<P extends QueuedRun> {
  readonly queue: LaneQueue<P>;
  /** The points that the job has been given. Only the differences between jobs matter. */
  served: number;
}

/** The backfill lane: a queue for each job that has points in it, and an equal share for each. */
export class SharedLane<P extends QueuedRun> {
  private readonly shares = new Map<P['job'], Share<P>>();
  private mostServed = 0;

  get points(): number {
    let points = 0;
    for (const { queue } of this.shares.values()) points += queue.points;
    return points;
  }

  get readyPoints(): number {
    let points = 0;
    for (const { queue } of this.shares.values()) points += queue.readyPoints;
    return points;
  }

  add(run: P, blocked: boolean): void {
    let share = this.shares.get(run.job);
    if (!share) {
      share = { queue: new LaneQueue(), served: this.mostServed };
      this.shares.set(run.job, share);
    }
    share.queue.add(run, blocked);
  }

  /** Moves up to `most` points into `slices`, always from the job that has had the fewest. */
  take(most: number, slices: TakenSlice<P>[]): number {
    const { size } = this.shares;
    const portion = size > 1 ? Math.min(Math.ceil(most / size), TURN_POINTS) : most;
    let left = most;
    for (let share = this.next(); share && left > 0; share = this.next()) {
      const taken = share.queue.take(Math.min(left, portion), slices);
      share.served = Math.max(share.served, this.mostServed - MOST_POINTS_BEHIND) + taken;
      this.mostServed = Math.max(this.mostServed, share.served);
      left -= taken;
    }
    this.dropEmpty();
    return most - left;
  }

  discard(unwanted: (run: P) => boolean): void {
    for (const { queue } of this.shares.values()) queue.discard(unwanted);
    this.dropEmpty();
  }

  setBlocked(deviceId: string, blocked: boolean): void {
    if (this.shares.size === 0) return;
    for (const { queue } of this.shares.values()) queue.setBlocked(deviceId, blocked);
  }

  private next(): Share<P> | undefined {
    let next: Share<P> | undefined;
    for (const share of this.shares.values()) {
      if (share.queue.readyPoints > 0 && (!next || share.served < next.served)) next = share;
    }
    return next;
  }

  private dropEmpty(): void {
    for (const [job, { queue }] of this.shares) if (queue.points === 0) this.shares.delete(job);
  }
}
