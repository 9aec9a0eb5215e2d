import { Module } from '@nestjs/common';
import { deadLetterPortOf } from '#dead-letters';
import { LiveSettings } from '../config/live-settings';
import { SluiceUsage } from './sluice-usage';
import { UsageService } from './usage.service';

/** Provides `SluiceUsage` with the worker's own settings. */
@Module({
  providers: [
    {
      provide: SluiceUsage,
      inject: [LiveSettings],
      useFactory: ({ current }: LiveSettings) =>
        new UsageService(
          current,
          deadLetterPortOf(() => current),
        ),
    },
  ],
  exports: [SluiceUsage],
})
export class UsageModule {}
