import { type DynamicModule, Module } from '@nestjs/common';
import { ConfigModule, type WorkerOptions } from './config/config.module';
import { IngestModule } from './ingest/ingest.module';
import { MonitoringModule } from './monitoring/monitoring.module';

/** The whole worker. It never exits the process or takes its signals, so any application can import it. */
@Module({ imports: [IngestModule, MonitoringModule] })
export class WorkerModule {
  static forRoot(options: WorkerOptions): DynamicModule {
    return { module: WorkerModule, imports: [ConfigModule.forRoot(options)] };
  }
}
