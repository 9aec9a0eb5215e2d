import { SluiceError } from '#common';
import type { Settings } from '#config';
import { type Client, type ClientSettings, createClient, deadLetterSubscriptionOf } from '#pubsub';
import { bytesIn, filesIn } from './directory';
import { TopicSource } from './topic-source';

export async function lettersWaitInFiles(directory: string): Promise<boolean> {
  return bytesIn(await filesIn(directory)) > 0;
}

export async function lettersWaitInTopic(client: Client, topic: string): Promise<boolean> {
  return !(await new TopicSource(client, deadLetterSubscriptionOf(topic)).isEmpty());
}

/**
 * A warning for each place where dead letters wait, or that could not be asked. Never rejects.
 */
export async function deadLetterWarnings(
  settings: Pick<Settings, 'DEAD_LETTER_DIR'> &
    Partial<Pick<Settings, 'PUBSUB_DEAD_LETTER_TOPIC'> & ClientSettings>,
): Promise<string[]> {
  const { DEAD_LETTER_DIR: directory, PUBSUB_DEAD_LETTER_TOPIC: topic } = settings;
  const ask = async (place: string, waiting: () => Promise<boolean>): Promise<string[]> => {
    try {
      if (!(await waiting())) return [];
      return [
        `Dead letters are waiting in ${place}, so readings may be missing; see \`sluice dead-letters list\``,
      ];
    } catch (error) {
      return [
        `Cannot tell whether dead letters are waiting in ${place}. ${(error as Error).message}`,
      ];
    }
  };
  const warnings = await ask(directory, () => lettersWaitInFiles(directory));
  if (topic === undefined) return warnings;
  const inTopic = await ask(topic, async () => {
    const { PUBSUB_PROJECT_ID } = settings;
    if (PUBSUB_PROJECT_ID === undefined)
      throw new SluiceError('bad-settings', 'PUBSUB_PROJECT_ID is not set');
    const client = createClient({ ...settings, PUBSUB_PROJECT_ID });
    try {
      return await lettersWaitInTopic(client, topic);
    } finally {
      await client.close();
    }
  });
  return [...warnings, ...inTopic];
}
