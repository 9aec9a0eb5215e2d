import { Module } from '@nestjs/common';
import { JobsController } from '../jobs/jobs.controller';
import { MonitoringController } from './monitoring.controller';
import { MonitoringModule } from './monitoring.module';
import { Status } from './status/status';
import { StatusController } from './status/status.controller';

/** Serves the health checks, the metrics and the status page. Only `sluice-worker` imports it. */
@Module({
  imports: [MonitoringModule],
  controllers: [MonitoringController, StatusController, JobsController],
  providers: [Status],
})
export class RoutesModule {}
