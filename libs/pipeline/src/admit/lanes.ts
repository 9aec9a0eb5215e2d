import { FloodCounter } from '#leaky-bucket';
import { MS_PER_MINUTE, type Run } from '#readings';

/**
 * Tells live messages from backfill. It goes by the time when a message entered Pub/Sub, not when
 * it was received, so an hour of live messages that waited for a worker is still live.
 */
export class LaneClassifier {
  private readonly counter: FloodCounter;

  constructor(
    private readonly liveWindowMs: number,
    livePointsPerMinute: number,
  ) {
    this.counter = new FloodCounter(livePointsPerMinute);
  }

  classify(runs: readonly Run[], queuedAtMs: number): 'live' | 'old' | 'flood' {
    // A reading may be from the very end of its minute.
    const oldestLiveMinute = (queuedAtMs - this.liveWindowMs) / MS_PER_MINUTE - 1;
    for (const { minutes } of runs) if (minutes[0] <= oldestLiveMinute) return 'old';
    const queuedMinute = Math.floor(queuedAtMs / MS_PER_MINUTE);
    let floods = false;
    for (const { series, minutes } of runs) {
      floods = this.counter.floods(series.deviceId, queuedMinute, minutes.length) || floods;
    }
    return floods ? 'flood' : 'live';
  }
}
