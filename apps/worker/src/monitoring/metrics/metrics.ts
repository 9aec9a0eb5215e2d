import { Inject, Injectable } from '@nestjs/common';
import { Registry } from 'prom-client';
import type { Clock } from '#common';
import { IngestService } from '../../ingest/ingest.service';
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
    @Inject(IngestService) ingest: IngestService,
    @Inject(Health) private readonly health: Health,
    @Inject(CLOCK) clock: Clock,
  ) {
    const shards = ingest.pipeline.stats.shards.map(({ name }) => name);
    this.events = new PipelineEvents(shards, clock);
    ingest.pipeline.observe(this.events);
    this.registry.registerMetric(this.events.publishToStored);
    this.registry.registerMetric(this.events.writeDuration);

    const registers = [this.registry];
    // The pipeline keeps its own counts, so counters and gauges cost nothing between scrapes.
    for (const { Type, name, help, reader } of DEFINITIONS) {
      const { labelNames, read } = reader;
      const collect = (): void => {
        metric.reset();
        for (const [labels, value] of read(this.snapshot)) metric.labels(...labels).inc(value);
      };
      const metric = new Type({ name: `sluice_${name}`, help, labelNames, collect, registers });
    }
  }

  scrape(): Promise<string> {
    this.snapshot = { ...this.health.state(), deadLetters: this.events.deadLetters };
    return this.registry.metrics();
  }
}
