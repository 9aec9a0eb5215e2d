import type { Lane } from './allowance';

/** Some points of one device, which leave in order. */
export interface QueuedRun {
  readonly deviceId: string;
  readonly lane: Lane;
  /** Backfill with the same value here shares one part of the rate. */
  readonly job?: object;
  readonly points: number;
  /** A run that was given up on its way to the bucket does not enter it. */
  readonly cutShort?: boolean;
  /** The bucket keeps these two: how many points have left, and the device's next run in its queue. */
  taken: number;
  next: this | undefined;
}

/** Points `from` up to `to` of a run. */
export interface TakenSlice<P> {
  readonly run: P;
  readonly from: number;
  readonly to: number;
}

/** A device's turn is a day of minutes. Shorter turns would leave every message half written and unacked. */
export const TURN_POINTS = 1440;

interface DeviceQueue<P> {
  head: P | undefined;
  tail: P;
  points: number;
  turnLeft: number;
  blocked: boolean;
  inLine: boolean;
  behind: DeviceQueue<P> | undefined;
}

/** The live lane, or one job's backfill: a queue for each device, and a line in which the devices take turns. */
export class LaneQueue<P extends QueuedRun> {
  points = 0;
  /** The points of the devices that have no write open. */
  readyPoints = 0;
  private readonly devices = new Map<string, DeviceQueue<P>>();
  private first: DeviceQueue<P> | undefined;
  private last: DeviceQueue<P> | undefined;

  add(run: P, blocked: boolean): void {
    const queue = this.devices.get(run.deviceId);
    if (queue) {
      queue.tail.next = run;
      queue.tail = run;
      queue.points += run.points;
    } else {
      const fresh = {
        head: run,
        tail: run,
        points: run.points,
        turnLeft: TURN_POINTS,
        blocked,
        inLine: false,
        behind: undefined,
      };
      this.devices.set(run.deviceId, fresh);
      this.joinBack(fresh);
    }
    this.points += run.points;
    if (!blocked) this.readyPoints += run.points;
  }

  /** Moves up to `most` points into `slices`, and tells how many. */
  take(most: number, slices: TakenSlice<P>[]): number {
    let left = most;
    for (let queue = this.first; queue && left > 0; queue = this.first) {
      const run = queue.head;
      if (queue.blocked || !run) {
        this.leaveFront(queue);
        continue;
      }
      const from = run.taken;
      const count = Math.min(left, queue.turnLeft, run.points - from);
      run.taken += count;
      slices.push({ run, from, to: run.taken });
      left -= count;
      queue.points -= count;
      queue.turnLeft -= count;
      if (run.taken === run.points) {
        queue.head = run.next;
        run.next = undefined;
      }
      if (!queue.head) {
        this.leaveFront(queue);
        this.devices.delete(run.deviceId);
      } else if (queue.turnLeft === 0) {
        queue.turnLeft = TURN_POINTS;
        this.leaveFront(queue);
        this.joinBack(queue);
      }
    }
    this.points -= most - left;
    this.readyPoints -= most - left;
    return most - left;
  }

  /** Walks the whole lane. A queue that it empties leaves the line when it reaches the front. */
  discard(unwanted: (run: P) => boolean): void {
    for (const [deviceId, queue] of this.devices) {
      let run = queue.head;
      queue.head = undefined;
      while (run) {
        const { next } = run;
        run.next = undefined;
        if (unwanted(run)) {
          const points = run.points - run.taken;
          queue.points -= points;
          this.points -= points;
          if (!queue.blocked) this.readyPoints -= points;
        } else {
          if (queue.head) queue.tail.next = run;
          else queue.head = run;
          queue.tail = run;
        }
        run = next;
      }
      if (!queue.head) this.devices.delete(deviceId);
    }
  }

  setBlocked(deviceId: string, blocked: boolean): void {
    const queue = this.points > 0 ? this.devices.get(deviceId) : undefined;
    if (!queue || queue.blocked === blocked) return;
    queue.blocked = blocked;
    this.readyPoints += blocked ? -queue.points : queue.points;
    if (blocked || queue.inLine) return;
    // It was passed over at the front of the line, and gets that place back.
    queue.inLine = true;
    queue.behind = this.first;
    this.first = queue;
    this.last ??= queue;
  }

  private joinBack(queue: DeviceQueue<P>): void {
    queue.inLine = true;
    if (this.last) this.last.behind = queue;
    else this.first = queue;
    this.last = queue;
  }

  private leaveFront(queue: DeviceQueue<P>): void {
    this.first = queue.behind;
    if (!this.first) this.last = undefined;
    queue.behind = undefined;
    queue.inLine = false;
  }
}
