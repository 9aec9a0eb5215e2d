import type { Lane } from '#leaky-bucket';
import type { Decoded } from '#readings';
import type { SliceOf } from '#storage';
import type { HeldMessage, HeldRun } from './held-message';
import { cancel, forEachValue } from './overtaking';
import type { Room } from './room';

/** A `Claim` with its key and its entries in two maps. */
const CLAIM_BYTES = 320;

/** Where a message has readings of one series, and which of them were overtaken. */
interface Claim {
  readonly sequence: number;
  readonly first: number;
  readonly last: number;
  /** As `minute × fields + field`. */
  overtaken?: Set<number>;
}

/** What is kept of a decoded message that is not in the bucket. */
export interface Waiter {
  readonly message: HeldMessage;
  readonly points: number;
  readonly claims: Map<string, Claim>;
}

/**
 * Messages that were pulled while their lane was full, in order. They wait as bytes and are decoded
 * again when their turn comes, since a small compressed body can hold a great many points.
 */
export class WaitingLine {
  private readonly lines: Record<Lane, Set<Waiter>> = { live: new Set(), backfill: new Set() };
  /** By series key, in the order of receipt. */
  private readonly claims = new Map<string, Set<Claim>>();

  constructor(
    private readonly room: Room,
    private readonly fieldCount: number,
    private readonly decode: (message: HeldMessage) => Decoded,
  ) {}

  get empty(): boolean {
    return this.lines.live.size + this.lines.backfill.size === 0;
  }

  lengthOf(lane: Lane): number {
    return this.lines[lane].size;
  }

  pointsIn(lane: Lane): number {
    return [...this.lines[lane]].reduce((sum, { points }) => sum + points, 0);
  }

  /** Whether a message could go straight into the bucket, passing no one. */
  isClearFor(lane: Lane, points: number): boolean {
    return this.lines[lane].size === 0 && this.room.fits(lane, points);
  }

  /** Starts to note what overtakes a message. It must then `join` the line, or be forgotten. */
  watch(message: HeldMessage, { runs, points }: Decoded): Waiter {
    const claims = new Map<string, Claim>();
    for (const { series, minutes } of runs) {
      const last = minutes[minutes.length - 1];
      const claim = { sequence: message.sequence, first: minutes[0], last };
      claims.set(series.key, claim);
      this.claims.set(series.key, (this.claims.get(series.key) ?? new Set<Claim>()).add(claim));
    }
    this.room.charge(message, claims.size * CLAIM_BYTES);
    return { message, points, claims };
  }

  join(waiter: Waiter): void {
    this.lines[waiter.message.lane].add(waiter);
  }

  forget(waiter: Waiter): void {
    const { message, claims } = waiter;
    this.lines[message.lane].delete(waiter);
    for (const [key, claim] of claims) {
      const others = this.claims.get(key);
      others?.delete(claim);
      if (others?.size === 0) this.claims.delete(key);
    }
    if (message.state !== 'settled') this.room.charge(message, -claims.size * CLAIM_BYTES);
  }

  forgetSettled(): void {
    for (const waiter of [...this.lines.live, ...this.lines.backfill]) {
      if (waiter.message.state === 'settled') this.forget(waiter);
    }
  }

  /** Hands over, in order, the messages for which there is room now. */
  admit(lane: Lane, place: (message: HeldMessage, decoded: Decoded) => void): void {
    for (const waiter of this.lines[lane]) {
      if (!this.room.fits(lane, waiter.points)) return;
      this.forget(waiter);
      place(waiter.message, this.decodeAgain(waiter));
    }
  }

  overtake(stored: SliceOf<HeldRun>): void {
    if (this.claims.size === 0) return;
    for (const claim of this.claims.get(stored.run.series.key) ?? []) {
      if (claim.sequence > stored.run.message.sequence) return;
      forEachValue(stored, claim.first, claim.last, (minute, field) => {
        (claim.overtaken ??= new Set()).add(minute * this.fieldCount + field);
      });
    }
  }

  private decodeAgain({ message, claims }: Waiter): Decoded {
    const decoded = this.decode(message);
    for (const run of decoded.runs) {
      for (const value of claims.get(run.series.key)?.overtaken ?? []) {
        cancel(run, Math.floor(value / this.fieldCount), value % this.fieldCount);
      }
    }
    return decoded;
  }
}
