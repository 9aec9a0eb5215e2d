import { type Clock, SharedTask } from '#common';
import { MS_PER_MINUTE } from '#readings';

const REFRESH_MS = 60_000;
/** While the server has never answered, it is asked again this soon. */
const UNANSWERED_RETRY_MS = 1000;

/** The oldest minute that one InfluxDB bucket still keeps, by its retention or a recent refusal. */
export class Horizon {
  private readonly keepMinutes: SharedTask<number>;
  private lastRefusal = { minute: -Infinity, untilMs: -Infinity };

  constructor(
    private readonly clock: Clock,
    private readonly serverNowMs: () => number,
    readKeepMinutes: () => Promise<number | undefined>,
  ) {
    const read = async (): Promise<number> =>
      (await readKeepMinutes()) ?? this.keepMinutes.lastResult ?? Infinity;
    this.keepMinutes = new SharedTask(read, clock);
  }

  /** Only the first answer is waited for. */
  async minute(): Promise<number> {
    const { keepMinutes } = this;
    if (keepMinutes.lastResult === undefined)
      await keepMinutes.recent(UNANSWERED_RETRY_MS).catch(() => undefined);
    else if (keepMinutes.ageMs >= REFRESH_MS) keepMinutes.recent(0).catch(() => undefined);
    const oldest = this.serverNowMs() / MS_PER_MINUTE - (keepMinutes.lastResult ?? Infinity);
    return Math.max(Math.ceil(oldest), this.refusedMinute + 1);
  }

  /** Notes a minute refused as too old. It is soon forgotten, as retention may be lengthened. */
  refused(minute: number): void {
    if (minute <= this.refusedMinute) return;
    this.lastRefusal = { minute, untilMs: this.clock.monotonicMs() + REFRESH_MS };
  }

  private get refusedMinute(): number {
    const { minute, untilMs } = this.lastRefusal;
    return this.clock.monotonicMs() < untilMs ? minute : -Infinity;
  }
}
