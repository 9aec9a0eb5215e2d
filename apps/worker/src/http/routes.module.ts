import { Module } from '@nestjs/common';
import { MonitoringModule } from '../monitoring/monitoring.module';
import { Status } from '../monitoring/status';
import { UsageModule } from '../usage/usage.module';
import { Access } from './access';
import { MonitoringController } from './monitoring.controller';
import { StatusController } from './status.controller';
import { UsageController } from './usage.controller';

/** Serves the health checks, the metrics, the pages and usage. Only `sluice-worker` imports it. */
@Module({
  imports: [MonitoringModule, UsageModule],
  controllers: [MonitoringController, StatusController, UsageController],
  providers: [Access, Status],
})
export class RoutesModule {}
