import { type DynamicModule, Module } from '@nestjs/common';
import { ConfigModule } from '@nestjs/config';
import type { Logger } from 'pino';
import { systemClock } from '#common';
import type { LoadedSettings, SettingName } from '#config';
import { Budget } from './budget';
import { Health } from './health';
import { HealthController } from './health.controller';
import { InfluxNodes } from './influx-nodes';
import { Lifecycle } from './lifecycle';
import { LiveSettings } from './live-settings';
import { MetricsController } from './metrics/metrics.controller';
import { Tally } from './metrics/tally';
import { Status } from './status/status';
import { StatusController } from './status/status.controller';
import { CLOCK, LOG, OBSERVER } from './tokens';
import { Worker } from './worker';

@Module({
  controllers: [HealthController, MetricsController, StatusController],
  providers: [
    { provide: CLOCK, useValue: systemClock },
    LiveSettings,
    Lifecycle,
    InfluxNodes,
    { provide: Budget, inject: [LiveSettings, LOG, CLOCK], useFactory: Budget.open.bind(Budget) },
    Tally,
    { provide: OBSERVER, useExisting: Tally },
    Worker,
    Health,
    Status,
  ],
})
export class WorkerModule {
  static with(loaded: LoadedSettings<SettingName>, log: Logger): DynamicModule {
    return {
      module: WorkerModule,
      // The files are read by `loadSettings`: copied into `process.env`, they could not be reloaded.
      imports: [ConfigModule.forRoot({ ignoreEnvFile: true, load: [() => ({ loaded })] })],
      providers: [{ provide: LOG, useValue: log }],
    };
  }
}
