import { Module } from '@nestjs/common';
import { IngestModule } from '../ingest/ingest.module';
import { Health } from './health';
import { Metrics } from './metrics';
import { Monitor } from './monitor';

/** Keeps the health and the metrics. It has no routes, so it needs no HTTP server. */
@Module({
  imports: [IngestModule],
  providers: [Health, Monitor, Metrics],
  exports: [Health, Monitor, Metrics, IngestModule],
})
export class MonitoringModule {}
