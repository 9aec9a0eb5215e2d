import { type DynamicModule, Module } from '@nestjs/common';
import { type Log, systemClock } from '#common';
import { ALL_SETTINGS, type SettingName } from '#config';
import { fitJournalToServers } from '#influx';
import { Lifecycle } from './lifecycle';
import { logThroughNest } from './nest-log';
import type { SluiceAsyncOptions, WorkerOptions } from './options';
import { CLOCK, LOG, OPTIONS } from './tokens';
import { loadHostedSettings } from './hosted-settings';
import { LiveSettings } from './live-settings';

/** Gives the other modules what they all need: the settings, the log, the clock and the lifecycle. */
@Module({
  providers: [
    { provide: CLOCK, useValue: systemClock },
    {
      provide: LOG,
      inject: [OPTIONS],
      useFactory: ({ logger }: WorkerOptions) => logger ?? logThroughNest(),
    },
    {
      provide: Lifecycle,
      inject: [OPTIONS, LOG],
      useFactory: ({ onFatal }: WorkerOptions, log: Log) => new Lifecycle(log, onFatal),
    },
    {
      provide: LiveSettings,
      inject: [OPTIONS, LOG],
      useFactory: async (options: WorkerOptions, log: Log) =>
        new LiveSettings(
          await fitJournalToServers<SettingName>(
            options.loaded ?? loadHostedSettings(options, ALL_SETTINGS),
          ),
          log,
        ),
    },
  ],
  exports: [LOG, CLOCK, Lifecycle, LiveSettings],
})
export class ConfigModule {
  static forRoot({ imports, inject, useFactory }: SluiceAsyncOptions): DynamicModule {
    return {
      module: ConfigModule,
      global: true,
      imports,
      providers: [{ provide: OPTIONS, inject, useFactory }],
      exports: [OPTIONS],
    };
  }
}
