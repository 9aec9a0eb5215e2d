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

interface Size {
  points: number;
  bytes: number;
}

/** Decides whether the bucket has room for a message, counting both its points and its memory. */
export class Capacity {
  readonly most: Readonly<Size>;
  private readonly used: Record<Room, Size> = {
    live: { points: 0, bytes: 0 },
    backfill: { points: 0, bytes: 0 },
    reserve: { points: 0, bytes: 0 },
  };

  constructor(points: number) {
    this.most = { points, bytes: Math.max(points * BYTES_PER_POINT, FEWEST_BYTES) };
  }

  get holdsOversize(): boolean {
    return this.used.backfill.bytes > this.most.bytes * LANE_SHARE;
  }

  pointsIn(lane: Lane): number {
    const { live, backfill, reserve } = this.used;
    return lane === 'live' ? live.points : backfill.points + reserve.points;
  }

  isSmall({ pointsSeen }: Job): boolean {
    return pointsSeen <= Math.round(this.most.points * LANE_SHARE * RESERVE_SHARE);
  }

  /** Such a message is kept to the backfill lane, so that only one of them is held at a time. */
  isOversize({ decodedBytes }: HeldMessage): boolean {
    return decodedBytes > this.most.bytes * LANE_SHARE;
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
    if (this.used[lane].points === 0 || this.fitsIn(lane, message)) return lane;
    return job && this.isSmall(job) && this.fitsIn('reserve', message) ? 'reserve' : undefined;
  }

  private fitsIn(room: Room, { points, decodedBytes }: HeldMessage): boolean {
    return points <= this.free(room, 'points') && decodedBytes <= this.free(room, 'bytes');
  }

  /** Even an oversize message in the other lane leaves a lane its fifth. */
  private free(room: Room, unit: keyof Size): number {
    const { live, backfill, reserve } = this.used;
    const capacity = this.most[unit];
    const largestLane = capacity * LANE_SHARE;
    const otherLane = room === 'live' ? backfill[unit] + reserve[unit] : live[unit];
    const lane = Math.min(largestLane, capacity - Math.min(largestLane, otherLane));
    const reserved = Math.round(lane * RESERVE_SHARE);
    if (room === 'live') return lane - live[unit];
    return room === 'reserve' ? reserved - reserve[unit] : lane - reserved - backfill[unit];
  }

  private account({ room, job, points, decodedBytes }: HeldMessage, sign: 1 | -1): void {
    if (!room) return;
    if (job) job.pointsInBucket += sign * points;
    this.used[room].points += sign * points;
    this.used[room].bytes += sign * decodedBytes;
  }
}
