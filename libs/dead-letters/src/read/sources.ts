import { createHash } from 'node:crypto';
import { UsageError } from '#common';
import { loadSettings, type Settings } from '#config';
import { type Client, CLIENT_SETTINGS, createClient, deadLetterSubscriptionOf } from '#pubsub';
import { FileSource } from '../files/file-source';
import type { DeadLetter } from '../model/letter';
import type { DeadLetterSource, Settle } from '../model/source';
import { TopicSource } from './topic-source';

export const SOURCE_SETTINGS = ['DEAD_LETTER_DIR', 'PUBSUB_DEAD_LETTER_TOPIC'] as const;

/** Which dead letters a command works on. */
export interface Selection {
  readonly reason?: readonly string[];
  readonly subscription?: string;
  readonly filesOnly?: boolean;
}

/** The detail is no part of a letter's identity, since the copy in a topic cuts it short. */
function identityOf({ messageId, publishTimeMs, reasons, data }: DeadLetter): string {
  const head = JSON.stringify([messageId, publishTimeMs, reasons]);
  return createHash('sha256').update(head).update(data).digest('base64');
}

/** The places that a command reads, and the Pub/Sub client, which is made only if it is needed. */
export class Sources {
  readonly all: DeadLetterSource[];
  private madeClient: Client | undefined;

  constructor(
    settings: Pick<Settings, (typeof SOURCE_SETTINGS)[number]>,
    private readonly selection: Selection,
  ) {
    if (selection.filesOnly && selection.subscription !== undefined) {
      throw new UsageError('--files-only and --subscription exclude each other; keep one');
    }
    // Files are read even with a topic, since they take what it refuses.
    this.all = [new FileSource(settings.DEAD_LETTER_DIR)];
    const topic = selection.filesOnly ? undefined : settings.PUBSUB_DEAD_LETTER_TOPIC;
    const subscription = selection.subscription ?? (topic && deadLetterSubscriptionOf(topic));
    if (subscription !== undefined) this.all.push(new TopicSource(this.client, subscription));
  }

  get client(): Client {
    return (this.madeClient ??= createClient(loadSettings(CLIENT_SETTINGS).settings));
  }

  /**
   * Hands `settle` only the selected letters, and each only once. A letter may be both in a file and
   * in the topic, or twice in one, and its other copies are removed or kept as the first was.
   */
  onceEach(settle: Settle): Settle {
    const { reason: wanted } = this.selection;
    const removable = new Map<string, boolean>();
    return async (all) => {
      const letters = all.filter(({ reasons }) => wanted?.some((r) => reasons.includes(r)) ?? true);
      const identities = letters.map(identityOf);
      const firsts = new Map<string, DeadLetter>();
      identities.forEach((identity, index) => {
        if (!removable.has(identity) && !firsts.has(identity)) firsts.set(identity, letters[index]);
      });
      const settled = new Set(await settle([...firsts.values()]));
      for (const [identity, letter] of firsts) removable.set(identity, settled.has(letter));
      return letters.filter((_, index) => removable.get(identities[index]));
    };
  }

  /** Closes the client, and warns of what the sources could not read. */
  async close(warn: (warning: string) => void): Promise<void> {
    for (const { warnings } of this.all) warnings.forEach(warn);
    await this.madeClient?.close();
  }
}
