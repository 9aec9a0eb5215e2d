import { Module } from '@nestjs/common';
import { IngestModule } from '../ingest/ingest.module';
import { Health } from './health';
import { Metrics } from './metrics/metrics';
import { MonitoringController } from './monitoring.controller';
import { Status } from './status/status';
import { StatusController } from './status/status.controller';

/** Serves the health checks, the metrics and the status page. */
@Module({
  imports: [IngestModule],
  controllers: [MonitoringController, StatusController],
  providers: [Health, Metrics, Status],
})
export class MonitoringModule {}
