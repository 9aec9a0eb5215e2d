import { lowerBound, type Rows } from '#readings';
import type { Hint, Period } from '../compute/booking';
import type { PaceWatch } from '../compute/pace';

/** The object, its entry in a map, and a `PaceWatch`. */
const OVERHEAD_BYTES = 320;
const BYTES_PER_REPORT = 60;
/** An event is met again only while its window is being filled, so few need be remembered. */
const MOST_REPORTS = 256;

const NO_ROWS: Rows = { minutes: [], values: [] };

/** What a writer remembers of one series' registers, beyond its rows. It outlasts a drop of those. */
export class RegisterNotes {
  countedBytes = 0;
  recentlyUsed = true;
  /** By field. */
  readonly paces: (PaceWatch | undefined)[];
  /** The minutes of steps that may be surges, until their context has been read. */
  suspects: Set<number> | undefined;
  /** All the hints that are stored from one minute up to another. */
  private hints = NO_ROWS;
  private from = 0;
  private to = 0;
  private reported: Set<string> | undefined;

  constructor(fields: number) {
    this.paces = new Array<undefined>(fields).fill(undefined);
  }

  get bytes(): number {
    const numbers = this.hints.minutes.length + this.hints.values.length;
    return OVERHEAD_BYTES + numbers * 8 + (this.reported?.size ?? 0) * BYTES_PER_REPORT;
  }

  get hasHints(): boolean {
    return this.hints.minutes.length > 0;
  }

  knowsHints(from: number, to: number): boolean {
    return this.from <= from && to <= this.to;
  }

  learnHints({ from, to }: Period, hints: Rows): void {
    this.hints = hints.minutes.length > 0 ? hints : NO_ROWS;
    this.from = from;
    this.to = to;
  }

  forgetHints(): void {
    this.learnHints({ from: 0, to: 0 }, NO_ROWS);
  }

  hintsIn(field: number, from: number, to: number): Hint[] {
    const { minutes, values } = this.hints;
    const found: Hint[] = [];
    for (let row = lowerBound(minutes, from); minutes[row] < to; row++) {
      const level = values[row * this.paces.length + field];
      if (!Number.isNaN(level)) found.push({ field, minute: minutes[row], level });
    }
    return found;
  }

  /** A window is computed many times, and what is found in it must be reported only once. */
  isNews(finding: string): boolean {
    if (this.reported?.has(finding)) return false;
    if (!this.reported || this.reported.size >= MOST_REPORTS) this.reported = new Set();
    this.reported.add(finding);
    return true;
  }
}
