/** Simulated meters, which keep their own totals of what they have sent. */
const MINUTE_MS = 60_000;
const DAY_MINUTES = 1440;
const SITES = ['seoul', 'lyon', 'austin'];

export interface MeterMessage {
  readonly deviceId: string;
  readonly tags: { readonly site: string };
  readonly readings: { readonly timestamp: string; readonly usage: number }[];
}

/** What one meter has sent. It is kept in whole Wh, so that it has no rounding of its own. */
export interface SentTotal {
  minutes: number;
  wattHours: number;
}

export class Meters {
  /** By device id. */
  readonly sentTotals = new Map<string, SentTotal>();
  private liveSent = 0;
  private readonly startMs = Date.now();

  constructor(private readonly count: number) {}

  /** The live readings that have come due: each meter's once a minute, spread over the minute. */
  due(): MeterMessage[] {
    const messages: MeterMessage[] = [];
    for (;;) {
      const dueMs = this.startMs + (this.liveSent * MINUTE_MS) / this.count;
      if (dueMs > Date.now()) return messages;
      messages.push(this.report(this.liveSent++ % this.count, Math.floor(dueMs / MINUTE_MS), 1));
    }
  }

  /** A whole past day from each of the first meters, as when a collector fetches it again. */
  recollect(meters: number, daysAgo: number): MeterMessage[] {
    const today = Math.floor(this.startMs / MINUTE_MS / DAY_MINUTES);
    return Array.from({ length: meters }, (_, meter) =>
      this.report(meter, (today - daysAgo) * DAY_MINUTES, DAY_MINUTES),
    );
  }

  /** The date of a day before the one on which the meters started. */
  dateOf(daysAgo: number): string {
    return new Date(this.startMs - daysAgo * DAY_MINUTES * MINUTE_MS).toISOString().slice(0, 10);
  }

  private report(meter: number, firstMinute: number, minutes: number): MeterMessage {
    const deviceId = `meter-${meter + 1}`;
    const sent = this.sentTotals.get(deviceId) ?? { minutes: 0, wattHours: 0 };
    this.sentTotals.set(deviceId, sent);
    const readings = Array.from({ length: minutes }, (_, index) => {
      const minute = firstMinute + index;
      const dailyCurve = 12 - 8 * Math.cos((2 * Math.PI * minute) / DAY_MINUTES);
      const wattHours = Math.round(dailyCurve * (0.5 + Math.random()));
      sent.minutes++;
      sent.wattHours += wattHours;
      return { timestamp: new Date(minute * MINUTE_MS).toISOString(), usage: wattHours / 1000 };
    });
    return { deviceId, tags: { site: SITES[meter % SITES.length] }, readings };
  }
}
