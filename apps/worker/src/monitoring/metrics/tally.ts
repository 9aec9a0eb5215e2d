import { Inject, Injectable } from '@nestjs/common';
import type { Clock } from '#common';
import type { Lane } from '#leaky-bucket';
import type { Observer } from '#pipeline';
import type { Fault, FaultReason } from '#readings';
import { IngestService } from '../../ingest/ingest.service';
import { CLOCK } from '../../tokens';
import { Histogram } from './histogram';

const WRITE_SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15];
/** From a live reading's second to a re-collection's day. */
const STORED_SECONDS = [0.25, 0.5, 1, 1.5, 2, 3, 5, 10, 30, 60, 300, 900, 3600, 21_600, 86_400];

/** All the dead letters of one reason, and the latest of them. */
export interface DeadLetterTally extends Fault {
  readonly count: number;
  readonly messageId: string;
  readonly atMs: number;
}

/** Keeps the pipeline's events until the metrics or the status page ask for them. */
@Injectable()
export class Tally implements Observer {
  readonly publishToStored: Readonly<Record<Lane, Histogram>> = {
    live: new Histogram(STORED_SECONDS),
    backfill: new Histogram(STORED_SECONDS),
  };
  /** By reason, so that a flood of one cannot push a rare one out of sight. */
  readonly deadLetters = new Map<FaultReason, DeadLetterTally>();
  private readonly writes = new Map<string, Histogram>();

  constructor(
    @Inject(IngestService) { pipeline }: IngestService,
    @Inject(CLOCK) private readonly clock: Clock,
  ) {
    pipeline.observe(this);
  }

  writesOf(shard: string): Histogram {
    let histogram = this.writes.get(shard);
    if (!histogram) this.writes.set(shard, (histogram = new Histogram(WRITE_SECONDS)));
    return histogram;
  }

  wrote(shard: string, elapsedMs: number): void {
    this.writesOf(shard).observe(elapsedMs);
  }

  stored(lane: Lane, sincePublishMs: number): void {
    this.publishToStored[lane].observe(sincePublishMs);
  }

  deadLettered({ reason, detail }: Fault, messageId: string): void {
    const count = (this.deadLetters.get(reason)?.count ?? 0) + 1;
    this.deadLetters.set(reason, { reason, detail, count, messageId, atMs: this.clock.wallMs() });
  }
}
