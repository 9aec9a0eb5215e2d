import type { FactoryProvider } from '@nestjs/common';
import { type Log, systemClock } from '#common';
import { DeadLetterSender } from '#dead-letters';
import type { DeadLetters } from '#pipeline';
import type { Client } from '#pubsub';
import { LiveSettings } from '../config/live-settings';
import { Lifecycle } from '../config/lifecycle';
import { DEAD_LETTERS, LOG, PUBSUB_CLIENT } from '../config/tokens';

export const deadLettersProvider: FactoryProvider<DeadLetters> = {
  provide: DEAD_LETTERS,
  inject: [PUBSUB_CLIENT, LiveSettings, Lifecycle, LOG],
  useFactory: (client: Client, { current }: LiveSettings, { stopping }: Lifecycle, log: Log) => {
    const sender = new DeadLetterSender({
      client,
      topic: current.PUBSUB_DEAD_LETTER_TOPIC,
      directory: current.DEAD_LETTER_DIR,
      maxMb: current.DEAD_LETTER_MAX_MB,
      log,
      clock: systemClock,
    });
    void sender.watchTopic(stopping);
    return sender;
  },
};
