import type { Zone } from './zone';

/**
 * The edges of one resolution's windows, in epoch minutes. They follow the local clock, so a day
 * may have 23 or 25 hours. A repeated hour makes windows of its own at an hour or less, and
 * lengthens the longer ones. Every edge is also an edge of each length that divides this one.
 */
export class Windows {
  private lastStart = 0;
  private lastEnd = 0;

  constructor(
    readonly lengthMinutes: number,
    private readonly zone: Zone | undefined,
  ) {}

  /** The start of the window that holds `minute`. */
  start(minute: number): number {
    this.locate(minute);
    return this.lastStart;
  }

  /** The end of the window that holds `minute`, which is the start of the next. */
  end(minute: number): number {
    this.locate(minute);
    return this.lastEnd;
  }

  private locate(time: number): void {
    if (time >= this.lastStart && time < this.lastEnd) return;
    const minute = Math.floor(time);
    const offset = this.offsetAt(minute);
    let start = this.labelOf(minute) * this.lengthMinutes - offset;
    let end = start + this.lengthMinutes;
    if (this.offsetAt(start - 1) !== offset || this.offsetAt(end) !== offset) {
      for (start = minute; !this.isEdge(start);) start--;
      for (end = minute + 1; !this.isEdge(end);) end++;
    }
    this.lastStart = start;
    this.lastEnd = end;
  }

  private isEdge(minute: number): boolean {
    if (this.labelOf(minute) !== this.labelOf(minute - 1)) return true;
    return this.lengthMinutes <= 60 && (minute + this.offsetAt(minute)) % this.lengthMinutes === 0;
  }

  private labelOf(minute: number): number {
    return Math.floor((minute + this.offsetAt(minute)) / this.lengthMinutes);
  }

  private offsetAt(minute: number): number {
    return this.zone?.offsetAt(minute) ?? 0;
  }
}
