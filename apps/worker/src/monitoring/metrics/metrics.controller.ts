import { Controller, Get, Header, Inject } from '@nestjs/common';
import { AggregatorRegistry, Registry } from 'prom-client';
import { Allowances } from '../../ingest/allowances';
import { Health } from '../health';
import { IngestService } from '../../ingest/ingest.service';
import { Subscriptions } from '../../pubsub/subscriptions';
import { FAMILIES } from './families';
import type { Family, Snapshot } from './family';
import { Tally } from './tally';

/** In the form of prom-client's `getMetricsAsJSON`, from which it can make a registry. */
function collect({ type, name, help, read }: Family, snapshot: Snapshot): object {
  const result = read(snapshot);
  const values =
    typeof result === 'number'
      ? [{ labels: {}, value: result }]
      : result.map(({ labels, value, suffix = '' }) => ({
          metricName: name + suffix,
          labels,
          value,
        }));
  return { type, name, help, values, aggregator: 'first' };
}

/** Nothing is measured between scrapes: each reads the counts that the pipeline keeps anyway. */
@Controller()
export class MetricsController {
  constructor(
    @Inject(IngestService) private readonly ingest: IngestService,
    @Inject(Subscriptions) private readonly subscriptions: Subscriptions,
    @Inject(Health) private readonly health: Health,
    @Inject(Allowances) private readonly allowances: Allowances,
    @Inject(Tally) private readonly tally: Tally,
  ) {}

  @Get('metrics')
  @Header('Content-Type', Registry.PROMETHEUS_CONTENT_TYPE)
  metrics(): Promise<string> {
    const { stats } = this.ingest.pipeline;
    const snapshot: Snapshot = {
      stats,
      tally: this.tally,
      dependencies: this.health.dependencies(stats),
      subscribers: this.subscriptions.subscribers,
      fleet: this.allowances.fleetState,
    };
    const collected = FAMILIES.map((family) => collect(family, snapshot));
    return AggregatorRegistry.aggregate([collected]).metrics();
  }
}
