import { Module } from '@nestjs/common';
import { IngestModule } from '../ingest/ingest.module';
import { Health } from './health';
import { HealthController } from './health.controller';
import { MetricsController } from './metrics/metrics.controller';
import { Tally } from './metrics/tally';
import { Status } from './status/status';
import { StatusController } from './status/status.controller';

/** Serves the health checks, the metrics and the status page. */
@Module({
  imports: [IngestModule],
  controllers: [HealthController, MetricsController, StatusController],
  providers: [Tally, Health, Status],
})
export class MonitoringModule {}
