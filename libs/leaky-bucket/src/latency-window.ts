/** With fewer points than this, a request costs InfluxDB no less. */
const SMALLEST = 10;
const FIRST = 100;
/** The most that the window grows in one round trip, which is when replies take no time at all. */
const GROWTH = 0.5;

/**
 * Finds how many points may await InfluxDB's reply for a write to take the target time. A busy
 * server answers later, so the same window lets fewer points a second through at once, and the
 * window itself then follows.
 */
export class LatencyWindow {
  points = FIRST;
  private shrunkAtMs = -Infinity;

  constructor(public targetMs: number) {}

  /** `inFlight` counts the points of all open writes, this one's included. */
  answered(points: number, inFlight: number, elapsedMs: number, nowMs: number): void {
    const load = elapsedMs / this.targetMs;
    if (load <= 1) {
      const grown = this.points + GROWTH * (1 - load) * points;
      // A window that was not filled proves nothing, so it grows only to near what has been tried.
      this.points = Math.max(this.points, Math.min(grown, 2 * inFlight));
    } else if (nowMs - elapsedMs >= this.shrunkAtMs) {
      // Writes that were open together show one overload, and one slow reply may be chance.
      this.points = Math.max(SMALLEST, this.points * Math.max(0.5, 1 / load));
      this.shrunkAtMs = nowMs;
    }
  }
}
