import { type DynamicModule, Module } from '@nestjs/common';
import { ConfigModule, registerAs } from '@nestjs/config';
import type { WorkerOptions } from './config/options';
import { Access } from './http/access';
import { MonitoringController } from './http/monitoring.controller';
import { PagesController } from './http/pages.controller';
import { UsageController } from './http/usage.controller';
import { SluiceModule } from './sluice.module';

/** The application that `sluice-worker` runs: Sluice, and the routes by which it is watched and asked. */
@Module({
  controllers: [MonitoringController, PagesController, UsageController],
  providers: [Access],
})
export class WorkerModule {
  static forRoot({ loaded, ...options }: WorkerOptions): DynamicModule {
    const config = registerAs('sluice', () => ({ loaded }));
    const sluice = SluiceModule.forRootAsync({
      imports: [ConfigModule.forFeature(config)],
      inject: [config.KEY],
      useFactory: (configured: WorkerOptions) => ({ ...options, ...configured }),
    });
    return { module: WorkerModule, imports: [sluice] };
  }
}
