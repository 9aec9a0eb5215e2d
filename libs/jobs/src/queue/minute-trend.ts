import type { Clock } from '#common';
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

  constructor(private readonly clock: Clock) {}

  /** `lagMs` is how long ago the oldest of the points that wait was published. */
  see(lagMs: number, points: number): void {
    const [nowMs, headMs] = [this.clock.monotonicMs(), this.clock.wallMs() - lagMs];
    const minute = Math.floor((headMs - CUT_MS) / MS_PER_MINUTE);
    if (minute !== this.minute) {
      const passed = minute - this.minute;
      this.tookMs = passed > 0 ? [(nowMs - this.beganAtMs) / passed, this.tookMs[0]] : [0, 0];
      this.minute = minute;
      // With no earlier minute to go by, this one is taken to have kept pace so far.
      this.beganAtMs = passed > 0 ? nowMs : nowMs - ((headMs - CUT_MS) % MS_PER_MINUTE);
    }
    this.waiting.add(nowMs, points);
  }

  fallsBehind(rate: number): boolean {
    const nowMs = this.clock.monotonicMs();
    const [last, before] = this.tookMs;
    const isSlow = last > TOO_SLOW_MS && Math.max(before, nowMs - this.beganAtMs) > TOO_SLOW_MS;
    // An overload that has ended is still worked off slowly, but its queue shrinks meanwhile.
    const minuteAgoMs = nowMs - MS_PER_MINUTE;
    const shrunk =
      this.waiting.peak(minuteAgoMs - MS_PER_MINUTE, minuteAgoMs) -
      this.waiting.peak(minuteAgoMs, nowMs);
    return isSlow && shrunk <= SHRINKING_SECONDS * rate;
  }
}
