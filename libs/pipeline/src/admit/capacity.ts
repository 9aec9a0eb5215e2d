import type { Lane } from '#leaky-bucket';
import { isLargerThan } from '#readings';
import type { HeldMessage } from '../model/held-message';
import type { Job } from '../model/job';

const MIB = 1024 * 1024;
/** Neither lane may take the whole bucket, or the other could not move. */
const LANE_SHARE = 0.8;
/** This share of the backfill lane is kept for small jobs, and a job is small if it fits in there. */
const RESERVE_SHARE = 0.2;
/**
 * The memory that the bucket may take for each point of its capacity. A plain point takes 16 bytes,
 * so this limit is met first only by messages with many series, long tags or many fields.
 */
const BYTES_PER_POINT = 128;
const FEWEST_BYTES = 16 * MIB;
/** Decoding a body over this size can take a large part of the worker's memory for a moment. */
const LARGE_BODY_BYTES = MIB;

type Room = Lane | 'reserve';

/** How much of one measure, points or bytes, each room of the bucket uses. */
class Budget {
  readonly largestLane: number;
  live = 0;
  backfill = 0;
  reserve = 0;

  constructor(readonly most: number) {
    this.largestLane = Math.floor(most * LANE_SHARE);
  }

  /** Even an oversize message in the other lane leaves a lane its fifth. */
  freeIn(room: Room): number {
    const { most, largestLane, live, backfill, reserve } = this;
    const otherLane = room === 'live' ? backfill + reserve : live;
    const lane = Math.min(largestLane, most - Math.min(largestLane, otherLane));
    if (room === 'live') return lane - live;
    const reserved = Math.round(lane * RESERVE_SHARE);
    return room === 'reserve' ? reserved - reserve : lane - reserved - backfill;
  }
}

/** Decides whether the bucket has room for a message, counting both its points and its memory. */
export class Capacity {
  private readonly points: Budget;
  private readonly bytes: Budget;

  constructor(readonly mostPoints: number) {
    this.points = new Budget(mostPoints);
    this.bytes = new Budget(Math.max(mostPoints * BYTES_PER_POINT, FEWEST_BYTES));
  }

  get holdsOversize(): boolean {
    return this.bytes.backfill > this.bytes.largestLane;
  }

  pointsIn(lane: Lane): number {
    const { live, backfill, reserve } = this.points;
    return lane === 'live' ? live : backfill + reserve;
  }

  isSmall({ pointsSeen }: Job): boolean {
    return pointsSeen <= Math.round(this.points.largestLane * RESERVE_SHARE);
  }

  /** Such a message is kept to the backfill lane, so that only one of them is held at a time. */
  isOversize({ decodedBytes }: HeldMessage): boolean {
    return decodedBytes > this.bytes.largestLane;
  }

  /** There is not memory enough to decode a large body while an oversize message is held. */
  mayDecode({ delivery }: HeldMessage): boolean {
    return !this.holdsOversize || !isLargerThan(delivery, LARGE_BODY_BYTES);
  }

  fits(message: HeldMessage): boolean {
    return this.roomFor(message) !== undefined;
  }

  take(message: HeldMessage): void {
    message.room = this.roomFor(message) ?? message.lane;
    this.account(message, 1);
  }

  /** Does nothing for a message that has no room. */
  release(message: HeldMessage): void {
    this.account(message, -1);
    message.room = undefined;
  }

  /** An empty lane takes any message, so that one larger than the whole bucket still goes through. */
  private roomFor(message: HeldMessage): Room | undefined {
    const { lane, job } = message;
    if (this.points[lane] === 0 || this.fitsIn(lane, message)) return lane;
    return job && this.isSmall(job) && this.fitsIn('reserve', message) ? 'reserve' : undefined;
  }

  private fitsIn(room: Room, { points, decodedBytes }: HeldMessage): boolean {
    return points <= this.points.freeIn(room) && decodedBytes <= this.bytes.freeIn(room);
  }

  private account({ room, job, points, decodedBytes }: HeldMessage, sign: 1 | -1): void {
    if (!room) return;
    if (job) job.pointsInBucket += sign * points;
    this.points[room] += sign * points;
    this.bytes[room] += sign * decodedBytes;
  }
}
