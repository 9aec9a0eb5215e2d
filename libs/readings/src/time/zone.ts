export const MS_PER_MINUTE = 60_000;
export const MINUTES_PER_DAY = 1440;

/** Days whose offsets are remembered: over a century of them. */
const REMEMBERED_DAYS = 50_000;

interface DayOffsets {
  readonly before: number;
  readonly changeAt: number;
  readonly after: number;
}

/** A time zone's offsets from UTC. Asking `Intl` costs microseconds, so each day is asked once. */
export class Zone {
  private readonly format: Intl.DateTimeFormat;
  private readonly days = new Map<number, DayOffsets>();

  /** Throws a `RangeError` if `name` is not an IANA zone. */
  constructor(readonly name: string) {
    this.format = new Intl.DateTimeFormat('en-US', { timeZone: name, timeZoneName: 'longOffset' });
  }

  /** Minutes ahead of UTC at an epoch minute. */
  offsetAt(minute: number): number {
    const day = Math.floor(minute / MINUTES_PER_DAY);
    const offsets = this.days.get(day) ?? this.learn(day);
    return minute < offsets.changeAt ? offsets.before : offsets.after;
  }

  /**
   * The epoch minutes, ascending, at which clocks show `wallMinute` (a local time counted as if it
   * were UTC): none in a skipped hour, two in a repeated one.
   */
  instantsOf(wallMinute: number): number[] {
    const early = wallMinute - this.offsetAt(wallMinute - MINUTES_PER_DAY);
    const late = wallMinute - this.offsetAt(wallMinute + MINUTES_PER_DAY);
    if (early === late) return [early];
    return [early, late].filter((minute) => minute + this.offsetAt(minute) === wallMinute);
  }

  /** No zone changes its offset twice in one day, so one search finds the change. */
  private learn(day: number): DayOffsets {
    let low = day * MINUTES_PER_DAY;
    let high = low + MINUTES_PER_DAY;
    const before = this.ask(low);
    const after = this.ask(high);
    while (before !== after && high - low > 1) {
      const middle = Math.floor((low + high) / 2);
      if (this.ask(middle) === before) low = middle;
      else high = middle;
    }
    if (this.days.size >= REMEMBERED_DAYS) this.days.clear();
    const offsets = { before, changeAt: high, after };
    this.days.set(day, offsets);
    return offsets;
  }

  private ask(minute: number): number {
    const match = /GMT([+-])(\d\d):(\d\d)/.exec(this.format.format(minute * MS_PER_MINUTE));
    if (!match) return 0;
    const minutes = Number(match[2]) * 60 + Number(match[3]);
    return match[1] === '-' ? -minutes : minutes;
  }
}
