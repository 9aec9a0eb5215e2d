import { Histogram } from 'prom-client';
import type { Clock } from '#common';
import type { Lane } from '#leaky-bucket';
import type { Observer } from '#pipeline';
import type { Fault, FaultReason } from '#readings';
import type { DeadLetterSummary } from './state';

/** Records the pipeline's events for the metrics and the status page. */
export class PipelineEvents implements Observer {
  /** These are kept by reason, so that a flood of one reason cannot hide a rare one. */
  private readonly deadLetters = new Map<FaultReason, DeadLetterSummary>();
  readonly publishToStored = new Histogram({
    name: 'sluice_publish_to_stored_seconds',
    help: 'Time from the publishing of a message until its minutes and rollups are stored.',
    labelNames: ['lane'],
    // A live reading takes about a second, and a re-collection may take a day.
    buckets: [0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 30, 60, 300, 900, 3600, 21_600, 86_400],
    registers: [],
  });
  readonly writeDuration = new Histogram({
    name: 'sluice_write_duration_seconds',
    help: 'Time that a write to the journal took, or to the minutes without one.',
    labelNames: ['shard'],
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15],
    registers: [],
  });
  private readonly lanes = {
    live: this.publishToStored.labels('live'),
    backfill: this.publishToStored.labels('backfill'),
  };

  constructor(
    shards: readonly string[],
    private readonly clock: Clock,
  ) {
    // Prometheus misses the first increase of a series that did not start at zero.
    for (const lane of Object.keys(this.lanes)) this.publishToStored.zero({ lane });
    for (const shard of shards) this.writeDuration.zero({ shard });
  }

  /** The latest of each reason, the newest first. */
  get latestDeadLetters(): DeadLetterSummary[] {
    return [...this.deadLetters.values()].sort((a, b) => b.atMs - a.atMs);
  }

  wrote(shard: string, elapsedMs: number): void {
    this.writeDuration.observe({ shard }, elapsedMs / 1000);
  }

  stored(lane: Lane, sincePublishMs: number): void {
    // Pub/Sub's clock can be ahead of this one, and a sum that falls would read as a restart.
    this.lanes[lane].observe(sincePublishMs > 0 ? sincePublishMs / 1000 : 0);
  }

  deadLettered(fault: Fault, messageId: string): void {
    const count = (this.deadLetters.get(fault.reason)?.count ?? 0) + 1;
    this.deadLetters.set(fault.reason, { ...fault, count, messageId, atMs: this.clock.wallMs() });
  }
}
