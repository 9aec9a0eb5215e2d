import { type DynamicModule, Module, type Provider } from '@nestjs/common';
import { type Log, systemClock } from '#common';
import { deadLetterPortOf } from '#dead-letters';
import { JobTracker } from '#jobs';
import { createClient } from '#pubsub';
import { Lifecycle } from './config/lifecycle';
import { LiveSettings } from './config/live-settings';
import { logThroughNest } from './config/nest-log';
import type { SluiceAsyncOptions, SluiceOptions } from './config/options';
import { LOG, OPTIONS, PUBSUB_CLIENT } from './config/tokens';
import { InfluxNodes } from './influx/influx-nodes';
import { Allowances } from './ingest/allowances';
import { Decoders } from './ingest/decoders';
import { IngestService } from './ingest/ingest.service';
import { Standby } from './ingest/standby';
import { Dependencies } from './monitoring/dependencies';
import { Monitor } from './monitoring/monitor';
import { WorkerStatus } from './monitoring/worker-status';
import { deadLettersProvider } from './pubsub/dead-letters.provider';
import { Subscriptions } from './pubsub/subscriptions';
import { WaitingLetters } from './pubsub/waiting-letters';
import { SluiceStatus } from './sluice-status';
import { SluiceUsage } from './usage/sluice-usage';
import { UsageService } from './usage/usage.service';

/** Every part of a worker. Each needs only parts that stand above it. */
const PROVIDERS: Provider[] = [
  {
    provide: LOG,
    inject: [OPTIONS],
    useFactory: ({ logger }: SluiceOptions) => logger ?? logThroughNest(),
  },
  Lifecycle,
  {
    provide: LiveSettings,
    inject: [OPTIONS, LOG],
    useFactory: LiveSettings.open.bind(LiveSettings),
  },

  InfluxNodes,
  {
    provide: JobTracker,
    inject: [LiveSettings, InfluxNodes, LOG],
    useFactory: ({ current }: LiveSettings, nodes: InfluxNodes, log: Log) => {
      const stores = nodes.all.map(({ jobs }) => jobs);
      return new JobTracker({ attribute: current.JOB_ATTRIBUTE, stores, clock: systemClock, log });
    },
  },

  {
    provide: PUBSUB_CLIENT,
    inject: [LiveSettings],
    useFactory: ({ current }: LiveSettings) => createClient(current),
  },
  Subscriptions,
  deadLettersProvider,
  WaitingLetters,

  {
    provide: Allowances,
    inject: [LiveSettings, LOG],
    useFactory: Allowances.open.bind(Allowances),
  },
  {
    provide: Decoders,
    inject: [LiveSettings, InfluxNodes, OPTIONS, LOG],
    useFactory: Decoders.open.bind(Decoders),
  },
  Standby,
  IngestService,

  Dependencies,
  Monitor,
  { provide: SluiceStatus, useClass: WorkerStatus },
  {
    provide: SluiceUsage,
    inject: [LiveSettings],
    useFactory: ({ current }: LiveSettings) =>
      new UsageService(
        current,
        deadLetterPortOf(() => current),
      ),
  },
];

/**
 * Runs Sluice inside a Nest application, from its bootstrap until `app.close()`. It adds no route,
 * and never exits the process, takes its signals or sets V8 flags. Import it once.
 */
@Module({
  providers: PROVIDERS,
  // An application can name only the first two. The others are for the routes of `sluice-worker`.
  exports: [SluiceStatus, SluiceUsage, LiveSettings, JobTracker, Monitor],
})
export class SluiceModule {
  static forRoot(options: SluiceOptions = {}): DynamicModule {
    return SluiceModule.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync({ imports, inject, useFactory }: SluiceAsyncOptions): DynamicModule {
    const providers = [{ provide: OPTIONS, inject, useFactory }];
    return { module: SluiceModule, global: true, imports, providers };
  }
}
