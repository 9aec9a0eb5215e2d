import type { Lane } from '#leaky-bucket';
import { isLargerThan } from '#readings';
import type { HeldMessage } from './held-message';

const MIB = 1024 * 1024;
/** Neither lane may take the whole bucket, or the other could not move. */
const LANE_SHARE = 0.8;
/** A job is small up to this share of its lane. */
const SMALL_JOB_SHARE = 0.2;
/**
 * The memory that the bucket may take for each point of its capacity. A plain point takes 16 bytes,
 * so this limit is met first only by messages with many series, long tags or many fields.
 */
const BYTES_PER_POINT = 128;
const FEWEST_BYTES = 16 * MIB;
/** Decoding a body over this size can take a large part of the worker's memory for a moment. */
const LARGE_BODY_BYTES = MIB;

type ByLane = Record<Lane, number>;

interface Size {
  points: number;
  bytes: number;
}

export function sizeOf(messages: readonly HeldMessage[]): Size {
  return {
    points: messages.reduce((sum, { points }) => sum + points, 0),
    bytes: messages.reduce((sum, { decodedBytes }) => sum + decodedBytes, 0),
  };
}

/** Decides whether the bucket has room for a message, counting both its points and its memory. */
export class Capacity {
  readonly points: ByLane = { live: 0, backfill: 0 };
  /** The most that a small job has. */
  readonly smallJob: Readonly<Size>;
  private readonly bytes: ByLane = { live: 0, backfill: 0 };
  private readonly mostBytes: number;

  constructor(readonly mostPoints: number) {
    this.mostBytes = Math.max(mostPoints * BYTES_PER_POINT, FEWEST_BYTES);
    const ofLane = (most: number): number => Math.round(most * LANE_SHARE * SMALL_JOB_SHARE);
    this.smallJob = { points: ofLane(mostPoints), bytes: ofLane(this.mostBytes) };
  }

  /** An empty lane takes any message, so that one larger than the whole bucket still goes through. */
  fits({ lane, points, decodedBytes, overdraws }: HeldMessage): boolean {
    if (this.points[lane] === 0 || overdraws) return true;
    return (
      points <= roomIn(lane, this.points, this.mostPoints) &&
      decodedBytes <= roomIn(lane, this.bytes, this.mostBytes)
    );
  }

  /** What must leave the backfill lane for all of these to fit. It is negative if room is to spare. */
  lackingFor(messages: readonly HeldMessage[]): Size {
    const { points, bytes } = sizeOf(messages);
    return {
      points: points - roomIn('backfill', this.points, this.mostPoints),
      bytes: bytes - roomIn('backfill', this.bytes, this.mostBytes),
    };
  }

  /** Such a message is kept to the backfill lane, so that only one of them is held at a time. */
  isOversize({ decodedBytes }: HeldMessage): boolean {
    return decodedBytes > this.mostBytes * LANE_SHARE;
  }

  /** There is not memory enough to decode a large body while an oversize message is held. */
  mayDecode({ delivery }: HeldMessage): boolean {
    const holdsOversize = this.bytes.backfill > this.mostBytes * LANE_SHARE;
    return !holdsOversize || !isLargerThan(delivery, LARGE_BODY_BYTES);
  }

  take({ lane, job, points, decodedBytes }: HeldMessage): void {
    if (job) job.pointsInBucket += points;
    this.points[lane] += points;
    this.bytes[lane] += decodedBytes;
  }

  release({ lane, job, points, decodedBytes }: HeldMessage): void {
    if (job) job.pointsInBucket -= points;
    this.points[lane] -= points;
    this.bytes[lane] -= decodedBytes;
  }
}

/** Even an oversize message in the other lane leaves this lane its fifth. */
function roomIn(lane: Lane, used: ByLane, capacity: number): number {
  const share = capacity * LANE_SHARE;
  const other = Math.min(share, used[lane === 'live' ? 'backfill' : 'live']);
  return Math.min(share, capacity - other) - used[lane];
}
