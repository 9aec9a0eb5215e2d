import type { Clock } from '#common';
import { LatencyWindow } from './latency-window';
import { LocalAllowance } from './local-allowance';

const BURST_SECONDS = 0.2;

export interface BackfillTuning {
  /** Points a second. With 0, backfill is paused. */
  readonly backfillRate?: number | undefined;
  readonly targetLatencyMs?: number | undefined;
}

/** Holds backfill below the leak rate: to a cap, and to what InfluxDB takes within a target time. */
export class BackfillLimit {
  cap = Infinity;
  private readonly allowance: LocalAllowance;
  private window: LatencyWindow | undefined;
  private inFlight = 0;
  private isWaiting = false;

  /** `onRoom` is called when more may be sent than `roomFor` last said, unless a write has ended. */
  constructor(
    private readonly clock: Clock,
    private readonly onRoom: () => void,
  ) {
    this.allowance = new LocalAllowance(clock, 0, BURST_SECONDS);
  }

  get isSet(): boolean {
    return this.cap < Infinity || this.window !== undefined;
  }

  /** How many points InfluxDB is thought to take within the target time. */
  get windowPoints(): number {
    return this.window?.points ?? Infinity;
  }

  tune({ backfillRate, targetLatencyMs }: BackfillTuning): void {
    this.cap = backfillRate ?? Infinity;
    this.allowance.setRate(backfillRate ?? 0);
    if (targetLatencyMs === undefined) this.window = undefined;
    else (this.window ??= new LatencyWindow(targetLatencyMs)).targetMs = targetLatencyMs;
    this.onRoom();
  }

  /** How many of the `ready` points may be sent now. */
  roomFor(ready: number): number {
    const wanted = Math.min(ready, Math.floor(this.windowPoints - this.inFlight));
    if (wanted <= 0 || this.cap === 0) return 0;
    if (this.cap === Infinity) return wanted;
    const waitMs = this.allowance.waitMs(wanted);
    if (waitMs === 0) return Math.min(wanted, this.allowance.available);
    if (!this.isWaiting) {
      this.isWaiting = true;
      this.clock.after(waitMs, () => {
        this.isWaiting = false;
        this.onRoom();
      });
    }
    return 0;
  }

  started(points: number): void {
    if (this.cap < Infinity) this.allowance.spend(points);
    this.inFlight += points;
  }

  answered(points: number, elapsedMs: number): void {
    this.window?.answered(points, this.inFlight, elapsedMs, this.clock.monotonicMs());
  }

  ended(points: number): void {
    this.inFlight -= points;
  }
}
