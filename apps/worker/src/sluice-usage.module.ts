import { type DynamicModule, Module } from '@nestjs/common';
import { INFLUX_SETTINGS, LAYOUT_SETTINGS } from '#config';
import { deadLetterPortOf } from '#dead-letters';
import { fitJournalToServers } from '#influx';
import { loadHostedSettings } from './config/hosted-settings';
import { logThroughNest } from './config/nest-log';
import type { SluiceAsyncOptions, SluiceUsageOptions } from './config/options';
import { SluiceUsage } from './usage/sluice-usage';
import { OPTIONS } from './config/tokens';
import { UsageService } from './usage/usage.service';

async function open(options: SluiceUsageOptions): Promise<UsageService> {
  const { settings, warnings } = await fitJournalToServers<'CLOSED_BEFORE'>(
    loadHostedSettings(options, [...INFLUX_SETTINGS, ...LAYOUT_SETTINGS, 'CLOSED_BEFORE']),
  );
  const log = options.logger ?? logThroughNest();
  for (const warning of warnings) log.warn({}, warning);
  const deadLetters = deadLetterPortOf((names) => loadHostedSettings(options, names).settings);
  return new UsageService(settings, deadLetters);
}

/**
 * Provides `SluiceUsage` to an application that reads usage and does not ingest it. It needs no
 * Pub/Sub setting, and makes no query until it is asked something.
 */
@Module({
  providers: [{ provide: SluiceUsage, inject: [OPTIONS], useFactory: open }],
  exports: [SluiceUsage],
})
export class SluiceUsageModule {
  static forRoot(options: SluiceUsageOptions = {}): DynamicModule {
    return SluiceUsageModule.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync({ imports, inject, useFactory }: SluiceAsyncOptions): DynamicModule {
    const providers = [{ provide: OPTIONS, inject, useFactory }];
    return { module: SluiceUsageModule, global: true, imports, providers };
  }
}
