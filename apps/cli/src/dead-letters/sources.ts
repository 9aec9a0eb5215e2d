import { join } from 'node:path';
import { UsageError } from '#common';
import { loadSettings, type Settings } from '#config';
import {
  type DeadLetter,
  DeadLetterFiles,
  type DeadLetterSource,
  deadLetterSubscriptionOf,
  FileSource,
  TopicSource,
} from '#dead-letters';
import { type Client, CLIENT_SETTINGS, createClient } from '#pubsub';
import { warn } from '../output';

export const SOURCE_SETTINGS = ['DEAD_LETTER_DIR', 'PUBSUB_DEAD_LETTER_TOPIC'] as const;

export interface SourceOptions {
  readonly reason?: readonly string[];
  readonly subscription?: string;
  readonly filesOnly?: boolean;
  readonly json?: boolean;
}

/** Where letters are kept that no longer count as waiting. The cap does not reach it. */
export const setAsideFiles = (deadLetterDir: string): DeadLetterFiles =>
  new DeadLetterFiles(join(deadLetterDir, 'set-aside'), Infinity);

/** The places that a command reads, and the Pub/Sub client, which is made only if it is needed. */
export class Sources {
  readonly all: DeadLetterSource[];
  private made: Client | undefined;

  constructor(
    settings: Pick<Settings, (typeof SOURCE_SETTINGS)[number]>,
    private readonly options: SourceOptions,
  ) {
    if (options.filesOnly && options.subscription !== undefined) {
      throw new UsageError('--files-only and --subscription exclude each other; keep one');
    }
    // Files are read even with a topic, since they take what it refuses.
    this.all = [new FileSource(settings.DEAD_LETTER_DIR)];
    const topic = options.filesOnly ? undefined : settings.PUBSUB_DEAD_LETTER_TOPIC;
    const subscription = options.subscription ?? (topic && deadLetterSubscriptionOf(topic));
    if (subscription !== undefined) this.all.push(new TopicSource(this.client, subscription));
  }

  get client(): Client {
    return (this.made ??= createClient(loadSettings(CLIENT_SETTINGS).settings));
  }

  chosen(letters: readonly DeadLetter[]): DeadLetter[] {
    const wanted = this.options.reason;
    return letters.filter(({ reasons }) => wanted?.some((one) => reasons.includes(one)) ?? true);
  }

  async close(): Promise<void> {
    this.all.flatMap(({ warnings }) => warnings).forEach(warn);
    await this.made?.close();
  }
}
