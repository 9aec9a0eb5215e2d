import { hash32 } from '#common';

/** This many are enough, since a flooding device comes so often that it keeps its slot. */
const SLOTS = 1 << 12;

/**
 * Counts each device's points per minute of publish time, in a table of fixed size. A count that
 * loses its slot starts again, so a flood may go on a little longer, but no quiet device is taken for one.
 */
export class FloodCounter {
  private readonly owners = new Uint32Array(SLOTS);
  private readonly counts = new Float64Array(SLOTS);

  constructor(private readonly pointsPerMinute: number) {}

  /** Adds the points, and tells whether the device is now over its limit for that minute. */
  floods(deviceId: string, publishMinute: number, points: number): boolean {
    const hash = hash32(deviceId, Math.imul(publishMinute, 0x9e3779b1));
    const slot = hash & (SLOTS - 1);
    this.counts[slot] = (this.owners[slot] === hash ? this.counts[slot] : 0) + points;
    this.owners[slot] = hash;
    return this.counts[slot] > this.pointsPerMinute;
  }
}
