import { Inject, Injectable } from '@nestjs/common';
import { Registry } from 'prom-client';
import type { Clock } from '#common';
import { Allowances } from '../../ingest/allowances';
import { IngestService } from '../../ingest/ingest.service';
import { Subscriptions } from '../../pubsub/subscriptions';
import { CLOCK } from '../../tokens';
import { Health } from '../health';
import { DEFINITIONS } from './definitions';
import { PipelineEvents } from './pipeline-events';
import type { Snapshot } from './readers';

/** The registry is Sluice's own, so an application that imports the worker keeps the global one. */
@Injectable()
export class Metrics {
  readonly events: PipelineEvents;
  private readonly registry = new Registry();
  private snapshot!: Snapshot;

  constructor(
    @Inject(IngestService) private readonly ingest: IngestService,
    @Inject(Subscriptions) private readonly subscriptions: Subscriptions,
    @Inject(Health) private readonly health: Health,
    @Inject(Allowances) private readonly allowances: Allowances,
    @Inject(CLOCK) clock: Clock,
  ) {
    const shards = ingest.pipeline.stats.shards.map(({ name }) => name);
    this.events = new PipelineEvents(shards, clock);
    ingest.pipeline.observe(this.events);
    this.registry.registerMetric(this.events.publishToStored);
    this.registry.registerMetric(this.events.writeDuration);

    // The pipeline keeps its own counts, so counters and gauges cost nothing between scrapes.
    for (const { Type, name, help, labelNames, read } of DEFINITIONS) {
      const collect = (): void => {
        metric.reset();
        for (const [labels, value] of read(this.snapshot)) metric.labels(...labels).inc(value);
      };
      const metric = new Type({ name, help, labelNames, collect, registers: [this.registry] });
    }
  }

  scrape(): Promise<string> {
    const { stats } = this.ingest.pipeline;
    this.snapshot = {
      ...stats,
      deadLetters: this.events.deadLetters,
      dependencies: this.health.dependencies(stats),
      subscribers: this.subscriptions.subscribers,
      fleet: this.allowances.fleetState,
    };
    return this.registry.metrics();
  }
}
