import { Inject, Module, type OnApplicationShutdown } from '@nestjs/common';
import { type Client, createClient } from '#pubsub';
import { LiveSettings } from '../config/live-settings';
import { InfluxModule } from '../influx/influx.module';
import { DEAD_LETTERS, PUBSUB_CLIENT } from '../config/tokens';
import { deadLettersProvider } from './dead-letters.provider';
import { Subscriptions } from './subscriptions';
import { WaitingLetters } from './waiting-letters';

/** Provides the places where messages come from, and where they go if they are not stored. */
@Module({
  imports: [InfluxModule],
  providers: [
    {
      provide: PUBSUB_CLIENT,
      inject: [LiveSettings],
      useFactory: (settings: LiveSettings) => createClient(settings.current),
    },
    Subscriptions,
    deadLettersProvider,
    WaitingLetters,
  ],
  exports: [Subscriptions, DEAD_LETTERS, WaitingLetters],
})
export class PubSubModule implements OnApplicationShutdown {
  constructor(@Inject(PUBSUB_CLIENT) private readonly client: Client) {}

  /** The close is not awaited, because it waits for a connection that may never come. */
  onApplicationShutdown(): void {
    this.client.close().catch(() => undefined);
  }
}
