const MINUTE = 60;
/** Traffic that comes in more than half of this many seconds is steady. */
const STEADY_SECONDS = 30;
const FEWEST_SECONDS = 3;
/** If the messages that arrive are suddenly older by this much, a backlog has been reached. */
const STEP_BACK_SECONDS = 5;

const sumOf = (values: readonly number[]): number => values.reduce((sum, each) => sum + each, 0);

/**
 * Learns how much live traffic is published in each second of a minute. It goes by the time of
 * publishing and not of arrival, so a worker that works off a backlog still sees the true rate.
 */
export class LiveTraffic {
  /** The points that were published in each of the seconds before the open one. */
  private past: number[] = [];
  private open = { second: Infinity, points: 0 };
  private total = 0;

  /** `total` counts the live points taken in so far, and all of them were published by `throughMs`. */
  see(total: number, throughMs: number): void {
    const second = Math.floor(throughMs / 1000);
    const points = total - this.total;
    const passed = Math.min(second - this.open.second, 2 * MINUTE);
    this.total = total;
    if (passed < -STEP_BACK_SECONDS) {
      this.past = [];
      this.open = { second, points: NaN };
    } else if (passed <= 0) {
      this.open.points += points;
    } else {
      // Nobody saw the first second begin, so its points are not known.
      const closed = [this.open.points, ...Array<number>(passed - 1).fill(points / passed)];
      this.past = [...this.past, ...closed.filter((each) => !isNaN(each))].slice(-2 * MINUTE);
      this.open = { second, points: points / passed };
    }
  }

  /** The points that have been published by now and not yet taken in, and those of the next minute. */
  expected(nowMs: number): { waiting: number; ahead: number[] } {
    const minute = this.usualMinute();
    const behind = Math.max(0, Math.floor(nowMs / 1000) - this.open.second);
    const published =
      Math.floor(behind / MINUTE) * sumOf(minute) + sumOf(minute.slice(0, (behind % MINUTE) + 1));
    return {
      waiting: Math.max(0, published - (this.open.points || 0)),
      ahead: minute.map((_, at) => minute[(behind + 1 + at) % MINUTE]),
    };
  }

  /** Begins with the open second. It is the steady traffic, and on top of it what comes each minute. */
  private usualMinute(): number[] {
    const { past } = this;
    const recent = past.slice(-STEADY_SECONDS).sort((a, b) => a - b);
    const steady = recent.length < FEWEST_SECONDS ? 0 : recent[Math.floor((recent.length - 1) / 2)];
    const extraAt = (ago: number): number => (past.at(-ago) ?? steady) - steady;
    const [last, before] = [MINUTE, 2 * MINUTE].map((ago) =>
      Array.from({ length: MINUTE }, (_, at) => extraAt(ago - at)),
    );
    // A burst is expected again only as far as the minute before had one too.
    const repeated = past.length < 2 * MINUTE ? sumOf(last) : Math.min(sumOf(last), sumOf(before));
    const share = repeated > 0 ? repeated / sumOf(last) : 0;
    return last.map((extra) => steady + extra * share);
  }
}
