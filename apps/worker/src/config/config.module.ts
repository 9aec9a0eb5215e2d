import { type DynamicModule, Module } from '@nestjs/common';
import { ConfigModule as NestConfigModule, registerAs } from '@nestjs/config';
import type { Logger } from 'pino';
import { systemClock } from '#common';
import type { LoadedSettings, SettingName } from '#config';
import { Lifecycle } from '../lifecycle';
import { CLOCK, LOG } from '../tokens';
import { LiveSettings } from './live-settings';

export interface WorkerOptions {
  readonly loaded: LoadedSettings<SettingName>;
  readonly log: Logger;
  /** Called when the worker cannot go on. Whoever owns the application should then close it. */
  readonly onFatal: (error: unknown) => void;
}

/** Gives the other modules what they all need: the settings, the log, the clock and the lifecycle. */
@Module({})
export class ConfigModule {
  static forRoot({ loaded, log, onFatal }: WorkerOptions): DynamicModule {
    // A namespace leaves `process.env` and a host application's own configuration as they are.
    const namespace = registerAs('sluice', () => loaded);
    return {
      module: ConfigModule,
      global: true,
      imports: [NestConfigModule.forFeature(namespace)],
      providers: [
        { provide: LOG, useValue: log },
        { provide: CLOCK, useValue: systemClock },
        { provide: Lifecycle, useValue: new Lifecycle(log, onFatal) },
        {
          provide: LiveSettings,
          inject: [namespace.KEY],
          useFactory: (initial: typeof loaded) => new LiveSettings(initial, log),
        },
      ],
      exports: [LOG, CLOCK, Lifecycle, LiveSettings],
    };
  }
}
