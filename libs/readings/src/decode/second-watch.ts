import { hash32 } from '#common';
import { SENDING_STEP_MS } from '../journal/minutes';

/** A power of two. The table takes 2 MiB, however many meters there are. */
const ENTRIES = 2 ** 16;
/** An entry is a hash of its series and field, a reading's time, its publish time and its message. */
const ENTRY_WIDTH = 4;
/**
 * A series has this many entries for its latest seconds, so a long run pushes few others out. It must
 * be a power of two.
 */
const SECONDS_KEPT = 8;

/**
 * The journal keeps one reading a second, and takes a second one for its correction. This notices
 * when it is another delta instead: one with other milliseconds, from another message that was
 * published at about the same time. Each entry pushes out whatever had its place in the table.
 */
export class SecondWatch {
  private readonly table = new Float64Array(ENTRIES * ENTRY_WIDTH);
  private message = 0;
  private publishedAtMs = 0;
  private key = '';
  private keyHash = 0;

  startMessage(publishedAtMs: number): void {
    this.message++;
    this.publishedAtMs = publishedAtMs;
  }

  /** Gives the time of another delta in this one's second. If there is none, it notes this one. */
  earlierDeltaOf(seriesKey: string, field: number, ms: number): number | undefined {
    if (seriesKey !== this.key) this.keyHash = hash32(seriesKey);
    this.key = seriesKey;
    const { table } = this;
    const second = Math.floor(ms / 1000);
    const owner = this.keyHash + field * SECONDS_KEPT;
    // Masks are far quicker than `%` on numbers this large.
    const at = ((owner + (second & (SECONDS_KEPT - 1))) & (ENTRIES - 1)) * ENTRY_WIDTH;
    const otherMs = table[at + 1];
    const isTaken =
      table[at] === owner &&
      Math.floor(otherMs / 1000) === second &&
      Math.abs(table[at + 2] - this.publishedAtMs) <= SENDING_STEP_MS;
    // The readings of one message are judged together, when its runs are built.
    if (isTaken && table[at + 3] === this.message) return undefined;
    if (isTaken && otherMs !== ms) return otherMs;
    table[at] = owner;
    table[at + 1] = ms;
    table[at + 2] = this.publishedAtMs;
    table[at + 3] = this.message;
    return undefined;
  }
}
