import { type DynamicModule, Module } from '@nestjs/common';
import { ConfigModule } from './config/config.module';
import { MonitoringModule } from './monitoring/monitoring.module';
import type { SluiceAsyncOptions, SluiceOptions } from './config/options';
import { SluiceStatus } from './sluice-status';
import { UsageModule } from './usage/usage.module';
import { WorkerStatus } from './worker-status';

/**
 * Runs Sluice inside a Nest application, from its bootstrap until `app.close()`. It adds no route,
 * and never exits the process, takes its signals or sets V8 flags. Import it once.
 */
@Module({
  imports: [MonitoringModule, UsageModule],
  providers: [{ provide: SluiceStatus, useClass: WorkerStatus }],
  exports: [SluiceStatus, UsageModule],
})
export class SluiceModule {
  static forRoot(options: SluiceOptions = {}): DynamicModule {
    return SluiceModule.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync(options: SluiceAsyncOptions): DynamicModule {
    return { module: SluiceModule, global: true, imports: [ConfigModule.forRoot(options)] };
  }
}
