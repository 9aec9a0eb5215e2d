import { type Clock, grouped, type Log, ThrottledLog } from '#common';

/** A smaller difference cannot move a reading by more than a minute, and is not reported. */
const TOLERATED_SKEW_MS = 60_000;

/**
 * The time on an InfluxDB server, learnt from the `Date` header of its replies. The server expires
 * points by its own clock, so whatever depends on retention must not go by this host's.
 */
export class ServerClock {
  /** How far this host's clock is ahead of the server's. Undefined until the server answers. */
  skewMs: number | undefined;
  /** The server's time less the monotonic time, which holds even if this host's clock is set. */
  private offsetMs: number | undefined;
  private readonly log: ThrottledLog | undefined;

  constructor(
    private readonly url: string,
    private readonly host: Clock,
    log?: Log,
  ) {
    this.log = log && new ThrottledLog(log, host);
  }

  get problem(): string | undefined {
    const { skewMs = 0 } = this;
    if (Math.abs(skewMs) <= TOLERATED_SKEW_MS) return undefined;
    const amount = `${grouped(Math.round(Math.abs(skewMs) / 1000))} s`;
    return `This host's clock is ${amount} ${skewMs > 0 ? 'ahead of' : 'behind'} that of InfluxDB at ${this.url}. Retention is judged by InfluxDB's clock. Set the wrong one right, with NTP for example`;
  }

  /** This host's time stands in until the server answers. */
  nowMs(): number {
    const { host, offsetMs } = this;
    return offsetMs === undefined ? host.wallMs() : host.monotonicMs() + offsetMs;
  }

  /** Takes in the `Date` header of a reply that came `elapsedMs` after its request was sent. */
  observe(date: string | undefined, elapsedMs: number): void {
    const stampMs = Date.parse(date ?? '');
    if (Number.isNaN(stampMs)) return;
    // The header is cut to whole seconds, and was written at some time during the request. Of the
    // times that it allows, the nearest to this host's is taken, so a slow reply is not a skew.
    const hostMs = this.host.wallMs();
    const serverMs = Math.min(Math.max(hostMs, stampMs), stampMs + 1000 + elapsedMs);
    this.skewMs = hostMs - serverMs;
    this.offsetMs = serverMs - this.host.monotonicMs();
    const { problem } = this;
    if (problem) this.log?.warn('skew', { skewSeconds: Math.round(this.skewMs / 1000) }, problem);
  }
}
