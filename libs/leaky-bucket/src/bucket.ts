import type { Demand, Lane } from './allowance';
import { LaneQueue, type QueuedRun, type TakenSlice } from './lane-queue';
import { SharedLane } from './shared-lane';

/** Backfill is sure of this share of the rate, however much live data waits. */
export const BACKFILL_RATE_SHARE = 0.2;

/**
 * The points that wait for allowance, in two lanes. Live goes first; backfill is sure of a fifth.
 * A device whose points are out is busy until they are released, so that its writes never overlap.
 */
export class Bucket<P extends QueuedRun> {
  private readonly lanes = { live: new LaneQueue<P>(), backfill: new SharedLane<P>() };
  private readonly busy = new Set<string>();
  private owedToBackfill = 0;

  get points(): number {
    return this.lanes.live.points + this.lanes.backfill.points;
  }

  get readyPoints(): number {
    return this.lanes.live.readyPoints + this.lanes.backfill.readyPoints;
  }

  pointsIn(lane: Lane): number {
    return this.lanes[lane].points;
  }

  readyIn(lane: Lane): number {
    return this.lanes[lane].readyPoints;
  }

  /** What each lane could put into a request of `most` points. */
  demand(most: number, mostBackfill = Infinity): Demand {
    const backfill = Math.min(this.readyIn('backfill'), mostBackfill);
    const reserved = Math.min(backfill, Math.floor(most * BACKFILL_RATE_SHARE));
    const live = Math.min(this.readyIn('live'), most - reserved);
    return { live, backfill: Math.min(backfill, most - live) };
  }

  add(run: P): void {
    if (run.cutShort) return;
    this.lanes[run.lane].add(run, this.busy.has(run.deviceId));
  }

  take(most: number, mostBackfill = Infinity): TakenSlice<P>[] {
    const { live, backfill } = this.lanes;
    const slices: TakenSlice<P>[] = [];
    // Backfill is owed its share of each grant. Fractions of a point are carried over to the next
    // one, and so is what it could not take because its devices had writes open.
    const owed = backfill.points > 0 ? this.owedToBackfill + most * BACKFILL_RATE_SHARE : 0;
    const reserved = Math.min(Math.floor(owed + 1e-9), backfill.readyPoints, most, mostBackfill);
    const liveTaken = live.take(most - reserved, slices);
    const backfillTaken = backfill.take(Math.min(most - liveTaken, mostBackfill), slices);
    this.owedToBackfill = Math.min(Math.max(0, owed - backfillTaken), most);
    this.setBusy(slices, true);
    return slices;
  }

  /** Call when the writing of one `take` has ended. */
  release(slices: readonly TakenSlice<P>[]): void {
    this.setBusy(slices, false);
  }

  discard(unwanted: (run: P) => boolean): void {
    this.lanes.live.discard(unwanted);
    this.lanes.backfill.discard(unwanted);
  }

  private setBusy(slices: readonly TakenSlice<P>[], busy: boolean): void {
    for (const { run } of slices) {
      if (busy) this.busy.add(run.deviceId);
      else this.busy.delete(run.deviceId);
      this.lanes.live.setBlocked(run.deviceId, busy);
      this.lanes.backfill.setBlocked(run.deviceId, busy);
    }
  }
}
