import { MS_PER_MINUTE } from '#readings';
import { Recent } from './recent';

/** Many meters report on the minute, so minutes are cut where that cannot split a burst. */
const CUT_MS = 30_000;
/** This leaves some seconds for flushes and for the jitter of senders. */
const TOO_SLOW_MS = 65_000;
/** The queue shrinks if it has lost this many seconds of work within a minute. */
const SHRINKING_SECONDS = 3;

/**
 * Tells whether a lane falls behind: it has taken over a minute to write what was published in a
 * minute, twice in a row. Bursts within a minute then make no difference, and nor does a single one.
 */
export class MinuteTrend {
  private minute = Infinity;
  private beganAtMs = 0;
  /** How long each of the last two minutes took, the latest first. */
  private tookMs = [0, 0];
  private readonly waiting = new Recent(2 * MS_PER_MINUTE);

  /** `headMs` is when the oldest message that waits was published, or the present if none does. */
  fallsBehind(nowMs: number, headMs: number, points: number, rate: number): boolean {
    const minute = Math.floor((headMs - CUT_MS) / MS_PER_MINUTE);
    if (minute !== this.minute) {
      const passed = minute - this.minute;
      this.tookMs = passed > 0 ? [(nowMs - this.beganAtMs) / passed, this.tookMs[0]] : [0, 0];
      this.minute = minute;
      // With no earlier minute to go by, this one is taken to have kept pace so far.
      this.beganAtMs = passed > 0 ? nowMs : nowMs - ((headMs - CUT_MS) % MS_PER_MINUTE);
    }
    this.waiting.add(nowMs, points);
    const [last, before] = this.tookMs;
    const isSlow = last > TOO_SLOW_MS && Math.max(before, nowMs - this.beganAtMs) > TOO_SLOW_MS;
    // An overload that has ended is still worked off slowly, but its queue shrinks meanwhile.
    const peakOf = (minutesAgo: number): number =>
      this.waiting.peak(
        nowMs - (minutesAgo + 1) * MS_PER_MINUTE,
        nowMs - minutesAgo * MS_PER_MINUTE,
      );
    return isSlow && peakOf(0) >= peakOf(1) - SHRINKING_SECONDS * rate;
  }
}
