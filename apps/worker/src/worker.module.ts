import { type DynamicModule, Module } from '@nestjs/common';
import { ConfigModule, registerAs } from '@nestjs/config';
import { RoutesModule } from './http/routes.module';
import type { WorkerOptions } from './config/options';
import { SluiceModule } from './sluice.module';

/** The application that `sluice-worker` runs: Sluice, and the routes by which it is watched. */
@Module({ imports: [RoutesModule] })
export class WorkerModule {
  static forRoot({ loaded, ...options }: WorkerOptions): DynamicModule {
    const settings = registerAs('sluice', () => ({ loaded }));
    const sluice = SluiceModule.forRootAsync({
      imports: [ConfigModule.forFeature(settings)],
      inject: [settings.KEY],
      useFactory: (configured: WorkerOptions) => ({ ...options, ...configured }),
    });
    return { module: WorkerModule, imports: [sluice] };
  }
}
