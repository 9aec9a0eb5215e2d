import type { ProxiedRequest } from '../../test/support';
import type { MeterMessage } from './meters';

/** Who shares the worker: the live meters, and two re-collections. */
export const SENDERS = ['live', 'small', 'large'] as const;
export type Sender = (typeof SENDERS)[number];

export interface Second {
  /** Points a second into InfluxDB. */
  readonly outflow: Readonly<Record<Sender, number>>;
  readonly waiting: number;
  /** The longest time from publishing a live reading to its rollup, if any arrived. */
  readonly liveDelayMs: number | undefined;
}

const WINDOW_SECONDS = 300;
const DAY_SECONDS = 86_400;

const dayOf = (seconds: number): number => Math.floor(seconds / DAY_SECONDS);
const noPoints = (): Record<Sender, number> => ({ live: 0, small: 0, large: 0 });

/** Counts points where they are published and where they reach InfluxDB, not inside the worker. */
export class Flow {
  longestLiveDelayMs = 0;
  /** The points of each sender that are published and not yet written. */
  readonly waiting = noPoints();
  private written = noPoints();
  private sinceMs = performance.now();
  private liveDelayMs: number | undefined;
  /** Each job is of a day of its own, which tells its points apart on their way to InfluxDB. */
  private readonly jobsByDay = new Map<number, Sender>();
  /** When the live reading of a device and window was published. */
  private readonly awaited = new Map<string, number>();

  publishing(sender: Sender, { deviceId, readings }: MeterMessage): void {
    this.waiting[sender] += readings.length;
    const seconds = Date.parse(readings[0].timestamp) / 1000;
    if (sender !== 'live') this.jobsByDay.set(dayOf(seconds), sender);
    else this.awaited.set(`${deviceId} ${seconds - (seconds % WINDOW_SECONDS)}`, performance.now());
  }

  arriving(request: ProxiedRequest): void {
    for (const [, seconds] of request.body.matchAll(/^usage_1m,.* (\d+)$/gm)) {
      const sender = this.jobsByDay.get(dayOf(Number(seconds))) ?? 'live';
      this.written[sender]++;
      this.waiting[sender] = Math.max(0, this.waiting[sender] - 1);
    }
    const rollups = request.body.matchAll(/^usage_5m,device_id=([^, ]+).* (\d+)$/gm);
    for (const [, deviceId, start] of rollups) {
      const key = `${deviceId} ${start}`;
      const publishedMs = this.awaited.get(key);
      if (publishedMs === undefined) continue;
      this.awaited.delete(key);
      this.liveDelayMs = Math.max(this.liveDelayMs ?? 0, request.atMs - publishedMs);
      this.longestLiveDelayMs = Math.max(this.longestLiveDelayMs, this.liveDelayMs);
    }
  }

  /** What happened since the last call. Outflow is scaled to a second, as timers run late. */
  takeSecond(): Second {
    const { written: outflow, waiting, liveDelayMs } = this;
    const nowMs = performance.now();
    for (const sender of SENDERS) {
      outflow[sender] = Math.round((outflow[sender] * 1000) / (nowMs - this.sinceMs));
    }
    [this.written, this.sinceMs, this.liveDelayMs] = [noPoints(), nowMs, undefined];
    return { outflow, waiting: waiting.live + waiting.small + waiting.large, liveDelayMs };
  }
}
