import { Inject, Injectable } from '@nestjs/common';
import { Registry } from 'prom-client';
import { Health } from './health';
import { Monitor } from './monitor';
import { DEFINITIONS } from './metrics/definitions';
import type { Snapshot } from './metrics/readers';

/** The registry is Sluice's own, so an application that imports the worker keeps the global one. */
@Injectable()
export class Metrics {
  private readonly registry = new Registry();
  private snapshot!: Snapshot;

  constructor(
    @Inject(Health) private readonly health: Health,
    @Inject(Monitor) private readonly monitor: Monitor,
  ) {
    this.registry.registerMetric(monitor.events.publishToStored);
    this.registry.registerMetric(monitor.events.writeDuration);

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
    const { events, latest } = this.monitor;
    this.snapshot = {
      ...this.health.state(),
      deadLetters: events.deadLetters,
      diagnosis: latest.diagnosis,
    };
    return this.registry.metrics();
  }
}
